import subprocess

import pytest

from tests.harness.certificates import self_signed
from tests.harness.fake_app import FakeApp, http_reply
from tests.harness.ports import free_port
from tests.harness.waiting import wait_until
from tests.integration.apps import FOLDER, Server, cause_of_death, script


@pytest.fixture(scope="session")
def go_program(tmp_path_factory, worker_id):
    """Built once for all of xdist's workers: Go does nothing for a program that is up to date."""
    base = tmp_path_factory.getbasetemp()
    program = (base if worker_id == "master" else base.parent) / "tls_server"
    build = ["go", "build", "-ldflags=-s -w", "-o", program, FOLDER / "tls_server.go"]
    subprocess.run(["flock", program.with_suffix(".lock"), *build], check=True)
    return program


@pytest.fixture
def tls(enter, go_program, tmp_path):
    logs = {stream: enter((tmp_path / stream).open("wb")) for stream in ("stdout", "stderr")}
    return enter(Server([go_program], *self_signed(tmp_path), **logs))


@pytest.fixture
def grpc(enter, tmp_path):
    errors = enter((tmp_path / "stderr").open("wb"))
    return enter(Server(script("grpc_server.py"), tmp_path / "not-serving", stderr=errors))


@pytest.fixture
def watch(start_sidecar):
    return lambda url, settings=None: start_sidecar(None, {"app.url": url, **(settings or {})})


def wait_for_lag_samples(sidecar, count):
    wait_until(lambda: sidecar.metric("loop_lag_seconds_count") >= count, "lag samples")


@pytest.mark.sanitized
def test_https_takes_any_certificate_and_leaves_the_servers_error_log_empty(tls, watch, tmp_path):
    sidecar = watch(f"https://127.0.0.1:{tls.port}/health", {"app.headers": "Host: shop.example"})
    sidecar.wait_for_ready()
    wait_for_lag_samples(sidecar, 4)
    assert (tmp_path / "stdout").read_text().startswith("shop.example kube-probe/")
    assert (tmp_path / "stderr").read_text() == ""
    # The server logs an empty connection, so an empty log shows that there was none.
    watch(f"tcp://127.0.0.1:{tls.port}")
    wait_until(lambda: "TLS handshake error" in (tmp_path / "stderr").read_text())


def test_an_error_over_https_is_failing(tls, watch):
    assert "500" in watch(f"https://127.0.0.1:{tls.port}/broken").wait_for_state("failing")["message"]


def test_a_frozen_https_server_is_hung(tls, watch):
    sidecar = watch(f"https://127.0.0.1:{tls.port}/health")
    sidecar.wait_for_state("healthy")
    tls.freeze()
    assert cause_of_death(sidecar) == "hung"


@pytest.mark.sanitized
@pytest.mark.parametrize("scheme", ["https", "grpc"])
def test_a_plain_http_server_fails_another_protocol_and_is_not_killed_for_it(enter, watch, scheme):
    server = enter(Server(script("not_a_health_server.py")))
    sidecar = watch(f"{scheme}://127.0.0.1:{server.port}/")
    sidecar.wait_for_state("failing")
    sidecar.stays_live(3)


@pytest.mark.sanitized
def test_grpc_passes_only_while_the_service_is_serving(grpc, watch, tmp_path):
    sidecar = watch(f"grpc://127.0.0.1:{grpc.port}/shop")
    sidecar.wait_for_ready()
    (tmp_path / "not-serving").touch()
    assert "NOT_SERVING" in sidecar.wait_for_state("failing")["message"]
    assert sidecar.live() and not sidecar.ready()
    (tmp_path / "not-serving").unlink()
    sidecar.wait_for_ready()
    wait_for_lag_samples(sidecar, 4)
    assert (tmp_path / "stderr").read_text() == ""


def test_grpc_with_no_service_asks_about_the_whole_server(grpc, watch, tmp_path):
    (tmp_path / "not-serving").touch()
    watch(f"grpc://127.0.0.1:{grpc.port}").wait_for_ready()


def test_an_unknown_grpc_service_is_failing(grpc, watch):
    sidecar = watch(f"grpc://127.0.0.1:{grpc.port}/warehouse")
    sidecar.wait_for_state("failing")
    assert sidecar.live() and not sidecar.ready()


def test_a_frozen_grpc_server_is_hung(grpc, watch):
    sidecar = watch(f"grpc://127.0.0.1:{grpc.port}/shop")
    sidecar.wait_for_state("healthy")
    grpc.freeze()
    assert cause_of_death(sidecar) == "hung"


@pytest.mark.sanitized
def test_tcp_is_ready_while_the_port_is_open_and_sends_nothing(app, watch):
    sidecar = watch(f"tcp://127.0.0.1:{app.port}")
    sidecar.wait_for_ready()
    sidecar.stays_live(3)
    assert app.requests() == []
    app.close_listener()
    sidecar.wait_for_ready(False)


def test_tcp_finds_the_hang_that_a_tcp_socket_probe_misses(app, watch):
    sidecar = watch(f"tcp://127.0.0.1:{app.port}")
    sidecar.wait_for_state("healthy")
    app.freeze()
    assert cause_of_death(sidecar) == "hung"


def test_tcp_to_a_port_that_never_opens_is_gone_after_start_within(watch):
    sidecar = watch(f"tcp://127.0.0.1:{free_port()}", {"liveness.start_within": "2s"})
    assert sidecar.live() and not sidecar.ready()
    assert cause_of_death(sidecar) == "gone"


def test_a_path_is_encoded_as_the_kubelet_does_and_a_query_is_left_alone(app, watch):
    watch(app.url_of('/a|b/{c}/"d"/100%/%2F/é?x={1}|2')).wait_for_ready()
    assert app.requests()[0].path == "/a%7Cb/%7Bc%7D/%22d%22/100%25/%2F/%C3%A9?x={1}|2"


def test_headers_that_promise_a_body_are_not_sent(app, watch):
    watch(app.url, {"app.headers": ["Content-Length: 5", "Transfer-Encoding: chunked"]}).wait_for_ready()
    request = app.requests()[0]
    assert request.header("Content-Length") == request.header("Transfer-Encoding") == []


def test_a_relative_redirect_keeps_the_host_header_whatever_its_query_holds(app, watch):
    target = "/login?next=https://shop.example/"
    app.answer(http_reply(302, "", {"Location": target}), path="/health")
    watch(app.url, {"app.headers": "Host: shop.example"}).wait_for_ready()
    assert app.requests(target)[0].header("Host") == ["shop.example"]


def test_an_ipv6_pod_ip_without_brackets_is_reached_and_named_with_them(enter, watch):
    app = enter(FakeApp("::1"))
    watch(f"http://::1:{app.port}/health").wait_for_ready()
    assert app.requests()[0].header("Host") == [f"[::1]:{app.port}"]
