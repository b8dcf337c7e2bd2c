"""Open-loop HTTP load: requests go out on schedule, however late the answers are.

As a program it prints its report as JSON: python3 -m tests.harness.load --port 3000 --rate 50 --seconds 10
"""

import argparse
import asyncio
import contextlib
import json
import random
import re
import resource
import signal
import socket
import threading
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

INCIDENT_MIX = {"/": 50.0, "/login": 30.0, "/api/health/live": 20.0}
_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")


@dataclass(frozen=True)
class Load:
    port: int
    rate: float
    seconds: float
    host: str = "127.0.0.1"
    paths: Mapping[str, float] = field(default_factory=lambda: {"/": 1.0})  # path: weight
    keep_alive: bool = False
    timeout: float = 30  # A client gives up, and closes its connection, after this long.
    max_connections: int = 1000  # Further requests wait for one, and their timeout runs meanwhile.
    max_requests: int = 200_000
    seed: int = 1


@dataclass
class Second:
    """What was sent, and what ended, in one second of the run."""

    sent: int = 0
    ok: int = 0
    bad_status: int = 0
    timed_out: int = 0
    broken: int = 0  # refused, reset or cut short
    slowest_ok: float = 0


@dataclass
class Report:
    started: float = field(default_factory=time.monotonic)
    seconds: list[Second] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)  # of the requests that succeeded

    def now(self) -> Second:
        index = int(time.monotonic() - self.started)
        self.seconds.extend(Second() for _ in range(len(self.seconds), index + 1))
        return self.seconds[index]

    def total(self, counter: str) -> int:
        return sum(getattr(second, counter) for second in self.seconds)

    def percentile(self, share: float) -> float | None:
        return sorted(self.latencies)[int(share * (len(self.latencies) - 1))] if self.latencies else None

    def as_json(self) -> dict[str, Any]:
        return {
            **{
                counter: self.total(counter)
                for counter in ("sent", "ok", "bad_status", "timed_out", "broken")
            },
            "p50": self.percentile(0.5),
            "p99": self.percentile(0.99),
            "seconds": [asdict(second) for second in self.seconds],
        }


async def _read_answer(connection: socket.socket) -> tuple[int, bool]:
    """Returns the status, and whether the connection may be used again."""
    loop = asyncio.get_running_loop()
    data = b""
    while b"\r\n\r\n" not in data:
        if not (received := await loop.sock_recv(connection, 65536)):
            raise ConnectionError("closed with no answer")
        data += received
    head, _, body = data.partition(b"\r\n\r\n")
    head = head.lower()
    length = _CONTENT_LENGTH.search(head)
    chunked = b"\r\ntransfer-encoding: chunked" in head
    size, tail = len(body), b"\r\n" + body[-7:]
    while not (size >= int(length[1]) if length else chunked and tail.endswith(b"\r\n0\r\n\r\n")):
        if not (received := await loop.sock_recv(connection, 65536)):
            if length or chunked:
                raise ConnectionError("closed in mid-answer")
            return int(head[9:12]), False
        size, tail = size + len(received), tail[-7:] + received[-7:]
    return int(head[9:12]), head.startswith(b"http/1.1") and b"\r\nconnection: close" not in head


class Client:
    """Speaks HTTP/1.1. For another protocol, override `exchange`."""

    def __init__(self, load: Load, report: Report) -> None:
        self._load, self._report = load, report
        self._slots = asyncio.Semaphore(load.max_connections)
        self._idle: list[socket.socket] = []

    def close(self) -> None:
        for connection in self._idle:
            connection.close()

    def _idle_connection(self) -> socket.socket | None:
        while self._idle:
            connection = self._idle.pop()
            try:
                connection.recv(1)
            except BlockingIOError:
                return connection
            except OSError:
                pass
            connection.close()  # The server closed it while it lay idle.
        return None

    async def exchange(self, path: str) -> int:
        """Returns the answer's status."""
        load, loop = self._load, asyncio.get_running_loop()
        ipv6 = ":" in load.host
        idle = self._idle_connection()
        connection = idle or socket.socket(socket.AF_INET6 if ipv6 else socket.AF_INET)
        reusable = False
        try:
            if not idle:
                connection.setblocking(False)
                await loop.sock_connect(connection, (load.host, load.port))
            request = (
                f"GET {path} HTTP/1.1\r\nHost: {f'[{load.host}]' if ipv6 else load.host}:{load.port}\r\n"
                f"Connection: {'keep-alive' if load.keep_alive else 'close'}\r\n\r\n"
            )
            await loop.sock_sendall(connection, request.encode())
            status, reusable = await _read_answer(connection)
            return status
        finally:
            if reusable and load.keep_alive:
                self._idle.append(connection)
            else:
                connection.close()

    async def request(self, path: str) -> None:
        report, started = self._report, time.monotonic()
        report.now().sent += 1
        try:
            async with asyncio.timeout(self._load.timeout), self._slots:
                status = await self.exchange(path)
        except TimeoutError:
            report.now().timed_out += 1
        except (OSError, ValueError):
            report.now().broken += 1
        else:
            second, latency = report.now(), time.monotonic() - started
            if 200 <= status < 400:
                second.ok += 1
                second.slowest_ok = max(second.slowest_ok, latency)
                report.latencies.append(latency)
            else:
                second.bad_status += 1


async def generate(load: Load, report: Report, client_type: type[Client] = Client) -> None:
    """Fills `report` as it goes. Ends at most `load.timeout` after the last request is sent."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    count = min(round(load.rate * load.seconds), load.max_requests)
    paths = random.Random(load.seed).choices(list(load.paths), list(load.paths.values()), k=count)
    with contextlib.closing(client_type(load, report)) as client:
        async with asyncio.TaskGroup() as requests:
            for index, path in enumerate(paths):
                if (early := report.started + index / load.rate - time.monotonic()) > 0:
                    await asyncio.sleep(early)
                requests.create_task(client.request(path))


class BackgroundLoad:
    """Load on a thread of its own, as a context manager or with start() and stop(). `report` is live."""

    def __init__(self, load: Load, client_type: type[Client] = Client) -> None:
        self.report = Report()
        self._load, self._client_type = load, client_type
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)

    def __enter__(self) -> "BackgroundLoad":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def _run(self) -> None:
        task = asyncio.create_task(generate(self._load, self.report, self._client_type))
        while not task.done() and not self._stopping.is_set():
            await asyncio.wait([task], timeout=0.1)
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task

    def start(self) -> "BackgroundLoad":
        self.report.started = time.monotonic()
        self._thread.start()
        return self

    def wait(self) -> Report:
        """Returns when every request has been sent and has ended."""
        self._thread.join()
        return self.report

    def stop(self) -> Report:
        """Closes every connection now. Requests under way count as sent and nothing else."""
        self._stopping.set()
        return self.wait()


def run(load: Load) -> Report:
    with BackgroundLoad(load) as running:
        return running.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default=Load.host)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--rate", type=float, required=True, help="requests a second")
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--path", action="append", nargs=2, metavar=("PATH", "WEIGHT"), help="repeatable")
    parser.add_argument("--keep-alive", action="store_true")
    parser.add_argument("--timeout", type=float, default=Load.timeout)
    parser.add_argument("--max-connections", type=int, default=Load.max_connections)
    parser.add_argument("--max-requests", type=int, default=Load.max_requests)
    parser.add_argument("--seed", type=int, default=Load.seed)
    options = vars(parser.parse_args())
    paths = {path: float(weight) for path, weight in options.pop("path") or [("/", 1)]}
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stopped early, it still reports.
    with BackgroundLoad(Load(paths=paths, **options)) as running, contextlib.suppress(KeyboardInterrupt):
        running.wait()
    print(json.dumps(running.report.as_json()))


if __name__ == "__main__":
    main()
