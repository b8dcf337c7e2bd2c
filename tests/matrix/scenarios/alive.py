"""Apps that must live."""

import signal
import time
from functools import partial

from harness.load import Report
from harness.waiting import wait_until
from tests.matrix import traffic
from tests.matrix.database import DATABASE_PORT
from tests.matrix.limits import HOLD, HUNG_AFTER, START_WITHIN, STUCK_AFTER
from tests.matrix.pod import APP_PORT, Pod, require, sleep_until
from tests.matrix.scenarios.table import lives

LONG_BOOT = (HUNG_AFTER + START_WITHIN) / 2


def hold(pod: Pod) -> list[str | None]:
    """Lets the condition last, and returns how the httpGet probes ended meanwhile."""
    start = time.monotonic()
    time.sleep(HOLD)
    require(pod.app_is_running(), "the app exited")
    return pod.health_results(since=start)


def hold_late(pod: Pod) -> str:
    results = hold(pod)
    require("timeout" in results, "the health route was never a second late")
    return f"{results.count('timeout')} of {len(results)} probes late"


@lives("idle")
def idle(pod: Pod) -> str:
    results = hold(pod)
    require(None in results and not pod.printed("worked"), "the app was not idle and well")
    return f"{results.count(None)} probes passed"


def hold_overload(pod: Pod, times: float, **options) -> tuple[Report, str]:
    report = traffic.send_load(pod, times * traffic.CAPACITY, **options)
    lateness = hold_late(pod)
    sent, worked = report.total("sent"), pod.printed("worked")
    require(worked > 0 and sent >= times * worked, f"the app did the work of {worked} requests of {sent}")
    return report, f"{sent} requests, {sent / worked:.1f} times those done, {lateness}"


def overload(pod: Pod, times: float, **options) -> str:
    return hold_overload(pod, times, **options)[1]


for multiple in (1.3, 3, 10):
    lives(f"overload-{multiple}x")(partial(overload, times=multiple))
    lives(f"overload-{multiple}x-kept-alive")(partial(overload, times=multiple, keep_alive=True))


@lives("clients-give-up")
def clients_give_up(pod: Pod) -> str:
    report, measured = hold_overload(pod, times=3, timeout=1)
    gave_up = report.total("timed_out")
    require(gave_up > report.total("sent") / 2, f"only {gave_up} clients gave up")
    return f"{measured}, {gave_up} gave up"


@lives("full-accept-queue", accept_queue=4)
def full_accept_queue(pod: Pod) -> str:
    measured = overload(pod, times=10)
    overflows = pod.network.counter("ListenOverflows")
    require(overflows >= 1000, f"the accept queue overflowed only {overflows} times")
    return f"{measured}, {overflows} overflows"


@lives("slow-requests")
def slow_requests(pod: Pod) -> str:
    clients = 3 * (pod.runtime.blocking_workers or 1)
    answers = traffic.send_in_turn(pod, "/block/3000", clients, HOLD)
    lateness = hold_late(pod)
    require(len(answers) >= 3, f"only {len(answers)} slow requests were answered")
    return f"{len(answers)} blocking requests of 3 s, {lateness}"


@lives("slow-reader")
def slow_reader(pod: Pod) -> str:
    reads = traffic.read_slowly(pod, "/large")
    hold(pod)
    unsent = max((int(queued) for _, queued, *_ in pod.network.sockets("established", APP_PORT)), default=0)
    require(unsent > 10_000, "no answer was waiting for its reader")
    require(reads and reads[-1] > time.monotonic() - 2, "the reader was cut off")
    return f"{len(reads)} reads, {unsent} bytes still queued"


@lives("long-polls")
def long_polls(pod: Pod) -> str:
    # Polls that held every blocking worker would be one job longer than the limit: see docs/matrix.md.
    polls = pod.runtime.blocking_workers - 1 if pod.runtime.blocking_workers else 50
    seconds, start = STUCK_AFTER + 3, time.monotonic()
    answers = traffic.send_in_turn(pod, f"/wait/{seconds * 1000}", polls, HOLD)
    hold(pod)
    wait_until(lambda: len(answers) >= polls, "the polls' answers", timeout=5)
    require(answers[0] - start >= seconds, "a poll came back early")
    return f"{polls} polls of {seconds} s"


@lives("short-stalls")
def short_stalls(pod: Pod) -> str:
    seconds = HUNG_AFTER - 1
    for _ in range(3):
        pod.set_fault("stall")
        start = time.monotonic()
        require(not traffic.send_together(pod, "/health", 3, seconds - 0.5), "the app answered in a stall")
        sleep_until(start + seconds)
        pod.set_fault("")
        require(not pod.ask_app(HUNG_AFTER), "the app did not come back")
        time.sleep(1.3)
    return f"3 stalls of {seconds} s"


@lives("five-percent-cpu")
def five_percent_cpu(pod: Pod) -> str:
    pod.app_group.cap(0.05, period_seconds=1)  # Frozen for 950 ms at a time.
    before = pod.app_group.throttled_periods()
    measured = overload(pod, times=2)
    throttled = pod.app_group.throttled_periods() - before
    require(throttled >= HOLD / 2, f"throttled in only {throttled} periods")
    return f"{measured}, throttled {throttled} times"


def hold_outage(pod: Pod, symptom: str) -> str:
    """An outage that begins on a quiet app, and goes on under load."""
    time.sleep(2)
    traffic.send_load(pod, traffic.LIGHT_RATE, timeout=5)
    results = hold(pod)
    require(symptom in results and None not in results, f"the probes gave {results}")
    return f"{results.count(symptom)} probes gave {symptom}"


@lives("database-refusing", database=True)
def database_refusing(pod: Pod) -> str:
    pod.database.stop()
    return hold_outage(pod, "status 503")


@lives("database-dropping", database=True)
def database_dropping(pod: Pod) -> str:
    pod.network.drop_packets_to(DATABASE_PORT)
    return hold_outage(pod, "timeout")


@lives("database-silent", database=True)
def database_silent(pod: Pod) -> str:
    pod.database.silent = True
    return f"{hold_outage(pod, 'timeout')}, {pod.database.ignored} queries unanswered"


def finish_boot(pod: Pod, listening: bool) -> str:
    sleep_until(pod.app_started_at + LONG_BOOT - 0.5)
    require(pod.app_is_running(), "the app exited")
    require(bool(pod.network.sockets("listening", APP_PORT)) == listening, f"listening is not {listening}")
    require(None not in pod.health_results(since=pod.app_started_at), "the app answered while booting")
    pod.set_fault("")
    seconds = pod.wait_for_first_answer()
    sleep_until(pod.app_started_at + HOLD)
    return f"first answer after {seconds:.1f} s"


lives("slow-start", first_fault="booting")(partial(finish_boot, listening=False))
lives("slow-start-listening", first_fault="stall")(partial(finish_boot, listening=True))


@lives("restart")
def restart(pod: Pod) -> str:
    """The old app's stall and the new one's boot are each within their limit, but not together."""
    traffic.send_load(pod, traffic.LIGHT_RATE)
    pod.set_fault("stall")
    time.sleep(HUNG_AFTER - 2)
    pod.stop_app(signal.SIGKILL)
    pod.app_group.kill()
    pod.set_fault("booting")
    pod.start_app()
    return finish_boot(pod, listening=False)


@lives("graceful-shutdown")
def graceful_shutdown(pod: Pod) -> str:
    pod.app_group.cap(None)
    # A blocking worker keeps the listener open, so its last request is one job that must fit in hung_after.
    seconds = HUNG_AFTER - 1 if pod.runtime.blocking_workers else LONG_BOOT
    answers = traffic.send_in_turn(pod, f"/wait/{round(seconds * 1000)}", clients=1, seconds=1)
    time.sleep(0.5)
    start = time.monotonic()
    pod.stop_app(signal.SIGTERM)
    wait_until(lambda: answers, "the last request's answer", timeout=START_WITHIN)
    require(None not in pod.health_results(since=start + 1), "the app went on taking requests")
    wait_until(lambda: not pod.app_is_running(), "the app to exit", timeout=2)
    return f"answered its last request and exited after {time.monotonic() - start:.1f} s"
