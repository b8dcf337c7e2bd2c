"""inject --stacks on a real kubelet."""

from tests.cluster import shop
from tests.cluster.kube import APP, SIDECAR
from tests.harness.web import fetch


def test_the_function_that_hung_is_in_the_log_once_the_kubelet_has_decided(namespace):
    options = ["--stacks=node", "--set=liveness.hung_after=5s"]
    (workload,) = shop.inject(shop.deployment(1, shop.QUICK_PROBE), *options)
    app = shop.container(workload)
    app["livenessProbe"].update(shop.QUICK_PROBE, failureThreshold=6, terminationGracePeriodSeconds=5)
    # As when only the image names the group: the app's descriptors are then hidden from the sidecar.
    app["securityContext"]["runAsGroup"] = 1000
    (pod,) = shop.start(namespace, workload)
    hook = app["lifecycle"]["preStop"]["httpGet"]
    assert "no stacks" in fetch(hook["port"], hook["path"], pod.ip).text

    pod.signal(APP, "SIGUSR2")
    namespace.wait_until(namespace.kills, "the Killing event")
    pod = namespace.wait_for_next_run()
    log = namespace.kubectl("logs", pod.name, "-c", SIDECAR)
    assert "at process.deadlock (file:///app/server.js" in log
    assert "node: main thread sleeping" in pod.status()["last_death"]["message"]
    assert (pod.restarts(APP), pod.restarts(SIDECAR)) == (1, 0)
    assert not any("hook" in event.lower() for event in namespace.events())
