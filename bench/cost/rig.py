"""What every measurement shares: one core for the server, one for the load, and a pod's network."""

import contextlib
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.harness.cgroup import Cgroup
from tests.harness.node_app import NodeApp
from tests.harness.pod_network import Network
from tests.harness.ports import free_port
from tests.harness.postgres import Postgres
from tests.harness.usage import Usage
from tests.harness.waiting import accepts_connections, wait_until

*_, SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE = ["taskset", "--cpu-list", str(SERVER_CORE)]
OVERLOAD = 64  # connections: enough to make the example app miss its readiness budget


@dataclass(frozen=True)
class Rig:
    folder: Path
    cgroup: Cgroup
    network: Network
    rounds: int
    baseline: Path | None  # another build to compare with


@dataclass(frozen=True)
class Flood:
    requests: int
    per_second: float


def flood(url: str, seconds: int, *options: str, connections: int = 16) -> Flood:
    """Closed-loop load from wrk. A failed request is an error, since it would overstate the rate."""
    command = [
        "wrk",
        "--threads=1",
        f"--connections={connections}",
        f"--duration={seconds}s",
        "--timeout=60s",
    ]
    output = subprocess.check_output([*command, *options, url], text=True)
    if "Socket errors" in output or "Non-2xx" in output:
        raise RuntimeError(f"requests failed:\n{output}")
    words = output.split()
    return Flood(int(words[words.index("requests") - 1]), float(words[words.index("Requests/sec:") + 1]))


def millicores(pids: Sequence[int], seconds: float) -> list[float]:
    usages = [Usage(pid) for pid in pids]
    before, started = [usage.cpu_seconds() for usage in usages], time.monotonic()
    time.sleep(seconds)
    elapsed = time.monotonic() - started
    return [(usage.cpu_seconds() - then) / elapsed * 1000 for usage, then in zip(usages, before, strict=True)]


@contextlib.contextmanager
def busy_app(*certificate: Path) -> Iterator[int]:
    """Runs busy.mjs, and gives its port."""
    port = free_port()
    command: list[str | Path] = ["node", Path(__file__).with_name("busy.mjs"), str(port), *certificate]
    with subprocess.Popen(command) as node:
        try:
            wait_until(lambda: accepts_connections(port), "busy.mjs to listen")
            yield port
        finally:
            node.kill()


@contextlib.contextmanager
def warm_app(group: Cgroup) -> Iterator[NodeApp]:
    with Postgres() as postgres, NodeApp(postgres.url, prefix=group.wrap(ON_SERVER_CORE)) as app:
        flood(f"http://127.0.0.1:{app.port}/", 3)
        yield app
