"""HTTPS servers that the kubelet reaches, and a plain HTTP/1.1 client would not."""

import json
import subprocess

import pytest

from tests.harness.certificates import self_signed
from tests.harness.waiting import wait_until
from tests.integration.apps import FOLDER, Server, cause_of_death


@pytest.fixture
def serve(enter, tmp_path):
    def start(options=None, files=None):
        logs = {stream: enter((tmp_path / stream).open("wb")) for stream in ("stdout", "stderr")}
        arguments = [*(files or self_signed(tmp_path)), json.dumps(options or {})]
        server = enter(Server(["node", FOLDER / "http2_server.mjs"], *arguments, **logs))
        server.url = f"https://127.0.0.1:{server.port}"
        return server

    return start


@pytest.fixture
def requests(tmp_path):
    return lambda: [json.loads(line) for line in (tmp_path / "stdout").read_text().splitlines()]


@pytest.mark.sanitized
def test_a_server_with_only_http2_gets_the_kubelets_request_and_logs_no_error(
    serve, start_sidecar, requests, tmp_path
):
    headers = ["Host: shop.example", "X-Tag: a", "Connection: keep-alive"]
    settings = {"app.url": f"{serve().url}/health?a=1", "app.headers": headers, "lag.interval": "50ms"}
    sidecar = start_sidecar(None, settings)
    sidecar.wait_for_ready()
    wait_until(lambda: sidecar.metric("loop_lag_seconds_count") >= 10 and len(requests()) >= 5, "canaries")
    request = requests()[0]
    assert request.pop("user-agent").startswith("kube-probe/") and request.pop("session")
    assert request == {
        ":method": "GET",
        ":scheme": "https",
        ":authority": "shop.example",
        ":path": "/health?a=1",
        "accept": "*/*",
        "x-tag": "a",
    }
    assert (tmp_path / "stderr").read_text() == ""


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("path", "state", "words"),
    [
        ("/broken", "failing", "500"),
        ("/?to=/broken", "failing", "500"),
        ("/?to=/health", "healthy", ""),
        ("/?to=https://elsewhere.invalid/broken", "healthy", ""),
        ("/endless", "healthy", ""),
    ],
)
def test_an_answer_over_http2_is_judged_as_the_kubelet_does(serve, start_sidecar, path, state, words):
    sidecar = start_sidecar(None, {"app.url": serve().url + path})
    assert words in sidecar.wait_for_state(state)["message"]


def test_a_stream_that_is_reset_never_passes(serve, start_sidecar, requests):
    sidecar = start_sidecar(None, {"app.url": f"{serve().url}/reset"})
    wait_until(lambda: len(requests()) >= 3, "three requests")
    assert not sidecar.ready()


@pytest.mark.sanitized
def test_lag_url_keeps_one_http2_connection(serve, start_sidecar, requests):
    url = serve().url
    sidecar = start_sidecar(None, {"app.url": url, "lag.url": f"{url}/ping", "lag.interval": "20ms"})
    wait_until(lambda: sidecar.metric("loop_lag_seconds_count") >= 30, "lag samples")
    sessions = [request["session"] for request in requests() if request[":path"] == "/ping"]
    assert len(set(sessions[-10:])) <= 2


@pytest.mark.sanitized
def test_a_frozen_http2_server_is_hung(serve, start_sidecar):
    server = serve()
    sidecar = start_sidecar(None, {"app.url": server.url})
    sidecar.wait_for_state("healthy")
    server.freeze()
    assert cause_of_death(sidecar) == "hung"


TLS_SERVERS = {
    "only TLS 1.2": {"maxVersion": "TLSv1.2"},
    "only TLS 1.3": {"minVersion": "TLSv1.3"},
    "an optional client certificate": {"requestCert": True, "rejectUnauthorized": False},
    "only P-384": {"ecdhCurve": "P-384"},
}


@pytest.mark.parametrize("options", TLS_SERVERS.values(), ids=TLS_SERVERS)
def test_tls_that_suits_the_kubelet_suits_the_sidecar(serve, start_sidecar, options):
    start_sidecar(None, {"app.url": serve(options).url}).wait_for_ready()


def test_a_server_that_prefers_a_small_diffie_hellman_group_is_reached(serve, start_sidecar, tmp_path):
    """The kubelet offers no such cipher, and so gets the server's second choice."""
    files = tmp_path / "rsa.crt", tmp_path / "rsa.key"
    make = "openssl req -x509 -newkey rsa:1024 -sha1 -nodes -days 2 -subj /CN=localhost"
    subprocess.run([*make.split(), "-out", files[0], "-keyout", files[1]], check=True, capture_output=True)
    group = "openssl genpkey -genparam -algorithm DH -pkeyopt group:modp_1536"
    options = {
        "maxVersion": "TLSv1.2",
        "ciphers": "DHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:@SECLEVEL=0",
        "honorCipherOrder": True,
        "dhparam": subprocess.check_output(group.split(), text=True),
    }
    start_sidecar(None, {"app.url": serve(options, files).url}).wait_for_ready(timeout=10)
