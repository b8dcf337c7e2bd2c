"""Lag as the sidecar reads it from outside, against Node's monitorEventLoopDelay inside."""

import contextlib
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bench.cost import report
from bench.cost.report import Outcome, spread
from bench.cost.rig import Rig
from tests.harness.ports import free_port
from tests.harness.sidecar import Sidecar

# Rising, because the gauge holds the worst of the last ten seconds.
STALLS_MS = [50, 100, 200, 500, 1000, 2000, 5000]
INTERVALS_MS = [10, 500]


def _one_round() -> Iterator[tuple[int, list[float]]]:
    """Yields each stall with Node's reading and then each sidecar's, in milliseconds."""
    port = free_port()
    command = ["node", str(Path(__file__).with_name("stalls.mjs")), str(port)]
    with contextlib.ExitStack() as stack:
        node = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        assert node.stdin and node.stdout
        settings = {"app.url": f"http://127.0.0.1:{port}/", "app.interval": "1s"}
        sidecars = [
            stack.enter_context(Sidecar({**settings, "lag.interval": f"{ms}ms"})) for ms in INTERVALS_MS
        ]
        for sidecar in sidecars:
            sidecar.wait_for_state("healthy")
        for stall in STALLS_MS:
            print(stall, file=node.stdin, flush=True)
            inside = float(node.stdout.readline())
            time.sleep(0.3)  # for the sidecars to publish
            yield stall, [inside, *(1000 * sidecar.metric("loop_lag_max_seconds") for sidecar in sidecars)]


def lag(rig: Rig) -> Iterator[Outcome]:
    readings = defaultdict(list)
    with rig.network.inside_pod():
        for _ in range(max(rig.rounds // 2, 1)):
            for stall, reading in _one_round():
                readings[stall].append(reading)
    report.table(
        ["Stall, ms", "Node", *(f"`lag.interval: {ms}ms`" for ms in INTERVALS_MS)],
        [[f"{stall:,}", *map(spread, zip(*rounds, strict=True))] for stall, rounds in readings.items()],
    )
    within = [
        abs(outside - inside) <= max(0.1 * inside, interval)
        for rounds in readings.values()
        for inside, *sidecars in rounds
        for outside, interval in zip(sidecars, INTERVALS_MS, strict=True)
    ]
    yield Outcome(
        "Lag against `monitorEventLoopDelay`, 50 ms to 5 s",
        "within 10% or one sampling interval",
        f"{sum(within)} of {len(within)} readings",
        all(within),
    )
