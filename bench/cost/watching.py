"""Watching the app: with a database, and while judging thousands of connections."""

import contextlib
import resource
import socket
import time
from collections.abc import Iterator, Sequence
from statistics import median

from bench.cost import injected, report
from bench.cost.report import Outcome, number, spread
from bench.cost.rig import Rig, millicores
from tests.harness.fake_app import NO_ANSWER, FakeApp
from tests.harness.pod_network import POD_IP
from tests.harness.postgres import Postgres
from tests.harness.sidecar import Sidecar
from tests.harness.usage import Usage
from tests.harness.waiting import wait_until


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
            sidecar = stack.enter_context(
                injected.probed(rig, injected.probes(app.port), host=POD_IP, prefix=prefix)
            )
        app.answer(NO_ANSWER)
        for _ in range(connections):
            client = stack.enter_context(socket.create_connection((POD_IP, app.port)))
            client.sendall(b"GET / HTTP/1.1\r\nHost: app\r\n\r\n")

        def has_judged() -> bool:
            evidence = sidecar.status()["evidence"]
            # Under a CPU limit it may find that it cannot afford the dump.
            does_without = bool(prefix) and evidence["sockets"] != "ok"
            return does_without or (evidence["client_connections"] or 0) >= connections

        wait_until(has_judged, "a dump with every connection in it")
        yield sidecar


def crowd(rig: Rig) -> Iterator[Outcome]:
    cpu, rows = {}, []
    for connections in (1000, 10_000):
        with judging(rig, connections) as sidecar:
            # Dumps may be 3 s apart.
            samples = [millicores([sidecar.pid], 6)[0] for _ in range((rig.rounds + 1) // 2)]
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
