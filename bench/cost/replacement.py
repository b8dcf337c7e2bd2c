"""How long a probe waits while the keeper replaces a worker that has died or stopped."""

import os
import signal
from collections.abc import Callable, Iterator
from statistics import median
from time import monotonic

from bench.cost import report
from bench.cost.report import Outcome, number
from bench.cost.rig import ON_SERVER_CORE, Rig
from tests.harness import kubelet, processes
from tests.harness.fake_app import FakeApp
from tests.harness.sidecar import Sidecar
from tests.harness.waiting import wait_until


def _kill(worker: int) -> None:
    os.kill(worker, signal.SIGKILL)


def _livez_milliseconds(sidecar: Sidecar, fault: Callable[[int], None]) -> float:
    sidecar.wait_for_state("healthy")
    worker = sidecar.worker_pid()
    fault(worker)
    slowest = 0.0

    def is_replaced() -> bool:
        nonlocal slowest
        began = monotonic()
        if failure := kubelet.http_get(sidecar.port, "/livez")(30):
            raise RuntimeError(f"/livez failed: {failure}")
        slowest = max(slowest, monotonic() - began)
        return sidecar.worker_pid() != worker

    wait_until(is_replaced, "a new worker")
    return slowest * 1000


def replacement(rig: Rig) -> Iterator[Outcome]:
    with FakeApp() as app, Sidecar({"app.url": app.url}, prefix=ON_SERVER_CORE) as sidecar:
        times = {
            name: [_livez_milliseconds(sidecar, fault) for _ in range(3 * rig.rounds)]
            for name, fault in (("killed", _kill), ("stopped", processes.freeze))
        }
    rows = [[name, number(median(each)), number(max(each))] for name, each in times.items()]
    report.table(["The worker is", "Median /livez, ms", "Slowest"], rows)
    worst = max(max(each) for each in times.values())
    yield Outcome(
        "Slowest `/livez` while a worker is replaced", "under 1 s", f"{number(worst)} ms", worst < 1000
    )
