"""probe, --help, --version and bad usage."""

import re

import pytest

from tests.harness.fake_app import http_reply
from tests.harness.ports import free_port
from tests.harness.sidecar import run_command


@pytest.mark.sanitized
def test_probe_exits_with_the_routes_verdict(app, sidecar):
    def exits():
        listen = f"--listen=:{sidecar.port}"
        return [run_command("probe", route, listen).returncode for route in ("livez", "readyz", "healthz")]

    assert exits() == [0, 0, 0]
    app.answer(http_reply(500))
    sidecar.wait_for_state("failing")
    assert exits() == [0, 1, 0]
    app.freeze()
    sidecar.wait_for_state("dead")
    assert exits() == [1, 1, 0]


def test_probe_finds_the_sidecar_as_run_was_told_to(sidecar, tmp_path):
    (tmp_path / "c.yaml").write_text(f"listen: 127.0.0.1:{sidecar.port}\n")
    assert run_command("probe", "livez", "--config", tmp_path / "c.yaml").returncode == 0
    assert run_command("probe", "livez", env={"STILLALIVE_LISTEN": f":{sidecar.port}"}).returncode == 0


def test_probe_fails_and_says_where_when_no_sidecar_listens():
    port = free_port()
    result = run_command("probe", "livez", f"--listen=:{port}")
    assert result.returncode == 1
    assert str(port) in result.stderr


def test_probe_gives_up_on_a_sidecar_that_does_not_answer(sidecar):
    sidecar.freeze()
    assert run_command("probe", "livez", f"--listen=:{sidecar.port}").returncode == 1


def test_version_is_one_line_on_standard_output():
    result = run_command("--version")
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch(r"stillalive \d+\.\d+\.\d+\n", result.stdout)


def test_help_names_every_command():
    result = run_command("--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert {"run", "check-config", "status", "probe", "inject", "lint"} <= set(result.stdout.split())


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ([], "--help"),
        (["rnu"], "run"),
        (["run"], "app.url"),
        (["run", "--app.url"], "--app.url"),
        (["run", "--liveness.hung-afer=5s"], "--liveness.hung-after"),
        (["probe"], "livez"),
        (["probe", "alive"], "livez"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_usage_exits_with_2_and_a_hint(arguments, hint):
    result = run_command(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert hint in result.stderr
