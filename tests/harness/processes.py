"""Starting, freezing and ending the processes that the harness owns."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from tests.harness.waiting import wait_until

NOBODY = 65534


def unprivileged_prefix() -> list[str]:
    """A command prefix that drops root and every capability. Empty for any other user."""
    if os.geteuid() != 0:
        return []
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--no-new-privs"]


def give_to_unprivileged(path: Path) -> None:
    """Makes `path`, and all under it, belong to the user of `unprivileged_prefix`."""
    if os.geteuid() == 0:
        for entry in [path, *path.rglob("*")]:
            os.chown(entry, NOBODY, NOBODY, follow_symlinks=False)


def stat_fields(pid: int) -> list[str]:
    """/proc/PID/stat from the state on: the name before it may hold spaces."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def children(pid: int) -> list[int]:
    """The living children of `pid`."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError):
            state, parent, *_ = stat_fields(int(name))
            if int(parent) == pid and state != "Z":
                found.append(int(name))
    return found


def _is_frozen(pid: int) -> bool:
    threads = Path(f"/proc/{pid}/task").glob("*")
    return all(stat_fields(int(thread.name))[0] in "TtZX" for thread in threads)


def freeze(pid: int) -> None:
    """Stops a process, then its children: a stopped parent forks no child that would be missed."""
    os.kill(pid, signal.SIGSTOP)
    # One thread takes the signal, and the others run on until that one gets a core.
    wait_until(lambda: _is_frozen(pid), f"process {pid} to stop", interval=0.001)
    for child in children(pid):
        with contextlib.suppress(ProcessLookupError):
            freeze(child)


def thaw(pid: int) -> None:
    os.kill(pid, signal.SIGCONT)
    for child in children(pid):
        with contextlib.suppress(ProcessLookupError):
            thaw(child)


def end(process: subprocess.Popen[bytes], number: signal.Signals = signal.SIGTERM, grace: float = 20) -> int:
    """Ends a process started with `start_new_session`, frozen or not, and returns its exit status."""
    if process.poll() is None:
        thaw(process.pid)
        process.send_signal(number)
        try:
            process.wait(grace)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


def thread_named(pid: int, name: str) -> Path:
    """Its folder in /proc, once the thread has taken that name."""
    tasks = Path(f"/proc/{pid}/task")
    return wait_until(
        lambda: [path.parent for path in tasks.glob("*/comm") if path.read_text().strip() == name],
        f"a thread named {name}",
    )[0]
