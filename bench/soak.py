"""Changes the app, the database and the settings at random, under ten times the usual probe rate.

Exits with 1 on a wrong verdict, a restarted worker, or memory or descriptors that grow.
"""

import argparse
import contextlib
import json
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.harness import kubelet, network
from tests.harness.fake_app import NO_ANSWER, FakeApp, Reply, http_reply
from tests.harness.mounted import MountedFile
from tests.harness.postgres import Postgres
from tests.harness.sidecar import Sidecar
from tests.harness.usage import Usage
from tests.harness.waiting import wait_until

PROBE_PERIODS = {"/livez": 0.5, "/healthz": 0.2, "/readyz": 1, "/metrics": 1.5, "/status": 1.5}
HUNG_AFTER = 4
PAST_THE_LIMIT = HUNG_AFTER + 2
PATIENCE = 10  # for a verdict that is due
MEMORY_ALLOWANCE_KIB = 128
FULL_MINUTES = 30


@dataclass(frozen=True)
class Footprint:
    anonymous_kib: int
    descriptors: int


class Soak:
    """Each episode starts and ends with a healthy app, and knows which verdicts are right meanwhile."""

    def __init__(self, stack: contextlib.ExitStack, seed: int) -> None:
        self.random = random.Random(seed)
        self.counts: Counter[str] = Counter()
        self.hangs: list[tuple[float, float]] = []  # when /livez may fail
        self.database_up, self.policy = True, "follow_app"
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="stillalive-soak-")))
        self.app = stack.enter_context(FakeApp())
        self.postgres = stack.enter_context(Postgres(tls=True))
        self.secret = MountedFile(folder / "secret", "url", self.postgres.url)
        self.config = MountedFile(folder / "config", "stillalive.yaml", self._random_config())
        self.sidecar = stack.enter_context(Sidecar({"config": self.config.path}))
        self.probers = {
            path: stack.enter_context(
                kubelet.Prober(kubelet.http_get(self.sidecar.port, path), period=period)
            )
            for path, period in PROBE_PERIODS.items()
        }
        wait_until(self.postgres.logins, "the first database check")

    def _random_config(self) -> str:
        pick = self.random.choice
        self.policy = pick(["follow_app", "unready"])
        settings = {
            "app": {
                "url": self.app.url,
                "interval": "500ms",
                "headers": {"X-Soak": str(self.random.random())},
            },
            "liveness": {"hung_after": f"{HUNG_AFTER}s", "stuck_after": pick(["20s", "3m"])},
            "readiness": {"budget": pick(["500ms", "800ms"]), "on_database_outage": self.policy},
            "database": {"url_file": str(self.secret.path), "interval": "500ms"},
            "lag": {"interval": pick(["50ms", "500ms"]), **pick([{}, {"url": self.app.url_of("/lag")}])},
            "log": {"format": pick(["text", "json"])},
        }
        return json.dumps(settings)

    def _reload(self, file: MountedFile, text: str, result: str) -> None:
        counter = f'reloads_total{{result="{result}"}}'
        before = self.sidecar.metric(counter)
        file.swap(text)
        if self.random.random() < 0.5:
            self.sidecar.process.send_signal(signal.SIGHUP)
        wait_until(
            lambda: self.sidecar.metric(counter) > before, f"a reload ({result})", PATIENCE, interval=0.2
        )

    def _expect(self, *states: str, timeout: float = PATIENCE) -> None:
        wait_until(lambda: self.sidecar.state() in states, " or ".join(states), timeout, interval=0.2)

    def _expect_ready(self, ready: bool) -> None:
        wait_until(lambda: self.sidecar.ready() == ready, f"ready to be {ready}", PATIENCE, interval=0.2)

    def _restore_database(self) -> None:
        self.postgres.start().thaw()
        self.database_up = True

    def settings_change(self) -> None:
        self._reload(self.config, self._random_config(), "ok")

    def settings_break(self) -> None:
        self._reload(self.config, self.random.choice(["app: [", "lag: {interval: 5}", "\0"]), "failed")
        self._expect("healthy")
        self.settings_change()

    def secret_rotates(self) -> None:
        self._restore_database()
        name = f"soak{self.random.getrandbits(32)}"
        self._reload(self.secret, f"{self.postgres.url}?application_name={name}", "ok")
        wait_until(lambda: name in self.postgres.log(), "a login with the new URL", PATIENCE, interval=0.2)
        time.sleep(1)  # Only a check that has once finished can blame the database.

    def database_stops_freezes_or_returns(self) -> None:
        if self.database_up:
            self.random.choice([self.postgres.stop, self.postgres.freeze])()
            self.database_up = False
        else:
            self._restore_database()

    def app_fails(self) -> None:
        self.app.answer(self.random.choice([http_reply(500), Reply("\x00garbage\r\n\r\n")]))
        self._expect("failing")
        self._expect_ready(False)
        time.sleep(PAST_THE_LIMIT)

    def app_is_slow(self) -> None:
        self.app.answer(http_reply(delay=self.random.uniform(1.5, 3)))
        self._expect_ready(False)
        time.sleep(PAST_THE_LIMIT)

    def app_loses_a_request(self) -> None:
        self.app.answer(NO_ANSWER, http_reply())
        time.sleep(PAST_THE_LIMIT)

    def app_stalls(self) -> None:
        seconds = self.random.uniform(0.1, HUNG_AFTER / 2)
        self.app.stall(seconds)
        time.sleep(seconds)

    def app_restarts(self) -> None:
        self.app.stop()
        self._expect_ready(False)
        time.sleep(self.random.uniform(0, PAST_THE_LIMIT))
        self.app.start()

    def app_hangs(self) -> None:
        self.app.freeze()
        earliest = time.monotonic() + HUNG_AFTER - 1  # Its last answer may be an interval old.
        if not self.database_up:
            time.sleep(PAST_THE_LIMIT)
            self._expect("waiting")
            earliest = time.monotonic()
            self._restore_database()
        self._expect("dead", timeout=HUNG_AFTER + PATIENCE)
        assert not self.sidecar.live(), "/livez passes for a dead app"
        self.app.stop()
        self.app.start()
        self._expect("healthy")
        self.hangs.append((earliest, time.monotonic() + 0.1))

    def episode(self) -> None:
        change = self.random.choice(
            [
                self.settings_change,
                self.settings_break,
                self.secret_rotates,
                self.database_stops_freezes_or_returns,
                self.database_stops_freezes_or_returns,
                self.app_fails,
                self.app_is_slow,
                self.app_loses_a_request,
                self.app_stalls,
                self.app_restarts,
                self.app_hangs,
            ]
        )
        self.counts[change.__name__.replace("_", " ")] += 1
        change()
        self.app.answer(http_reply())
        self._expect("healthy")
        self._expect_ready(self.database_up or self.policy != "unready")

    def wrong_answers(self) -> list[str]:
        def is_right(path: str, result: kubelet.Result) -> bool:
            if result.failure != "status 503":
                return result.failure is None
            hung = any(start <= result.at <= end for start, end in self.hangs)
            return path == "/readyz" or (path == "/livez" and hung)

        return [
            f"{path}: {result.failure}, {time.monotonic() - result.at:.0f} s before the end"
            for path, prober in self.probers.items()
            for result in prober.results
            if not is_right(path, result)
        ]


def run(soak: Soak, minutes: float) -> list[str]:
    """Prints the figures, and returns the faults."""
    usage, start = Usage(soak.sidecar.pid), time.monotonic()
    thirds: list[list[Footprint]] = [[], [], []]
    while (share := (time.monotonic() - start) / (minutes * 60)) < 1:
        soak.episode()
        thirds[int(share * 3)].append(Footprint(usage.kibibytes("Anonymous"), usage.descriptors()))
    memory = [max(sample.anonymous_kib for sample in third) for third in thirds]
    descriptors = [min(sample.descriptors for sample in third) for third in thirds]
    deaths = sum(count for name, count in soak.sidecar.metrics().items() if "deaths_total" in name)
    slowest = max(result.seconds for result in soak.probers["/livez"].results)
    print(f"{soak.counts.total()} episodes: {dict(soak.counts.most_common())}")
    print(f"{sum(len(prober.results) for prober in soak.probers.values())} probes")
    print(f"slowest /livez: {slowest * 1000:.0f} ms; deaths: {deaths:.0f}, for {len(soak.hangs)} hangs")
    print(f"in each third, most anonymous memory: {memory} KiB; fewest descriptors: {descriptors}")
    # The first third is left out: the ten-minute timeline fills during it, and the heap finds its size.
    if not (settled := minutes >= FULL_MINUTES):
        print(f"memory is not judged in under {FULL_MINUTES} minutes")
    faults = {
        "memory grew": settled and memory[2] > memory[1] + MEMORY_ALLOWANCE_KIB,
        "descriptors grew": descriptors[2] > descriptors[1] + 1,
        "deaths and hangs differ": deaths != len(soak.hangs),
        "the worker was restarted": soak.sidecar.metric("worker_restarts_total") > 0,
    }
    return [*soak.wrong_answers(), *(fault for fault, found in faults.items() if found)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument(
        "--minutes", type=int, choices=range(2, 1441), metavar="2..1440", default=FULL_MINUTES
    )
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with network.private(), contextlib.ExitStack() as stack:
        soak = Soak(stack, options.seed)
        try:
            faults = run(soak, options.minutes)
        except AssertionError as error:
            faults = [f"episode {soak.counts.total()}: {error}", soak.sidecar.get("/status?brief").text]
        if faults:
            print(soak.sidecar.log(), file=sys.stderr)
    print("\n".join(faults) or "no fault found")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
