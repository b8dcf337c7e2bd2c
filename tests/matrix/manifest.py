"""The Pod that an app's author would write, what inject makes of it, and that on the matrix's time scale."""

import json

from tests.harness.durations import is_duration, to_seconds
from tests.harness.sidecar import run_command
from tests.matrix import limits

# The sidecar's defaults, scaled. Limits of minutes are cut further, so that a cell ends in about a minute.
SCALED_DEFAULTS = {
    "--liveness.hung-after": limits.HUNG_AFTER,
    "--liveness.stuck-after": limits.STUCK_AFTER,
    "--liveness.start-within": limits.START_WITHIN,
    "--app.interval": 1,
}
LONGEST = {
    "--liveness.stuck-after": limits.STUCK_AFTER,
    "--liveness.start-within": limits.START_WITHIN,
    "--liveness.give-up-after": limits.GIVE_UP_AFTER,
}


def write(handler: dict, ports: list[int], startup_probe: bool) -> dict:
    """Liveness and readiness ask the same route, with Kubernetes' default timing."""
    container = {
        "name": "app",
        "image": "app",
        "ports": [{"containerPort": port} for port in ports],
        "livenessProbe": handler,
        "readinessProbe": handler,
    }
    if startup_probe:
        container["startupProbe"] = {**handler, "periodSeconds": 5, "failureThreshold": 18}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "app"},
        "spec": {"containers": [container]},
    }


def inject(manifest: dict, unanswered_after: bool) -> dict:
    options = [
        f"--set=liveness.unanswered_after={limits.UNANSWERED_AFTER * limits.SPEED}s"
    ] * unanswered_after
    result = run_command("inject", *options, "-", stdin=json.dumps(manifest))
    if result.returncode != 0 or "initContainers" not in result.stdout:
        raise AssertionError(f"inject added no sidecar: {result.stderr}")
    return json.loads(result.stdout)


def window(probe: dict) -> float:
    """The longest that a route can fail promptly before this probe restarts the app, scaled."""
    return probe.get("periodSeconds", 10) * probe.get("failureThreshold", 3) / limits.SPEED


def _scaled(flag: str, value: str) -> str:
    if flag.endswith(("timeout", "budget", "lag.interval")) or not is_duration(value):
        return value
    seconds = to_seconds(value)
    return f"{round(min(seconds / limits.SPEED, LONGEST.get(flag, seconds)) * 1000)}ms"


def sidecar_flags(arguments: list[str], pod_ip: str) -> list[str]:
    """The flags that inject wrote after `run`, expanded as the kubelet does it, and scaled."""
    flags = [argument.replace("$(POD_IP)", pod_ip).partition("=") for argument in arguments[1:]]
    written = {flag for flag, _, _ in flags}
    defaults = [f"{flag}={seconds}s" for flag, seconds in SCALED_DEFAULTS.items() if flag not in written]
    return [flag + equals + _scaled(flag, value) for flag, equals, value in flags] + defaults
