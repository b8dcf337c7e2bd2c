"""What every measurement shares: one core for the server, one for the load, and a pod's network."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.harness.cgroup import Cgroup
from tests.harness.node_app import NodeApp
from tests.harness.pod_network import Network
from tests.harness.postgres import Postgres

*_, SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE = ["taskset", "--cpu-list", str(SERVER_CORE)]
OVERLOAD = 64  # connections: enough to make the example app miss its readiness budget


@dataclass(frozen=True)
class Rig:
    folder: Path
    cgroup: Cgroup
    network: Network
    rounds: int


@dataclass(frozen=True)
class Flood:
    requests: int
    per_second: float


def flood(url: str, seconds: int, *options: str, connections: int = 16) -> Flood:
    """Closed-loop load from wrk. A failed request would flatter the server, so it is an error."""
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


@contextlib.contextmanager
def warm_app(group: Cgroup) -> Iterator[NodeApp]:
    with Postgres() as postgres, NodeApp(postgres.url, prefix=group.wrap(ON_SERVER_CORE)) as app:
        flood(f"http://127.0.0.1:{app.port}/", 3)
        yield app
