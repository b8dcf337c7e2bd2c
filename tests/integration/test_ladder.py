"""The bounded veto on real sockets. tests/verdict/ladder_test.cpp has the exact times."""

import os
import socket
import threading
import time
from pathlib import Path

import pytest

from tests.harness.sidecar import ROOT, run_command
from tests.harness.waiting import holds_for, wait_until
from tests.integration.apps import cause_of_death, deaths, script
from tests.integration.apps.scripted import OUTSIDE_IP, POD_IP, Stage, as_user, ask, response

APP = (POD_IP, 8080)
LIVE = {"liveness.url": f"http://{POD_IP}:8080/live"}
TCP = {"app.url": f"tcp://{POD_IP}:8080"}
STUCK_AFTER = 4
LADDER = {
    "app.url": f"http://{POD_IP}:8080/health",
    "liveness.give_up_after": "1m",
    "liveness.stuck_after": f"{STUCK_AFTER}s",
    "liveness.start_within": f"{STUCK_AFTER}s",
    "readiness.budget": "500ms",
}
SOON = {"liveness.give_up_after": "6s"}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's sockets")


@pytest.fixture
def stage(enter):
    return enter(Stage())


@pytest.fixture
def watch(start_sidecar):
    def start(settings=None, **options):
        sidecar = start_sidecar(None, {**LADDER, **(settings or {})}, **options)
        assert sidecar.live()
        return sidecar

    return start


@pytest.fixture
def break_app(stage, watch):
    """Starts an app that is well, and once the sidecar has seen that, lets `reply` answer for it."""

    def start(reply, settings=None, one_worker=False, before=lambda sidecar: None):
        broken = threading.Event()
        stage.serve(8080, lambda *request: reply(*request) if broken.is_set() else response(), one_worker)
        sidecar = watch(settings)
        sidecar.wait_for_state("healthy")
        wait_until(lambda: sidecar.status()["evidence"]["liveness_answer"], "the liveness route's answer")
        before(sidecar)
        broken.set()
        return sidecar

    return start


def is_spared(sidecar, seconds=STUCK_AFTER + 2):
    sidecar.stays_live(seconds)
    return deaths(sidecar) == 0


def wait_for_cause(sidecar, cause):
    def find():
        return [signal for signal in sidecar.status()["evidence"]["signals"] if signal["cause"] == cause]

    # Most signals stay in /status only until the next step, which can follow within a millisecond.
    return wait_until(find, lambda: f"{cause} in {sidecar.status()}", interval=0.005)[0]


def send_clients(stage, gap=0.2, patience=1):
    stage.repeat(gap, stage.start, ask, APP, "/work", patience)


@pytest.mark.sanitized
def test_a_shared_route_that_fails_for_good_is_restarted(break_app):
    assert cause_of_death(break_app(lambda *_: response(503))) == "stuck"


def test_a_liveness_route_that_hangs_is_restarted_and_the_pod_is_not_drained(stage, break_app):
    sidecar = break_app(lambda path, _: stage.hang() if path == "/live" else response(), LIVE)
    assert cause_of_death(sidecar) == "stuck"
    assert sidecar.ready()


def test_a_liveness_route_that_fails_promptly_is_believed_though_clients_are_served(stage, break_app):
    sidecar = break_app(lambda path, _: response(500 if path == "/live" else 200), LIVE)
    send_clients(stage)
    assert cause_of_death(sidecar) == "self_reported"


def test_a_gateway_s_late_errors_are_overload_while_clients_are_served(stage, break_app):
    sidecar = break_app(lambda path, _: time.sleep(1) or response(504 if path == "/live" else 200), LIVE)
    send_clients(stage, patience=5)
    assert is_spared(sidecar)


def test_a_429_is_overload_while_clients_are_served(stage, break_app):
    sidecar = break_app(lambda path, _: response(429 if path == "/live" else 200), LIVE)
    send_clients(stage)
    assert is_spared(sidecar)


def test_a_pod_with_only_a_readiness_probe_is_never_dead(stage, start_sidecar):
    stage.listen(APP)
    sidecar = start_sidecar(None, {**LADDER, "app.probes": "readiness"})
    holds_for(STUCK_AFTER + 1, lambda: not sidecar.ready() and sidecar.state() != "dead", sidecar.log)


def test_a_hanging_readiness_route_drains_and_does_not_kill(stage, break_app):
    sidecar = break_app(lambda path, _: response() if path == "/live" else stage.hang(), LIVE)
    assert is_spared(sidecar) and not sidecar.ready()


def test_a_standby_lives_by_its_liveness_route_on_another_port(stage, watch):
    stage.serve(9440, lambda *_: response())
    assert is_spared(watch({"liveness.url": f"http://{POD_IP}:9440/live"}))


def test_a_scraped_metrics_port_does_not_hide_a_hang(stage, break_app):
    stage.serve(9090, lambda *_: response())
    stage.repeat(0.3, ask, (POD_IP, 9090))
    assert cause_of_death(break_app(stage.hang, {"app.ports": 9090}, one_worker=True)) == "stuck"


def test_neighbours_that_ping_the_database_and_the_sidecar_do_not_delay_the_verdict(stage, break_app):
    def probe_as_istio():
        with socket.create_connection((POD_IP, sidecar.port), 1, ("127.0.0.6", 0)) as connection:
            connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            connection.recv(999)

    stage.serve(5432, stage.hang)
    stage.repeat(0.3, lambda: socket.create_connection((OUTSIDE_IP, 5432)).close())
    sidecar = break_app(stage.hang, one_worker=True)
    stage.repeat(0.3, probe_as_istio)
    assert cause_of_death(sidecar) == "hung"


@needs_root
def test_another_user_s_calls_that_go_unanswered_excuse_nothing(stage, break_app):
    def ship_logs():
        with as_user(1337):
            ask((OUTSIDE_IP, 3100), timeout=2)

    stage.serve(3100, stage.hang)
    sidecar = break_app(stage.hang, one_worker=True)
    sidecar.wait_for_state("stalled")
    stage.repeat(0.01, ship_logs)
    assert cause_of_death(sidecar) == "hung"


@pytest.mark.sanitized
@pytest.mark.parametrize("port", [5432, 9200])
def test_a_silent_service_is_named_and_excuses_the_app_until_give_up_after(stage, break_app, port):
    stage.serve(port, stage.hang)
    sidecar = break_app(lambda *_: ask((OUTSIDE_IP, port)), SOON)
    assert f"waiting for port {port}: " in wait_for_cause(sidecar, "lasting_wait")["message"]
    assert cause_of_death(sidecar) == "given_up"


def answer_503_unless_reached(port, timeout):
    def reply(*_):
        try:
            return ask((OUTSIDE_IP, port), timeout=timeout)
        except ConnectionRefusedError:
            return response(503)

    return reply


@pytest.mark.parametrize("timeout", [1, None], ids=["non-blocking connect", "blocking connect"])
def test_a_cache_that_refuses_excuses_the_app_until_give_up_after(break_app, timeout):
    assert cause_of_death(break_app(answer_503_unless_reached(6379, timeout), SOON)) == "given_up"


def test_a_database_port_that_refuses_is_only_an_excuse(break_app):
    sidecar = break_app(answer_503_unless_reached(5432, 1), SOON)
    assert wait_for_cause(sidecar, "unreachable")["effect"] == "excuse"
    assert cause_of_death(sidecar) == "given_up"


@pytest.fixture
def noisy_neighbour(stage):
    """Is refused by the database's port all along, as an exporter with a wrong address would be."""

    def start(sidecar):
        stage.repeat(0.1, ask, (OUTSIDE_IP, 5432))
        holds_for(3, lambda: sidecar.state() == "healthy", sidecar.log)

    return start


def test_a_neighbours_refusals_do_not_excuse_a_hang(stage, break_app, noisy_neighbour):
    sidecar = break_app(stage.hang, one_worker=True, before=noisy_neighbour)
    assert cause_of_death(sidecar) == "hung"


def test_a_real_outage_beside_a_noisy_neighbour_is_still_an_excuse(break_app, noisy_neighbour):
    sidecar = break_app(answer_503_unless_reached(6379, 1), SOON, before=noisy_neighbour)
    wait_until(lambda: "port 6379" in (sidecar.status()["evidence"]["blame"] or ""), sidecar.status)
    assert cause_of_death(sidecar) == "given_up"


def test_localhost_that_is_refused_on_ipv6_and_then_reached_excuses_nothing(stage, break_app):
    def call_and_fail(*_):
        with socket.socket(socket.AF_INET6) as first:
            assert first.connect_ex(("::1", 6379))
        ask(("127.0.0.1", 6379))
        return response(503)

    stage.serve(6379, lambda *_: b"done")
    assert cause_of_death(break_app(call_and_fail)) == "stuck"


def test_the_bound_outlasts_a_supervisor_that_keeps_replacing_the_listener(stage, watch):
    def listen_for_a_while():
        with socket.create_server(APP):
            stage.over.wait(1.2)

    stage.repeat(0, listen_for_a_while)
    assert cause_of_death(watch(SOON)) == "given_up"


def test_a_thread_that_long_polls_a_healthy_queue_excuses_nothing(stage, break_app):
    stage.serve(6379, lambda *_: time.sleep(1.5) or b"nothing")
    stage.repeat(0.01, ask, (OUTSIDE_IP, 6379))
    assert cause_of_death(break_app(stage.hang, one_worker=True)) == "stuck"


def test_late_passes_with_nobody_served_end_in_a_restart(break_app):
    assert cause_of_death(break_app(lambda *_: time.sleep(1) or response(), SOON)) == "given_up"


def test_a_queue_that_moves_outlasts_give_up_after(stage, break_app):
    def work(path, _):
        return time.sleep(0.1 * (path == "/work")) or response()

    sidecar = break_app(work, {"liveness.give_up_after": "4s"}, one_worker=True)
    for _ in range(130):
        stage.start(ask, APP, "/work")
    wait_for_cause(sidecar, "queue_moves")
    assert is_spared(sidecar)


def test_writing_to_clients_that_have_left_is_progress(stage, watch):
    listener, kept = stage.listen(("", 8080)), []

    def work():  # As uvicorn does when it is far behind: it answers, and closes much later.
        kept.append(connection := listener.accept()[0])
        path = connection.recv(4096)
        time.sleep(0.2 * (b"/work" in path))
        connection.sendall(response())

    stage.repeat(0, work)
    sidecar = watch()
    sidecar.wait_for_state("healthy")
    for _ in range(60):
        with socket.create_connection(APP) as client:
            client.sendall(b"GET /work HTTP/1.0\r\n\r\n")
    wait_for_cause(sidecar, "vanished")
    assert is_spared(sidecar)


@pytest.mark.parametrize("back_end", ["\0back-end", (POD_IP, 9000)], ids=["unix", "tcp"])
def test_a_back_end_that_works_through_its_queue_is_not_stuck(stage, break_app, back_end):
    def pass_on(path, client):  # As nginx does: it hangs up on the back end once the client has left.
        with socket.socket(socket.AF_UNIX if isinstance(back_end, str) else socket.AF_INET) as upstream:
            upstream.connect(back_end)
            upstream.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            client.recv(1)

    stage.serve(back_end, lambda *_: time.sleep(0.3) or response(), one_worker=True)
    sidecar = break_app(pass_on)
    send_clients(stage, gap=0.1)
    wait_for_cause(sidecar, "back_end")
    assert is_spared(sidecar)


@needs_root
@pytest.mark.parametrize("back_end", ["\0back-end", (POD_IP, 9000)], ids=["unix", "tcp"])
def test_a_back_end_of_another_user_is_excused_by_a_silent_cache(stage, break_app, back_end):
    stage.serve(6379, stage.hang)
    with as_user(33):
        stage.serve(back_end, lambda *_: ask((OUTSIDE_IP, 6379)))
    assert cause_of_death(break_app(lambda *_: ask(back_end), SOON)) == "given_up"


def test_one_worker_that_streams_a_long_answer_is_not_hung(stage, break_app):
    def stream(path, connection):
        while path == "/generate" and not stage.over.wait(0.1):
            connection.sendall(b"token")
        return response()

    sidecar = break_app(stream, {"liveness.url": TCP["app.url"]}, one_worker=True)
    with socket.create_connection(APP) as client:
        client.sendall(b"GET /generate HTTP/1.0\r\n\r\n")
        wait_for_cause(sidecar, "streams")
        assert is_spared(sidecar)


def test_a_stream_that_went_on_while_the_app_passed_is_only_a_heartbeat(stage, watch):
    broken, passes = threading.Event(), []

    def reply(path, connection):
        while path == "/events" and not stage.over.wait(0.1):
            connection.sendall(b"beat")
        return stage.hang() if broken.is_set() else passes.append(path) or response()

    stage.serve(8080, reply)
    sidecar = watch()
    with socket.create_connection(APP) as client:
        client.sendall(b"GET /events HTTP/1.0\r\n\r\n")
        assert client.recv(4) == b"beat"
        before = len(passes)
        wait_until(lambda: len(passes) > before + 2, "passes beside the stream")
        broken.set()
        assert cause_of_death(sidecar) == "stuck"


@pytest.mark.sanitized
def test_a_tcp_route_passes_liveness_once_accepted_and_readiness_at_once(stage, watch):
    listener = stage.listen(("", 8080))
    sidecar = watch(TCP)
    assert cause_of_death(sidecar) == "hung"
    assert sidecar.ready()
    stage.repeat(0, lambda: listener.accept()[0].close())
    sidecar.wait_for_state("healthy")


def test_without_sock_diag_a_completed_connect_is_a_pass(stage, watch):
    stage.listen(("", 8080))
    assert is_spared(watch(TCP, prefix=script("without_sock_diag.py")))


def test_no_clock_runs_before_the_first_probe(stage, start_sidecar):
    sidecar = start_sidecar(None, LADDER)
    holds_for(STUCK_AFTER + 2, lambda: sidecar.state() == "starting")
    assert sidecar.live()
    assert cause_of_death(sidecar) == "gone"


def test_migrations_hold_gone_off(stage, watch):
    stage.serve(5432, lambda *_: b"done")
    stage.repeat(0.1, ask, (OUTSIDE_IP, 5432))
    assert is_spared(watch())


@pytest.mark.parametrize("reply", ["passes", "fails", "hangs"])
def test_routes_are_asked_at_the_author_s_pace_whatever_they_answer(stage, watch, reply):
    asked = []

    def count(path, _):
        asked.append(path)
        return stage.hang() if reply == "hangs" else response(200 if reply == "passes" else 503)

    stage.serve(8080, count)
    began = time.monotonic()
    watch({**LIVE, "app.interval": "2s", "liveness.interval": "3s", "liveness.stuck_after": "1m"})
    wait_until(lambda: asked.count("/live") >= 3, "three liveness requests")
    took = time.monotonic() - began
    assert asked.count("/live") <= took / 3 + 1 and asked.count("/health") <= took / 2 + 1


def test_a_tcp_port_gets_no_more_connections_than_its_probes_made(stage, watch):
    listener, accepted = stage.listen(("", 8080)), []
    stage.repeat(0, lambda: accepted.append(listener.accept()[0].close()))
    began = time.monotonic()
    watch({**TCP, "app.interval": "2s"})
    wait_until(lambda: len(accepted) >= 3, "three connections")
    assert len(accepted) <= (time.monotonic() - began) / 2 + 1


def test_in_a_long_outage_the_sidecar_stops_listening_for_closed_sockets_and_starts_again(break_app):
    def listens():
        rows = [line.split() for line in Path("/proc/thread-self/net/netlink").read_text().splitlines()[1:]]
        return any(protocol == "4" and int(groups, 16) for _, protocol, _, groups, *_ in rows)

    sidecar = break_app(answer_503_unless_reached(5432, 1), {"liveness.hung_after": "1500ms"})
    wait_for_cause(sidecar, "unreachable")
    wait_until(lambda: not listens(), "a rest")
    wait_until(listens, "the next spell")
    assert deaths(sidecar) == 0


def test_the_manual_has_the_rule_s_own_tables():
    tables = run_command("manual", "rule").stdout
    assert "`given_up`" in tables and tables in (ROOT / "docs/deciding.md").read_text()
