"""`loop_utilization` against Node's eventLoopUtilization, as a mean of five minutes."""

import contextlib
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from bench.cost import injected, report
from bench.cost.report import Outcome
from bench.cost.rig import Rig
from tests.harness.load import BackgroundLoad, Load
from tests.harness.ports import free_port
from tests.harness.sidecar import Sidecar
from tests.harness.web import fetch

SHARES, CAPACITY, MINUTES = (0.25, 0.5, 0.75, 1.0), 50, 5


def _start(stack: contextlib.ExitStack, share: float) -> tuple[int, Sidecar]:
    port = free_port()
    node = stack.enter_context(subprocess.Popen(["node", Path(__file__).with_name("busy.mjs"), str(port)]))
    stack.callback(node.kill)
    sidecar = stack.enter_context(Sidecar(arguments=injected.arguments("127.0.0.1", port)))
    sidecar.wait_for_state("healthy")
    load = Load(port, share * CAPACITY, MINUTES * 60 + 30, paths={"/work": 1}, keep_alive=True)
    stack.enter_context(BackgroundLoad(load))
    fetch(port, "/utilization")
    return port, sidecar


def utilization(rig: Rig) -> Iterator[Outcome]:
    with rig.network.inside_pod(), contextlib.ExitStack() as stack:
        apps = [_start(stack, share) for share in SHARES]
        minutes = []
        for _ in range(MINUTES):
            time.sleep(60)  # The gauge covers a minute.
            minutes.append([sidecar.metric("loop_utilization") for _, sidecar in apps])
        inside = [float(fetch(port, "/utilization", timeout=60).text) for port, _ in apps]
    pairs = list(zip(inside, map(fmean, zip(*minutes, strict=True)), strict=True))
    report.table(["Node", "`loop_utilization`"], [[f"{each:.2f}" for each in pair] for pair in pairs])
    yield Outcome(
        "`loop_utilization` against Node's own, at 25% to 100%",
        "within 0.1",
        ", ".join(f"{ours:.2f} for {theirs:.2f}" for theirs, ours in pairs),
        all(abs(ours - theirs) <= 0.1 for theirs, ours in pairs),
    )
