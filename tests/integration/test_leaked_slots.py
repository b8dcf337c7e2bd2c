import pytest

from tests.harness.waiting import wait_until
from tests.integration.apps import FaultyApp, cause_of_death, no_sooner_than

STUCK_AFTER = 3
UPGRADE = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: c3RpbGxhbGl2ZS10ZXN0cw==\r\n"

either_way_of_counting = pytest.mark.parametrize(
    "options", [[], ["--count-scrape"]], ids=["scrape not counted", "scrape counted"]
)


@pytest.fixture
def watch(enter, start_sidecar):
    def start(options=(), metric="requests_in_flight"):
        app = enter(FaultyApp(*options))
        settings = {"liveness.slots_url": app.url_of("/metrics"), "liveness.slots_metric": metric}
        sidecar = start_sidecar(app, {**settings, "liveness.stuck_after": f"{STUCK_AFTER}s"})
        sidecar.wait_for_state("healthy")
        wait_until(lambda: "/metrics" in app.get("/seen").text, "the first scrape")
        return app, sidecar

    return start


@pytest.mark.sanitized
@either_way_of_counting
def test_a_counter_that_stays_up_behind_http_200_is_caught(watch, options):
    app, sidecar = watch(options)
    sidecar.stays_live(STUCK_AFTER + 1.5)
    with no_sooner_than(STUCK_AFTER):
        assert app.get("/panic").status == 200
        assert app.get("/metrics").text.endswith(f" {1 + len(options)}\n")
        assert cause_of_death(sidecar) == "slots_leaked"
    assert app.get("/health").status == 200
    app.stop()
    app.start()
    sidecar.wait_for_state("healthy")


@either_way_of_counting
def test_a_long_request_is_not_a_leak(watch, options):
    app, sidecar = watch(options)
    with app.send("/long"):
        sidecar.stays_live(STUCK_AFTER + 2)
        assert app.get("/metrics").text.endswith(f" {1 + len(options)}\n")


def test_a_silent_websocket_is_not_a_leak(watch):
    app, sidecar = watch()
    with app.send("/websocket", UPGRADE) as connection:
        assert connection.recv(1024).startswith(b"HTTP/1.1 101 ")
        sidecar.stays_live(STUCK_AFTER + 2)
        assert app.get("/metrics").text.endswith(" 1\n")


def test_a_gauge_that_the_page_lacks_is_reported_and_never_kills(watch):
    app, sidecar = watch(metric="requests_in")
    app.get("/panic")
    sidecar.wait_for_log("no value for liveness.slots_metric")
    sidecar.stays_live(STUCK_AFTER + 2)
