import json
import os
import signal
import time

import pytest

from tests.harness.fake_app import http_reply
from tests.harness.mounted import MountedFile
from tests.harness.postgres import PASSWORD, USER
from tests.harness.sidecar import Sidecar
from tests.harness.waiting import wait_until
from tests.integration.apps import cause_of_death, never_failing_livez

PROMISED_SECONDS = 10


def config(app, path="/health", hung_after="2s", stuck_after="1m", **sections):
    return json.dumps(
        {
            "app": {"url": app.url_of(path), "interval": "200ms"},
            "liveness": {"hung_after": hung_after, "stuck_after": stuck_after},
            **sections,
        },
        indent=2,
    )


def reloads(sidecar, result="ok"):
    return sidecar.metric(f'reloads_total{{result="{result}"}}')


def hang_up(sidecar, result="ok"):
    before = reloads(sidecar, result)
    sidecar.process.send_signal(signal.SIGHUP)
    wait_until(lambda: reloads(sidecar, result) > before, f"a reload counted as {result}")


@pytest.fixture
def file(app, tmp_path):
    return MountedFile(tmp_path / "config", "stillalive.yaml", config(app))


@pytest.fixture
def sidecar(enter, file):
    sidecar = enter(Sidecar({"config": file.path}))
    sidecar.wait_for_state("healthy")
    return sidecar


@pytest.mark.sanitized
def test_sighup_applies_an_edited_file_without_a_failed_probe(app, file, sidecar):
    worker = sidecar.worker_pid()
    with never_failing_livez(sidecar):
        file.path.write_text(config(app, "/moved", hung_after="7s"))
        hang_up(sidecar)
        wait_until(lambda: app.requests("/moved"), "the new URL to be asked")
    assert sidecar.status()["limits"]["hung_after_seconds"] == 7
    assert sidecar.worker_pid() == worker


@pytest.mark.sanitized
def test_a_configmaps_symlink_swap_is_noticed_with_no_signal(app, file, sidecar):
    app.answer(http_reply(500), path="/moved")
    file.swap(config(app, "/moved"))
    sidecar.wait_for_state("failing", timeout=PROMISED_SECONDS)
    assert (reloads(sidecar), reloads(sidecar, "failed")) == (1, 0)


def test_a_rotated_database_url_file_is_used_with_no_signal(app, postgres, start_sidecar, tmp_path):
    secret = MountedFile(tmp_path / "secret", "url", postgres.url + "\n")
    settings = {"database.interval": "200ms", "readiness.on_database_outage": "unready"}
    sidecar = start_sidecar(app, {**settings, "database.url_file": secret.path})
    sidecar.wait_for_ready()

    def outcome():
        return (sidecar.status()["evidence"]["database"] or {}).get("outcome")

    working = wait_until(lambda: postgres.connections() and outcome(), "the first check")
    postgres.sql(f"ALTER ROLE {USER} PASSWORD 'rotated-Pa55word'")
    postgres.sql(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{USER}'")
    wait_until(lambda: "authentication failed" in postgres.log() and outcome() != working, "a refused login")
    secret.swap(postgres.url_with("rotated-Pa55word") + "\n")
    wait_until(lambda: outcome() == working, "a login with the new password", PROMISED_SECONDS)
    shown = sidecar.log() + sidecar.get("/status").text + sidecar.get("/metrics").text
    assert PASSWORD not in shown and "rotated-Pa55word" not in shown


BAD_FILES = {
    "an unknown key": lambda app: config(app, "/moved", "7s", lag={"intervall": "1s"}),
    "limits that contradict": lambda app: config(app, "/moved", "7s", stuck_after="3s"),
    "half a file": lambda app: config(app, "/moved", "7s")[:-20],
    "an empty file": lambda app: "",
}


@pytest.mark.sanitized
@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_logged_and_counted_and_changes_nothing(app, file, sidecar, fault):
    lines = len(sidecar.log().splitlines())
    with never_failing_livez(sidecar):
        file.swap(BAD_FILES[fault](app))
        hang_up(sidecar, "failed")
        wait_until(lambda: any("reload" in line for line in sidecar.log().splitlines()[lines:]), "a log line")
        sidecar.wait_for_ready()
    assert sidecar.status()["limits"]["hung_after_seconds"] == 2
    assert app.requests("/moved") == [] and reloads(sidecar) == 0
    file.swap(config(app, hung_after="9s"))
    hang_up(sidecar)
    wait_until(lambda: sidecar.status()["limits"]["hung_after_seconds"] == 9, "the mended file to apply")


def test_a_deleted_file_changes_nothing(file, sidecar):
    file.path.unlink()
    hang_up(sidecar, "failed")
    sidecar.wait_for_ready()


def test_a_worker_that_restarts_while_the_file_is_bad_still_serves(app, file, sidecar):
    file.swap("app: [")
    hang_up(sidecar, "failed")
    os.kill(sidecar.worker_pid(), signal.SIGKILL)
    with never_failing_livez(sidecar):
        wait_until(lambda: sidecar.metric("worker_restarts_total") == 1, "a new worker")
        sidecar.wait_for_ready()
    app.freeze()
    assert cause_of_death(sidecar) == "hung"


@pytest.mark.sanitized
def test_reloading_more_often_than_hung_after_does_not_save_a_hung_app(app, file, sidecar):
    app.freeze()

    def dead_after_another_reload():
        file.swap(config(app, stuck_after=f"{60_000 + time.monotonic_ns() % 60_000}ms"))
        hang_up(sidecar)
        return not sidecar.live()

    wait_until(dead_after_another_reload, "the hang to be found", interval=0.3)
    assert reloads(sidecar) >= 2
    assert dead_after_another_reload() and cause_of_death(sidecar) == "hung"


def test_a_shorter_limit_applies_to_the_time_already_spent_hanging(app, file, sidecar):
    file.swap(config(app, hung_after="1m"))
    hang_up(sidecar)
    app.freeze()
    wait_until(lambda: sidecar.status()["evidence"]["no_sign_of_life_seconds"] > 3, "three silent seconds")
    file.swap(config(app, hung_after="2s"))
    hang_up(sidecar)
    assert sidecar.wait_for_state("dead")["evidence"]["no_sign_of_life_seconds"] > 3
