"""The clients of a pod. All are threads or sockets of the case's process, and end with it."""

import contextlib
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness.kubelet import http_get
from harness.load import BackgroundLoad, Load, Report
from harness.pod_network import POD_IP
from tests.matrix.limits import HOLD
from tests.matrix.pod import APP_CORES, Pod

WORK_SECONDS = 0.006  # Of CPU time, for each request to /work.
CAPACITY = APP_CORES / WORK_SECONDS  # Requests a second. A runtime's overhead leaves it a little less.
LIGHT_RATE = CAPACITY / 3


def send_load(pod: Pod, rate: float, **options) -> Report:
    """Starts open-loop load that outlasts the scenario, and returns its live report."""
    options = {"paths": {"/work": 1}, "timeout": 4 * HOLD, "max_connections": 5000, **options}
    return BackgroundLoad(Load(pod.client_port, rate, 2 * HOLD, POD_IP, **options)).start().report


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
        socket.create_connection((POD_IP, pod.client_port), timeout=10).detach()  # Open until the case ends.
        if number % 250 == 0:
            pod.ask_app(10)  # Lets the accept queue empty.
