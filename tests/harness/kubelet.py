"""Probes run as the kubelet runs them. Nothing is killed: the prober only says when it would act."""

import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

# Takes a timeout in seconds. Returns None for a pass, or else why it failed.
Check = Callable[[float], str | None]

# Channels to one address would otherwise share a connection.
OWN_GRPC_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


def _failure(error: OSError) -> str:
    return "timeout" if isinstance(error, TimeoutError) else error.strerror or str(error)


def tcp_socket(port: int, host: str = "127.0.0.1") -> Check:
    def check(timeout: float) -> str | None:
        try:
            socket.create_connection((host, port), timeout).close()
        except OSError as error:
            return _failure(error)
        return None

    return check


def http_get(port: int, path: str, host: str = "127.0.0.1") -> Check:
    """A new connection, one deadline for all of it, and 200 to 399 to pass. Follows no redirect."""
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    request = (
        f"GET {path} HTTP/1.1\r\nHost: {authority}\r\nUser-Agent: kube-probe/1.34\r\n"
        "Accept: */*\r\nConnection: close\r\n\r\n"
    ).encode()

    def check(timeout: float) -> str | None:
        deadline = time.monotonic() + timeout
        answer = b""
        try:
            with socket.create_connection((host, port), timeout) as connection:
                connection.sendall(request)
                while b"\r\n\r\n" not in answer:
                    connection.settimeout(max(deadline - time.monotonic(), 0.001))
                    if not (received := connection.recv(10240)):
                        return "closed with no answer"
                    answer += received
        except OSError as error:
            return _failure(error)
        status = answer[9:12].decode(errors="replace")
        return None if status.isdigit() and 200 <= int(status) < 400 else f"status {status}"

    return check


def grpc_health(port: int, host: str = "127.0.0.1") -> Check:
    """A new connection, and only SERVING passes."""
    import grpc  # Only here, as few of this module's users need the package.

    def check(timeout: float) -> str | None:
        with grpc.insecure_channel(f"{host}:{port}", OWN_GRPC_CONNECTION) as channel:
            try:
                answer = channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout)
            except grpc.RpcError as error:
                return "timeout" if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED else str(error.code())
        return None if answer == b"\x08\x01" else "not serving"

    return check


def check_of(probe: dict[str, Any], host: str) -> Check:
    """What a manifest's probe asks."""
    match probe:
        case {"httpGet": {"port": port, "path": path}}:
            return http_get(port, path, host)
        case {"tcpSocket": {"port": port}}:
            return tcp_socket(port, host)
        case {"grpc": {"port": port}}:
            return grpc_health(port, host)
    raise ValueError(f"this kubelet cannot run the probe {probe}")


@dataclass(frozen=True)
class Result:
    at: float  # time.monotonic() when the probe ended
    seconds: float
    failure: str | None


class _Background:
    """Runs on a thread of its own, as a context manager or with start() and stop()."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Self:
        self._thread.start()
        return self

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        raise NotImplementedError


class Prober(_Background):
    """One probe, asked again and again."""

    def __init__(
        self,
        check: Check,
        *,
        period: float = 10,
        timeout: float = 1,
        failure_threshold: int = 3,
        initial_delay: float = 0,
    ) -> None:
        super().__init__()
        self.failure_threshold = failure_threshold
        self.results: list[Result] = []
        self.failures_in_a_row = 0
        # Each time.monotonic() at which the threshold was reached: a kill, or for readiness a drain.
        self.tripped_at: list[float] = []
        self._check, self._period, self._timeout, self._initial_delay = check, period, timeout, initial_delay

    @property
    def would_kill_at(self) -> float | None:
        return self.tripped_at[0] if self.tripped_at else None

    @property
    def tripped(self) -> bool:
        """Whether the threshold is reached now. One pass clears it."""
        return self.failures_in_a_row >= self.failure_threshold

    def _run(self) -> None:
        due = time.monotonic() + self._initial_delay
        while not self._stopping.wait(max(due - time.monotonic(), 0)):
            started = time.monotonic()
            failure = self._check(self._timeout)
            ended = time.monotonic()
            self.results.append(Result(ended, ended - started, failure))
            self.failures_in_a_row = self.failures_in_a_row + 1 if failure else 0
            if self.failures_in_a_row == self.failure_threshold:
                self.tripped_at.append(ended)
            due = max(due + self._period, ended)  # Like Go's ticker, it drops the ticks that it missed.

    @property
    def has_passed(self) -> bool:
        return any(not result.failure for result in self.results)


class Kubelet(_Background):
    """The probes of one run of a container, as its manifest gives them.

    Periods and delays are divided by `speed`. Timeouts are not, since the app is no faster.
    """

    def __init__(self, container: dict[str, Any], host: str, speed: float = 1) -> None:
        super().__init__()
        self.probers = {
            kind: Prober(
                check_of(probe, host),
                period=probe.get("periodSeconds", 10) / speed,
                timeout=probe.get("timeoutSeconds", 1),
                failure_threshold=probe.get("failureThreshold", 3),
                initial_delay=probe.get("initialDelaySeconds", 0) / speed,
            )
            for kind in ("startup", "liveness", "readiness")
            if (probe := container.get(f"{kind}Probe"))
        }

    @property
    def would_restart_at(self) -> float | None:
        fatal = (prober for kind, prober in self.probers.items() if kind != "readiness")
        return min((at for prober in fatal for at in prober.tripped_at), default=None)

    def _run(self) -> None:
        if startup := self.probers.get("startup"):
            with startup:
                while not startup.has_passed:
                    if self._stopping.wait(0.05) or startup.tripped:
                        return
        others = [prober.start() for kind, prober in self.probers.items() if kind != "startup"]
        self._stopping.wait()
        for prober in others:
            prober.stop()
