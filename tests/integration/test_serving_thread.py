"""The serving thread's own loop: callers that are slow or gone, and its place with the scheduler."""

import os
import platform
import re
import socket
import struct
import time
from pathlib import Path

import pytest

from tests.harness.fake_app import NO_ANSWER
from tests.harness.usage import Usage
from tests.harness.waiting import wait_until


@pytest.mark.sanitized
def test_a_caller_that_reads_late_gets_every_answer_whole(sidecar):
    page = sidecar.get("/").text.encode()
    count = 8 * 2**20 // len(page)  # More than the kernel's buffers hold.
    with socket.create_connection(("127.0.0.1", sidecar.port), 10) as caller:
        caller.sendall(
            b"GET / HTTP/1.1\r\n\r\n" * count + b"GET /livez HTTP/1.1\r\nConnection: close\r\n\r\n"
        )
        time.sleep(1)
        assert sidecar.live()
        received = caller.makefile("rb").read()
    assert received.count(page) == count
    assert received.endswith(b"\r\n\r\nok")


def test_a_readiness_probe_that_is_reset_while_it_waits_does_not_spin_the_thread(app, start_sidecar):
    sidecar = start_sidecar(
        app, {"readiness.budget": "5s", "liveness.hung_after": "30s", "liveness.stuck_after": "30s"}
    )
    sidecar.wait_for_state("healthy")
    app.answer(NO_ANSWER)
    time.sleep(0.5)
    usage = Usage(sidecar.pid)
    with socket.create_connection(("127.0.0.1", sidecar.port)) as caller:
        caller.sendall(b"GET /readyz HTTP/1.1\r\n\r\n")
        time.sleep(0.3)
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    before = usage.cpu_seconds()
    time.sleep(2)
    assert usage.cpu_seconds() - before < 0.2


def test_only_the_serving_thread_asks_for_short_turns_and_it_keeps_its_niceness(app, start_sidecar):
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 12):
        pytest.skip("Linux before 6.12 has no turns of a chosen length")
    sidecar = start_sidecar(app, prefix=["nice", "-n", "3"], unprivileged=True)
    tasks = Path(f"/proc/{sidecar.worker_pid()}/task")
    threads = {(task / "comm").read_text().strip(): task for task in tasks.iterdir()}
    if not (threads["serving"] / "sched").exists():
        pytest.skip("this kernel does not show a thread's turn in /proc")

    def turn(name):
        return int(re.search(r"se\.slice +: +(\d+)", (threads[name] / "sched").read_text())[1])

    wait_until(lambda: turn("serving") == 100_000, "a turn of 0.1 ms")
    assert turn("watching") > 100_000
    assert os.getpriority(os.PRIO_PROCESS, int(threads["serving"].name)) == min(19, os.nice(0) + 3)
