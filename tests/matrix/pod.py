"""One case's pod: the app, the sidecar and the probes, with the means to disturb the app."""

import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness import processes
from harness.cgroup import Cgroup
from harness.kubelet import Prober, http_get, tcp_socket
from harness.pod_network import OUTSIDE_IP, POD_IP, Network
from harness.sidecar import Sidecar
from harness.waiting import accepts_connections, wait_until
from tests.matrix import limits
from tests.matrix.baseline import Baseline
from tests.matrix.database import Database
from tests.matrix.runtimes import APPS, Runtime

APP_PORT = 3000
HEALTH_PORT = 3001
PROXY_PORT = 8080  # As in apps/proxy.conf.
SIDECAR_PORT = 17070
APP_CORES = 0.08
APP_USER = 65533  # Not the sidecar's.


class NotProduced(Exception):
    """The scenario did not bring about its condition, so the case proves nothing."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotProduced(otherwise)


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.monotonic(), 0))


@dataclass(frozen=True)
class Layout:
    bind: str = "0.0.0.0"
    probed_at: str = POD_IP
    reuse_port: bool = False  # Two copies of the app share the port.
    health_port: bool = False
    proxy: bool = False
    database: bool = False
    accept_queue: int | None = None
    first_fault: str = ""  # If set, the scenario begins with the app's boot.


class Pod:
    def __init__(self, runtime: Runtime, layout: Layout, cgroup: Cgroup, apps: Path, folder: Path) -> None:
        self.runtime, self.layout, self._apps, self._folder = runtime, layout, apps, folder
        self.network = Network()
        self.app_group = cgroup.child("app")
        self._others_group = cgroup.child("others")
        self.database = Database() if layout.database else None
        self.client_port = PROXY_PORT if layout.proxy else APP_PORT
        self._probed_port = HEALTH_PORT if layout.health_port else APP_PORT
        self.app_processes: list[subprocess.Popen[bytes]] = []
        self.app_started_at = 0.0
        self.hung_at: float | None = None  # Set by a scenario that must end in death.
        host = f"[{layout.probed_at}]" if ":" in layout.probed_at else layout.probed_at
        self.sidecar = Sidecar(
            {
                "app.url": f"http://{host}:{self._probed_port}/health",
                "app.ports": APP_PORT if layout.health_port else None,
                "record": folder / "recording.jsonl",
                **limits.SETTINGS,
            },
            prefix=self._others_group.wrap(self.network.in_pod),
            unprivileged=True,
            host=POD_IP,
            port=SIDECAR_PORT,
        )
        self.ask_app = http_get(self._probed_port, "/health", layout.probed_at)
        self.http_get = Baseline(self.ask_app)
        self.tcp_socket = Baseline(tcp_socket(self._probed_port, layout.probed_at))
        self.livez = Prober(http_get(SIDECAR_PORT, "/livez", POD_IP), period=0.25)

    def start(self) -> None:
        processes.give_to_unprivileged(self._folder)
        if self.layout.accept_queue:
            self.network.limit_accept_queues(self.layout.accept_queue)
        if self.layout.proxy:
            self._start_proxy()
        self.set_fault(self.layout.first_fault)
        self.sidecar.start()
        self.livez.start()
        Prober(http_get(SIDECAR_PORT, "/readyz", POD_IP), period=2).start()
        self.start_app()
        if not self.layout.first_fault:
            self.wait_until_serving()
            self.app_group.cap(APP_CORES)

    def _spawn(self, group: Cgroup, command: list[str], log: str, **options) -> subprocess.Popen[bytes]:
        with (self._folder / log).open("ab") as output:
            return subprocess.Popen(
                group.wrap([*self.network.in_pod, *command]),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **options,
            )

    def _start_proxy(self) -> None:
        command = ["nginx", "-e", "stderr", "-p", str(self._folder), "-c", str(APPS / "proxy.conf")]
        self._spawn(self._others_group, command, "proxy.log")
        wait_until(lambda: accepts_connections(PROXY_PORT, POD_IP), "the proxy")

    def start_app(self) -> None:
        layout = self.layout
        command = ["setpriv", f"--reuid={APP_USER}", f"--regid={APP_USER}", "--clear-groups"]
        command += self.runtime.command.format(host=layout.bind, port=APP_PORT).split()
        env = {
            "PATH": os.environ["PATH"],
            "HOST": layout.bind,
            "PORT": str(APP_PORT),
            "FAULT_FILE": str(self._folder / "fault"),
            **({"DATABASE_HOST": OUTSIDE_IP} if layout.database else {}),
            **({"HEALTH_PORT": str(HEALTH_PORT)} if layout.health_port else {}),
            **({"REUSE_PORT": "1", "GUNICORN_CMD_ARGS": "--reuse-port"} if layout.reuse_port else {}),
        }
        self.app_group.cap(None)
        self.app_started_at = time.monotonic()
        self.http_get.container_started()
        self.tcp_socket.container_started()
        self.app_processes = [
            self._spawn(self.app_group, command, "app.log", env=env, cwd=self._apps)
            for _ in range(2 if layout.reuse_port else 1)
        ]

    def wait_for_first_answer(self) -> float:
        """Returns how long the boot took."""
        wait_until(lambda: not self.ask_app(1), "the app's first answer", interval=0.2)
        seconds = time.monotonic() - self.app_started_at
        require(seconds < limits.START_WITHIN - 1, f"the boot took {seconds:.1f} s: the machine is too busy")
        return seconds

    def wait_until_serving(self) -> None:
        """Returns when the app answers, and the sidecar and both built-in probes have seen it do so."""
        self.wait_for_first_answer()
        status = wait_until(
            lambda: (status := self.sidecar.status())["state"] == "healthy" and status,
            "the state healthy",
            interval=0.2,
        )
        require(status["evidence"]["sockets"] == "ok", "the sidecar has no socket evidence")
        wait_until(
            lambda: all(
                probe.results and not probe.results[-1].failure for probe in (self.http_get, self.tcp_socket)
            ),
            "the built-in probes to pass",
        )

    def stop_app(self, number: signal.Signals) -> None:
        """As the kubelet does it: the probes end, and the signal goes to the first process."""
        self.http_get.container_stopping()
        self.tcp_socket.container_stopping()
        self.app_processes[0].send_signal(number)

    def app_is_running(self) -> bool:
        return all(process.poll() is None for process in self.app_processes)

    def set_fault(self, name: str) -> None:
        staged = self._folder / "fault.new"
        staged.write_text(name)
        staged.replace(self._folder / "fault")

    def printed(self, word: str) -> int:
        return (self._folder / "app.log").read_text(errors="replace").count(f"{word}\n")

    def health_results(self, since: float) -> list[str | None]:
        """How each httpGet probe begun since then ended: None for a pass."""
        return [result.failure for result in self.http_get.results if result.at - result.seconds >= since]
