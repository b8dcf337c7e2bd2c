"""Waiting for a condition instead of for a time, so that a slow machine changes no result."""

import socket
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(
    condition: Callable[[], T | None],
    what: str | Callable[[], str] = "the condition",
    timeout: float = 30,
    interval: float = 0.05,
) -> T:
    """Returns the first true value of `condition`. An OSError, such as a refusal, means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        error = None
        try:
            if value := condition():
                return value
        except OSError as caught:
            error = caught
        if time.monotonic() >= deadline:
            raise AssertionError(f"waited {timeout:g} s for {what() if callable(what) else what}") from error
        time.sleep(interval)


def holds_for(
    seconds: float,
    condition: Callable[[], object],
    what: str | Callable[[], str] = "the condition",
    interval: float = 0.1,
) -> None:
    """Fails as soon as `condition` is false, looking until `seconds` have passed."""
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        if not condition():
            raise AssertionError(
                f"no longer true after {elapsed:.1f} s: {what() if callable(what) else what}"
            )
        if elapsed >= seconds:
            return
        time.sleep(interval)


def accepts_connections(port: int, host: str = "127.0.0.1", timeout: float = 1) -> bool:
    try:
        socket.create_connection((host, port), timeout).close()
    except OSError:
        return False
    return True
