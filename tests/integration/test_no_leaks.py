"""However a check ends, it frees its descriptors and its memory."""

import pytest

from tests.harness.fake_app import NO_ANSWER, FakeApp
from tests.harness.kubelet import Prober, http_get
from tests.harness.usage import Usage
from tests.harness.waiting import wait_until
from tests.integration.apps import FaultyApp, never_failing_livez

RAPID = {
    "app.interval": "1ms",
    "readiness.max_age": "1ms",
    "readiness.budget": "50ms",
    "liveness.hung_after": "3s",
    "liveness.stuck_after": "1m",
    "lag.interval": "100ms",
    "log.level": "error",
}


def checks(sidecar):
    return sum(
        count for name, count in sidecar.metrics().items() if name.startswith("stillalive_app_checks_total")
    )


def end_checks_in_every_way(app, sidecar, count):
    """Leaves the app stopped, so that nothing is rightly in flight."""
    # Unanswered requests, until the sidecar closes one to stay within its limit.
    with FakeApp(port=app.port) as loser:
        loser.answer(NO_ANSWER)
        wait_until(
            lambda: len(loser.requests()) > loser.open_connections() + 1, "lost requests to be given up"
        )
    with app, never_failing_livez(sidecar):
        target = checks(sidecar) + count  # Only now, or checks refused during its start would fill the count.
        with Prober(http_get(sidecar.port, "/readyz"), period=0.2):  # Some checks end with a probe waiting.
            wait_until(lambda: checks(sidecar) >= target, "the checks", 600, 0.2)
        assert app.get("/seen").text.count("ending ") == 16
    sidecar.wait_for_state("starting")
    wait_until(lambda: sidecar.metric("app_checks_in_flight") == 0, "nothing in flight")


@pytest.fixture
def app():
    return FaultyApp()


@pytest.fixture
def sidecar(app, start_sidecar):
    return start_sidecar(None, {**RAPID, "app.url": app.url_of("/every-ending")})


def test_after_5000_checks_descriptors_and_memory_are_where_they_began(app, sidecar):
    usage = Usage(sidecar.pid)
    end_checks_in_every_way(app, sidecar, 1000)  # Lets the heap and the bounded history reach their size.
    descriptors, memory = usage.descriptors(), usage.kibibytes("Anonymous")
    end_checks_in_every_way(app, sidecar, 5000)
    # One more is the subscription to closed sockets, which the first count may have come before.
    wait_until(lambda: usage.descriptors() <= descriptors + 1, "the descriptors to be closed")
    # The smallest block that malloc gives, lost once a check, would be 156 KiB.
    assert usage.kibibytes("Anonymous") - memory < 128


@pytest.mark.sanitized
def test_no_ending_of_a_check_harms_the_worker(app, sidecar):
    end_checks_in_every_way(app, sidecar, 200)
    assert sidecar.metric("worker_restarts_total") == 0
