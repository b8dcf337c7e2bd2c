"""What the sidecar reports of a live app, beside what its clients see."""

import statistics
import threading
import time

from tests.matrix import traffic
from tests.matrix.limits import HOLD
from tests.matrix.pod import Misread, Pod, require
from tests.matrix.scenarios.table import also_lives

CLIENTS, SETTLING = 24, 12


@also_lives("request-wait", cores=traffic.APP_CORES)
def request_wait(pod: Pod) -> str:
    """Clients that each ask again when answered keep the wait steady."""
    request, start = traffic.request_to(pod, "/work"), time.monotonic()
    waits: list[float] = []

    def ask() -> None:
        while (sent := time.monotonic()) < start + HOLD:
            if not request(HOLD) and time.monotonic() > start + SETTLING:
                waits.append(time.monotonic() - sent)

    for _ in range(CLIENTS):
        threading.Thread(target=ask, daemon=True).start()
    pod.hold(SETTLING)
    readings = []
    while time.monotonic() < start + HOLD:
        readings.append(pod.sidecar.metrics().get("stillalive_request_wait_seconds", 0))
        time.sleep(1)
    require(len(waits) >= CLIENTS, f"only {len(waits)} requests were answered")
    seen, read = statistics.mean(waits), statistics.mean(readings)
    utilization = pod.sidecar.metrics().get("stillalive_loop_utilization", "absent")
    measured = (
        f"clients waited {seen:.2f} s, the sidecar read {read / seen:.2f} of that; utilization {utilization}"
    )
    if not seen / 2 <= read <= seen * 2:
        raise Misread(measured)
    return measured
