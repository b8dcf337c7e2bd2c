"""Installed outside the checkout, in each way that the manual offers, the program does its main job."""

import os
import re
import shutil
import subprocess

import pytest

from tests.harness.fake_app import FakeApp
from tests.harness.sidecar import ROOT, Sidecar, run_command


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The last commit, cloned, built and packaged. ccache makes it quick after the checkout's own build."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", "--depth=1", ROOT.as_uri(), folder)
    env = dict(os.environ, CCACHE_BASEDIR=str(folder))
    if shutil.which("ccache"):
        env.update(CMAKE_C_COMPILER_LAUNCHER="ccache", CMAKE_CXX_COMPILER_LAUNCHER="ccache")
    run("cmake", "--preset", "release", cwd=folder, env=env)
    run("cmake", "--build", "--preset", "release", cwd=folder, env=env)
    run("cpack", "--config", "build/release/CPackConfig.cmake", cwd=folder, env=env)
    return folder


@pytest.fixture(scope="module")
def prefixes(clone, tmp_path_factory):
    """Where each way put its files. The clone is gone by then, so nothing can depend on it."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", clone / "build/release", "--prefix", folder / "source")

    (tarball,) = clone.glob("build/release/packages/*.tar.gz")
    shutil.unpack_archive(tarball, folder)

    (package,) = clone.glob("build/release/packages/*.deb")
    assert "libc6" in run("dpkg-deb", "--field", package, "Depends")
    root = folder / "deb"
    (root / "var/lib/dpkg").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")  # So dependencies are really checked.
    options = [f"--root={root}", f"--log={folder}/dpkg.log", "--force-not-root", "--force-bad-path"]
    run("dpkg", *options, "--path-include=*", "--install", package)

    shutil.rmtree(clone)
    return {"source": folder / "source", "tarball": next(folder.glob("stillalive-*")), "deb": root / "usr"}


@pytest.fixture(params=["source", "tarball", "deb"])
def prefix(request, prefixes, monkeypatch, tmp_path):
    monkeypatch.setenv("SIDECAR_BINARY", str(prefixes[request.param] / "bin/stillalive"))
    monkeypatch.chdir(tmp_path)
    return prefixes[request.param]


def test_it_passes_a_healthy_app_and_fails_a_hung_one(prefix):
    limits = {"app.interval": "200ms", "liveness.hung_after": "2s", "liveness.stuck_after": "4s"}
    with FakeApp() as app, Sidecar({"app.url": app.url, **limits}) as sidecar:
        sidecar.wait_for_state("healthy")
        assert run_command("probe", "livez", f"--listen=:{sidecar.port}").returncode == 0
        app.freeze()
        sidecar.wait_for_state("dead")
        assert run_command("probe", "livez", f"--listen=:{sidecar.port}").returncode == 1


def test_it_is_hardened(prefixes):
    elf = run(
        "readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", prefixes["deb"] / "bin/stillalive"
    )
    assert re.search(r"FLAGS_1\) .*NOW PIE", elf)
    assert "GNU_RELRO" in elf
    assert re.search(r"GNU_STACK .* RW +0x", elf), "the stack is executable"
    assert "__stack_chk_fail" in elf
    assert re.search(r"__(read|recv|realpath|memcpy)_chk", elf), "no call is fortified"


def test_it_injects_a_manifest(prefix):
    assert run_command("inject", ROOT / "k8s/before.yaml").stdout == (ROOT / "k8s/after.yaml").read_text()


def test_it_brings_the_files_for_helm_kustomize_and_monitoring(prefix):
    shared = prefix / "share/stillalive"
    for folder in "component", "helm-plugin", "monitoring":
        run("diff", "--recursive", "--exclude=*.test.yaml", ROOT / "k8s" / folder, shared / folder)
    rendered = run(
        shared / "helm-plugin/post-render",
        input=(ROOT / "k8s/before.yaml").read_text(),
        env={"PATH": f"{prefix}/bin:{os.environ['PATH']}"},
        start_new_session=True,
    )
    assert rendered == (ROOT / "k8s/after.yaml").read_text()


def test_it_is_a_kubectl_plugin(prefix):
    assert "--all-namespaces" in run(prefix / "bin/kubectl-stillalive", "--help")
    assert "--port-forward" in run(prefix / "bin/kubectl_complete-stillalive", "--p").split()


def test_its_manual_renders_and_its_completions_complete(prefix):
    page = run("groff", "-man", "-Tascii", "-P-cbou", prefix / "share/man/man1/stillalive.1")
    assert "--liveness.hung-after" in page

    complete = """source "$1"; COMP_WORDS=(stillalive inj); COMP_CWORD=1
        $(complete -p stillalive | sed 's/.*-F \\([^ ]*\\).*/\\1/') stillalive inj stillalive
        echo "${COMPREPLY[@]}" """
    assert (
        run("bash", "-c", complete, "-", prefix / "share/bash-completion/completions/stillalive")
        == "inject\n"
    )
    assert (prefix / "share/zsh/vendor-completions/_stillalive").read_text().startswith("#compdef stillalive")
    assert (
        "complete -c stillalive" in (prefix / "share/fish/vendor_completions.d/stillalive.fish").read_text()
    )
