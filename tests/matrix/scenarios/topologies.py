"""Other shapes of pod, each once overloaded and once deadlocked under traffic."""

from collections.abc import Callable

from tests.harness.pod_network import POD_IP, POD_IPV6
from tests.matrix import traffic
from tests.matrix.pod import APP_PORT, HEALTH_PORT, Pod, require
from tests.matrix.scenarios.alive import overload
from tests.matrix.scenarios.hung import deadlock, hang_under_traffic
from tests.matrix.scenarios.table import also_dies, also_lives

MANY_CONNECTIONS = 10_000

Preparation = Callable[[Pod], None]


def topology(name: str, servers: tuple[str, ...], **layout) -> Callable[[Preparation], None]:
    """Registers both scenarios. The decorated function prepares or checks the shape."""

    def register(prepare: Preparation) -> None:
        @also_lives(f"{name}-overload", servers, cores=traffic.APP_CORES, **layout)
        def _overloaded(pod: Pod) -> str:
            prepare(pod)
            return overload(pod, times=3, keep_alive=pod.layout.health_port)

        @also_dies(f"{name}-deadlock", servers, **layout)
        def _deadlocked(pod: Pod) -> str:
            prepare(pod)
            return hang_under_traffic(pod, deadlock, timeout=traffic.LONGEST_LOAD)

    return register


def require_listeners(pod: Pod, expected: list[str], port: int = APP_PORT) -> None:
    hosts = [local.rpartition(":")[0] for _, _, local, _ in pod.network.sockets("listening", port)]
    require([host.removeprefix("[::ffff:").removesuffix("]") for host in hosts] == expected, f"on {hosts}")


@topology("dual-stack", ("node", "java"), bind="::", pod_ip=POD_IPV6)
def dual_stack(pod: Pod) -> None:
    """The probes come over IPv6 and the clients over IPv4."""
    require_listeners(pod, ["*"])


@topology("reuse-port", ("gunicorn", "go"), reuse_port=True)
def reuse_port(pod: Pod) -> None:
    require(len(pod.network.sockets("listening", APP_PORT)) == 2, "there are not two listeners")


@topology("pod-ip-only", ("uvicorn", "java"), bind=POD_IP)
def pod_ip_only(pod: Pod) -> None:
    require_listeners(pod, [POD_IP])


@topology("health-port", ("node", "java"), health_port=True)
def health_port(pod: Pod) -> None:
    require(pod.network.sockets("listening", HEALTH_PORT), "nothing listens on the health port")


@topology("proxy", ("node", "gunicorn"), proxy=True)
def proxy(pod: Pod) -> None:
    require(traffic.send_together(pod, "/health", 1, timeout=5), "the proxy does not reach the app")


@topology("10000-connections", ("node", "go"))
def many_connections(pod: Pod) -> None:
    pod.app_group.cap(None)
    traffic.open_idle_connections(pod, MANY_CONNECTIONS)
    held = len(pod.network.sockets("established", APP_PORT))
    require(held >= MANY_CONNECTIONS, f"the app holds only {held} connections")
    pod.app_group.cap(pod.layout.cores)
