"""The serving thread's own loop: callers that are slow or gone, and its place with the scheduler."""

import itertools
import os
import platform
import re
import socket
import struct
import time

import pytest

from tests.harness.fake_app import NO_ANSWER
from tests.harness.processes import thread_named
from tests.harness.waiting import wait_until
from tests.integration.apps import AMPLE


def is_full(caller):
    unread = len(caller.recv(1 << 24, socket.MSG_PEEK))
    time.sleep(0.2)
    return len(caller.recv(1 << 24, socket.MSG_PEEK)) == unread


@pytest.mark.sanitized
def test_a_caller_that_reads_late_gets_every_answer_whole(sidecar):
    page = sidecar.get("/").text.encode()
    count = 8 * 2**20 // len(page)  # More than the kernel's buffers hold.
    with socket.create_connection(("127.0.0.1", sidecar.port), AMPLE) as caller:
        caller.sendall(
            b"GET / HTTP/1.1\r\n\r\n" * count + b"GET /livez HTTP/1.1\r\nConnection: close\r\n\r\n"
        )
        wait_until(lambda: is_full(caller), "the sidecar to be able to send no more")
        assert sidecar.live()
        received = caller.makefile("rb").read()
    assert received.count(page) == count
    assert received.endswith(b"\r\n\r\nok")


def test_a_readiness_probe_that_is_reset_while_it_waits_does_not_spin_the_thread(app, start_sidecar):
    limits = {"readiness.budget": "1m", "liveness.hung_after": "5m", "liveness.stuck_after": "5m"}
    sidecar = start_sidecar(app, {**limits, "app.interval": "1h", "readiness.max_age": "0s"})
    sidecar.wait_for_state("healthy")
    app.answer(NO_ANSWER)
    with socket.create_connection(("127.0.0.1", sidecar.port)) as caller:
        caller.sendall(b"GET /readyz HTTP/1.1\r\n\r\n")
        wait_until(lambda: len(app.requests()) > 1, "the probe to reach the app")
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    stat = thread_named(sidecar.worker_pid(), "serving") / "stat"
    sleeps = itertools.count(1)

    # A thread that spins is never seen asleep, however little CPU it gets.
    def sleeps_often():
        return stat.read_text().split()[2] == "S" and next(sleeps) == 10

    wait_until(sleeps_often, "the serving thread to sleep")


def test_only_the_serving_thread_asks_for_short_time_slices_and_it_keeps_its_niceness(app, start_sidecar):
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 12):
        pytest.skip("Linux before 6.12 has no time slices of a chosen length")
    sidecar = start_sidecar(app, prefix=["nice", "-n", "3"], unprivileged=True)
    threads = {name: thread_named(sidecar.worker_pid(), name) for name in ("serving", "watching")}
    if not (threads["serving"] / "sched").exists():
        pytest.skip("this kernel does not show a thread's time slice in /proc")

    def time_slice(name):
        return int(re.search(r"se\.slice +: +(\d+)", (threads[name] / "sched").read_text())[1])

    wait_until(lambda: time_slice("serving") == 100_000, "a time slice of 0.1 ms")
    assert time_slice("watching") > 100_000
    assert os.getpriority(os.PRIO_PROCESS, int(threads["serving"].name)) == min(19, os.nice(0) + 3)
