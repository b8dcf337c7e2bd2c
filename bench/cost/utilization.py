"""Lag and utilization, against Node's monitorEventLoopDelay and eventLoopUtilization."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from bench.cost import injected, report
from bench.cost.report import Outcome, spread
from bench.cost.rig import Rig, busy_app
from tests.harness.load import BackgroundLoad, Load
from tests.harness.sidecar import Sidecar
from tests.harness.web import fetch

CAPACITY = 50
LAG_SPAN = 10  # seconds that loop_lag_max_seconds covers
# Utilization takes 60 samples: 72 s at these periods, and five minutes at the default ones.
PERIODS = {"livenessProbe": 3, "readinessProbe": 2}
# Each has a path, requests a second, and whether connections are kept alive.
TRAFFIC = {
    "Idle": ("/work", 0.0, False),
    "A stall of 600 ms in every 730": ("/stall", 1 / 0.73, True),
    **{
        f"{share} of capacity{', kept alive' * kept}": ("/work", share * CAPACITY, kept)
        for share, kept in [(0.25, True), (0.5, True), (0.75, True), (0.9, True), (0.9, False)]
    },
}


@dataclass
class _Watched:
    port: int
    sidecar: Sidecar
    own_lags: list[float] = field(default_factory=list)  # in milliseconds
    read_lags: list[float] = field(default_factory=list)
    own_utilization: float = 0
    read_utilization: float | None = None

    def read(self) -> None:
        status = self.sidecar.status()  # First, since the next request is one that the sidecar could time.
        own = json.loads(fetch(self.port, "/figures", timeout=60).text)
        self.own_lags.append(own["lag"] * 1000)
        self.read_lags.append(status["evidence"]["lag_max_seconds"] * 1000)
        self.own_utilization, self.read_utilization = own["utilization"], status["loop_utilization"]

    def row(self) -> list[str]:
        read = "absent" if self.read_utilization is None else f"{self.read_utilization:.2f}"
        return [spread(self.own_lags), spread(self.read_lags), f"{self.own_utilization:.2f}", read]

    def is_close(self) -> bool:
        return self.read_utilization is not None and abs(self.read_utilization - self.own_utilization) <= 0.1


def utilization(rig: Rig) -> Iterator[Outcome]:
    yield _compare(rig, "no canary", None)
    yield _compare(rig, "`lag.interval: 500ms`", "500ms")


def _compare(rig: Rig, title: str, canary: str | None) -> Outcome:
    readings, apps = 2 * rig.rounds, {}
    with rig.network.inside_pod(), contextlib.ExitStack() as stack:
        for name, (path, rate, kept) in TRAFFIC.items():
            port = stack.enter_context(busy_app())
            probes = {
                kind: {**probe, "periodSeconds": PERIODS[kind]}
                for kind, probe in injected.probes(port).items()
            }
            sidecar = stack.enter_context(injected.probed(rig, probes, {"lag.interval": canary}))
            apps[name] = _Watched(port, sidecar)
            if rate:
                load = Load(port, rate, readings * LAG_SPAN + 60, paths={path: 1}, keep_alive=kept)
                stack.enter_context(BackgroundLoad(load))
            fetch(port, "/begin")
        start = time.monotonic()
        for reading in range(1, readings + 1):
            time.sleep(max(start + reading * LAG_SPAN - time.monotonic(), 0))
            for app in apps.values():
                app.read()
    report.table(
        [f"With {title}", "Node's lag, ms", "Lag", "Node's utilization", "`loop_utilization`"],
        [[name, *app.row()] for name, app in apps.items()],
    )
    close = sum(app.is_close() for app in apps.values())
    return Outcome(
        f"`loop_utilization` with {title}, against Node's own",
        "within 0.1",
        f"{close} of {len(apps)} kinds of traffic",
        close == len(apps),
    )
