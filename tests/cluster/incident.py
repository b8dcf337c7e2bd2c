"""Overloads a Service and records, each second, what its clients and its pods went through."""

import time

from tests.cluster import shop
from tests.harness.load import BackgroundLoad, Second

CALM, SURGE = 0.67, 1.33
POOL_PER_REPLICA = 32


def each_second(seconds):
    start = time.monotonic()
    for second in range(seconds):
        time.sleep(max(0, start + second + 1 - time.monotonic()))
        yield second


def record(namespace, capacity, phases, keep_alive):
    """`phases` holds pairs of a share of the capacity and seconds. Returns a row for each second."""
    pods, address = namespace.pods(), namespace.service_ip()
    clients = {"keep_alive": True, "max_connections": POOL_PER_REPLICA * len(pods)} if keep_alive else {}
    rows = []
    for share, seconds in phases:
        samples = []
        with BackgroundLoad(shop.traffic(address, share * capacity, seconds, timeout=600, **clients)) as load:
            for _ in each_second(seconds):
                pods = namespace.pods()
                samples.append(
                    {
                        "ready": sum(pod.ready for pod in pods),
                        "restarts": sum(pod.restarts() for pod in pods),
                    }
                )
        counts = load.report.seconds + [Second()] * seconds
        for count, sample in zip(counts, samples, strict=False):
            rows.append({"second": len(rows), "sent": count.sent, "ok": count.ok, **sample})
    return rows
