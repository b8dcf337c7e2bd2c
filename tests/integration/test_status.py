"""`stillalive status`, against a running sidecar."""

import contextlib
import json
import os
import pty
import subprocess

import pytest

from tests.harness.fake_app import Reply, http_reply
from tests.harness.ports import free_port
from tests.harness.sidecar import binary, run_command
from tests.harness.waiting import wait_until


def status(server, *options):
    return run_command("status", f"--listen=:{server.port}", *options)


@contextlib.contextmanager
def watching(sidecar, output, *options):
    with output.open("w") as file:
        command = [binary(), "status", "--watch", f"--listen=:{sidecar.port}", *options]
        with subprocess.Popen(command, stdout=file, stderr=file) as process:
            try:
                yield
            finally:
                process.terminate()


def on_a_terminal(sidecar, **variables):
    """With an otherwise empty environment, as in the scratch image."""
    reader, terminal = pty.openpty()
    subprocess.run(
        [binary(), "status", f"--listen=:{sidecar.port}"],
        stdout=terminal,
        env=variables,
        check=True,
        timeout=60,
    )
    os.close(terminal)
    with open(reader, "rb", buffering=0) as screen:
        return screen.read(4096).decode(errors="replace")


@pytest.mark.sanitized
def test_it_counts_down_to_a_restart_and_says_what_would_prevent_it(app, start_sidecar):
    sidecar = start_sidecar(app, {"liveness.hung_after": "50s", "liveness.stuck_after": None})
    sidecar.wait_for_state("healthy")
    app.freeze()
    sidecar.wait_for_state("stalled")
    result = status(sidecar)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("stalled for ")
    for words in ["found dead in", "(hung)", "any answer to a client", "Accept queue", "Recent changes"]:
        assert words in result.stdout
    assert "\x1b" not in result.stdout


def test_the_evidence_that_condemned_the_app_outlives_its_restart(app, sidecar):
    app.freeze()
    verdict = sidecar.wait_for_state("dead")
    app.stop()
    app.start()
    death = sidecar.wait_for_state("healthy")["last_death"]
    assert death["reason"] == verdict["reason"] == "hung"
    assert death["evidence"]["no_sign_of_life_seconds"] >= 2
    assert death["message"] in sidecar.log()
    shown = status(sidecar).stdout
    assert "Last found dead (hung)" in shown and death["message"] in shown


def test_json_is_the_status_and_the_port_may_come_from_the_environment(sidecar):
    result = run_command("status", "--json", env={"STILLALIVE_LISTEN": f":{sidecar.port}"})
    assert json.loads(result.stdout).keys() == sidecar.status().keys()
    assert json.loads(result.stdout)["instance"] == sidecar.status()["instance"]


def test_colour_follows_the_terminal_and_no_color(sidecar):
    assert "\x1b[32m" in on_a_terminal(sidecar)
    assert "\x1b[32m" in on_a_terminal(sidecar, NO_COLOR="")
    assert "\x1b" not in on_a_terminal(sidecar, NO_COLOR="1")
    assert "\x1b" not in on_a_terminal(sidecar, TERM="dumb")


def test_watch_follows_changes_and_outlasts_the_sidecar(app, sidecar, start_sidecar, tmp_path):
    output = tmp_path / "output"
    with watching(sidecar, output):
        wait_until(lambda: "healthy for" in output.read_text(), output.read_text)
        sidecar.stop()
        wait_until(lambda: "trying again" in output.read_text(), output.read_text)
        app.answer(http_reply(500))
        start_sidecar(app, port=sidecar.port)
        wait_until(lambda: "failing for" in output.read_text(), output.read_text)


def test_watch_with_json_prints_one_document_a_line(sidecar, tmp_path):
    output = tmp_path / "output"
    with watching(sidecar, output, "--json"):
        wait_until(lambda: output.read_text().count("\n") >= 2, output.read_text)
    first, second = map(json.loads, output.read_text().splitlines()[:2])
    assert first["now"] < second["now"]


def test_the_apps_bytes_cannot_drive_the_terminal(app, sidecar):
    app.answer(Reply("\x1b]0;title\x07\x9b2J\r\n\r\n"))
    sidecar.wait_for_state("failing")
    assert status(sidecar).stdout.replace("\n", "").isprintable()


def test_with_no_sidecar_it_fails_and_names_the_address():
    port = free_port()
    result = run_command("status", f"--listen=:{port}")
    assert (result.returncode, result.stdout) == (1, "")
    assert f":{port}" in result.stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("reply", [http_reply(404), http_reply(body="<html>"), http_reply(body='{"up": 1}')])
def test_aimed_at_the_app_by_mistake_it_says_so(app, reply):
    app.answer(reply)
    result = status(app)
    assert (result.returncode, result.stdout) == (1, "")
    assert "not a sidecar's status" in result.stderr
