"""CPU control groups, version 1 or 2: a cap for each app, and a way to end all that was started in one."""

import contextlib
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

VERSION_1 = Path("/sys/fs/cgroup/cpu")
VERSION_2 = Path("/sys/fs/cgroup")
MOST_SHARES = 262144


@dataclass(frozen=True)
class Cgroup:
    path: Path

    @staticmethod
    def create_top(name: str) -> "Cgroup":
        """Makes a group with more CPU weight than the machine's other work, so that no app is starved."""
        top = Cgroup(VERSION_1 if (VERSION_1 / "cpu.shares").exists() else VERSION_2).child(name)
        top.weigh(20480)
        return top

    def _is_version_2(self) -> bool:
        return (self.path / "cgroup.subtree_control").exists()

    def child(self, name: str) -> "Cgroup":
        if self._is_version_2():
            (self.path / "cgroup.subtree_control").write_text("+cpu")
        elif not (self.path / "cpu.shares").exists():
            raise OSError(f"{self.path} is not a cgroup with the cpu controller")
        (self.path / name).mkdir()
        return Cgroup(self.path / name)

    def add(self, pid: int) -> None:
        (self.path / "cgroup.procs").write_text(str(pid))

    def wrap(self, command: list[str]) -> list[str]:
        """The command, made to join this group before it starts."""
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self.path / "cgroup.procs"), *command]

    def weigh(self, shares: int) -> None:
        """A core is 1024. On version 2, converts them as runc does."""
        if self._is_version_2():
            (self.path / "cpu.weight").write_text(str(1 + (shares - 2) * 9999 // (MOST_SHARES - 2)))
        else:
            (self.path / "cpu.shares").write_text(str(shares))

    def cap(self, cores: float | None, period_seconds: float = 0.1) -> None:
        period = round(period_seconds * 1e6)
        quota = None if cores is None else round(cores * period)
        if self._is_version_2():
            (self.path / "cpu.max").write_text(f"{quota or 'max'} {period}")
        else:
            (self.path / "cpu.cfs_period_us").write_text(str(period))
            (self.path / "cpu.cfs_quota_us").write_text(str(quota or -1))

    def throttled_periods(self) -> int:
        counters = dict(line.split() for line in (self.path / "cpu.stat").read_text().splitlines())
        return int(counters["nr_throttled"])

    def processes(self) -> list[int]:
        return [int(pid) for pid in (self.path / "cgroup.procs").read_text().split()]

    def send(self, number: signal.Signals) -> None:
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self) -> None:
        while self.processes():
            self.send(signal.SIGKILL)
            self.cap(None)  # Exiting takes CPU time too.
            time.sleep(0.02)

    def remove(self) -> None:
        self.kill()
        for entry in self.path.iterdir():
            if entry.is_dir():
                Cgroup(entry).remove()
        # A process that is exiting has left the list but still holds the group.
        for _ in range(250):
            with contextlib.suppress(OSError):
                return self.path.rmdir()
            time.sleep(0.02)
        self.path.rmdir()
