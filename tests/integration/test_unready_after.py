import pytest

from tests.harness.fake_app import http_reply
from tests.harness.waiting import wait_until
from tests.integration.apps import FaultyApp, cause_of_death, deaths, no_sooner_than


@pytest.fixture
def watch(postgres, start_sidecar):
    def start(app, unready_after="2s"):
        logins = postgres.logins()
        settings = {"database.url": postgres.url, "database.interval": "200ms"}
        sidecar = start_sidecar(app, {**settings, "liveness.unready_after": unready_after})
        sidecar.wait_for_state("healthy")
        wait_until(lambda: postgres.logins() > logins, "the first check")
        return sidecar

    return start


@pytest.mark.sanitized
def test_a_pool_that_stays_broken_after_the_database_is_back_gets_restarted(enter, postgres, watch):
    app = enter(FaultyApp("--database", postgres.url))
    sidecar = watch(app)
    postgres.stop()
    sidecar.wait_for_state("failing")
    sidecar.stays_live(3.5)
    with no_sooner_than(2):  # The outage itself does not count.
        postgres.start()
        assert cause_of_death(sidecar) == "never_recovered"
    app.stop()
    app.start()
    sidecar.wait_for_state("healthy")
    assert sidecar.live()


def test_an_app_that_recovers_with_its_database_is_left_alone(app, postgres, watch):
    sidecar = watch(app)
    postgres.stop()
    app.answer(http_reply(503))
    sidecar.stays_live(3.5)
    app.answer(http_reply(200))
    postgres.start()
    sidecar.wait_for_state("healthy")
    sidecar.stays_live(3)
    assert deaths(sidecar) == 0


def test_without_the_setting_a_failing_app_is_never_restarted(app, watch):
    sidecar = watch(app, "off")
    app.answer(http_reply(503))
    sidecar.stays_live(7)
    assert sidecar.state() == "failing"


def test_replicas_that_break_together_are_not_restarted_together(app, watch):
    replicas = [watch(app, "10h") for _ in range(4)]
    app.answer(http_reply(503))

    def hours_left(sidecar):
        restart = sidecar.status()["restart"]
        return restart and restart["reason"] == "never_recovered" and restart["in_seconds"] / 3600

    hours = [wait_until(lambda sidecar=sidecar: hours_left(sidecar), "a countdown") for sidecar in replicas]
    assert all(9.9 < left <= 12.5 for left in hours)
    assert max(hours) - min(hours) > 0.01  # Four fair draws fall this close once in four million runs.
