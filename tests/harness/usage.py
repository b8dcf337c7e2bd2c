"""What a server costs, read from /proc: a process and its children together."""

import os
import re
from pathlib import Path

from tests.harness.processes import children


class Usage:
    """The processes are listed once, so one that ends raises an error instead of lowering the cost."""

    def __init__(self, pid: int) -> None:
        self._folders = [Path(f"/proc/{member}") for member in (pid, *children(pid))]

    def cpu_seconds(self) -> float:
        """Time on a CPU, to the nanosecond, of the threads now alive."""
        threads = (path for folder in self._folders for path in folder.glob("task/*/schedstat"))
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def kibibytes(self, field: str) -> int:
        """A field of smaps_rollup, such as Rss, Pss or Anonymous."""
        pages = "".join((folder / "smaps_rollup").read_text() for folder in self._folders)
        return sum(map(int, re.findall(rf"^{field}: +(\d+) kB", pages, re.MULTILINE)))

    def descriptors(self) -> int:
        return sum(len(os.listdir(folder / "fd")) for folder in self._folders)

    def threads(self) -> int:
        return sum(len(os.listdir(folder / "task")) for folder in self._folders)
