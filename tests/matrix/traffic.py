"""The clients of a pod. All are threads or sockets of the cell's process, and end with it."""

import contextlib
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.harness.kubelet import http_get
from tests.harness.load import BackgroundLoad, Client, Load, Report
from tests.harness.pod_network import POD_IP
from tests.matrix.limits import HOLD, MISSED_AFTER
from tests.matrix.pod import Pod

APP_CORES = 0.08  # The cap in the scenarios that use up the app's CPU.
WORK_SECONDS = 0.006  # Of CPU time, for each request to /work.
CAPACITY = APP_CORES / WORK_SECONDS  # Requests a second. A server's overhead leaves it less.
LIGHT_RATE = CAPACITY / 4
PATIENCE = 2  # Of clients that give up: 10 s, scaled.
SCRAPE_SECONDS = 2  # 10 s, scaled.
LONGEST_LOAD = MISSED_AFTER + HOLD


def send_load(pod: Pod, rate: float, **options) -> Report:
    """Starts open-loop load that outlasts the scenario, and returns its live report."""
    client_type = Client
    if pod.server.grpc:
        from tests.matrix.grpc_client import GrpcClient as client_type
    options = {"paths": {"/work": 1}, "timeout": LONGEST_LOAD, "max_connections": 5000, **options}
    load = Load(pod.client_port, rate, LONGEST_LOAD, POD_IP, **options)
    return BackgroundLoad(load, client_type).start().report


def scrape(port: int) -> Report:
    """On one connection, as Prometheus does it."""
    load = Load(port, 1 / SCRAPE_SECONDS, LONGEST_LOAD, POD_IP, {"/metrics": 1}, keep_alive=True)
    return BackgroundLoad(load).start().report


def request_to(pod: Pod, path: str) -> Callable[[float], str | None]:
    """The result takes a timeout, and returns what went wrong."""
    if not pod.server.grpc:
        return http_get(pod.client_port, path, POD_IP)
    from tests.matrix import grpc_client

    return partial(grpc_client.call, POD_IP, pod.client_port, path)


def send_one(pod: Pod, path: str) -> threading.Thread:
    """Starts a client that waits as long as the scenario lasts. Its thread ends when its request does."""
    client = threading.Thread(target=request_to(pod, path), args=(LONGEST_LOAD,), daemon=True)
    client.start()
    return client


def send_together(pod: Pod, path: str, count: int, timeout: float) -> list[float]:
    """Returns the time of each answer that came."""
    request = http_get(pod.client_port, path, POD_IP)
    with ThreadPoolExecutor(count) as clients:
        answers = clients.map(lambda _: None if request(timeout) else time.monotonic(), range(count))
    return [moment for moment in answers if moment]


def send_in_turn(pod: Pod, path: str, clients: int, seconds: float) -> list[float]:
    """Starts clients that each ask again when answered. The list grows by the time of each answer."""
    request = http_get(pod.client_port, path, POD_IP)
    end = time.monotonic() + seconds
    answers: list[float] = []

    def ask() -> None:
        while time.monotonic() < end and not request(2 * HOLD):
            answers.append(time.monotonic())

    for _ in range(clients):
        threading.Thread(target=ask, daemon=True).start()
    return answers


def read_slowly(pod: Pod, path: str) -> list[float]:
    """Starts a client that takes 4 KiB at most ten times a second. The list grows by each read's time."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
    connection.connect((POD_IP, pod.client_port))
    connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
    reads: list[float] = []

    def read() -> None:
        with contextlib.suppress(OSError):
            while connection.recv(4096):
                reads.append(time.monotonic())
                time.sleep(0.1)

    threading.Thread(target=read, daemon=True).start()
    return reads


def open_idle_connections(pod: Pod, count: int) -> None:
    for number in range(1, count + 1):
        socket.create_connection((POD_IP, pod.client_port), timeout=10).detach()  # Open until the cell ends.
        if number % 250 == 0:
            pod.ask_app(10)  # Lets the accept queue empty.
