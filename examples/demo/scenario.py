"""Starts the app and the sidecar, then overloads, hangs and restarts the app, measuring once a second."""

import contextlib
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from examples.demo import display
from examples.demo.findings import Sample, Stage
from tests.harness import network
from tests.harness.injected import InjectedPod
from tests.harness.kubelet import Prober, http_get, prober_of, tcp_socket
from tests.harness.load import INCIDENT_MIX, BackgroundLoad, Load
from tests.harness.node_app import HEALTH_PATH, NodeApp
from tests.harness.ports import free_port
from tests.harness.postgres import Postgres

SPEED_UP = 5
LIVENESS_PERIOD = 30 // SPEED_UP
READINESS_PERIOD = 15 // SPEED_UP
MIN_RENDER_MS = 15
CLIENT_TIMEOUT = 10
LOAD_STEPS = ((0.67, 10), (1.0, 10), (1.33, 20), (1.67, 14))  # multiple of capacity, seconds
LONGEST_HANG = 80  # Without socket evidence only stuck_after applies, and the probe's window comes after it.


def inject(port: int, folder: Path) -> InjectedPod:
    """The demo runs on what inject makes of its probes, so that it cannot drift from that."""
    route = {"path": HEALTH_PATH, "port": port}
    probes = {
        "livenessProbe": {"httpGet": route, "periodSeconds": LIVENESS_PERIOD * SPEED_UP},
        "readinessProbe": {"httpGet": route, "periodSeconds": READINESS_PERIOD * SPEED_UP},
    }
    return InjectedPod(probes, folder, ["--stacks=node", f"--port={free_port()}"], speed=SPEED_UP)


def _introduction(pod: InjectedPod) -> str:
    probe = pod.app["livenessProbe"]
    period, failures = probe["periodSeconds"] // SPEED_UP, probe["failureThreshold"]
    return f"""\
Three liveness probes judge the same app. Nothing acts on their verdicts, so all see the same run.
Periods and limits are {SPEED_UP} times shorter than in production; timeouts are unchanged.
  httpGet     GET {HEALTH_PATH} every {LIVENESS_PERIOD} s; 3 failures kill
  tcpSocket   a connection every {LIVENESS_PERIOD} s; 3 failures kill
  stillalive  what inject makes of httpGet: GET /livez every {period} s; {failures} failures kill
  readiness   GET /readyz every {READINESS_PERIOD} s; 3 failures drain
The load is open loop: 50% /, 30% /login, 20% health. Clients give up after {CLIENT_TIMEOUT} s.
A page holds the event loop for at least {MIN_RENDER_MS} ms, which keeps capacity steady on any machine."""


class Interrupted(Exception):
    pass


class Scenario:
    """Whatever it starts goes on `stack`. It raises Interrupted soon after `interrupted` turns true."""

    def __init__(self, stack: contextlib.ExitStack, interrupted: Callable[[], bool]) -> None:
        self.samples: list[Sample] = []
        self._stack, self._interrupted = stack, interrupted
        self.hung_calls: list[str] = []  # innermost first
        self._loads: list[BackgroundLoad] = []

        display.heading("Starting PostgreSQL, examples/node-ssr and stillalive")
        try:
            stack.enter_context(network.private())
        except PermissionError:
            display.say("No private network is allowed here: other programs' sockets may delay the verdict.")
        postgres = stack.enter_context(Postgres())
        self._app = stack.enter_context(
            NodeApp(postgres.url, {"PRODUCTS": 500, "MIN_RENDER_MS": MIN_RENDER_MS})
        )
        pod = inject(self._app.port, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        self._prestop_path = pod.app["lifecycle"]["preStop"]["httpGet"]["path"]
        display.say(_introduction(pod))
        self.capacity = self._measure_capacity()
        display.say(f"\nMeasured capacity: {self.capacity:.0f} requests a second")

        self._sidecar = stack.enter_context(pod.sidecar({"database.url": postgres.url}))
        self._liveness = {
            "httpGet": Prober(http_get(self._app.port, HEALTH_PATH), period=LIVENESS_PERIOD),
            "tcpSocket": Prober(tcp_socket(self._app.port), period=LIVENESS_PERIOD),
            "stillalive": prober_of(pod.app["livenessProbe"], "127.0.0.1", SPEED_UP),
        }
        self._readiness = prober_of(pod.app["readinessProbe"], "127.0.0.1", SPEED_UP)
        for prober in (*self._liveness.values(), self._readiness):
            stack.enter_context(prober)
        self._table = display.Table(
            {name: prober.failure_threshold for name, prober in self._liveness.items()}
        )
        self._started = time.monotonic()

    def run(self) -> None:
        for multiple, seconds in LOAD_STEPS:
            self._table.begin(
                f"{multiple:.2f} times capacity: {multiple * self.capacity:.0f} requests a second"
            )
            self._send(multiple, seconds)
        # A machine that was busy while capacity was measured takes longer to overload.
        for _ in range(3):
            if not (self._liveness["httpGet"].tripped_at and self._readiness.tripped_at):
                self._send(multiple, LIVENESS_PERIOD)

        self._table.begin("The load stops")
        self._watch("recovery", 30, until=_has_recovered)
        for background in self._loads:
            background.stop()

        self._table.begin("The app deadlocks")
        self._app.hang()
        self._watch("hang", LONGEST_HANG, until=lambda now: now.kills["stillalive"] > 0)
        self._take_stack()

        self._table.begin("The app is restarted")
        self._app.kill()
        self._app.start(wait=False)
        self._watch("restart", 15, until=_has_recovered)

    def _take_stack(self) -> None:
        display.heading("As the kubelet would, the demo calls the preStop hook of inject --stacks=node")
        began = time.monotonic()
        self._sidecar.get(self._prestop_path)
        self._sleep_until(time.monotonic() + 0.5)  # The log has a thread of its own.
        for line in self._sidecar.log().splitlines():
            if "stack" in line:
                display.say(f"  {line.split(' ', 2)[2]}")
        self.hung_calls = re.findall(r"stack of .*?: at (.*)", self._sidecar.log())
        self._started += time.monotonic() - began

    def _send(self, multiple: float, seconds: int) -> None:
        load = Load(
            self._app.port, multiple * self.capacity, seconds, paths=INCIDENT_MIX, timeout=CLIENT_TIMEOUT
        )
        self._loads.append(self._stack.enter_context(BackgroundLoad(load)))
        self._watch("load", seconds, load=multiple)

    def _sleep_until(self, moment: float) -> None:
        while not self._interrupted():
            if (left := moment - time.monotonic()) <= 0:
                return
            time.sleep(min(left, 0.2))
        raise Interrupted

    def _measure_capacity(self) -> float:
        """Answers a second for eight clients that never pause, once the JIT has warmed up."""
        warm_up, seconds = 2, 6
        load = Load(self._app.port, 200, warm_up + seconds, paths=INCIDENT_MIX, max_connections=8)
        with BackgroundLoad(load) as running:
            self._sleep_until(running.report.started + load.seconds)
        answered = sum(second.ok for second in running.report.seconds[warm_up : warm_up + seconds])
        if not answered:
            raise RuntimeError("the app answered no request")
        return answered / seconds

    def _watch(
        self, stage: Stage, seconds: int, load: float = 0, until: Callable[[Sample], bool] | None = None
    ) -> None:
        for _ in range(seconds):
            self._sleep_until(self._started + len(self.samples) + 1)
            sample = self._measure(stage, load)
            self.samples.append(sample)
            self._table.add(sample)
            if until and until(sample):
                return

    def _measure(self, stage: Stage, load: float) -> Sample:
        def requests(counter: str) -> int:
            return sum(background.report.total(counter) for background in self._loads)

        status, before = self._sidecar.status(), self.samples
        return Sample(
            second=len(before) + 1,
            stage=stage,
            load=load,
            sent=requests("sent") - sum(sample.sent for sample in before),
            answered=requests("ok") - sum(sample.answered for sample in before),
            lag_seconds=status["evidence"]["lag_seconds"],
            state=status["state"],
            message=status["message"],
            ready=not self._readiness.tripped,
            failures={name: prober.failures_in_a_row for name, prober in self._liveness.items()},
            kills={
                name: len(prober.tripped_at) - sum(sample.kills[name] for sample in before)
                for name, prober in self._liveness.items()
            },
        )


def _has_recovered(sample: Sample) -> bool:
    return sample.state == "healthy" and sample.ready and not any(sample.failures.values())
