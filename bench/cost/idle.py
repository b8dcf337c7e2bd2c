"""An idle app with default probes: what its sidecar costs, and what the sidecar makes the app spend."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean

from bench.cost import injected, report
from bench.cost.report import Outcome, number, spread
from bench.cost.rig import ON_SERVER_CORE, Rig, busy_app, millicores
from tests.harness import processes
from tests.harness.certificates import self_signed
from tests.harness.kubelet import Kubelet, http_get
from tests.harness.ports import free_port
from tests.harness.waiting import wait_until

PERIOD = 10  # of the probes, so that every round has the same number
OUT_OF_STEP = 0.13  # between the pods' starts, so that none finds the CPU's caches warm from another
LEARNING = 30  # seconds for which a sidecar samples the sockets after a connection in its pod was refused


def _costs(rig: Rig, title: str, pids: Mapping[str, int]) -> dict[str, float]:
    """Prints the millicores of each process, measured side by side, and returns their means."""
    time.sleep(PERIOD + 2)  # An app is slow to read its first request, and the sidecar then looks closer.
    rounds = [millicores(list(pids.values()), PERIOD) for _ in range(rig.rounds)]
    costs = dict(zip(pids, zip(*rounds, strict=True), strict=True))
    report.table([title, "Millicores"], [[name, spread(cost)] for name, cost in costs.items()])
    return {name: fmean(cost) for name, cost in costs.items()}


def _cost_of_learning(pid: int) -> float:
    """Returns once the learning is over. A sidecar learns only once in five minutes, so the connections that
    were refused while the harness waited for the other sidecars cannot disturb what is measured next."""
    with socket.socket() as refused:
        refused.connect_ex(("127.0.0.1", free_port()))
    time.sleep(PERIOD + 1)  # It notices at the next pass.
    (cost,) = millicores([pid], PERIOD)
    time.sleep(LEARNING - PERIOD)
    return cost


def healthy(rig: Rig) -> Iterator[Outcome]:
    pids = {}
    with rig.network.inside_pod(), contextlib.ExitStack() as stack:

        def watch(name: str, scheme: str, canary: str | None = None, program: Path | None = None) -> None:
            port = stack.enter_context(busy_app(*(self_signed(rig.folder) if scheme == "HTTPS" else ())))
            settings = {"lag.interval": canary}
            sidecar = injected.probed(rig, injected.probes(port, scheme), settings, program=program)
            pids[name] = stack.enter_context(sidecar).pid
            time.sleep(OUT_OF_STEP)

        for scheme in ("HTTP", "HTTPS"):
            watch(scheme, scheme)
            if rig.baseline:
                watch(f"{scheme}, the baseline", scheme, program=rig.baseline)
        watch("HTTP, `lag.interval: 500ms`", "HTTP", canary="500ms")
        learning = _cost_of_learning(pids["HTTP"])
        cost = _costs(rig, "The sidecar, with what `inject` writes", pids)
    yield Outcome(
        "CPU while the app is healthy, with what `inject` writes",
        "at most 1 millicore",
        f"{number(cost['HTTP'])} millicores; with HTTPS {number(cost['HTTPS'])}; "
        f"{number(learning)} for {LEARNING} s after a refused connection",
        cost["HTTP"] <= 1,
    )
    if rig.baseline:
        plain, secure = (cost[scheme] / cost["HTTP, the baseline"] for scheme in ("HTTP", "HTTPS"))
        yield Outcome(
            "That CPU, against the baseline's with HTTP",
            "about 0.5; with HTTPS at most 1",
            f"{plain:.2f}; with HTTPS {secure:.2f}",
            round(plain, 1) <= 0.5 and secure <= 1,
        )


def _start_etcd(rig: Rig, stack: contextlib.ExitStack) -> tuple[int, int]:
    """Returns its process and its port."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    tools = Path(os.environ.get("CLUSTER_TOOLS") or cache / "stillalive/kubernetes")
    if not (program := shutil.which("etcd", path=f"{os.environ['PATH']}:{tools}/bin")):
        raise RuntimeError("etcd not found: run scripts/cluster install")
    port = free_port()
    url = f"https://127.0.0.1:{port}"
    options = [f"--data-dir={rig.folder}/etcd-{port}", f"--listen-peer-urls=http://127.0.0.1:{free_port()}"]
    options += ["--auto-tls", f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
    process = subprocess.Popen(
        [*ON_SERVER_CORE, program, *options], stderr=subprocess.DEVNULL, start_new_session=True
    )
    stack.callback(processes.end, process)
    wait_until(lambda: not http_get(port, "/health", scheme="https")(1), "etcd to be healthy")
    return process.pid, port


def etcd(rig: Rig) -> Iterator[Outcome]:
    pids = {}
    builds: dict[str, Path | None] = {"With the sidecar": None}
    if rig.baseline:
        builds["With the baseline"] = rig.baseline
    with rig.network.inside_pod(), contextlib.ExitStack() as stack:
        pids["No sidecar"], port = _start_etcd(rig, stack)
        stack.enter_context(Kubelet(injected.probes(port, "HTTPS"), "127.0.0.1"))
        for name, program in builds.items():
            pids[name], port = _start_etcd(rig, stack)
            stack.enter_context(injected.probed(rig, injected.probes(port, "HTTPS"), program=program))
        cost = _costs(rig, "An idle etcd, with HTTPS probes", pids)
    times = cost["With the sidecar"] / cost["No sidecar"]
    yield Outcome("An idle etcd's own CPU, against no sidecar", "at most 1.1", f"{times:.2f}", times <= 1.1)
