from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster import incident, shop
from tests.cluster.kube import SIDECAR

PHASES = [(incident.CALM, 20), (incident.SURGE, 240), (incident.CALM, 40)]


@pytest.mark.long
@pytest.mark.parametrize("connections", ["kept-alive", "new"])
def test_overload_restarts_the_original_and_never_the_injected(new_namespace, connections, measured):
    arms = {"original": new_namespace("original"), "injected": new_namespace("injected")}
    pods = shop.start(arms["original"], shop.deployment())
    shop.start(arms["injected"], *shop.inject(shop.deployment()))
    capacity = len(pods) * shop.POD_CAPACITY

    def overload(namespace):
        return incident.record(namespace, capacity, PHASES, keep_alive=connections == "kept-alive")

    with ThreadPoolExecutor() as threads:
        series = dict(zip(arms, threads.map(overload, arms.values()), strict=True))

    for arm, rows in series.items():
        answered = sum(row["ok"] for row in rows) / sum(row["sent"] for row in rows)
        measured(
            f"incident, {connections} connections, capacity {capacity:.0f}/s, {arm}: "
            f"{rows[-1]['restarts']} restarts, {answered:.0%} answered, "
            f"{sum(not row['ready'] for row in rows)} s with no ready pod"
        )
    assert arms["injected"].spared() and arms["injected"].spared(SIDECAR)
    assert min(row["ready"] for row in series["injected"]) < len(pods), "readiness never drained"
    assert arms["original"].restarts() > 0
    arms["injected"].wait_for_ready(len(pods))
