"""Overloads a Service and records, each second, what its clients and its pods went through."""

import socket
import threading
import time

from tests.cluster import shop
from tests.cluster.kube import APP_PORT
from tests.harness.load import BackgroundLoad, Second

CALM, SURGE = 0.67, 1.33
POOL_PER_REPLICA = 32


class LagMeter:
    """Times one turn of a pod's event loop from outside, the same with and without a sidecar."""

    def __init__(self, host):
        self._host, self._last, self._since = host, 0.0, time.monotonic()
        self._thread = threading.Thread()

    def _measure(self):
        try:
            with socket.create_connection((self._host, APP_PORT), timeout=120) as connection:
                connection.shutdown(socket.SHUT_WR)
                connection.recv(1)
            self._last = time.monotonic() - self._since
        except OSError:  # The app is being restarted, and has no loop to measure.
            self._last = 0.0

    def read(self):
        if self._thread.is_alive():
            return max(self._last, time.monotonic() - self._since)
        self._since = time.monotonic()
        self._thread = threading.Thread(target=self._measure, daemon=True)
        self._thread.start()
        return self._last


def each_second(seconds):
    start = time.monotonic()
    for second in range(seconds):
        time.sleep(max(0, start + second + 1 - time.monotonic()))
        yield second


def record(namespace, capacity, phases, keep_alive):
    """`phases` holds pairs of a share of the capacity and seconds. Returns a row for each second."""
    pods, address = namespace.pods(), namespace.service_ip()
    meters = [LagMeter(pod.ip) for pod in pods]
    clients = {"keep_alive": True, "max_connections": POOL_PER_REPLICA * len(pods)} if keep_alive else {}
    rows = []
    for share, seconds in phases:
        samples = []
        with BackgroundLoad(shop.traffic(address, share * capacity, seconds, timeout=600, **clients)) as load:
            for _ in each_second(seconds):
                pods = namespace.pods()
                samples.append(
                    {
                        "lag": round(max(meter.read() for meter in meters), 2),
                        "ready": sum(pod.ready for pod in pods),
                        "restarts": sum(pod.restarts() for pod in pods),
                    }
                )
        counts = load.report.seconds + [Second()] * seconds
        for count, sample in zip(counts, samples, strict=False):
            rows.append({"second": len(rows), "sent": count.sent, "ok": count.ok, **sample})
    return rows
