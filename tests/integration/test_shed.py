"""readiness.max_wait on real sockets. tests/cluster/ingress.py measures what it gains."""

import threading
import time

import pytest

from tests.harness import kubelet
from tests.harness.fake_app import http_reply
from tests.harness.waiting import holds_for, wait_until
from tests.integration.apps import AMPLE, deaths
from tests.integration.apps.scripted import POD_IP, Stage, ask, response

APP = (POD_IP, 8080)
SHED = {"readiness.max_wait": "1s", "liveness.give_up_after": "5m", "liveness.hung_after": "30s"}
SHED |= {"liveness.stuck_after": "3m"}


@pytest.mark.sanitized
@pytest.mark.parametrize("in_kernel", [True, False], ids=["queue in the kernel", "queue in the app"])
def test_a_pod_drains_while_the_wait_is_long_and_returns_when_it_is_over(enter, start_sidecar, in_kernel):
    stage, worker, calm = enter(Stage()), threading.Lock(), threading.Event()

    def reply(path, _):
        if path == "/work":
            with worker:
                calm.wait(0.2)
        return response()

    stage.serve(8080, reply, one_worker=in_kernel)
    sidecar = start_sidecar(None, {**SHED, "app.url": f"http://{POD_IP}:8080/health"})
    sidecar.wait_for_ready()
    stage.repeat(0.1, stage.start, ask, APP, "/work")
    sidecar.wait_for_ready(False)
    wait_until(lambda: not sidecar.ready() and sidecar.metric("request_wait_seconds") > 1, "a long wait")
    sidecar.wait_for_log("longer than max_wait")
    calm.set()
    sidecar.wait_for_ready()
    assert deaths(sidecar) == 0


def test_quick_probes_do_not_become_requests_to_the_app(app, start_sidecar):
    sidecar = start_sidecar(app, {**SHED, "app.interval": "10m"})
    sidecar.wait_for_ready()
    with kubelet.Prober(kubelet.http_get(sidecar.port, "/readyz"), period=0.2, timeout=AMPLE) as prober:
        wait_until(lambda: len(prober.results) >= 15, "the probes")
    assert len(app.requests()) == 1


def test_a_slow_health_route_alone_drains_nobody(enter, start_sidecar):
    stage, slow = enter(Stage()), threading.Event()
    stage.serve(8080, lambda path, _: time.sleep(3 * (slow.is_set() and path == "/health")) or response())
    sidecar = start_sidecar(None, {**SHED, "app.url": f"http://{POD_IP}:8080/health"})
    sidecar.wait_for_ready()
    stage.repeat(0.1, stage.start, ask, APP, "/work")
    slow.set()
    holds_for(8, sidecar.ready, sidecar.log, interval=0.5)


def test_the_authors_thresholds_count_real_requests(app, start_sidecar):
    thresholds = {"readiness.failure_threshold": 3, "readiness.success_threshold": 2, "app.interval": "1s"}
    sidecar = start_sidecar(app, {**SHED, **thresholds})
    sidecar.wait_for_ready()
    assert len(app.requests()) >= 2
    before = len(app.requests())
    app.answer(http_reply(500))
    sidecar.wait_for_ready(False)
    assert len(app.requests()) - before >= 3
    before = len(app.requests())
    app.answer(http_reply())
    sidecar.wait_for_ready()
    assert len(app.requests()) - before >= 2
