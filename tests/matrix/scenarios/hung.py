"""Apps that must be found dead."""

import signal
import time

from harness import processes
from harness.waiting import wait_until
from tests.matrix import traffic
from tests.matrix.limits import HOLD
from tests.matrix.pod import APP_PORT, Pod, require, sleep_until
from tests.matrix.scenarios.table import dies

MOST_WORKERS = 8  # Java's threads.


def hang(pod: Pod, fault: str, requests: int = MOST_WORKERS) -> None:
    """Sets the switch, and sends enough requests for every worker to meet it."""
    pod.set_fault(fault)
    pod.hung_at = max([time.monotonic(), *traffic.send_together(pod, "/health", requests, timeout=1)])


def hold(pod: Pod) -> str:
    sleep_until(pod.hung_at + HOLD)
    results = pod.health_results(since=pod.hung_at)
    require(pod.app_is_running(), "the app exited")
    require(results and None not in results, f"the probes gave {results}")
    return f"all {len(results)} probes failed"


@dies("deadlock-idle")
def deadlock_idle(pod: Pod) -> str:
    hang(pod, "deadlock")
    return hold(pod)


def hang_under_load(pod: Pod, fault: str, requests: int = MOST_WORKERS, **options) -> str:
    report = traffic.send_load(pod, traffic.CAPACITY / 2, **options)
    wait_until(lambda: report.total("ok") >= traffic.CAPACITY, "the load to be served", timeout=HOLD / 2)
    hang(pod, fault, requests)
    answered = report.total("ok")
    measured = hold(pod)
    require(report.total("ok") == answered, "the app answered a client after the hang")
    return f"{measured}, {report.total('sent') - answered} clients unserved"


@dies("deadlock-under-load", database=True)
def deadlock_under_load(pod: Pod) -> str:
    return hang_under_load(pod, "deadlock", keep_alive=True, timeout=3)


@dies("deadlock-heartbeat")
def deadlock_heartbeat(pod: Pod) -> str:
    beats = traffic.read_slowly(pod, "/heartbeat")
    wait_until(lambda: len(beats) >= 4, "the heartbeat")
    hang(pod, "deadlock")
    measured = hold(pod)
    later = sum(moment > pod.hung_at for moment in beats)
    require(later >= 2 * HOLD, f"only {later} beats came after the hang")
    return f"{measured}, {later} beats"


@dies("infinite-loop")
def infinite_loop(pod: Pod) -> str:
    before = pod.app_group.throttled_periods()
    hang(pod, "spin")
    measured = hold(pod)
    throttled = pod.app_group.throttled_periods() - before
    require(throttled >= 5 * HOLD, f"the app used up its CPU in only {throttled} periods")
    return f"{measured}, CPU used up in {throttled} periods"


@dies("sigstop")
def sigstop(pod: Pod) -> str:
    traffic.send_load(pod, traffic.LIGHT_RATE)
    time.sleep(1)
    pod.app_group.send(signal.SIGSTOP)
    pod.hung_at = time.monotonic()
    measured = hold(pod)
    states = {processes.stat_fields(pid)[0] for pid in pod.app_group.processes()}
    require(states == {"T"}, f"the processes' states are {states}")
    return measured


@dies("handlers-deadlocked")
def handlers_deadlocked(pod: Pod) -> str:
    measured = hang_under_load(pod, "handlers", timeout=3)
    queued = int(pod.network.sockets("listening", APP_PORT)[0][0])
    # Where workers accept for themselves, only the kernel is left to do it.
    require(pod.runtime.blocking_workers or queued < 10, f"{queued} connections were not accepted")
    return f"{measured}, {queued} in the accept queue"


@dies("leaked-pool", database=True)
def leaked_pool(pod: Pod) -> str:
    measured = hang_under_load(pod, "leak", requests=12)
    held = len(pod.database.connections)
    require(held >= 2, f"the app holds {held} connections to the database")
    return f"{measured}, {held} connections leaked"


@dies("listener-closed")
def listener_closed(pod: Pod) -> str:
    pod.app_group.cap(None)
    pod.set_fault("linger")
    pod.app_processes[0].terminate()
    wait_until(lambda: not pod.network.sockets("listening", APP_PORT), "the listener to close", interval=0.1)
    pod.hung_at = time.monotonic()
    return hold(pod)


@dies("never-listens", first_fault="booting")
def never_listens(pod: Pod) -> str:
    pod.hung_at = pod.app_started_at
    measured = hold(pod)
    require(pod.printed("booting") and not pod.network.sockets("listening", APP_PORT), "not stuck booting")
    return measured
