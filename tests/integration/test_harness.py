"""The load generator and the probes count rightly, since published figures come from them."""

import pytest

from tests.harness import load
from tests.harness.fake_app import NO_ANSWER, Reply, http_reply
from tests.harness.kubelet import Prober, http_get, tcp_socket
from tests.harness.ports import free_port
from tests.harness.waiting import wait_until

CHUNKED = Reply("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", then="hold")
CUT_SHORT = Reply("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok")


def test_every_request_ends_in_exactly_one_count(app):
    app.answer(
        http_reply(), CHUNKED, Reply("HTTP/1.0 200 OK\r\n\r\nok"), http_reply(500), CUT_SHORT, NO_ANSWER
    )
    report = load.run(load.Load(app.port, rate=100, seconds=60, max_requests=6, timeout=3))
    counts = {"sent": 6, "ok": 3, "bad_status": 1, "broken": 1, "timed_out": 1}
    assert {counter: report.total(counter) for counter in counts} == counts


def test_load_is_sent_whether_or_not_it_is_answered(app):
    app.answer(NO_ANSWER)
    with load.BackgroundLoad(load.Load(app.port, rate=100, seconds=0.3, timeout=600)):
        wait_until(lambda: len(app.requests()) == 30, "every request to arrive")
    wait_until(lambda: app.open_connections() == 0, "stop() to close every connection")


@pytest.mark.parametrize(("keep_alive", "connections"), [(True, 1), (False, 10)])
def test_connections_are_reused_only_when_kept_alive(app, keep_alive, connections):
    app.answer(http_reply(then="keep"))
    load.run(load.Load(app.port, rate=100, seconds=0.1, keep_alive=keep_alive, max_connections=1))
    assert len({request.connection for request in app.requests()}) == connections


def test_a_probe_kills_only_on_enough_failures_in_a_row(app):
    app.answer(*(http_reply(status) for status in (500, 500, 302, 500, 404, 503)))
    with Prober(http_get(app.port, "/"), period=0.01, timeout=30) as prober:
        killed_at = wait_until(lambda: prober.would_kill_at)
    assert killed_at == prober.results[5].at


def test_a_frozen_app_fails_http_get_and_passes_tcp_socket(app):
    app.freeze()
    assert http_get(app.port, "/")(0.1) == "timeout"
    assert tcp_socket(app.port)(30) is None
    assert tcp_socket(free_port())(30) == "Connection refused"
