"""A pod's network namespace, joined by a veth pair to another for the kubelet, clients and database."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.harness import network

POD_IP = "192.0.2.2"
POD_IPV6 = "2001:db8::2"
OUTSIDE_IP = "192.0.2.1"


def _enter_new_namespace() -> int:
    network.enter_new()
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _bring_up(prefix: list[str], ip: str, ipv6: str) -> None:
    script = f"link set lo up\naddress add {ip}/24 dev eth0\nlink set eth0 up\n"
    if Path("/proc/sys/net/ipv6").exists():
        script += f"address add {ipv6}/64 dev eth0 nodad\n"
    subprocess.run([*prefix, "ip", "-batch", "-"], input=script, text=True, check=True)


class Network:
    """Moves this process for good into the outside namespace, from which only the pod is in reach."""

    def __init__(self) -> None:
        self._pod = _enter_new_namespace()
        self._outside = _enter_new_namespace()
        pod = f"/proc/{os.getpid()}/fd/{self._pod}"
        self.in_pod = ["nsenter", f"--net={pod}"]  # A command prefix.
        subprocess.run(f"ip link add eth0 type veth peer name eth0 netns {pod}".split(), check=True)
        _bring_up([], OUTSIDE_IP, "2001:db8::1")
        _bring_up(self.in_pod, POD_IP, POD_IPV6)

    @contextmanager
    def inside_pod(self) -> Iterator[None]:
        """Puts the calling thread, and the sockets and processes that it makes meanwhile, in the pod."""
        network.enter(self._pod)
        try:
            yield
        finally:
            network.enter(self._outside)

    def _run_in_pod(self, *command: str) -> list[str]:
        return subprocess.check_output([*self.in_pod, *command], text=True).splitlines()

    def limit_accept_queues(self, length: int) -> None:
        self._run_in_pod("sh", "-c", f"echo {length} > /proc/sys/net/core/somaxconn")

    def counter(self, name: str) -> int:
        """One of the pod's TcpExt counters."""
        names, values, *_ = self._run_in_pod("cat", "/proc/net/netstat")
        return int(values.split()[names.split().index(name)])

    def sockets(self, state: str, port: int) -> list[list[str]]:
        """The pod's sockets on a local port, each as [receive queue, send queue, local, peer]."""
        return [line.split() for line in self._run_in_pod("ss", "-Htn", "state", state, f"sport = :{port}")]

    def drop_packets_to(self, port: int) -> None:
        """Drops what the pod sends to a port outside."""
        chain = f"type filter hook input priority 0; tcp dport {port} drop;"
        subprocess.run(["nft", f"table inet outage {{ chain input {{ {chain} }}; }}"], check=True)
