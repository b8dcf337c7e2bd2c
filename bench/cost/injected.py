"""What `inject` writes, read from `inject` itself so that the benchmark cannot drift from it."""

import json
from collections.abc import Iterator
from typing import Any

from tests.harness.sidecar import run_command


def pod_spec(app_port: int = 3000, guaranteed: bool = False) -> dict[str, Any]:
    """A pod whose author wrote both probes, with Kubernetes' default timing."""
    amounts = {"cpu": "1", "memory": "1Gi"}
    probe = {"httpGet": {"path": "/health", "port": app_port}}
    app = {
        "name": "app",
        "image": "app",
        "resources": {"requests": amounts, **({"limits": amounts} if guaranteed else {})},
        "readinessProbe": probe,
        "livenessProbe": probe,
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {"containers": [app]}}
    result = run_command("inject", "-", stdin=json.dumps(pod))
    result.check_returncode()
    spec: dict[str, Any] = json.loads(result.stdout)["spec"]
    return spec


def arguments(app_host: str, app_port: int) -> list[str]:
    """The flags after `run`, but for the port to listen on."""
    sidecar = pod_spec(app_port)["initContainers"][0]
    (pod_ip,) = (each["name"] for each in sidecar["env"] if "status.podIP" in json.dumps(each))
    flags = (flag for flag in sidecar["args"][1:] if not flag.startswith("--listen"))
    return [flag.replace(f"$({pod_ip})", app_host) for flag in flags]


def probes() -> Iterator[tuple[str, int]]:
    """Each path that the kubelet asks of a running pod, with its period in seconds."""
    spec = pod_spec()
    for container in (*spec["initContainers"], *spec["containers"]):
        for kind in ("livenessProbe", "readinessProbe"):
            if probe := container.get(kind):
                yield probe["httpGet"]["path"], probe.get("periodSeconds", 10)
