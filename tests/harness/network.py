"""A network namespace of one's own, as a pod has.

The sidecar reads every socket in its namespace, so another program's would pass for the app's.
"""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterator

_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1


def _call_libc(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments, _CLONE_NEWNET) != 0:
        problem = os.strerror(ctypes.get_errno())
        advice = "run as root, or under `unshare --map-current-user --keep-caps --net`"
        raise PermissionError(f"no private network ({problem}): {advice}")


def enter(namespace: int) -> None:
    """Moves this thread to the namespace that a descriptor holds."""
    _call_libc("setns", namespace)


def enter_new() -> None:
    _call_libc("unshare")


@contextlib.contextmanager
def private() -> Iterator[None]:
    """Moves this thread, and the threads and processes that it then starts, to a network of only loopback."""
    with open("/proc/thread-self/ns/net", "rb") as original:
        enter(original.fileno())  # Fails now if the thread could not return later.
        enter_new()
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            enter(original.fileno())
