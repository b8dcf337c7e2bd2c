"""From one label to an overload and back, as the manual has it, on a real kubelet."""

import json
import re

import pytest

from tests.cluster import incident, policy, shop
from tests.cluster.kube import APP, IMAGE, SIDECAR, SIDECAR_PORT
from tests.harness.sidecar import run_command

# The app's own probe would kill it after three late answers, 10 s apart.
PHASES = [(2 * incident.SURGE, 90)]


def restart(namespace):
    """Returns the one new pod, as it is stored."""
    namespace.kubectl("rollout", "restart", f"deployment/{APP}")
    namespace.kubectl("rollout", "status", f"deployment/{APP}")
    namespace.wait_until(lambda: len(namespace.pods()) == 1, "the old pod to go")
    return namespace.get(f"pods/{namespace.pods()[0].name}")


def probes(stored):
    return [
        shop.container({"spec": {"template": stored}})[key] for key in ("livenessProbe", "readinessProbe")
    ]


def test_a_throwaway_pod_proves_the_pull(namespace):
    manifest = (shop.ROOT / "k8s/pull-test.yaml").read_text()
    namespace.kubectl("create", "-f", "-", stdin=manifest.replace("IMAGE", IMAGE))
    namespace.kubectl(
        "wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m", "pod/stillalive-pull"
    )
    assert namespace.kubectl("logs", "stillalive-pull").startswith("stillalive ")


@pytest.mark.long
def test_one_label_observes_then_protects_and_leaves_nothing_behind(namespace, measured):
    workload = shop.deployment(replicas=1, probes=shop.DEFAULT_PROBE)
    (first,) = shop.start(namespace, workload)
    original = namespace.get(f"pods/{first.name}")
    example = policy.pod(**shop.pod_spec(workload))

    def relabel(mode):
        policy.label(namespace, mode)
        policy.wait_for_mode(namespace, mode, example)

    def overload(mode):
        rows = incident.record(namespace, shop.POD_CAPACITY, PHASES, keep_alive=True)
        answered = sum(row["ok"] for row in rows) / sum(row["sent"] for row in rows)
        measured(f"label {mode}: {namespace.restarts()} restarts, {answered:.0%} answered")

    with policy.installed(namespace):
        relabel("observe")
        assert [pod.name for pod in namespace.pods()] == [first.name], "a running pod is not touched"
        observed = restart(namespace)
        assert policy.mode_of(observed) == "observe" and probes(observed) == probes(original)
        overload("observe")
        assert namespace.restarts() > 0, "the app was not overloaded"
        kills = namespace.kills()
        namespace.wait_for_ready(1)
        answer = run_command("pods", "-n", namespace.name, "--timeout=2m").stdout
        assert re.search(f"deployment/{APP}: .*, [1-9] of them while the app was busy and serving", answer), (
            answer
        )

        relabel("true")
        protected = restart(namespace)
        assert [probe["httpGet"]["port"] for probe in probes(protected)] == [SIDECAR_PORT] * 2
        overload("true")
        assert namespace.restarts(APP) == namespace.restarts(SIDECAR) == 0
        assert namespace.kills() == kills

        policy.label(namespace, None)
    policy.wait_for_mode(namespace, None, example)
    last = restart(namespace)
    assert probes(last) == probes(original)
    assert "stillalive" not in json.dumps([last["spec"], last["metadata"]["annotations"]])
    left = namespace.kubectl("get", "mutatingadmissionpolicies,mutatingadmissionpolicybindings", "-o", "name")
    assert namespace.name not in left
