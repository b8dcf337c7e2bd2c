"""Runs the programs in this folder, and checks what the kubelet would see meanwhile."""

import contextlib
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from tests.harness import kubelet, processes
from tests.harness.ports import free_port
from tests.harness.waiting import wait_until
from tests.harness.web import fetch

FOLDER = Path(__file__).parent
# For any one answer, in seconds. How soon it comes is for the benchmark to say.
AMPLE = 30


def script(name):
    return [sys.executable, str(FOLDER / name)]


def _listens(port):
    """Looks without connecting, since a connection would leave a line in a TLS server's log."""
    tables = (Path(f"/proc/thread-self/net/{name}").read_text() for name in ("tcp", "tcp6"))
    return any(re.search(rf":{port:04X} 0+:0000 0A ", table) for table in tables)


class Server:
    """A program whose first argument is its port. A context manager; stop() then start() is a restart."""

    def __init__(self, program, *arguments, **streams):
        self.port = free_port()
        self._command = [*program, str(self.port), *arguments]
        self._streams = streams

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.process = subprocess.Popen(self._command, start_new_session=True, **self._streams)
        wait_until(lambda: _listens(self.port), f"{self._command} to listen", timeout=60)
        return self

    def stop(self):
        processes.end(self.process, signal.SIGKILL)

    def freeze(self):
        processes.freeze(self.process.pid)


class FaultyApp(Server):
    def __init__(self, *arguments):
        super().__init__(script("faulty.py"), *arguments)
        self.url = self.url_of("/health")

    def url_of(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def get(self, path):
        return fetch(self.port, path)

    def send(self, path, headers=""):
        """Returns the connection without waiting for the answer."""
        connection = socket.create_connection(("127.0.0.1", self.port))
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: app\r\n{headers}\r\n".encode())
        return connection


@contextlib.contextmanager
def failures_of_livez(sidecar):
    """Probes /livez ten times a second. Gives a list, which holds why probes failed once the block ends."""
    failures = []
    with kubelet.Prober(kubelet.http_get(sidecar.port, "/livez"), period=0.1, timeout=AMPLE) as prober:
        yield failures
        before = len(prober.results)
        wait_until(lambda: len(prober.results) > before, "one more probe")
    failures += [result.failure for result in prober.results if result.failure]


@contextlib.contextmanager
def never_failing_livez(sidecar):
    """Every probe must be answered, and pass."""
    with failures_of_livez(sidecar) as failures:
        yield
    assert failures == []


def cause_of_death(sidecar):
    """Waits for the verdict, and checks that it reaches the kubelet."""
    status = sidecar.wait_for_state("dead")
    assert kubelet.http_get(sidecar.port, "/livez")(AMPLE) == "status 503"
    return status["reason"]


def deaths(sidecar):
    return sum(
        value for name, value in sidecar.metrics().items() if name.startswith("stillalive_deaths_total")
    )


@contextlib.contextmanager
def no_sooner_than(seconds):
    """A lower bound, which a slow machine cannot break."""
    start = time.monotonic()
    yield
    assert time.monotonic() - start >= seconds
