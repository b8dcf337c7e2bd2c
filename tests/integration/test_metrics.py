"""/metrics holds what dashboards are written against."""

import re
import socket
import subprocess

import pytest

from tests.harness.fake_app import FakeApp, http_reply
from tests.harness.sidecar import run_command
from tests.harness.waiting import wait_until

TYPES = {
    "stillalive_state": "gauge",
    "stillalive_deaths_total": "counter",
    "stillalive_loop_lag_seconds": "histogram",
    "stillalive_loop_lag_max_seconds": "gauge",
    "stillalive_accept_queue_length": "gauge",
    "stillalive_accept_queue_limit": "gauge",
    "stillalive_probe_requests_total": "counter",
    "stillalive_app_checks_total": "counter",
    "stillalive_app_check_duration_seconds": "histogram",
    "stillalive_app_checks_in_flight": "gauge",
    "stillalive_database_up": "gauge",
    "stillalive_database_connections_total": "counter",
    "stillalive_build_info": "gauge",
    "process_cpu_seconds_total": "counter",
    "process_resident_memory_bytes": "gauge",
    "process_virtual_memory_bytes": "gauge",
    "process_start_time_seconds": "gauge",
    "process_open_fds": "gauge",
    "process_max_fds": "gauge",
}
STATES = ["starting", "healthy", "failing", "busy", "waiting", "stalled", "dead", "unknown"]
REASONS = ["hung", "stuck", "gone", "self_reported", "never_recovered", "slots_leaked", "given_up"]
REASONS += ["unanswered"]


def family(sidecar, name):
    """The samples of one metric, by their labels as written."""
    prefix = f"stillalive_{name}{{"
    return {
        key[len(prefix) : -1]: value for key, value in sidecar.metrics().items() if key.startswith(prefix)
    }


def assert_promtool_accepts(text):
    result = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.sanitized
def test_every_promised_metric_is_there_and_promtool_accepts_the_page(app, postgres, start_sidecar):
    sidecar = start_sidecar(app, {"database.url": postgres.url, "readiness.on_database_outage": "unready"})
    sidecar.wait_for_ready()
    wait_until(lambda: "stillalive_database_up" in sidecar.metrics(), "a check of the database")
    page = sidecar.get("/metrics")
    assert page.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", page.text, re.MULTILINE))
    assert {name: types.get(name) for name in TYPES} == TYPES
    assert [name for name in TYPES if not re.search(f"^{name}", page.text, re.MULTILINE)] == []
    assert_promtool_accepts(page.text)


def test_the_page_is_valid_before_anything_is_known(start_sidecar):
    sidecar = start_sidecar(FakeApp())
    assert_promtool_accepts(sidecar.get("/metrics").text)
    assert "stillalive_database_up" not in sidecar.metrics()
    assert family(sidecar, "deaths_total") == {f'reason="{reason}"': 0 for reason in REASONS}


def test_each_restart_of_the_app_is_counted_by_the_state_that_it_was_in(app, sidecar):
    def restart():
        app.stop()
        sidecar.wait_for_state("starting")
        app.start()
        sidecar.wait_for_state("healthy")

    restart()
    app.freeze()
    sidecar.wait_for_state("dead")
    restart()
    counted = {state: count for state, count in family(sidecar, "app_restarts_total").items() if count}
    assert counted == {'state="healthy"': 1, 'state="dead"': 1}


def test_only_the_present_state_is_one(app, sidecar):
    app.answer(http_reply(500))
    sidecar.wait_for_state("failing")
    assert family(sidecar, "state") == {f'state="{state}"': state == "failing" for state in STATES}


@pytest.mark.sanitized
def test_probes_are_counted_by_route_and_result(app, sidecar):
    app.answer(http_reply(500))
    sidecar.wait_for_state("failing")
    before = family(sidecar, "probe_requests_total")
    for route in ["/livez"] * 3 + ["/readyz"] * 2:
        sidecar.get(route)
    after = family(sidecar, "probe_requests_total")
    grown = {labels: count - before[labels] for labels, count in after.items() if count != before[labels]}
    assert grown == {'probe="livez",result="pass"': 3, 'probe="readyz",result="fail"': 2}


def test_each_check_of_the_app_is_counted_and_timed_once(app, start_sidecar):
    settings = {"app.interval": "1h", "readiness.max_age": "0s", "readiness.budget": "1m"}
    sidecar = start_sidecar(app, {**settings, "liveness.hung_after": "2m", "liveness.stuck_after": "2m"})
    sidecar.wait_for_state("healthy")
    app.answer(http_reply(500, delay=0.2))
    assert [sidecar.ready(), sidecar.ready()] == [False, False]
    assert sorted(count for count in family(sidecar, "app_checks_total").values() if count) == [1, 2]
    assert sidecar.metric("app_check_duration_seconds_count") == 3
    assert sidecar.metric("app_check_duration_seconds_sum") >= 0.4
    assert sidecar.metric("app_checks_in_flight") == 0
    buckets = list(family(sidecar, "app_check_duration_seconds_bucket").values())
    assert buckets == sorted(buckets)
    assert buckets[0] <= 1 and buckets[-1] == 3


def test_the_accept_queue_is_the_kernels(enter, start_sidecar):
    app = enter(FakeApp(backlog=77))
    sidecar = start_sidecar(app)
    sidecar.wait_for_ready()
    app.freeze()
    for _ in range(30):
        enter(socket.create_connection(("127.0.0.1", app.port)))
    wait_until(lambda: 30 <= sidecar.metric("accept_queue_length") <= 45, "the queue to show")
    assert sidecar.metric("accept_queue_limit") == 77


def test_build_info_gives_the_version_that_the_program_prints(sidecar):
    version = run_command("--version").stdout.split()[-1]
    assert re.fullmatch(r"\d+\.\d+\.\d+", version)
    assert family(sidecar, "build_info") == {f'version="{version}"': 1}
