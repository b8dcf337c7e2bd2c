import contextlib

import psycopg2
import pytest

from tests.harness.fake_app import http_reply
from tests.harness.node_app import NodeApp
from tests.harness.postgres import USER
from tests.harness.waiting import wait_until
from tests.integration.apps import FaultyApp, cause_of_death, deaths, no_sooner_than


@pytest.fixture
def watch(postgres, start_sidecar):
    def start(app, unready_after="2s", more=None):
        logins = postgres.logins()
        settings = {"database.url": postgres.url, "database.interval": "200ms", **(more or {})}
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
    assert max(hours) - min(hours) > 0.01  # By chance, this fails once in four million runs.


@pytest.fixture
def locked(enter, postgres, watch):
    """The example app, whose readiness route waits for a lock. Returns the sidecar and its holder."""

    def start(give_up_after):
        postgres.sql(f"CREATE TABLE orders (id int); ALTER TABLE orders OWNER TO {USER}")
        app = enter(NodeApp(postgres.url, {"PRODUCTS": 1, "HEALTH_QUERY": "SELECT 1 FROM orders"}))
        static = f"http://127.0.0.1:{app.port}/api/health/static"
        sidecar = watch(app, more={"liveness.url": static, "liveness.give_up_after": give_up_after})
        session = enter(contextlib.closing(psycopg2.connect(postgres.url)))
        session.cursor().execute("LOCK TABLE orders")
        sidecar.wait_for_state("waiting")
        return sidecar, session

    return start


def test_a_wait_for_a_lock_puts_the_restart_off_and_its_end_causes_none(locked):
    sidecar, session = locked("10m")
    sidecar.stays_live(4)
    assert sidecar.status()["summary"]["line"].endswith(
        "no restart while it waits (give_up_after 10m at most)"
    )
    session.rollback()
    sidecar.wait_for_state("healthy")
    assert deaths(sidecar) == 0


def test_a_wait_puts_it_off_by_give_up_after_at_most(locked):
    with no_sooner_than(6 + 2):
        sidecar, _ = locked("6s")
        assert cause_of_death(sidecar) == "never_recovered"
