"""A built-in liveness probe, run beside the sidecar and scored on the same events."""

import time

from harness.kubelet import Check, Prober
from tests.matrix.limits import HUNG_AFTER, START_WITHIN

FAILURES = 3


class Baseline:
    """The default probe scaled as hung_after is, behind a startup probe that allows start_within."""

    def __init__(self, check: Check) -> None:
        self._prober = Prober(check, period=HUNG_AFTER / FAILURES, timeout=1).start()
        self.results = self._prober.results
        self._lives: list[list[float]] = []  # When each container began and stopped being probed.

    def container_started(self) -> None:
        self._lives.append([time.monotonic(), float("inf")])

    def container_stopping(self) -> None:
        self._lives[-1][1] = time.monotonic()

    def would_kill(self) -> bool:
        return any(self._would_kill(start, end) for start, end in self._lives)

    def _would_kill(self, start: float, end: float) -> bool:
        started, failures = False, 0
        for result in (result for result in self.results if start <= result.at <= end):
            started = started or not result.failure
            failures = failures + 1 if result.failure else 0
            if failures >= FAILURES if started else result.at > start + START_WITHIN:
                return True
        return False
