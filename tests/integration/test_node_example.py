"""examples/node-ssr does what its README says, since the demo and the cluster tests depend on it."""

import socket

import pytest

from tests.harness.node_app import HEALTH_PATH, NodeApp
from tests.harness.waiting import accepts_connections, wait_until
from tests.harness.web import fetch


def test_it_renders_pages_and_hangs_by_no_route_unless_told_to(enter, postgres):
    node = enter(NodeApp(postgres.url))
    assert "<h2>Teapot no. 1</h2><p>$4.99</p>" in fetch(node.port, "/").text
    assert 'type="password"' in fetch(node.port, "/login?next=/").text
    assert fetch(node.port, HEALTH_PATH).status == 200
    assert fetch(node.port, "/debug/deadlock").status == 404


def test_a_hang_route_stops_every_answer(enter, postgres):
    node = enter(NodeApp(postgres.url, {"HANG_ROUTES": 1}))
    assert fetch(node.port, "/").status == 200
    for path in ("/debug/deadlock", "/"):
        with pytest.raises(TimeoutError):
            fetch(node.port, path, timeout=0.5)


def test_sigterm_lets_a_request_under_way_finish(enter, postgres):
    node = enter(NodeApp(postgres.url))
    postgres.freeze()
    client = enter(socket.create_connection(("127.0.0.1", node.port), timeout=30))
    client.sendall(f"GET {HEALTH_PATH} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
    assert fetch(node.port, "/").status == 200  # The earlier request has been read by now.
    node.process.terminate()
    wait_until(lambda: not accepts_connections(node.port), "the listener to close")
    postgres.thaw()
    assert client.recv(4096).startswith(b"HTTP/1.1 200 ")
    assert node.process.wait(timeout=30) == 0
