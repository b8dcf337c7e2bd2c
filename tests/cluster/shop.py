"""The manifests of k8s/, cut down so that dozens of pods fit on a small machine."""

import yaml

from tests.cluster.kube import APP, RUN, SIDECAR
from tests.harness import load
from tests.harness.sidecar import ROOT, run_command

# A page holds the event loop this long, mostly asleep, so capacity does not depend on the machine.
RENDER_MS = 80
_PAGE_SHARE = 1 - load.INCIDENT_MIX["/api/health/live"] / sum(load.INCIDENT_MIX.values())
POD_CAPACITY = 1000 / (RENDER_MS * _PAGE_SHARE)  # requests a second, at most
# The app's. The sidecar keeps what inject writes.
CPU_REQUEST = "25m"
DEFAULT_PROBE = {"periodSeconds": 10, "timeoutSeconds": 1, "failureThreshold": 3}  # the kubelet's
QUICK_PROBE = {"periodSeconds": 2}
SHARED_DATABASE = f"postgres.{RUN or 'shop'}.svc.cluster.local"


def read(name):
    return list(yaml.safe_load_all((ROOT / "k8s" / name).read_text()))


def pod_spec(workload):
    return workload["spec"]["template"]["spec"]


def container(workload, name=APP):
    spec = pod_spec(workload)
    return next(item for item in spec.get("initContainers", []) + spec["containers"] if item["name"] == name)


def set_env(target, **variables):
    kept = [item for item in target.get("env", []) if item["name"] not in variables]
    target["env"] = kept + [{"name": name, "value": str(value)} for name, value in variables.items()]


def deployment(replicas=2, probes=None, **env):
    """k8s/before.yaml. `probes` changes the timing of both probes."""
    (workload,) = read("before.yaml")
    workload["spec"]["replicas"] = replicas
    app = container(workload)
    app["resources"]["requests"]["cpu"] = CPU_REQUEST
    set_env(app, **{"PRODUCTS": 3, "MIN_RENDER_MS": RENDER_MS, **env})
    for probe in ("readinessProbe", "livenessProbe"):
        app[probe].update(probes or {})
    return workload


def inject(workload, *options, **sidecar_env):
    """Returns the documents that `stillalive inject` prints, the workload first."""
    result = run_command("inject", *options, "-", stdin=yaml.safe_dump(workload))
    assert result.returncode == 0, result.stderr
    documents = sorted(yaml.safe_load_all(result.stdout), key=lambda item: item["kind"] != workload["kind"])
    set_env(container(documents[0], SIDECAR), **sidecar_env)
    return documents


def surroundings():
    """The Service, and a Secret that names the shared database."""
    secret = read("postgres.yaml")[0]
    secret["stringData"]["url"] = secret["stringData"]["url"].replace("@postgres/", f"@{SHARED_DATABASE}/")
    return [secret, *read("service.yaml")]


def start(namespace, workload, *others):
    namespace.apply(*surroundings(), workload, *others)
    return namespace.wait_for_ready(workload["spec"]["replicas"])


def traffic(host, rate, seconds, port=80, **options):
    return load.Load(port, rate, seconds, host, load.INCIDENT_MIX, **options)
