"""Tuning, holding and bypassing a running sidecar through the file of a downwardAPI volume."""

import json
import os
import signal

import pytest

from tests.harness.fake_app import NO_ANSWER, http_reply
from tests.harness.load import BackgroundLoad, Load
from tests.harness.mounted import MountedFile
from tests.harness.sidecar import run_command
from tests.harness.waiting import holds_for, wait_until

HUNG_AFTER, HOLD, MODE = "stillalive/liveness.hung_after", "stillalive/hold", "stillalive/mode"


def as_file(annotations):
    return "\n".join(f"{key}={json.dumps(value)}" for key, value in sorted(annotations.items()))


@pytest.fixture
def file(tmp_path):
    return MountedFile(tmp_path / "pod", "annotations", "")


@pytest.fixture
def start(app, file, start_sidecar):
    def start(annotations=None, settings=None):
        file.swap(as_file(annotations or {}))
        sidecar = start_sidecar(app, {"annotations": file.path, **(settings or {})})
        sidecar.wait_for_state("healthy")
        return sidecar

    return start


def hung_after(sidecar):
    return sidecar.status()["limits"]["hung_after_seconds"]


def replace_worker(sidecar):
    before = sidecar.metric("worker_restarts_total")
    os.kill(sidecar.worker_pid(), signal.SIGKILL)
    wait_until(lambda: sidecar.metric("worker_restarts_total") > before, "a new worker")


@pytest.mark.sanitized
def test_an_annotation_beats_a_flag_until_it_is_removed(file, start):
    sidecar = start({HUNG_AFTER: "3s"})
    assert hung_after(sidecar) == 3
    file.swap(as_file({HUNG_AFTER: "4s"}))
    wait_until(lambda: hung_after(sidecar) == 4, sidecar.log)
    assert (
        "Tuned            liveness.hung_after=4s" in run_command("status", f"--listen=:{sidecar.port}").stdout
    )
    file.swap("")
    wait_until(lambda: hung_after(sidecar) == 2, sidecar.log)


@pytest.mark.sanitized
def test_one_bad_annotation_is_named_and_leaves_the_last_good_settings(file, start):
    sidecar = start()
    file.swap(as_file({HUNG_AFTER: "3s"}))
    wait_until(lambda: hung_after(sidecar) == 3, sidecar.log)
    file.swap(as_file({HUNG_AFTER: "4s", "stillalive/liveness.start_within": "soon", HOLD: "1h"}))
    sidecar.wait_for_log("error.*start_within=soon")
    replace_worker(sidecar)
    status = sidecar.status()
    assert hung_after(sidecar) == 3 and status["hold_seconds"] > 3000
    assert "start_within=soon" in status["annotations"]["problems"][0]
    assert "bad annotation stillalive/liveness.start_within=soon" in status["summary"]["line"]
    assert sidecar.metric("bad_annotations") == 1


def test_other_annotations_are_never_shown_and_reload_nothing(file, start):
    sidecar = start({"token": "first-secret", "stillalive/liveness.hung_afer": "1m"})
    file.swap(as_file({"token": "second-secret" * 20_000, "stillalive/liveness.hung_afer": "1m"}))
    holds_for(1.5, lambda: sidecar.metric('reloads_total{result="failed"}') == 0, sidecar.log)
    assert sidecar.log().count("hung_afer") == 1
    assert "-secret" not in sidecar.log() + sidecar.get("/status").text + sidecar.get("/metrics").text


def test_a_hold_applies_while_the_config_file_is_bad(file, start, tmp_path):
    config = MountedFile(tmp_path / "config", "stillalive.yaml", "log: {level: info}")
    sidecar = start(settings={"config": config.path})
    config.swap("log: [")
    sidecar.wait_for_log("reload failed")
    file.swap(as_file({HOLD: "1h"}))
    sidecar.wait_for_log("hold: no restart for ")


@pytest.mark.sanitized
def test_a_hold_keeps_a_dead_app_until_it_is_let_go(app, file, start):
    sidecar = start({HOLD: "1h"}, {"liveness.stacks": "go"})
    app.freeze()
    status = sidecar.wait_for_state("dead")
    assert (sidecar.live(), sidecar.ready()) == (True, False)
    assert "on hold: no restart for 59 min" in status["summary"]["line"]
    assert sidecar.get("/prestop").text.startswith("no stacks")
    file.swap(as_file({HOLD: "2 hours"}))
    sidecar.wait_for_log("bad annotation")
    assert sidecar.live()
    file.swap("")
    wait_until(lambda: not sidecar.live(), sidecar.log)
    assert sidecar.metric("hold_seconds") == 0


def test_a_mistyped_hold_ends_no_hold_although_too_many_problems_come_before_it(file, start):
    sidecar = start({HOLD: "1h"})
    unknown = {f"stillalive/a{number}": "1" for number in range(10)}
    file.swap(as_file({**unknown, HOLD: "2 hours"}))
    wait_until(lambda: sidecar.metric("bad_annotations") == 10, sidecar.log)
    assert sidecar.metric("hold_seconds") > 3000


def test_a_hold_counts_from_its_first_reading_and_runs_out(app, file, start):
    sidecar = start({HOLD: "1h"})
    wait_until(lambda: sidecar.metric("hold_seconds") < 3599, "a second to pass")
    left = sidecar.metric("hold_seconds")
    file.swap(as_file({HOLD: "1h", HUNG_AFTER: "1s"}))
    wait_until(lambda: hung_after(sidecar) == 1, sidecar.log)
    replace_worker(sidecar)
    assert 3000 < sidecar.metric("hold_seconds") < left
    app.freeze()
    file.swap(as_file({HOLD: "2s"}))
    sidecar.wait_for_log("the hold has ended")
    wait_until(lambda: not sidecar.live(), sidecar.log)


@pytest.mark.sanitized
def test_a_bypass_beats_the_veto_and_a_hold(app, enter, file, start):
    sidecar = start(settings={"liveness.stacks": "go", "liveness.stuck_after": "1m"})
    enter(BackgroundLoad(Load(app.port, 20, 60)))
    app.answer(NO_ANSWER, path="/health")
    sidecar.wait_for_state("busy")
    assert sidecar.live()
    file.swap(as_file({MODE: "bypass", HOLD: "1h"}))
    wait_until(lambda: not sidecar.live(), sidecar.log)
    assert (sidecar.status()["mode"], sidecar.metric("bypass_mode")) == ("bypass", 1)
    assert sidecar.get("/prestop").text.startswith("no stacks")
    app.answer(http_reply(), path="/health")
    wait_until(sidecar.live, sidecar.log)


def test_a_bypass_makes_no_canary_and_ignores_the_outage_policy(postgres, start):
    settings = {"database.url": postgres.url, "readiness.on_database_outage": "unready"}
    postgres.stop()
    sidecar = start(settings={**settings, "mode": "bypass", "lag.interval": "100ms", "app.interval": "1h"})
    sidecar.wait_for_ready()
    holds_for(1, lambda: sidecar.metric("loop_lag_seconds_count") <= 3, "only requests give lag samples")


def test_a_bypass_does_nothing_in_observe_mode(app, start):
    sidecar = start({MODE: "bypass"}, {"mode": "observe"})
    app.freeze()
    assert sidecar.wait_for_state("dead")["mode"] == "observe"
    assert sidecar.live()
