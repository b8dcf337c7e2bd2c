"""What a new user tries: k8s/before.yaml with its real pages and resources, and inject with no option."""

import time

import pytest
import yaml

from tests.cluster import incident, shop
from tests.cluster.kube import APP, APP_PORT, SIDECAR
from tests.harness.load import BackgroundLoad
from tests.harness.sidecar import ROOT, run_command
from tests.harness.web import fetch

OVERLOAD_SECONDS = 110  # The app's own probe would kill it within 91 s.


def pages_a_second(pod, seconds=5):
    end, pages = time.monotonic() + seconds, 0
    while time.monotonic() < end:
        pages += fetch(APP_PORT, "/", pod.ip).status == 200
    return pages / seconds


@pytest.mark.long
def test_an_injected_app_outlives_overload_and_is_restarted_when_it_hangs(namespace, measured):
    injected = run_command("inject", ROOT / "k8s/before.yaml").stdout
    assert run_command("lint", "-", stdin=injected).stdout == ""
    workload = yaml.safe_load(injected)
    workload["spec"]["replicas"] = 1
    (pod,) = shop.start(namespace, workload)

    def status_command():
        return namespace.kubectl("exec", pod.name, "-c", SIDECAR, "--", "stillalive", "status")

    # Half of the mix is that page, and the rest costs less. A slow spell must not hide the app's capacity.
    rate, states = 4 * max(pages_a_second(pod) for _ in range(3)), set()
    clients = {"keep_alive": True, "max_connections": 128, "timeout": 600}
    with BackgroundLoad(shop.traffic(namespace.service_ip(), rate, OVERLOAD_SECONDS, **clients)) as load:
        for _ in incident.each_second(OVERLOAD_SECONDS):
            states.add(pod.status()["state"])
    answered = load.report.total("ok") / load.report.total("sent")
    measured(f"first use, {rate:.0f} requests a second: {answered:.0%} answered, {namespace.kills()} kills")
    assert "busy" in states, "the app was not overloaded"
    assert namespace.spared(APP) and namespace.spared(SIDECAR)

    namespace.wait_until(lambda: pod.status()["state"] == "healthy", "the app to recover")
    killed = namespace.seconds_from_fault_to_kill(pod)
    pod = namespace.wait_for_next_run()
    measured(f"first use, then hung: Killing after {killed:.0f} s")
    assert killed >= 61, "sooner than the app's own probe allows"
    assert (pod.restarts(APP), pod.restarts(SIDECAR)) == (1, 0)
    assert "Last found dead (hung)" in status_command()
