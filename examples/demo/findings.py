"""What was measured each second, and what follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Stage = Literal["load", "recovery", "hang", "restart"]
PROBES = ("httpGet", "tcpSocket", "stillalive")


@dataclass(frozen=True)
class Sample:
    second: int
    stage: Stage
    load: float  # as a multiple of capacity
    sent: int
    answered: int
    lag_seconds: float | None
    state: str
    message: str
    ready: bool  # as the kubelet's readiness probe has it
    failures: dict[str, int]  # in a row, by liveness probe
    kills: dict[str, int]  # in this second, by liveness probe


@dataclass(frozen=True)
class Finding:
    text: str
    expected: bool


def _kill_time(samples: Sequence[Sample], probe: str) -> Sample | None:
    return next((sample for sample in samples if sample.kills[probe]), None)


def _about_busy_app(samples: Sequence[Sample], probe: str) -> Finding:
    kill = _kill_time(samples, probe)
    text = f"{probe} let it work"
    if kill:
        text = f"{probe} would have killed it at {kill.second} s, at {kill.answered} answers a second"
    # Nothing is expected of tcpSocket here: it kills only when the accept queue overflows.
    return Finding(text, {"httpGet": bool(kill), "tcpSocket": True, "stillalive": not kill}[probe])


def _about_hung_app(samples: Sequence[Sample], probe: str) -> Finding:
    kill = _kill_time(samples, probe)
    text = f"{probe} missed the hang for all {len(samples)} s"
    if kill:
        text = f"{probe} would have killed it after {samples.index(kill) + 1} s"
    return Finding(text, {"httpGet": True, "tcpSocket": not kill, "stillalive": bool(kill)}[probe])


def _about_draining(samples: Sequence[Sample]) -> Finding:
    drained = next((sample for sample in samples if not sample.ready), None)
    if not drained:
        return Finding("readiness never drained it", False)
    if not samples[-1].ready:
        return Finding(f"readiness drained it at {drained.second} s and did not return", False)
    returned = max(sample.second for sample in samples if not sample.ready) + 1
    return Finding(f"readiness drained it at {drained.second} s and returned at {returned} s", True)


def _about_restart(samples: Sequence[Sample]) -> Finding:
    if samples[-1].ready:
        return Finding(f"once restarted, it was ready in {len(samples)} s", True)
    return Finding(f"once restarted, it was still not ready after {len(samples)} s", False)


def _about_cause(hung_calls: Sequence[str]) -> Finding:
    """Each call reads "name (place)". Those in the app's own files have a file: URL for a place."""
    own = [call.replace("file://", "") for call in hung_calls if "(file://" in call]
    if not own:
        return Finding("no stack named the function that hung", False)
    return Finding("it hung in " + "\n  called from ".join(own), True)


def findings(samples: Sequence[Sample], hung_calls: Sequence[str]) -> dict[str, list[Finding]]:
    """The findings of a whole run, by heading."""
    busy = [sample for sample in samples if sample.stage in ("load", "recovery")]
    hung = [sample for sample in samples if sample.stage == "hang"]
    restarted = [sample for sample in samples if sample.stage == "restart"]
    return {
        "The busy app": [*(_about_busy_app(busy, probe) for probe in PROBES), _about_draining(busy)],
        "The hung app": [*(_about_hung_app(hung, probe) for probe in PROBES), _about_restart(restarted)],
        "Why it hung": [_about_cause(hung_calls)],
    }
