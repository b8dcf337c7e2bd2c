"""The cluster, as seen from where scripts/e2e runs the tests: in reach of its pods and their processes."""

import contextlib
import functools
import json
import os
import re
import secrets
import signal
import ssl
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.harness.sidecar import ROOT
from tests.harness.waiting import holds_for, wait_until
from tests.harness.web import fetch

APP, SIDECAR = "web", "stillalive"
APP_PORT, SIDECAR_PORT = 3000, 17070
# The examples and `inject` name the first. Pods get the second, so that several builds can share a cluster.
DEFAULT_IMAGE = re.search(r"image: (stillalive:\S+)", (ROOT / "k8s/after.yaml").read_text())[1]
IMAGE = os.environ.get("E2E_IMAGE", DEFAULT_IMAGE)
# On a user's own cluster: the node that the tests run on, and the name of this run.
NODE, RUN = os.environ.get("E2E_NODE"), os.environ.get("E2E_RUN")
STAND_INS = {DEFAULT_IMAGE: IMAGE, "postgres:15": os.environ.get("E2E_POSTGRES_IMAGE", "postgres:15")}
PATIENCE = 300  # seconds, for what takes a fraction of that unless the machine is slow


def _run(command, stdin=""):
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=180)
    assert result.returncode == 0, f"{command} failed: {result.stderr}"
    return result.stdout


def _process_files(name):
    """/proc/PID/NAME, for each process of the node."""
    for path in Path("/proc").glob(f"[0-9]*/{name}"):
        with contextlib.suppress(OSError):  # It has ended.
            yield int(path.parent.name), path.read_text(errors="replace")


def _for_this_cluster(manifest):
    manifest = yaml.safe_load(yaml.safe_dump(manifest))
    spec = manifest.get("spec", {})
    spec = spec.get("template", {}).get("spec", spec)
    for container in spec.get("initContainers", []) + spec.get("containers", []):
        container["image"] = STAND_INS.get(container["image"], container["image"])
    if NODE and "containers" in spec:
        spec["nodeName"] = NODE
    return manifest


@functools.cache
def _api_server():
    path = Path(os.environ["KUBECONFIG"])
    config = yaml.safe_load(path.read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    tls = ssl.create_default_context(cafile=path.parent / cluster["certificate-authority"])
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    opener.addheaders = [("Authorization", f"Bearer {token}")]
    return opener, cluster["server"]


def api(path, method="GET", body=None):
    """For polling, where starting kubectl would cost more than the pods do."""
    opener, server = _api_server()
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(server + path, data, {"Content-Type": "application/json"}, method=method)
    with opener.open(request, timeout=60) as answer:
        return json.load(answer)


@dataclass(frozen=True)
class Pod:
    name: str
    ip: str | None
    ready: bool
    containers: dict

    @classmethod
    def read(cls, item):
        status = item["status"]
        containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        ready = any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions", []))
        return cls(item["metadata"]["name"], status.get("podIP"), ready, {c["name"]: c for c in containers})

    def restarts(self, container=APP):
        """Counts a container that has ended but is still in its back-off, too."""
        status = self.containers.get(container)
        if not status:
            return 0
        ended = "terminated" in status["state"] or ("waiting" in status["state"] and status["lastState"])
        return status["restartCount"] + bool(ended)

    def runs(self, container):
        """The id of the container's present run, or None."""
        return self._task(container) if "running" in self.containers[container]["state"] else None

    def _task(self, container):
        return self.containers[container]["containerID"].partition("://")[2]

    def _processes(self, container):
        """Every runtime names a container's cgroup after its id."""
        return [pid for pid, cgroups in _process_files("cgroup") if self._task(container) in cgroups]

    def signal(self, container, name):
        """Signals every process of the container. Raises ProcessLookupError if it has none."""
        pids = self._processes(container)
        if not pids:
            raise ProcessLookupError(f"{self.name}/{container} is not running")
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):  # It ended when an earlier one was signalled.
                os.kill(pid, signal.Signals[name])

    def kill_worker(self):
        def worker():
            pids = self._processes(SIDECAR)
            parents = {pid: int(stat.rpartition(")")[2].split()[1]) for pid, stat in _process_files("stat")}
            return next((pid for pid in pids if parents.get(pid) in pids), None)

        os.kill(wait_until(worker, "a worker", PATIENCE, interval=1), signal.SIGKILL)

    def serves(self):
        return fetch(APP_PORT, "/api/health/live", self.ip).status == 200

    def status(self):
        return json.loads(fetch(SIDECAR_PORT, "/status", self.ip, timeout=60).text)


class Namespace:
    """A namespace that enforces the `restricted` level, as a context manager."""

    def __init__(self, name):
        self.name = f"{name}-{secrets.token_hex(3)}"

    def __enter__(self):
        manifest = yaml.safe_load((ROOT / "k8s/namespace.yaml").read_text())
        manifest["metadata"]["name"] = self.name
        if RUN:  # so that scripts/e2e can clean up after an interrupted run
            manifest["metadata"]["labels"]["stillalive/e2e"] = RUN
        self.apply(manifest)
        return self

    def __exit__(self, error_type, *_):
        try:
            if error_type:
                print(self.describe())
        finally:
            # At once, or hung apps would hold the node's resources for their whole grace period.
            api(f"/apis/apps/v1/namespaces/{self.name}/deployments", "DELETE")
            api(f"/api/v1/namespaces/{self.name}", "DELETE")
            api(f"/api/v1/namespaces/{self.name}/pods?gracePeriodSeconds=1", "DELETE")

    def kubectl(self, *arguments, stdin=""):
        return _run(["kubectl", "--namespace", self.name, *arguments], stdin)

    def apply(self, *manifests):
        text = yaml.safe_dump_all(map(_for_this_cluster, manifests))
        self.kubectl("apply", "--validate=strict", "-f", "-", stdin=text)

    def get(self, path):
        return api(f"/api/v1/namespaces/{self.name}/{path}")

    def pods(self, app=APP):
        items = self.get(f"pods?labelSelector=app%3D{app}")["items"]
        return [Pod.read(item) for item in items if "deletionTimestamp" not in item["metadata"]]

    def restarts(self, container=APP):
        return sum(pod.restarts(container) for pod in self.pods())

    def kills(self, container=APP):
        """The kubelet's verdicts. A restart follows each only when the grace period is over."""
        return sum(
            event.get("count", 1)
            for event in self.get("events?fieldSelector=reason%3DKilling")["items"]
            if f"container {container} failed" in event["message"].lower()
        )

    def spared(self, container=APP):
        """The kubelet drops events when a pod has many, so this looks at the containers too."""
        return self.kills(container) == self.restarts(container) == 0

    def spares_the_app_for(self, seconds):
        holds_for(seconds, self.spared, "the app is not killed", interval=2)

    def seconds_from_fault_to_kill(self, pod, timeout=PATIENCE):
        """Sends the app SIGUSR2. A slow machine adds to the result, so assert no upper bound on it."""
        start = time.monotonic()
        pod.signal(APP, "SIGUSR2")
        self.wait_until(lambda: not self.spared(), "the kubelet to kill the app", timeout)
        return time.monotonic() - start

    def wait_for_next_run(self):
        """Of the one pod's app, after it was killed."""
        self.wait_until(lambda: self.pods()[0].containers[APP]["restartCount"], "the restart")
        self.wait_until(self.pods()[0].serves, "the app")
        return self.wait_for_ready(1)[0]

    def ready_count(self):
        return sum(pod.ready for pod in self.pods())

    def wait_until(self, condition, what, timeout=PATIENCE):
        return wait_until(condition, f"{what} in {self.name}", timeout, interval=1)

    def wait_for_ready(self, count, app=APP):
        def reached():
            pods = self.pods(app)
            assert all(pod.restarts(SIDECAR) < 3 for pod in pods), "the sidecar keeps crashing"
            return sum(pod.ready for pod in pods) == count

        self.wait_until(reached, f"{count} ready pods")
        return self.pods(app)

    def service_ip(self):
        """Returns once kube-proxy routes it."""
        address = self.get(f"services/{APP}")["spec"]["clusterIP"]
        self.wait_until(lambda: fetch(80, "/login", address, timeout=2).status == 200, "the Service")
        return address

    def events(self):
        return [event["message"] for event in self.get("events")["items"]]

    def liveness_failed_with(self, *words):
        """Whether an Unhealthy event holds them all."""
        failures = (text for text in self.events() if text.startswith("Liveness probe failed"))
        return any(all(word in text for word in words) for text in failures)

    def describe(self):
        logs = ["kubectl", "-n", self.name, "logs", "-l", "app", "--all-containers", "--prefix", "--tail=40"]
        text = subprocess.run(logs, capture_output=True, text=True, timeout=60).stdout
        return "\n".join([self.kubectl("get", "pods", "-o", "wide"), *self.events(), text])
