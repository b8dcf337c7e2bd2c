"""Faults of the app, the database and the sidecar, with the probes and limits that `inject` writes."""

import time

import pytest

from harness.load import BackgroundLoad
from harness.waiting import holds_for
from harness.web import fetch
from tests.cluster import shop
from tests.cluster.kube import APP, SIDECAR, SIDECAR_PORT

HUNG_AFTER = 30
# Longer than the app's liveness probe needs to fail and its grace period to end.
TIME_TO_KILL = 60


def no_restart_for(seconds, namespace):
    holds_for(seconds, lambda: namespace.restarts() == 0, "the app is not restarted", interval=2)


@pytest.mark.parametrize("rate", [0, 10], ids=["idle", "loaded"])
def test_a_hung_app_is_killed_alone_and_in_time_and_comes_back(namespace, rate, measured):
    (pod,) = shop.start(namespace, *shop.inject(shop.deployment(replicas=1)))
    with BackgroundLoad(shop.traffic(namespace.service_ip(), rate, 180, timeout=5)):
        no_restart_for(10, namespace)
        pod.signal(APP, "SIGUSR2")
        hung = time.monotonic()
        namespace.wait_until(namespace.restarts, "the kill")
        killed = time.monotonic() - hung
        (pod,) = namespace.wait_for_ready(1)
    measured(f"hang at {rate}/s: killed after {killed:.0f} s, ready after {time.monotonic() - hung:.0f} s")
    assert HUNG_AFTER <= killed <= HUNG_AFTER + 30
    assert (pod.restarts(APP), pod.restarts(SIDECAR)) == (1, 0)
    assert pod.status()["last_death"]["reason"] == "hung"


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_two_minutes_without_postgresql_restart_nothing(namespace, outage, measured):
    namespace.apply(*shop.read("postgres.yaml"), *shop.read("service.yaml"))
    (database,) = namespace.wait_for_ready(1, "postgres")
    namespace.apply(*shop.inject(shop.deployment(replicas=1)))
    namespace.wait_for_ready(1)
    with BackgroundLoad(shop.traffic(namespace.service_ip(), 5, 240, timeout=5)):
        if outage == "stopped":
            namespace.kubectl("scale", "deployment/postgres", "--replicas=0")
        else:
            database.signal("postgres", "SIGSTOP")
        no_restart_for(120, namespace)
        (during,) = namespace.pods()
        state = during.status()["state"]
        if outage == "stopped":
            namespace.kubectl("scale", "deployment/postgres", "--replicas=1")
        else:
            database.signal("postgres", "SIGCONT")
        back = time.monotonic()
        namespace.wait_for_ready(1)
    measured(f"PostgreSQL {outage}: {state}; ready {time.monotonic() - back:.0f} s after its return")
    assert not during.ready
    assert namespace.restarts(APP) == namespace.restarts(SIDECAR) == 0


def test_killing_the_worker_again_and_again_restarts_no_container(namespace, measured):
    (pod,) = shop.start(namespace, *shop.inject(shop.deployment(replicas=1)))
    kills = 20
    for _ in range(kills):
        pod.kill_worker()
        no_restart_for(2, namespace)
    no_restart_for(TIME_TO_KILL / 2, namespace)
    assert f"stillalive_worker_restarts_total {kills}\n" in fetch(SIDECAR_PORT, "/metrics", pod.ip).text
    assert namespace.restarts(SIDECAR) == 0
    namespace.wait_for_ready(1)
    measured(f"worker killed {kills} times: no container restarted")


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGSTOP"])
def test_a_lost_sidecar_is_replaced_before_the_app_is_killed(namespace, signal, measured):
    (pod,) = shop.start(namespace, *shop.inject(shop.deployment(replicas=1)))
    no_restart_for(10, namespace)
    pod.signal(SIDECAR, signal)
    lost = time.monotonic()
    namespace.wait_until(lambda: namespace.pods()[0].containers[SIDECAR]["restartCount"], "a new sidecar")
    measured(f"sidecar container sent {signal}: replaced after {time.monotonic() - lost:.0f} s")
    no_restart_for(TIME_TO_KILL, namespace)
    namespace.wait_for_ready(1)
