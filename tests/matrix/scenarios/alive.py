"""Apps that must live."""

import time
from functools import partial

from tests.harness.load import Report
from tests.harness.waiting import wait_until
from tests.matrix import traffic
from tests.matrix.dependencies import Cache, Database
from tests.matrix.limits import HOLD, HUNG_AFTER, START_WITHIN, STUCK_AFTER
from tests.matrix.pod import APP_PORT, Pod, require, sleep_until
from tests.matrix.scenarios.table import also_lives, lives
from tests.matrix.servers import SERVERS
from tests.matrix.traffic import APP_CORES, PATIENCE

LONG_BOOT = START_WITHIN - 1
LAST_REQUEST = 7.5


def hold(pod: Pod) -> None:
    pod.hold()
    require(pod.app_is_running(), "the app exited")


@lives("idle")
def idle(pod: Pod) -> str:
    hold(pod)
    require(not pod.ask_app(5) and not pod.printed("worked"), "the app was not idle and well")
    return "no request but the probes"


def hold_overload(pod: Pod, times: float, **options) -> tuple[Report, str]:
    report = traffic.send_load(pod, times * traffic.CAPACITY, **options)
    hold(pod)
    worked, sent = pod.printed("worked"), report.total("sent")
    require(worked > 0 and sent >= times * worked, f"the app did the work of {worked} requests of {sent}")
    return report, f"{sent} requests, {sent / worked:.1f} times those done, {report.total('ok')} answered"


def overload(pod: Pod, times: float, **options) -> str:
    return hold_overload(pod, times, **options)[1]


def overload_impatiently(pod: Pod, **options) -> str:
    report, measured = hold_overload(pod, times=3, **options)
    gave_up = report.total("timed_out")
    require(gave_up > report.total("ok"), f"only {gave_up} clients gave up: {measured}")
    return f"{measured}, {gave_up} gave up"


lives("overload", cores=APP_CORES)(partial(overload, times=3))
lives("overload-giving-up", cores=APP_CORES)(partial(overload_impatiently, keep_alive=True, timeout=PATIENCE))


@lives("throttled", cores=0.05)
def throttled(pod: Pod) -> str:
    pod.app_group.cap(pod.layout.cores, period_seconds=1)  # Frozen for 950 ms at a time.
    start, before = time.monotonic(), pod.app_group.throttled_periods()
    measured = overload(pod, times=2)
    periods = pod.app_group.throttled_periods() - before
    require(periods >= (time.monotonic() - start) / 2, f"throttled in only {periods} periods")
    return f"{measured}, throttled {periods} times"


@lives("one-hung-worker", [server.name for server in SERVERS if server.several_workers])
def one_hung_worker(pod: Pod) -> str:
    fatal = traffic.send_one(pod, "/hang")
    wait_until(lambda: pod.printed("hanging"), "a worker to hang")
    report = traffic.send_load(pod, traffic.LIGHT_RATE, timeout=PATIENCE)
    hold(pod)
    require(pod.printed("hanging") == 1 and fatal.is_alive(), "there was not one hung worker throughout")
    answered, sent = report.total("ok"), report.total("sent")
    require(answered > sent / 2, f"the other workers answered only {answered} requests of {sent}")
    return f"the others answered {answered} requests of {sent}"


def hold_outage(pod: Pod, late: bool) -> str:
    """An outage that begins on a quiet app, and goes on under load."""
    pod.hold(2)
    report = traffic.send_load(pod, traffic.LIGHT_RATE, timeout=5)
    hold(pod)
    require(not report.total("ok"), "the app answered a client without its dependency")
    symptom = pod.ask_app(2)
    expected = ["timeout"] if late else ["status 503", "not serving"]
    require(symptom in expected, f"the health route gave {symptom or 'a pass'}")
    return f"{report.total('sent')} clients unserved, health gave {symptom}"


def silent(pod: Pod) -> str:
    pod.dependency.freeze()
    return hold_outage(pod, late=True)


def refusing(pod: Pod) -> str:
    pod.dependency.stop()
    return hold_outage(pod, late=False)


for name, dependency in {"database": Database, "cache": Cache}.items():
    lives(f"{name}-silent", dependency=dependency)(silent)
    lives(f"{name}-refusing", dependency=dependency)(refusing)


@also_lives("database-dropping", ("node", "gunicorn", "java"), dependency=Database)
def database_dropping(pod: Pod) -> str:
    pod.network.drop_packets_to(pod.dependency.port)
    return hold_outage(pod, late=True)


for name, servers, options in [
    ("overload-1.3x", ("node", "gunicorn"), {"times": 1.3}),
    ("overload-1.3x-kept-alive", ("node", "uvicorn"), {"times": 1.3, "keep_alive": True}),
    ("overload-3x-kept-alive", ("node", "cluster", "uvicorn"), {"times": 3, "keep_alive": True}),
    ("overload-10x", ("node", "gunicorn", "java"), {"times": 10}),
    ("overload-10x-kept-alive", ("node", "go"), {"times": 10, "keep_alive": True}),
]:
    also_lives(name, servers, cores=APP_CORES)(partial(overload, **options))
also_lives("clients-give-up", ("node", "uvicorn", "gunicorn"), cores=APP_CORES)(
    partial(overload_impatiently, timeout=1)
)


@also_lives("full-accept-queue", ("node", "gunicorn", "go"), cores=APP_CORES, accept_queue=4)
def full_accept_queue(pod: Pod) -> str:
    measured = overload(pod, times=10)
    overflows = pod.network.counter("ListenOverflows")
    require(overflows >= 1000, f"the accept queue overflowed only {overflows} times")
    return f"{measured}, {overflows} overflows"


@also_lives("slow-requests", ("node", "gunicorn", "java"))
def slow_requests(pod: Pod) -> str:
    clients = 3 * (pod.server.blocking_workers or 1)
    answers = traffic.send_in_turn(pod, "/block/3000", clients, HOLD)
    hold(pod)
    require(len(answers) >= HOLD / 4, f"only {len(answers)} slow requests were answered")
    require(pod.ask_app(1) == "timeout", "the health route was not late")
    return f"{len(answers)} blocking requests of 3 s"


@also_lives("slow-reader", ("node", "gunicorn", "go"))
def slow_reader(pod: Pod) -> str:
    reads = traffic.read_slowly(pod, "/large")
    hold(pod)
    unsent = max((int(queued) for _, queued, *_ in pod.network.sockets("established", APP_PORT)), default=0)
    require(unsent > 10_000, "no answer was waiting for its reader")
    require(reads and reads[-1] > time.monotonic() - 2, "the reader was cut off")
    return f"{len(reads)} reads, {unsent} bytes still queued"


@also_lives("long-polls", ("node", "gunicorn", "java"))
def long_polls(pod: Pod) -> str:
    # Polls that held every blocking worker would be one job longer than the limit: see docs/deciding.md.
    polls = pod.server.blocking_workers - 1 if pod.server.blocking_workers else 50
    seconds, start = STUCK_AFTER + 3, time.monotonic()
    answers = traffic.send_in_turn(pod, f"/wait/{seconds * 1000}", polls, HOLD)
    hold(pod)
    require(len(answers) >= polls, f"only {len(answers)} polls were answered")
    require(answers[0] - start >= seconds, "a poll came back early")
    return f"{polls} polls of {seconds} s"


@also_lives("short-stalls", ("node", "gunicorn"))
def short_stalls(pod: Pod) -> str:
    seconds, stalls, end = HUNG_AFTER - 1, 0, time.monotonic() + HOLD
    while (start := time.monotonic()) < end:
        pod.set_fault("stall")
        require(not traffic.send_together(pod, "/health", 3, seconds - 0.5), "the app answered in a stall")
        sleep_until(start + seconds)
        pod.set_fault("")
        require(traffic.send_together(pod, "/health", 1, HUNG_AFTER), "the app did not come back")
        time.sleep(1.3)
        stalls += 1
    return f"{stalls} stalls of {seconds} s"


def finish_boot(pod: Pod, listening: bool) -> str:
    sleep_until(pod.app_started_at + LONG_BOOT - 1)
    require(pod.app_is_running(), "the app exited")
    require(bool(pod.network.sockets("listening", APP_PORT)) == listening, f"listening is not {listening}")
    require(pod.ask_app(0.5), "the app answered while booting")
    sleep_until(pod.app_started_at + LONG_BOOT)
    pod.set_fault("")
    pod.hold(HOLD - LONG_BOOT)
    require(not pod.ask_app(5), "the app never finished its boot")
    return f"a boot of {LONG_BOOT} s"


also_lives("slow-start", ("node", "gunicorn"), first_fault="booting")(partial(finish_boot, listening=False))
also_lives("slow-start-listening", ("node", "go"), first_fault="stall")(partial(finish_boot, listening=True))


@also_lives("restart", ("node", "gunicorn"))
def restart(pod: Pod) -> str:
    """The old app's stall and the new one's boot are each within their limit, but not together."""
    traffic.send_load(pod, traffic.LIGHT_RATE)
    pod.set_fault("stall")
    time.sleep(HUNG_AFTER - 2)
    pod.kill_app()
    pod.set_fault("booting")
    pod.start_app()
    return finish_boot(pod, listening=False)


@also_lives("graceful-shutdown", ("node", "gunicorn", "go"))
def graceful_shutdown(pod: Pod) -> str:
    """The probes go on, as they do when the signal comes from inside the container."""
    answers = traffic.send_in_turn(pod, f"/wait/{round(LAST_REQUEST * 1000)}", clients=1, seconds=1)
    time.sleep(0.5)
    start = time.monotonic()
    pod.app_processes[0].terminate()
    time.sleep(2)
    require(pod.ask_app(1), "the app went on taking requests")
    wait_until(lambda: answers, "the last request's answer", timeout=START_WITHIN)
    wait_until(lambda: not pod.app_is_running(), "the app to exit", timeout=5)
    return f"answered its last request and exited after {time.monotonic() - start:.1f} s"
