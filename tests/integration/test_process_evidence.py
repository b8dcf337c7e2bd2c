import uuid

import pytest

from tests.harness.waiting import wait_until
from tests.integration.apps import FaultyApp, cause_of_death, deaths, no_sooner_than


@pytest.fixture
def marker():
    return f"app-{uuid.uuid4().hex}"


@pytest.fixture
def app(enter, marker):
    return enter(FaultyApp("--marker", marker))


@pytest.fixture
def watch(app, marker, start_sidecar):
    def start(settings=None):
        sidecar = start_sidecar(app, {"app.process": marker, **(settings or {})}, unprivileged=True)
        sidecar.wait_for_state("healthy")
        return sidecar

    return start


@pytest.mark.sanitized
def test_one_computation_of_three_times_hung_after_lives(app, watch):
    sidecar = watch({"liveness.stuck_after": "1m"})
    with app.send("/compute?seconds=6"):
        sidecar.stays_live(6)
    sidecar.wait_for_state("healthy")
    assert deaths(sidecar) == 0


def test_the_same_computation_is_a_hang_to_sockets_alone(app, watch):
    sidecar = watch({"app.process": None})
    with app.send("/compute"):
        assert cause_of_death(sidecar) == "hung"


def test_a_sleeping_deadlock_dies_at_hung_after(app, watch):
    sidecar = watch({"liveness.stuck_after": "10m"})
    with no_sooner_than(1.5), app.send("/deadlock"):
        assert cause_of_death(sidecar) == "hung"


def test_a_spin_dies_at_stuck_after(app, watch):
    sidecar = watch({"liveness.stuck_after": "4s"})
    with no_sooner_than(3.5), app.send("/compute"):
        assert cause_of_death(sidecar) == "stuck"


def test_the_apps_cpu_time_and_wait_for_a_cpu_are_exported(app, watch):
    sidecar = watch()
    names = ["stillalive_app_cpu_seconds_total", "stillalive_app_run_queue_wait_seconds_total"]

    def runnable_seconds():
        metrics = sidecar.metrics()
        return sum(metrics.get(name, 0) for name in names)

    before = wait_until(runnable_seconds, "the first reading")
    with app.send("/compute?seconds=1"):
        wait_until(lambda: runnable_seconds() - before > 0.7, "the second of work to show")
    assert set(names) <= set(sidecar.metrics())


def test_a_restarted_app_is_found_again(app, watch):
    sidecar = watch({"liveness.stuck_after": "1m"})
    app.stop()
    sidecar.wait_for_ready(False)
    app.start()
    sidecar.wait_for_state("healthy")
    with app.send("/compute?seconds=4"):
        sidecar.stays_live(4)


def test_text_found_only_in_the_sidecars_own_command_line_matches_nothing(app, watch):
    text = f"nobody-{uuid.uuid4().hex}"
    sidecar = watch({"app.process": text})
    app.freeze()
    assert cause_of_death(sidecar) == "hung"
    assert sidecar.status()["evidence"]["process"]["visible"] is False
    assert sum("app.process" in line for line in sidecar.log().splitlines()) == 1
