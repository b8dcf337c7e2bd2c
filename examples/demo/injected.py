"""What `stillalive inject` makes of the demo's probes, so that the demo cannot drift from it."""

import json
from dataclasses import dataclass

from tests.harness.durations import to_seconds
from tests.harness.node_app import HEALTH_PATH
from tests.harness.sidecar import run_command


@dataclass(frozen=True)
class Injected:
    settings: dict[str, str]  # by key, with periods and limits already shortened
    livez_period: int
    livez_timeout: int
    livez_failures: int
    readyz_timeout: int
    prestop_path: str


def inject(port: int, liveness_period: int, readiness_period: int, speed_up: int) -> Injected:
    """The periods are those of production. Timeouts are not shortened."""
    route = {"path": HEALTH_PATH, "port": port}
    app = {
        "name": "web",
        "livenessProbe": {"httpGet": route, "periodSeconds": liveness_period},
        "readinessProbe": {"httpGet": route, "periodSeconds": readiness_period},
    }
    pod = {"kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [app]}}
    result = run_command("inject", "--stacks=node", "-", stdin=json.dumps(pod))
    result.check_returncode()
    spec = json.loads(result.stdout)["spec"]

    settings = {}
    for flag in spec["initContainers"][0]["args"][1:]:
        name, value = flag.removeprefix("--").split("=", 1)
        key = name.replace("-", "_")
        if key.endswith(("interval", "_after")):
            value = f"{round(to_seconds(value) * 1000) // speed_up}ms"
        settings[key] = value.replace("$(POD_IP)", "127.0.0.1")
    livez, readyz = (spec["containers"][0][probe] for probe in ("livenessProbe", "readinessProbe"))
    return Injected(
        settings,
        livez["periodSeconds"] // speed_up,
        livez["timeoutSeconds"],
        livez["failureThreshold"],
        readyz["timeoutSeconds"],
        spec["containers"][0]["lifecycle"]["preStop"]["httpGet"]["path"],
    )
