"""k8s/helm-plugin, with a real Helm 4."""

import os
import shlex
import shutil
import subprocess

import pytest
import yaml

from tests.cluster import shop
from tests.cluster.kube import APP, IMAGE, SIDECAR, SIDECAR_PORT
from tests.harness.sidecar import ROOT, binary, run_command

PLUGIN = ROOT / "k8s/helm-plugin"


@pytest.fixture
def helm(namespace, tmp_path):
    """Runs Helm with the plugin installed in a home of its own."""
    if not shutil.which("helm"):
        pytest.skip("needs Helm 4 on PATH")
    (tmp_path / "stillalive").symlink_to(binary())
    homes = {f"HELM_{kind}_HOME": str(tmp_path / kind) for kind in ("CACHE", "CONFIG", "DATA")}
    env = {**os.environ, **homes, "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def run(*arguments, succeeds=True, terminal=False):
        command = ["helm", "--namespace", namespace.name, *arguments]
        if terminal:
            command = [
                "script",
                "--quiet",
                "--return",
                "--command",
                shlex.join(map(str, command)),
                os.devnull,
            ]
        result = subprocess.run(command, env=env, input="", capture_output=True, text=True, timeout=240)
        assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
        return result

    run("plugin", "install", PLUGIN)
    return run


@pytest.fixture
def chart(tmp_path):
    folder = tmp_path / "chart"
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    workload = shop.deployment(replicas=1, probes=shop.QUICK_PROBE)
    workload["spec"]["template"]["metadata"]["labels"]["stillalive/inject"] = "{{ .Values.inject }}"
    (folder / "values.yaml").write_text("inject: 'true'")
    (folder / "templates/web.yaml").write_text(yaml.safe_dump(workload))
    (folder / "templates/others.yaml").write_text(yaml.safe_dump_all(shop.surroundings()))
    return folder


def through_plugin(*options):
    return ["--post-renderer=stillalive", *(f"--post-renderer-args={option}" for option in options)]


def test_helm_installs_a_chart_with_the_sidecar_and_an_upgrade_takes_it_out(namespace, helm, chart):
    def deployed():
        namespace.kubectl("rollout", "status", f"deployment/{APP}")
        return yaml.safe_load(namespace.kubectl("get", "deployment", APP, "-o", "yaml"))

    helm("install", "shop", chart, *through_plugin(f"--image={IMAGE}", "--set=liveness.hung_after=1m"))
    workload = deployed()
    assert shop.container(workload)["livenessProbe"]["httpGet"]["port"] == SIDECAR_PORT
    assert "--liveness.hung-after=1m" in shop.container(workload, SIDECAR)["args"]
    (pod,) = namespace.wait_for_ready(1)
    assert pod.runs(SIDECAR) and pod.serves()

    helm("upgrade", "shop", chart)
    workload = deployed()
    assert "initContainers" not in shop.pod_spec(workload)
    assert shop.container(workload)["livenessProbe"]["httpGet"]["port"] == "http"


def test_a_pod_of_a_chart_can_opt_out(helm, chart):
    assert "/livez" in helm("template", chart, *through_plugin()).stdout
    assert "/livez" not in helm("template", chart, "--set=inject=false", *through_plugin()).stdout


def test_a_bad_option_stops_helm_and_is_named_on_the_terminal(namespace, helm, chart):
    options = through_plugin("--set=liveness.hung_afer=1m")
    assert "did you mean" in helm("install", "shop", chart, *options, succeeds=False, terminal=True).stdout
    assert namespace.kubectl("get", "deployments", "-o", "name") == ""


def test_the_plugin_has_the_programs_version(helm):
    version = run_command("--version").stdout.split()[1]
    assert helm("plugin", "list").stdout.splitlines()[1].split()[:2] == ["stillalive", version]
