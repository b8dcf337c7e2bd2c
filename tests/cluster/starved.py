"""Runs healthy pods on a node with no CPU to spare, and prints a Markdown table.

It fails if a pod with the request that inject writes is restarted or drained. The other rows are to compare.
"""

import argparse
import collections
import contextlib
import math
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from tests.cluster import shop
from tests.cluster.kube import APP, SIDECAR, Namespace, api

AS_INJECTED, NO_SIDECAR = "inject", "none"
HOG_REQUEST = 250  # millicores
# Beside an idle app the sidecar has the weight of its whole pod. Only an app that uses all of its own share
# leaves the sidecar no more than it asked for. This one does, and still answers first.
BUSY_APP = """
import("/app/server.js");
const { pid } = require("child_process").spawn("/bin/sh", ["-c", "while :; do :; done"]);
require("os").setPriority(pid, 19);
"""
PROBES = {
    "Liveness": (APP, "Liveness"),
    "Readiness": (APP, "Readiness"),
    "Sidecar's own": (SIDECAR, "Liveness"),
}


def millicores(quantity):
    return int(quantity[:-1]) if quantity.endswith("m") else round(1000 * float(quantity))


def healthy_pods(request, app, replicas):
    """k8s/before.yaml with the kubelet's default timing, on a route that needs no database."""
    (workload,) = shop.read("before.yaml")
    workload["spec"]["replicas"] = replicas
    container = shop.container(workload)
    shop.set_env(container, PRODUCTS=3)
    for probe in ("readinessProbe", "livenessProbe"):
        container[probe].update(shop.DEFAULT_PROBE)
        container[probe]["httpGet"]["path"] = "/login"
    if app == "busy":
        container["args"] = ["-e", BUSY_APP]
    if request == NO_SIDECAR:
        # Nothing holds the probe off while so many boot at once.
        container["startupProbe"] = container["livenessProbe"] | {"failureThreshold": 18}
        return workload
    (workload,) = shop.inject(workload)
    resources = shop.container(workload, SIDECAR)["resources"]
    if request != AS_INJECTED:
        resources["requests"]["cpu"] = request
        resources["limits"]["cpu"] = max(resources["limits"]["cpu"], request, key=millicores)
    return workload


def hog(name, request):
    """A pod with no limit, and work for every core."""
    (workload,) = shop.read("before.yaml")
    spec = shop.pod_spec(workload)
    app = shop.container(workload)
    spec["containers"] = [
        {
            "name": "hog",
            "image": app["image"],
            "command": ["/bin/sh", "-c", "while :; do :; done & " * os.cpu_count() + "wait"],
            "resources": {"requests": {"cpu": f"{request}m"}},
            "securityContext": app["securityContext"],
        }
    ]
    metadata = {"name": name, "labels": {"app": "hog"}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def fill_node(namespace):
    """Requests all the CPU that is left. Returns the node's, and the spinning pods' part of it."""
    total = millicores(api("/api/v1/nodes/node")["status"]["allocatable"]["cpu"])
    free = total - sum(
        millicores(container["resources"].get("requests", {}).get("cpu", "0"))
        for pod in api("/api/v1/pods")["items"]
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    )
    if free < HOG_REQUEST:
        raise SystemExit(f"only {free}m is left for other pods; ask for fewer requests or replicas")
    count = math.ceil(free / HOG_REQUEST)
    namespace.apply(*(hog(f"hog-{index}", (free + index) // count) for index in range(count)))
    namespace.wait_for_ready(count, "hog")
    return total, free


def probe_counts(namespace):
    """The kubelet's own counts, by namespace, container, probe and then result or bucket of duration."""
    counts = collections.Counter()
    text = namespace.kubectl("get", "--raw", "/api/v1/nodes/node/proxy/metrics/probes")
    for labels, value in re.findall(
        r"^prober_probe_(?:total|duration_seconds_bucket){(.*)} (.*)", text, re.M
    ):
        label = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        last = float(label["le"]) if "le" in label else label["result"]
        counts[label["namespace"], label["container"], label["probe_type"], last] += float(value)
    return counts


def probe_cell(counts, probe):
    own = {key[-1]: count for key, count in counts.items() if key[:-1] == probe}
    failed, passed = own.get("failed", 0), own.get("successful", 0)
    if not passed:
        return f"{failed:.0f} of {failed:.0f}" if failed else ""
    slowest = min(
        bound for bound, count in own.items() if isinstance(bound, float) and count == own[math.inf]
    )
    return f"{failed:.0f} of {failed + passed:.0f}, {1000 * slowest:g} ms"


def cpu_ticks():
    """The machine's idle ticks, and all of them."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


@dataclass
class Row:
    request: str
    app: str
    title: str
    namespace: Namespace
    unready: int = 0  # looks that found a pod unready

    def restarts(self, container):
        return max(self.namespace.kills(container), self.namespace.restarts(container))


def start_row(stack, request, app, replicas):
    workload = healthy_pods(request, app, replicas)
    namespace = stack.enter_context(Namespace("starved"))
    namespace.apply(*shop.surroundings(), workload)
    title = "No sidecar"
    if request != NO_SIDECAR:
        title = shop.container(workload, SIDECAR)["resources"]["requests"]["cpu"]
    return Row(request, app, title + (", as injected" if request == AS_INJECTED else ""), namespace)


def main():
    parser = argparse.ArgumentParser(prog="scripts/e2e --starved", description=__doc__)
    parser.add_argument("--requests", nargs="*", default=["25m"], help="other CPU requests of the sidecar")
    parser.add_argument("--apps", nargs="+", choices=["idle", "busy"], default=["idle", "busy"])
    parser.add_argument("--replicas", type=int, default=2, help="pods in each row")
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()

    with contextlib.ExitStack() as stack:
        rows = [
            start_row(stack, request, app, options.replicas)
            for request in [AS_INJECTED, *options.requests, NO_SIDECAR]
            for app in options.apps
        ]
        for row in rows:
            row.namespace.wait_for_ready(options.replicas)
        hogs = stack.enter_context(Namespace("hogs"))
        total, hogged = fill_node(hogs)

        counts_before, ticks_before, end = probe_counts(hogs), cpu_ticks(), time.monotonic() + options.seconds
        while time.monotonic() < end:
            time.sleep(2)  # A drain lasts at least a period of 10 s.
            for row in rows:
                row.unready += row.namespace.ready_count() < options.replicas
        idle, ticks = (after - before for after, before in zip(cpu_ticks(), ticks_before, strict=True))
        counts = probe_counts(hogs) - counts_before

        print(f"{options.seconds} s, pods a row: {options.replicas}. Hogs request {hogged}m of {total}m.")
        print(f"The cores were {1 - idle / ticks:.1%} busy.")
        print("Probes: how many failed, and a bound on the slowest that passed.\n")
        print(
            f"| Sidecar's request | App | App restarts | Sidecar restarts | Drained | {' | '.join(PROBES)} |"
        )
        print("|---" * (5 + len(PROBES)) + "|")
        harmed = False
        for row in rows:
            harm = [row.restarts(APP), row.restarts(SIDECAR), row.unready]
            harmed |= row.request == AS_INJECTED and any(harm)
            probes = [probe_cell(counts, (row.namespace.name, *probe)) for probe in PROBES.values()]
            cells = [row.title, row.app, *harm[:2], "yes" if row.unready else "no", *probes]
            print(f"| {' | '.join(map(str, cells))} |")
    if harmed:
        raise SystemExit("a healthy pod with the request that inject writes was restarted or drained")
    if idle / ticks > 0.02:
        raise SystemExit("the node was not saturated, so this run shows nothing")


if __name__ == "__main__":
    main()
