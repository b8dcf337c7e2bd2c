"""Whatever callers do, the kernel holds little for the sidecar's sockets, and probes are answered."""

import contextlib
import ctypes
import re
import resource
import socket
import struct
import subprocess
import time

import pytest

from tests.harness.usage import Usage
from tests.harness.waiting import wait_until
from tests.integration.apps import never_failing_livez

MOST_BYTES = 12 << 20
SO_ATTACH_FILTER, BPF_RETURN = 26, 6
PAGE = b"GET / HTTP/1.1\r\nHost: pod\r\n\r\n"


def kernel_bytes(sidecar):
    """The queues of every socket on the sidecar's port: not yet accepted, open, or closed and lingering."""
    listing = subprocess.check_output(["ss", "-Htanm", f"sport = :{sidecar.port}"], text=True)
    figures = re.findall(r"skmem:\(r(\d+),rb\d+,t\d+,tb\d+,f-?\d+,w(\d+)", listing)
    assert figures
    return sum(int(received) + int(unsent) for received, unsent in figures)


@pytest.fixture
def connect(enter, sidecar):
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))

    def open_one(window=None):
        caller = enter(socket.socket())
        if window:
            caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        caller.setblocking(False)
        caller.connect_ex(("127.0.0.1", sidecar.port))
        return caller

    return open_one


def push(caller, data):
    with contextlib.suppress(OSError):
        caller.send(data)


@pytest.mark.parametrize("batch", [1, 2000], ids=["one by one", "pipelined"])
def test_callers_that_send_and_never_read_cost_little(sidecar, connect, batch):
    usage = Usage(sidecar.pid)
    before, most = usage.kibibytes("Anonymous"), 0
    with never_failing_livez(sidecar):
        callers = [connect(window=32768) for _ in range(400)]
        for _ in range(25):
            for caller in callers:
                push(caller, PAGE * batch)
            most = max(most, kernel_bytes(sidecar))
    assert 0 < most < MOST_BYTES
    assert usage.kibibytes("Anonymous") - before < 8192


@pytest.mark.parametrize("ending", ["Connection: close", "half-close"])
def test_answers_that_are_never_taken_do_not_pile_up_after_the_close(sidecar, connect, ending):
    most = 0
    with never_failing_livez(sidecar):
        for _ in range(30):
            for caller in (connect(window=1024) for _ in range(100)):
                if ending == "half-close":
                    push(caller, PAGE)
                    caller.shutdown(socket.SHUT_WR)
                else:
                    push(caller, PAGE.replace(b"Host: pod", ending.encode()))
            sidecar.live()  # Lets the sidecar catch up, so that its queue stays short.
            most = max(most, kernel_bytes(sidecar))
    assert 0 < most < MOST_BYTES
    wait_until(lambda: kernel_bytes(sidecar) < 65536, "the answers to be dropped")


def test_callers_that_never_acknowledge_a_probes_answer_do_not_pile_up(sidecar, connect):
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, 0))
    for _ in range(40):
        for caller in (connect() for _ in range(100)):
            caller.setsockopt(
                socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(drop_all))
            )
            push(caller, b"GET /livez HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert sidecar.live()
    lingering = subprocess.check_output(["ss", "-Htn", "state", "fin-wait-1", f"sport = :{sidecar.port}"])
    assert 0 < lingering.count(b"\n") <= 2 * 1024 + 64
    wait_until(lambda: kernel_bytes(sidecar) < 65536, "the answers to be dropped")


def test_callers_that_wait_in_the_accept_queue_cost_little(sidecar, connect):
    sidecar.freeze()
    for caller in [connect() for _ in range(2000)]:
        push(caller, PAGE * 2000)
    most = kernel_bytes(sidecar)
    sidecar.thaw()
    assert 0 < most < MOST_BYTES
    wait_until(sidecar.live, "a probe to pass")


@pytest.mark.sanitized
def test_a_slow_reader_still_gets_the_whole_of_its_last_answer(sidecar, connect):
    caller = connect(window=1024)
    caller.setblocking(True)
    caller.sendall(PAGE.replace(b"Host: pod", b"Connection: close"))
    answer = b""
    while received := caller.recv(1024):
        answer += received
        assert sidecar.live()
        time.sleep(0.01)
    assert answer.partition(b"\r\n\r\n")[2].decode() == sidecar.get("/").text
