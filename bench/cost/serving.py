"""Answering probes: CPU, rate, memory and start-up, with the servers taking turns."""

import contextlib
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median

from bench.cost import report, servers
from bench.cost.report import Outcome, number, ratio
from bench.cost.rig import Rig, flood
from tests.harness.fake_app import FakeApp

PACED_PROBES = 300
PAUSE_SECONDS = 0.001
KINDS_OF_CONNECTION: dict[str, list[str]] = {"new": ["--header=Connection: close"], "kept-alive": []}


@contextlib.contextmanager
def _all_running(rig: Rig) -> Iterator[Mapping[str, servers.Server]]:
    with rig.network.inside_pod(), FakeApp() as app, contextlib.ExitStack() as stack:
        # The sidecar starts last. The harness's connections are refused until a server listens, and a running
        # sidecar would take them for the app's, and sample the sockets for half a minute.
        names = sorted(servers.NAMES, key=lambda name: name == "stillalive")
        yield {name: stack.enter_context(servers.running(name, rig.folder, app.url)) for name in names}


def _shuffled() -> list[str]:
    return random.sample(servers.NAMES, len(servers.NAMES))


def paced(rig: Rig) -> Iterator[Outcome]:
    cpu: dict[str, list[float]] = {name: [] for name in servers.NAMES}
    memory = defaultdict(list)
    with _all_running(rig) as running:
        for _ in range(rig.rounds):
            before = {name: server.usage.cpu_seconds() for name, server in running.items()}
            for name in (name for _ in range(PACED_PROBES) for name in _shuffled()):
                if failure := running[name].probe(1):
                    raise RuntimeError(f"{name}: {failure}")
                time.sleep(PAUSE_SECONDS)
            for name, server in running.items():
                cpu[name].append((server.usage.cpu_seconds() - before[name]) / PACED_PROBES * 1e6)
                memory[name].append(server.usage.kibibytes("Pss") / 1024)
    report.by_server({"CPU µs a paced probe": cpu, "PSS MiB": memory})
    nginx, haproxy, floor = (ratio(cpu, other) for other in ("nginx", "HAProxy", "floor"))
    yield Outcome(
        "CPU for a kubelet-style probe",
        "under 0.7 of nginx; at most 0.8 of HAProxy and 1.35 of the floor",
        f"{nginx:.2f} of nginx, {haproxy:.2f} of HAProxy, {floor:.2f} of the floor",
        nginx < 0.7 and haproxy <= 0.8 and floor <= 1.35,
    )
    yield Outcome(
        "Proportional memory, plain HTTP and no database",
        "under 0.5 of nginx",
        f"{ratio(memory, 'nginx'):.2f} of nginx",
        ratio(memory, "nginx") < 0.5,
    )


def rate(rig: Rig) -> Iterator[Outcome]:
    for kind, options in KINDS_OF_CONNECTION.items():
        reached: dict[str, list[float]] = {name: [] for name in servers.NAMES}
        per_core = defaultdict(list)
        with _all_running(rig) as running:
            for name in (name for _ in range(rig.rounds) for name in _shuffled()):
                before = running[name].usage.cpu_seconds()
                result = flood(running[name].url, 1, *options)
                reached[name].append(result.per_second)
                per_core[name].append(result.requests / (running[name].usage.cpu_seconds() - before))
        report.by_server(
            {f"Probes a second, {kind} connections": reached, "For each second of CPU": per_core}
        )
        nginx, haproxy = ratio(per_core, "nginx"), ratio(per_core, "HAProxy")
        yield Outcome(
            f"Probes for each second of CPU, {kind} connections",
            "ahead of nginx and HAProxy",
            f"{nginx:.2f} times nginx, {haproxy:.2f} times HAProxy; "
            f"the rate reached is {ratio(reached, 'nginx'):.2f} of nginx's",
            min(nginx, haproxy) > 1,
        )


def start(rig: Rig) -> Iterator[Outcome]:
    times: dict[str, list[float]] = {name: [] for name in servers.NAMES}
    with rig.network.inside_pod(), FakeApp() as app:
        for name in (name for _ in range(3 * rig.rounds) for name in _shuffled()):
            with servers.running(name, rig.folder, app.url) as server:
                times[name].append(server.seconds_to_first_answer * 1000)
    report.by_server({"Start to first answer, ms": times})
    ours = median(times["stillalive"])
    yield Outcome("Start to first answer", "at most 20 ms", f"{number(ours)} ms", ours <= 20)
