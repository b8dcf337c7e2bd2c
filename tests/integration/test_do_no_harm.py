"""Whatever happens to the sidecar, /livez answers rightly. bench/cost/replacement.py times it."""

import contextlib
import fcntl
import os
import resource
import signal
import socket
import subprocess
import time

import pytest

from tests.harness import kubelet, processes
from tests.harness.fake_app import http_reply
from tests.harness.usage import Usage
from tests.harness.waiting import holds_for, wait_until
from tests.integration.apps import (
    AMPLE,
    cause_of_death,
    deaths,
    failures_of_livez,
    never_failing_livez,
    no_sooner_than,
    script,
)

PAST_BOTH_LIMITS = 4
SHORT = {"liveness.stuck_after": "3s"}


@pytest.fixture
def watch(app, start_sidecar):
    def start(settings=None, **options):
        sidecar = start_sidecar(app, {**SHORT, **(settings or {})}, **options)
        sidecar.wait_for_state("healthy")
        return sidecar

    return start


def finds_a_hang(app, sidecar):
    sidecar.wait_for_state("healthy")
    app.freeze()
    return cause_of_death(sidecar) == "hung"


def wait_for_replacement(sidecar, worker):
    wait_until(lambda: sidecar.worker_pid() != worker, "a new worker", timeout=60)


def is_live_on(caller):
    caller.sendall(b"GET /livez HTTP/1.1\r\nHost: pod\r\n\r\n")
    return caller.recv(4096).startswith(b"HTTP/1.1 200 ")


def stall_callers(enter, sidecar, count):
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    callers = [enter(socket.socket()) for _ in range(count)]
    for caller in callers:
        caller.connect(("127.0.0.1", sidecar.port))
        caller.sendall(b"GET /livez HTTP/1.1\r\nHost: po")
    return callers


@pytest.mark.sanitized
def test_a_worker_killed_five_times_fails_no_probe_and_still_finds_a_hang(app, watch):
    sidecar = watch()
    livez = kubelet.http_get(sidecar.port, "/livez")
    for _ in range(5):
        worker = sidecar.worker_pid()
        os.kill(worker, signal.SIGKILL)
        assert [livez(AMPLE) for _ in range(3)] == [None] * 3
        wait_for_replacement(sidecar, worker)
    assert sidecar.metric("worker_restarts_total") == 5
    assert finds_a_hang(app, sidecar)


@pytest.mark.sanitized
def test_a_stopped_worker_is_replaced(app, watch):
    sidecar = watch()
    worker = sidecar.worker_pid()
    processes.freeze(worker)
    with never_failing_livez(sidecar):
        wait_for_replacement(sidecar, worker)
    assert finds_a_hang(app, sidecar)


def test_a_caller_that_a_stopped_worker_holds_is_cut_off_and_the_next_one_passes(watch):
    sidecar = watch()
    with socket.create_connection(("127.0.0.1", sidecar.port), timeout=AMPLE) as caller:
        assert is_live_on(caller)
        processes.freeze(sidecar.worker_pid())
        with pytest.raises(ConnectionResetError):
            is_live_on(caller)
    assert kubelet.http_get(sidecar.port, "/livez")(AMPLE) is None


def stop_thread(enter, worker, name):
    thread = processes.thread_named(worker, name).name
    holder = enter(subprocess.Popen([*script("stop_thread.py"), thread], stdout=subprocess.PIPE))
    enter(contextlib.ExitStack()).callback(holder.kill)
    assert holder.stdout.readline() == b"stopped\n"


def test_a_wedged_serving_thread_is_replaced_and_the_waiting_probe_passes(app, enter, watch):
    sidecar = watch()
    worker = sidecar.worker_pid()
    stop_thread(enter, worker, "serving")
    assert kubelet.http_get(sidecar.port, "/livez")(AMPLE) is None
    assert sidecar.worker_pid() != worker
    assert finds_a_hang(app, sidecar)


def test_a_wedged_watching_thread_fails_healthz_but_not_livez_and_is_replaced(app, enter, watch):
    sidecar = watch()
    worker = sidecar.worker_pid()
    with failures_of_livez(sidecar) as failures:
        stop_thread(enter, worker, "watching")
        sidecar.wait_for_state("unknown")
        assert (sidecar.get("/healthz").status, sidecar.get("/readyz").status) == (503, 503)
        wait_for_replacement(sidecar, worker)
    # This worker serves until it is killed, so it may hold one probe then.
    assert failures in ([], ["closed with no answer"], ["Connection reset by peer"])
    assert finds_a_hang(app, sidecar)


@pytest.mark.sanitized
@pytest.mark.parametrize("late", [False, True], ids=["healthy app", "request already late"])
def test_time_that_a_frozen_sidecar_did_not_see_kills_nothing(app, watch, late):
    sidecar = watch({"liveness.hung_after": "4s", "liveness.stuck_after": "4s", "readiness.budget": "200ms"})
    if late:
        app.freeze()
        sidecar.wait_for_state("busy", "stalled")
    sidecar.freeze()
    time.sleep(5)
    sidecar.thaw()
    with never_failing_livez(sidecar):
        time.sleep(0.3)  # The app is still silent when the sidecar first looks again.
        app.thaw()
        sidecar.wait_for_state("healthy")
    assert deaths(sidecar) == 0


def change_state_often(app, sidecar):
    for status, state in [(500, "failing"), (200, "healthy")] * 3:
        app.answer(http_reply(status))
        sidecar.wait_for_state(state)


@pytest.mark.sanitized
def test_a_full_log_pipe_delays_no_verdict_no_new_worker_and_no_exit(app, enter, watch):
    _, pipe = (enter(open(end, mode, 0)) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True))  # noqa: SIM115
    pipe.write(b"x" * fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ))
    sidecar = watch(stderr=pipe)
    os.kill(sidecar.worker_pid(), signal.SIGKILL)
    with never_failing_livez(sidecar):
        change_state_often(app, sidecar)
    assert finds_a_hang(app, sidecar)
    sidecar.stop()


def test_a_log_pipe_with_no_reader_is_survived(app, watch):
    reader, writer = os.pipe()
    sidecar = watch(stderr=writer)
    os.close(reader)
    os.close(writer)
    with never_failing_livez(sidecar):
        change_state_often(app, sidecar)
    assert finds_a_hang(app, sidecar)
    assert sidecar.metric("worker_restarts_total") == 0


def test_with_the_standard_streams_closed_no_socket_takes_their_place(app, watch):
    sidecar = watch(prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    with never_failing_livez(sidecar):
        change_state_often(app, sidecar)
    assert not os.readlink(f"/proc/{sidecar.worker_pid()}/fd/2").startswith(("socket:", "anon_inode:"))
    assert finds_a_hang(app, sidecar)


@pytest.mark.skipif(not os.path.exists("/proc/self/ns/time"), reason="needs time namespaces")
def test_on_a_node_that_has_just_booted_the_first_request_does_not_wait_for_its_interval(app, start_sidecar):
    just_booted = ["unshare", "--time", f"--monotonic=-{int(time.monotonic())}"]
    settings = {"app.interval": "10m", "liveness.give_up_after": "1h"}
    start_sidecar(app, settings, prefix=just_booted)
    wait_until(app.requests, "the first health request")


@pytest.mark.sanitized
def test_900_callers_that_stall_in_mid_request_starve_no_probe_and_are_dropped(enter, watch):
    sidecar = watch()
    usage = Usage(sidecar.pid)
    before = usage.descriptors()
    with never_failing_livez(sidecar):
        stall_callers(enter, sidecar, 900)
        sidecar.wait_for_ready()
        assert usage.descriptors() < before + 320 + 20
        wait_until(lambda: usage.descriptors() < before + 20, "the stalled callers to be dropped")


def test_callers_that_use_up_the_descriptors_do_not_hide_a_hang_or_invent_one(app, enter, watch):
    sidecar = watch(prefix=["prlimit", "--nofile=64"])
    with never_failing_livez(sidecar):
        for _ in range(PAST_BOTH_LIMITS):
            stall_callers(enter, sidecar, 100)
            time.sleep(1)
    assert deaths(sidecar) == 0
    stall_callers(enter, sidecar, 100)
    assert finds_a_hang(app, sidecar)


def test_a_watcher_that_can_open_no_socket_does_not_blame_the_app(app, watch):
    sidecar = watch()
    worker = sidecar.worker_pid()
    limits = resource.prlimit(worker, resource.RLIMIT_NOFILE)
    with socket.create_connection(("127.0.0.1", sidecar.port), timeout=AMPLE) as caller:
        assert is_live_on(caller)
        resource.prlimit(worker, resource.RLIMIT_NOFILE, (3, limits[1]))
        holds_for(PAST_BOTH_LIMITS, lambda: is_live_on(caller))
    resource.prlimit(worker, resource.RLIMIT_NOFILE, limits)
    sidecar.wait_for_state("healthy")
    assert deaths(sidecar) == 0
    assert finds_a_hang(app, sidecar)


@pytest.mark.sanitized
def test_dns_that_hangs_for_the_database_delays_no_verdict_and_no_exit(app, enter, watch, tmp_path):
    silent = enter(socket.socket(type=socket.SOCK_DGRAM))
    silent.bind(("127.0.0.1", 53))
    silent.settimeout(30)
    resolver = tmp_path / "resolv.conf"
    resolver.write_text("nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    sidecar = watch(
        {
            "database.url": "postgresql://app@database.test/app",
            "database.interval": "100ms",
            "readiness.on_database_outage": "unready",
        },
        prefix=[
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount --bind "$0" /etc/resolv.conf && exec "$@"',
            resolver,
        ],
    )
    assert b"\x08database\x04test" in silent.recv(512)
    usage = Usage(sidecar.pid)
    threads = usage.threads()
    with never_failing_livez(sidecar):
        change_state_often(app, sidecar)
        time.sleep(PAST_BOTH_LIMITS)
    assert finds_a_hang(app, sidecar)
    assert usage.threads() <= threads + 1
    sidecar.stop()


@pytest.mark.sanitized
def test_without_sock_diag_only_stuck_after_applies_and_status_says_so(app, watch):
    sidecar = watch({"liveness.stuck_after": "5s"}, prefix=script("without_sock_diag.py"))
    sidecar.wait_for_ready()
    with no_sooner_than(4.5):
        app.freeze()
        assert cause_of_death(sidecar) == "stuck"
    assert sidecar.status()["evidence"]["sockets"] == "unavailable"
    assert sidecar.metric("socket_evidence") == 0
    app.stop()
    app.start()
    sidecar.wait_for_state("healthy")
