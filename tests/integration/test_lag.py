"""Loop lag, measured from outside the app."""

import pytest

from tests.harness.fake_app import http_reply
from tests.harness.waiting import holds_for, wait_until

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


def test_a_stall_of_one_second_reads_within_a_fifth(app, measuring):
    # A loaded machine can only add to a reading, so one good reading in a few shows the method to be right.
    errors = []
    while len(errors) < 5 and not any(error <= 0.2 for error in errors):
        before = measuring.metrics()
        app.stall(1)
        wait_until(lambda: len(app.stalls()) > len(errors), "the stall to end", interval=0.01)
        wait_for_samples(measuring, 1)
        reading = measuring.metric("loop_lag_seconds_sum") - before["stillalive_loop_lag_seconds_sum"]
        errors.append(abs(reading / app.stalls()[-1] - 1))
    assert min(errors) <= 0.2
    assert measuring.metric("loop_lag_max_seconds") >= 0.8


@pytest.mark.sanitized
def test_a_stall_still_under_way_shows_as_it_grows(app, measuring):
    app.freeze()
    for seconds in (0.5, 1.5, 2.5):
        wait_until(lambda least=seconds: measuring.metric("loop_lag_max_seconds") >= least, "the lag to grow")
    assert measuring.status()["evidence"]["lag_seconds"] >= 2


def test_the_worst_lag_is_forgotten_after_ten_seconds(app, start_sidecar):
    sidecar = start_sidecar(app, {**OFTEN, "lag.interval": "200ms"})
    wait_for_samples(sidecar, 1)
    app.stall(2)
    wait_until(app.stalls, "the stall to end")
    holds_for(3, lambda: sidecar.metric("loop_lag_max_seconds") > 1.2, "the stall is remembered")
    wait_until(
        lambda: sidecar.metric("loop_lag_max_seconds") < 1.2, "the stall to be forgotten", interval=0.5
    )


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
