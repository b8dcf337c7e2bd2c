"""Apps that must be restarted."""

import signal
import time
from collections.abc import Callable
from functools import partial

from tests.harness import processes
from tests.harness.waiting import wait_until
from tests.matrix import traffic
from tests.matrix.dependencies import Cache, Database
from tests.matrix.limits import MISSED_AFTER
from tests.matrix.pod import APP_PORT, METRICS_PORT, Pod, require
from tests.matrix.scenarios.table import also_dies, dies
from tests.matrix.traffic import APP_CORES, PATIENCE

POLL_SECONDS = 2  # As Sidekiq waits for a job.


def switch(fault: str) -> Callable[[Pod], None]:
    return lambda pod: pod.set_fault(fault)


deadlock = switch("deadlock")


def freeze(pod: Pod) -> None:
    pod.app_group.send(signal.SIGSTOP)

    def states() -> set[str]:
        return {processes.stat_fields(pid)[0] for pid in pod.app_group.processes()}

    wait_until(lambda: states() == {"T"}, lambda: f"every process to stop, not {states()}", timeout=5)


def hold(pod: Pod) -> str:
    pod.hold(pod.hung_at + MISSED_AFTER - time.monotonic())
    require(pod.app_is_running(), "the app exited")
    symptom = pod.ask_app(1)
    require(symptom, "the health route passed")
    return f"health gave {symptom}"


def hang_idle(pod: Pod, hang: Callable[[Pod], None]) -> str:
    hang(pod)
    pod.hung_at = time.monotonic()
    return hold(pod)


def hang_under_traffic(pod: Pod, hang: Callable[[Pod], None], **options) -> str:
    report = traffic.send_load(pod, traffic.LIGHT_RATE, **{"timeout": PATIENCE, **options})
    wait_until(lambda: report.total("ok") >= 2 * traffic.LIGHT_RATE, "the clients to be served")
    hang(pod)
    pod.hung_at = time.monotonic()
    time.sleep(1)  # Answers that were under way.
    answered, sent = report.total("ok"), report.total("sent")
    measured = hold(pod)
    unserved = report.total("sent") - sent
    require(unserved and report.total("ok") == answered, "the app left no client unserved, or answered one")
    return f"{measured}, {unserved} clients unserved"


dies("frozen-idle")(partial(hang_idle, hang=freeze))
dies("frozen-traffic")(partial(hang_under_traffic, hang=freeze))
dies("deadlock-idle")(partial(hang_idle, hang=deadlock))
dies("deadlock-traffic", dependency=Database)(partial(hang_under_traffic, hang=deadlock, keep_alive=True))


def deadlock_despite(pod: Pod, what: str, count: Callable[[], int], period: float) -> str:
    """A deadlock through which something else goes on, once a period."""
    before = wait_until(count, f"the first of the {what}", interval=0.2)
    measured = hang_idle(pod, deadlock)
    later = count() - before
    require(later >= max((time.monotonic() - pod.hung_at) / period / 2, 1), f"only {later} {what} followed")
    return f"{measured}, {later} {what}"


@dies("deadlock-scraped", metrics_port=True)
def deadlock_scraped(pod: Pod) -> str:
    report = traffic.scrape(METRICS_PORT)
    return deadlock_despite(pod, "scrapes", lambda: report.total("ok"), traffic.SCRAPE_SECONDS)


@dies("deadlock-polling")
def deadlock_polling(pod: Pod) -> str:
    queue = Cache(pod.folder).start()
    pod.start_beside_app([*queue.client, "--no-raw", "-r", "-1", "BRPOP", "jobs", str(POLL_SECONDS)])
    return deadlock_despite(pod, "polls", lambda: pod.printed("(nil)"), POLL_SECONDS)


@also_dies("deadlock-heartbeat", ("node", "gunicorn", "go"))
def deadlock_heartbeat(pod: Pod) -> str:
    beats = traffic.read_slowly(pod, "/heartbeat")
    wait_until(lambda: len(beats) >= 4, "the heartbeat")
    return deadlock_despite(pod, "beats", lambda: len(beats), 0.25)


@also_dies("infinite-loop", ("node", "go", "java"), cores=APP_CORES)
def infinite_loop(pod: Pod) -> str:
    before = pod.app_group.throttled_periods()
    measured = hang_idle(pod, switch("spin"))
    periods = pod.app_group.throttled_periods() - before
    require(periods >= 5 * (time.monotonic() - pod.hung_at), f"CPU used up in only {periods} periods")
    return f"{measured}, CPU used up in {periods} periods"


@also_dies("handlers-deadlocked", ("node", "uvicorn", "go"))
def handlers_deadlocked(pod: Pod) -> str:
    measured = hang_under_traffic(pod, switch("handlers"))
    queued = int(pod.network.sockets("listening", APP_PORT)[0][0])
    require(queued < 10, f"{queued} connections were not accepted")
    return f"{measured}, {queued} in the accept queue"


def drain_pool(pod: Pod) -> None:
    pod.set_fault("leak")
    traffic.send_together(pod, "/health", 12, timeout=1)


@also_dies("leaked-pool", ("node", "gunicorn", "java"), dependency=Database)
def leaked_pool(pod: Pod) -> str:
    measured = hang_under_traffic(pod, drain_pool, timeout=traffic.LONGEST_LOAD)
    held = len(pod.dependency.connections())
    require(held >= 2, f"the app holds {held} connections to the database")
    return f"{measured}, {held} connections leaked"


def close_listener(pod: Pod) -> None:
    pod.set_fault("linger")
    pod.app_processes[0].terminate()
    wait_until(lambda: not pod.network.sockets("listening", APP_PORT), "the listener to close", interval=0.1)


also_dies("listener-closed", ("node", "gunicorn"))(partial(hang_idle, hang=close_listener))


@also_dies("never-listens", ("node", "go"), first_fault="booting")
def never_listens(pod: Pod) -> str:
    pod.hung_at = pod.app_started_at
    measured = hold(pod)
    require(pod.printed("booting") and not pod.network.sockets("listening", APP_PORT), "not stuck booting")
    return measured


@also_dies("static-health", ("php-unix", "php-tcp"), static_health=True, unanswered_after=True)
def static_health(pod: Pod) -> str:
    """nginx answers the probe and the scrapes for a deadlocked PHP-FPM."""
    scrapes = traffic.scrape(APP_PORT)
    report = traffic.send_load(pod, traffic.LIGHT_RATE, timeout=PATIENCE)
    wait_until(lambda: report.total("ok") >= 2 * traffic.LIGHT_RATE, "the clients to be served")
    deadlock(pod)
    pod.hung_at = time.monotonic()
    pod.hold(MISSED_AFTER)
    require(not pod.ask_app(1) and report.total("timed_out"), "the health route failed, or no client gave up")
    return f"health passed, {scrapes.total('ok')} scrapes, {report.total('timed_out')} clients gave up"
