"""Overload as an app's users see it, through a real Traefik that follows the ready pods.

The arms of a load run side by side, each with pods and a Traefik of its own. Clients arrive at random,
and wait 10 s. Prints the median of the runs as a Markdown table, and exits with 1 if a target is missed.
"""

import argparse
import asyncio
import collections
import contextlib
import copy
import csv
import os
import random
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.cluster import shop
from tests.cluster.incident import CALM
from tests.cluster.kube import APP, APP_PORT, SIDECAR, Namespace, Pod, api
from tests.harness.load import INCIDENT_MIX
from tests.harness.ports import free_port

CLIENT_TIMEOUT, CALM_SECONDS, BURST_SECONDS, SLOWDOWN = 10, 20, 5, 5
ARMS = {"original": None, "inject": [], "shed": ["--shed"], "shed-peers": ["--shed", "--peers"]}
INJECTED = tuple(ARMS)[1:]
SHARES_A_CORE = 5.25  # more load at once than this, and the clients fall behind
LATEST_SECONDS = 2


@dataclass(frozen=True)
class Surge:
    title: str
    share: float  # of what two healthy pods can answer
    target: float = 0
    arms: tuple = INJECTED
    swing: float = 0  # so much more for 5 s, then as much less
    has_slow_pod: bool = False
    ingress_delay: float = 0

    def arrivals(self, seconds, seed):
        """Pairs of a time, from the surge's start, and a path. Every arm gets the same."""
        chance, second = random.Random(seed), -CALM_SECONDS
        while second < seconds:
            yield second, chance.choices(list(INCIDENT_MIX), list(INCIDENT_MIX.values()))[0]
            swing = self.swing if second // BURST_SECONDS % 2 == 0 else -self.swing
            second += chance.expovariate((CALM if second < 0 else self.share + swing) * 2 * shop.POD_CAPACITY)


SURGES = {
    "bursts": Surge("0.85 times capacity, in bursts", 0.85, 0.995, swing=0.35),
    "2": Surge("2 times", 2, 0.46),
    "1.33": Surge("1.33 times", 1.33, 0.70, tuple(ARMS)),
    "slow": Surge("One slow pod of three", 0.7, 0.99, has_slow_pod=True),
    "late": Surge("1.33 times, the ingress 4 s late", 1.33, arms=("inject", "shed"), ingress_delay=4),
}


def resource_named(name, api_version, kind, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


class Cell:
    """One surge on one arm."""

    def __init__(self, surge, arm, namespace, port):
        self.surge, self.arm, self.namespace, self.port = surge, arm, namespace, port
        self.sent, self.ok = collections.Counter(), collections.Counter()  # by the second of sending
        self.samples = []  # the pods, each second

    def deploy(self):
        workload = shop.deployment()
        documents = [workload] if ARMS[self.arm] is None else shop.inject(workload, *ARMS[self.arm])
        if self.surge.has_slow_pod:
            slow = copy.deepcopy(documents[0])
            slow["metadata"]["name"], slow["spec"]["replicas"] = "slow", 1
            shop.set_env(shop.container(slow), MIN_RENDER_MS=SLOWDOWN * shop.RENDER_MS)
            documents.append(slow)
        service = {"name": "late" if self.surge.ingress_delay else APP, "port": {"name": "http"}}
        paths = [{"path": "/", "pathType": "Prefix", "backend": {"service": service}}]
        ingress = resource_named(
            APP, "networking.k8s.io/v1", "Ingress", spec={"rules": [{"http": {"paths": paths}}]}
        )
        late = resource_named("late", "v1", "Service", spec={"ports": [{"name": "http", "port": 80}]})
        self.namespace.apply(*shop.surroundings(), *documents, ingress, late, self.late_endpoints([]))
        self.publish_late(self.namespace.wait_for_ready(2 + self.surge.has_slow_pod))
        self.namespace.wait_until(lambda: asyncio.run(self.get("/")), "Traefik")

    def late_endpoints(self, pods):
        """The Service `late` has no selector, so this test says when its pods change."""
        endpoints = [
            {"addresses": [pod.ip], "conditions": {"ready": pod.ready, "serving": pod.ready}} for pod in pods
        ]
        ports = [{"name": "http", "port": APP_PORT}]
        document = resource_named(
            "late",
            "discovery.k8s.io/v1",
            "EndpointSlice",
            addressType="IPv4",
            endpoints=endpoints,
            ports=ports,
        )
        document["metadata"]["labels"] = {"kubernetes.io/service-name": "late"}
        return document

    def publish_late(self, pods):
        path = f"/apis/discovery.k8s.io/v1/namespaces/{self.namespace.name}/endpointslices/late"
        api(path, "PUT", self.late_endpoints(pods))

    @contextlib.contextmanager
    def traefik(self):
        command = [
            "traefik",
            "--global.checkNewVersion=false",
            "--global.sendAnonymousUsage=false",
            "--log.level=FATAL",
            f"--entryPoints.web.address=127.0.0.1:{self.port}",
            f"--providers.kubernetesIngress.namespaces={self.namespace.name}",
            "--providers.kubernetesIngress.allowEmptyServices=true",
        ]
        thrifty = {**os.environ, "GOMAXPROCS": "1", "GOGC": "400"}
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=thrifty) as process:
            try:
                yield
            finally:
                process.kill()

    async def get(self, path):
        with contextlib.suppress(OSError):  # which includes the timeout
            async with asyncio.timeout(CLIENT_TIMEOUT):
                reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
                with contextlib.closing(writer):
                    writer.write(f"GET {path} HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n".encode())
                    return (await reader.read()).startswith(b"HTTP/1.1 200")
        return False

    async def request(self, second, path):
        self.sent[second // 1] += 1
        answered = await self.get(path)
        self.ok[second // 1] += answered

    async def note(self, pods):
        before = self.samples[-1] if self.samples else pods
        self.samples.append(pods)
        if self.surge.ingress_delay and [pod.ready for pod in pods] != [pod.ready for pod in before]:
            await asyncio.sleep(self.surge.ingress_delay)
            await asyncio.to_thread(self.publish_late, pods)

    def answered(self):
        seconds = range(len(self.samples))
        return sum(self.ok[second] for second in seconds) / sum(self.sent[second] for second in seconds)

    def restarts(self, second=-1):
        return sum(pod.restarts() + pod.restarts(SIDECAR) for pod in self.samples[second])

    def changes_a_minute(self):
        """Of readiness, for one pod."""
        pairs = (zip(*pair, strict=True) for pair in zip(self.samples, self.samples[1:], strict=False))
        changes = sum(before.ready != after.ready for pair in pairs for before, after in pair)
        return changes * 60 / len(self.samples) / len(self.samples[0])

    def rows(self):
        for second, pods in enumerate(self.samples):
            ready = sum(pod.ready for pod in pods)
            yield [self.arm, second, self.sent[second], self.ok[second], ready, self.restarts(second)]


async def drive(cells, seconds, seed):
    """Returns how late the latest request left, which shows a machine that could not keep up."""
    zero, latest = time.monotonic() + CALM_SECONDS, 0

    async def send(cell):
        nonlocal latest
        for second, path in cell.surge.arrivals(seconds, seed):
            await asyncio.sleep(zero + second - time.monotonic())
            latest = max(latest, time.monotonic() - zero - second)
            tasks.create_task(cell.request(second, path))

    async with asyncio.TaskGroup() as tasks:
        for cell in cells:
            tasks.create_task(send(cell))
        for second in range(seconds):
            await asyncio.sleep(zero + second - time.monotonic())
            items = (await asyncio.to_thread(api, f"/api/v1/pods?labelSelector=app%3D{APP}"))["items"]
            for cell in cells:
                own = [item for item in items if item["metadata"]["namespace"] == cell.namespace.name]
                tasks.create_task(cell.note(list(map(Pod.read, own))))
    return latest


def run(surges, seconds, seed):
    with contextlib.ExitStack() as stack:
        cells = [
            Cell(surge, arm, stack.enter_context(Namespace(arm)), free_port())
            for surge in surges
            for arm in surge.arms
        ]
        for cell in cells:
            stack.enter_context(cell.traefik())
        with ThreadPoolExecutor(len(cells)) as threads:
            list(threads.map(Cell.deploy, cells))
        latest = asyncio.run(drive(cells, seconds, seed))
    print(
        f"Run {seed}: requests left at most {latest:.2f} s late.",
        *(f"{c.answered():.1%}" for c in cells),
        flush=True,
    )
    if latest > LATEST_SECONDS:
        raise SystemExit("The machine could not send that load, so nothing was measured; try one --surge.")
    return cells


def batches(surges):
    """As many surges at once as the machine can send."""
    room = SHARES_A_CORE * len(os.sched_getaffinity(0))
    batch = []
    for surge in surges:
        if batch and sum(each.share * len(each.arms) for each in [*batch, surge]) > room:
            yield batch
            batch = []
        batch.append(surge)
    yield batch


def report(runs):
    """Returns the median run of each cell, and whether all targets are met."""
    medians, all_met = collections.defaultdict(dict), True
    print(
        "\n| Load | Arm | Answered | Range | Restarts | Changes a pod and minute | Target |\n"
        + "|---" * 7
        + "|"
    )
    for same in zip(*runs, strict=True):
        ranked = sorted(same, key=Cell.answered)
        cell = ranked[(len(ranked) - 1) // 2]
        medians[cell.surge][cell.arm] = cell
        restarts, verdict = sum(each.restarts() for each in same), ""
        if cell.arm.startswith("shed"):
            least = max(cell.surge.target, medians[cell.surge]["inject"].answered())
            met = cell.answered() >= least and restarts == 0
            all_met &= met
            verdict = f"{least:.1%}: {'met' if met else '**missed**'}"
        print(
            f"| {cell.surge.title} | {cell.arm} | {cell.answered():.1%} "
            f"| {ranked[0].answered():.1%} to {ranked[-1].answered():.1%} | {restarts} "
            f"| {cell.changes_a_minute():.1f} | {verdict} |"
        )
    return medians, all_met


def main():
    parser = argparse.ArgumentParser(prog="scripts/e2e --ingress", description=__doc__)
    parser.add_argument("--surge", dest="surges", nargs="+", choices=SURGES, default=list(SURGES))
    parser.add_argument("--seconds", type=int, default=200)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    surges = [SURGES[name] for name in options.surges]
    runs = [
        [cell for batch in batches(surges) for cell in run(batch, options.seconds, seed + 1)]
        for seed in range(options.runs)
    ]
    medians, all_met = report(runs)
    if plotted := medians.get(SURGES["1.33"]):
        with (Path(os.environ["E2E_RESULTS"]) / "incident.csv").open("w") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["arm", "second", "sent", "ok", "ready", "restarts"])
            for arm in ("original", "inject", "shed"):
                table.writerows(plotted[arm].rows())
    raise SystemExit(0 if all_met else 1)


if __name__ == "__main__":
    main()
