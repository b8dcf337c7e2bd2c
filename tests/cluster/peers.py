"""Measures readiness.peers beside plain draining and no probes, and prints a Markdown table.

Each cell of the table is one run of the three, side by side, on fresh pods.
"""

import argparse
import contextlib
import copy
import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.cluster import shop
from tests.cluster.incident import POOL_PER_REPLICA, each_second
from tests.cluster.kube import SIDECAR, Namespace
from tests.harness.load import BackgroundLoad

ARMS = ("No probes", "Plain draining", "Peers")
# Twice the cost of a page elsewhere: half the requests, so that two cores can carry 36 pods.
COST = 2
SLOWDOWN = 5
SLOW_ROW_SHARE = 0.7  # of what the healthy replicas can answer


@dataclass(frozen=True)
class Cell:
    load: str
    share: float
    connections: str
    replicas: int

    def manifests(self, arm):
        workload = shop.deployment(self.replicas, shop.QUICK_PROBE, MIN_RENDER_MS=COST * shop.RENDER_MS)
        app = shop.container(workload)
        if arm == "No probes":
            del app["livenessProbe"], app["readinessProbe"]
            documents = [workload]
        else:
            documents = shop.inject(workload, *(["--peers"] if arm == "Peers" else []))
        if self.load == "slow":
            documents[0]["spec"]["replicas"] -= 1
            slow = copy.deepcopy(documents[0])
            slow["metadata"]["name"], slow["spec"]["replicas"] = "slow", 1
            shop.set_env(shop.container(slow), MIN_RENDER_MS=SLOWDOWN * COST * shop.RENDER_MS)
            documents.append(slow)
        return documents

    def traffic(self, address, seconds):
        rate = self.share * shop.POD_CAPACITY / COST * (self.replicas - (self.load == "slow"))
        kept = self.connections == "kept-alive"
        return shop.traffic(
            address,
            rate,
            seconds,
            timeout=5 if self.load == "give-up" else 600,
            keep_alive=kept,
            max_connections=POOL_PER_REPLICA * self.replicas if kept else 10_000,
        )


def run_arm(cell, arm, seconds, together):
    with contextlib.ExitStack() as stack:
        stack.callback(together.abort)  # So that a failure does not leave the others waiting.
        namespace = stack.enter_context(Namespace("peers"))
        namespace.apply(*shop.surroundings(), *cell.manifests(arm))
        for pod in namespace.wait_for_ready(cell.replicas):
            namespace.wait_until(pod.serves, "the app")  # A pod without probes is ready before it listens.
        traffic = cell.traffic(namespace.service_ip(), seconds)
        together.wait()
        with BackgroundLoad(traffic) as load:
            ready = [namespace.ready_count() for _ in each_second(seconds)]
        restarts = namespace.restarts() + namespace.restarts(SIDECAR)
        if restarts:
            print(namespace.describe(), file=sys.stderr)
        answered = sum(second.ok for second in load.report.seconds[:seconds])
        text = f"{answered / (traffic.rate * seconds):.0%}, {ready.count(0)}"
        if cell.load == "slow":
            text += f" ({sum(count < cell.replicas for count in ready)} drained)"
        return text, restarts


def batches(cells, most_pods):
    batch = []
    for cell in cells:
        if batch and len(ARMS) * sum(item.replicas for item in [*batch, cell]) > most_pods:
            yield batch
            batch = []
        batch.append(cell)
    yield batch


def main():
    parser = argparse.ArgumentParser(prog="scripts/e2e --peers", description=__doc__)
    for name, values in {"case": ["wait", "slow", "give-up"], "connections": ["new", "kept-alive"]}.items():
        parser.add_argument(f"--{name}", nargs="+", choices=values, default=values)
    parser.add_argument("--replicas", nargs="+", type=int, choices=range(2, 9), default=[2, 4])
    parser.add_argument("--share", nargs="+", type=float, default=[1.33, 2], help="load over capacity")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--pods", type=int, default=36, help="how many may run at once")
    options = parser.parse_args()

    cells = [
        Cell(load, share, connections, replicas)
        for replicas, load in itertools.product(options.replicas, options.case)
        for share in ([SLOW_ROW_SHARE] if load == "slow" else options.share)
        for connections in options.connections
    ]
    print("Cells: successes, seconds with no ready pod.\n")
    print(
        f"| Load | Times capacity | Connections | Replicas | {' | '.join(ARMS)} | Restarts |\n{'|---' * 8}|"
    )

    total_restarts = 0
    for batch in batches(cells, options.pods):
        together = threading.Barrier(len(batch) * len(ARMS))
        with ThreadPoolExecutor(together.parties) as threads:
            for cell, runs in [
                (
                    cell,
                    [threads.submit(run_arm, cell, arm, options.seconds, together) for arm in ARMS],
                )
                for cell in batch
            ]:
                texts, restarts = zip(*(run.result() for run in runs), strict=True)
                total_restarts += sum(restarts)
                row = [cell.load, cell.share, cell.connections, cell.replicas, *texts, sum(restarts)]
                print(f"| {' | '.join(map(str, row))} |", flush=True)
    if total_restarts:
        raise SystemExit(f"load caused {total_restarts} restarts")


if __name__ == "__main__":
    main()
