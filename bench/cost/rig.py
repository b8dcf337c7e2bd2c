"""What every measurement shares: one core for the server, one for the load, and a pod's network."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.matrix.cgroup import Cgroup
from tests.matrix.network import Network

*_, SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE = ["taskset", "--cpu-list", str(SERVER_CORE)]
MOST_SHARES = 262144


def give_shares(group: Cgroup, shares: int) -> None:
    """On cgroup version 2, converts them as runc does."""
    if (group.path / "cpu.shares").exists():
        (group.path / "cpu.shares").write_text(str(shares))
    else:
        (group.path / "cpu.weight").write_text(str(1 + (shares - 2) * 9999 // (MOST_SHARES - 2)))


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


def flood(url: str, seconds: int, *options: str) -> Flood:
    """Closed-loop load from wrk. A failed request would flatter the server, so it is an error."""
    command = ["wrk", "--threads=1", "--connections=16", f"--duration={seconds}s", "--timeout=10s"]
    output = subprocess.check_output([*command, *options, url], text=True)
    if "Socket errors" in output or "Non-2xx" in output:
        raise RuntimeError(f"requests failed:\n{output}")
    words = output.split()
    return Flood(int(words[words.index("requests") - 1]), float(words[words.index("Requests/sec:") + 1]))
