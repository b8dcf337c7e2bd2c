"""Loop lag, measured from outside the app."""

import time

import pytest

from tests.harness.fake_app import http_reply
from tests.harness.waiting import holds_for, wait_until
from tests.integration.apps import no_sooner_than

OFTEN = {"lag.interval": "20ms", "liveness.hung_after": "1m", "liveness.stuck_after": "1m"}


def samples(sidecar):
    return sidecar.metric("loop_lag_seconds_count")


def wait_for_samples(sidecar, count):
    target = samples(sidecar) + count
    wait_until(lambda: samples(sidecar) >= target, f"{count} more lag samples")


@pytest.fixture(params=["canary", "lag.url"])
def measuring(request, app, start_sidecar):
    app.answer(http_reply(then="keep"), path="/ping")
    sidecar = start_sidecar(
        app, {**OFTEN, "lag.url": app.url_of("/ping") if request.param == "lag.url" else None}
    )
    wait_for_samples(sidecar, 2)
    return sidecar


def test_a_stall_reads_no_shorter_than_it_was_seen_to_last_and_no_longer_than_it_could(app, measuring):
    began = time.monotonic()
    wait_for_samples(measuring, 2)  # So every later sample began after `began`.
    before = measuring.metrics()
    least = before["stillalive_loop_lag_max_seconds"] + 1
    app.freeze()
    wait_until(lambda: measuring.metric("loop_lag_max_seconds") >= least, "a long sample", interval=0.01)
    app.thaw()
    wait_for_samples(measuring, 2)
    reading = measuring.metric("loop_lag_seconds_sum") - before["stillalive_loop_lag_seconds_sum"]
    assert least <= reading <= time.monotonic() - began


@pytest.mark.sanitized
def test_a_stall_still_under_way_shows_as_it_grows(app, measuring):
    app.freeze()
    for seconds in (0.5, 1.5, 2.5):
        wait_until(lambda least=seconds: measuring.metric("loop_lag_max_seconds") >= least, "the lag to grow")
    assert measuring.status()["evidence"]["lag_seconds"] >= 2


def test_the_worst_lag_is_forgotten_after_ten_seconds(app, start_sidecar):
    sidecar = start_sidecar(app, {**OFTEN, "lag.interval": "200ms"})
    wait_for_samples(sidecar, 1)
    app.freeze()
    wait_until(lambda: sidecar.metric("loop_lag_max_seconds") > 2, "the lag to grow")
    with no_sooner_than(9):  # It is kept by whole seconds.
        app.thaw()
        wait_until(lambda: sidecar.metric("loop_lag_max_seconds") < 2, "the stall to be forgotten", 60)


def test_the_canary_runs_no_handler(app, start_sidecar):
    sidecar = start_sidecar(app, {**OFTEN, "app.interval": "1h", "readiness.budget": "30s"})
    wait_for_samples(sidecar, 10)
    assert [request.path for request in app.requests()] == ["/health"]


@pytest.mark.sanitized
def test_lag_url_keeps_one_connection_and_replaces_it_when_closed(app, start_sidecar):
    app.answer(*[http_reply(then="keep")] * 4, http_reply(), http_reply(then="keep"), path="/ping")
    start_sidecar(app, {**OFTEN, "lag.url": app.url_of("/ping")})
    wait_until(lambda: len(app.requests("/ping")) >= 10, "ten samples")
    connections = [request.connection for request in app.requests("/ping")]
    assert connections[:10] == [connections[0]] * 5 + [connections[5]] * 5


def test_with_lag_off_nothing_is_sampled(app, start_sidecar):
    sidecar = start_sidecar(app, {"lag.interval": "off"})
    sidecar.wait_for_ready()
    holds_for(1, lambda: samples(sidecar) == 0, "no lag is sampled")
