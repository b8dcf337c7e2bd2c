"""Watching the app: at rest, with a database, and while judging a crowd of connections."""

import contextlib
import resource
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from statistics import median

from bench.cost import injected, report
from bench.cost.report import Outcome, number, spread
from bench.cost.rig import ON_SERVER_CORE, Rig
from tests.harness import kubelet, processes
from tests.harness.fake_app import NO_ANSWER, FakeApp
from tests.harness.pod_network import POD_IP
from tests.harness.postgres import Postgres
from tests.harness.sidecar import Sidecar
from tests.harness.usage import Usage
from tests.harness.waiting import wait_until


@contextlib.contextmanager
def probed(sidecar: Sidecar) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for path, period in injected.probes():
            stack.enter_context(
                kubelet.Prober(kubelet.http_get(sidecar.port, path, sidecar.host), period=period)
            )
        yield


def _millicores(pids: Sequence[int], seconds: float) -> list[float]:
    usages = [Usage(pid) for pid in pids]
    before, started = [usage.cpu_seconds() for usage in usages], time.monotonic()
    time.sleep(seconds)
    elapsed = time.monotonic() - started
    return [(usage.cpu_seconds() - then) / elapsed * 1000 for usage, then in zip(usages, before, strict=True)]


def healthy(rig: Rig) -> Iterator[Outcome]:
    pids = {}
    with rig.network.inside_pod(), FakeApp() as app, contextlib.ExitStack() as stack:
        for interval in (None, "500ms", "off"):
            arguments = injected.arguments(app.host, app.port)
            if interval:
                arguments = [flag for flag in arguments if not flag.startswith("--lag.interval")]
            sidecar = Sidecar({"lag.interval": interval}, arguments=arguments, prefix=ON_SERVER_CORE)
            stack.enter_context(sidecar).wait_for_state("healthy")
            stack.enter_context(probed(sidecar))
            pids[f"`lag.interval: {interval}`" if interval else "What `inject` writes"] = sidecar.pid
            time.sleep(0.13)  # Out of step, or each would find the caches warm from another's work.
        canary = subprocess.Popen(
            [*ON_SERVER_CORE, rig.folder / "canary", str(app.port)], start_new_session=True
        )
        stack.callback(processes.end, canary)
        pids["The canary alone, as a C loop"] = canary.pid
        time.sleep(1)
        rounds = [_millicores(list(pids.values()), 10) for _ in range(rig.rounds)]
    costs = list(zip(*rounds, strict=True))
    report.table(
        ["Watching", "Millicores"], [[name, spread(cost)] for name, cost in zip(pids, costs, strict=True)]
    )
    samples = costs[0]
    yield Outcome(
        "CPU while the app is healthy, with what `inject` writes",
        "at most 1 millicore",
        f"{spread(samples)} millicores",
        median(samples) <= 1,
    )


def database(rig: Rig) -> Iterator[Outcome]:
    with rig.network.inside_pod(), FakeApp() as app, Postgres(tls=True) as postgres:
        settings = {
            "app.url": app.url,
            "database.url": f"{postgres.url}?sslmode=require",
            "database.interval": "50ms",
            "readiness.on_database_outage": "unready",
        }
        with Sidecar(settings) as sidecar:
            wait_until(lambda: sidecar.metrics().get("stillalive_database_up"), "a query over TLS")
            time.sleep(2)
            usage = Usage(sidecar.pid)
            resident, proportional = usage.kibibytes("Rss") / 1024, usage.kibibytes("Pss") / 1024
    yield Outcome(
        "Resident memory with PostgreSQL over TLS",
        "at most 14 MiB",
        f"{number(resident)} MiB (proportional: {number(proportional)})",
        resident <= 14,
    )


@contextlib.contextmanager
def judging(rig: Rig, connections: int, prefix: Sequence[str] = ()) -> Iterator[Sidecar]:
    """The costliest case: every connection, from outside the pod, holds a request that is never answered."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with contextlib.ExitStack() as stack:
        with rig.network.inside_pod():
            app = stack.enter_context(FakeApp(POD_IP, backlog=4096))
            sidecar = Sidecar({"app.url": app.url}, prefix=[*prefix, *ON_SERVER_CORE], host=POD_IP)
            stack.enter_context(sidecar).wait_for_state("healthy")
        app.answer(NO_ANSWER)
        for _ in range(connections):
            client = stack.enter_context(socket.create_connection((POD_IP, app.port)))
            client.sendall(b"GET / HTTP/1.1\r\nHost: app\r\n\r\n")
        stack.enter_context(probed(sidecar))
        wait_until(
            lambda: (sidecar.status()["evidence"]["client_connections"] or 0) >= connections,
            "a dump with every connection in it",
        )
        yield sidecar


def crowd(rig: Rig) -> Iterator[Outcome]:
    cpu, rows = {}, []
    for connections in (1000, 10_000):
        with judging(rig, connections) as sidecar:
            # Dumps may be 3 s apart.
            samples = [_millicores([sidecar.pid], 6)[0] for _ in range((rig.rounds + 1) // 2)]
            resident = Usage(sidecar.pid).kibibytes("Rss") / 1024
        cpu[connections] = median(samples)
        rows.append([f"{connections:,}", spread(samples), number(resident)])
    report.table(["Connections judged", "Millicores", "RSS MiB"], rows)
    growth = cpu[10_000] / cpu[1000]
    yield Outcome(
        "CPU while judging an app with 10,000 connections",
        "at most 20 millicores, and 10 times the cost of 1,000",
        f"{number(cpu[10_000])} millicores, {growth:.1f} times the cost of 1,000",
        cpu[10_000] <= 20 and growth <= 10,
    )
