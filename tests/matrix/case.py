"""Runs one scenario on one runtime, and judges the sidecar's verdict."""

import enum
import re
import resource
from dataclasses import dataclass
from pathlib import Path

from harness.cgroup import Cgroup
from harness.kubelet import Result
from tests.matrix.limits import ALLOWANCE, LIMIT_OF_REASON
from tests.matrix.pod import NotProduced, Pod
from tests.matrix.runtimes import Runtime
from tests.matrix.scenarios import SCENARIOS


class Grade(enum.Enum):
    RIGHT = "right"
    WRONG = "WRONG"
    NOT_RUN = "NOT RUN"


@dataclass(frozen=True)
class Case:
    runtime: Runtime
    scenario: str

    @property
    def name(self) -> str:
        return f"{self.runtime.name}-{self.scenario}"

    @property
    def must_live(self) -> bool:
        return SCENARIOS[self.scenario].must_live


@dataclass(frozen=True)
class Outcome:
    case: Case
    grade: Grade
    verdict: str = ""
    measured: str = ""  # What shows that the condition came about, or why it did not.
    http_get_kills: bool = False
    tcp_socket_kills: bool = False


def judge(livez: list[Result], reason: str | None, hung_at: float | None) -> tuple[bool, str]:
    """Whether /livez was right, and what it said. `reason` is that of the sidecar's first death."""
    died_at = next((result.at for result in livez if result.failure == "status 503"), None)
    failures = "".join("x" if result.failure else "." for result in livez)
    if died_at is None and "xxx" in failures:
        return False, "no answer"
    if hung_at is None:
        return (True, "lives") if died_at is None and reason is None else (False, f"killed: {reason}")
    if died_at is None:
        return False, "missed"
    verdict = f"{reason} {died_at - hung_at:.1f}"
    if reason not in LIMIT_OF_REASON:
        return False, verdict
    if abs(error := died_at - hung_at - LIMIT_OF_REASON[reason]) > ALLOWANCE:
        return False, f"{verdict}, {'late' if error > 0 else 'early'}"
    # The kubelet acts only on several failures in a row.
    if any(result.at > died_at and not result.failure for result in livez):
        return False, f"{verdict}, withdrawn"
    return True, verdict


def run(case: Case, cgroup: Cgroup, apps: Path, folder: Path) -> Outcome:
    """Needs a process of its own, which it moves to a new namespace. The caller empties `cgroup`."""
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    scenario = SCENARIOS[case.scenario]
    pod = Pod(case.runtime, scenario.layout, cgroup, apps, folder)
    try:
        pod.start()
        measured = scenario.script(pod)
        history = pod.sidecar.status()["history"]
        reason = next((change["reason"] for change in history if change["state"] == "dead"), None)
        right, verdict = judge(pod.livez.results.copy(), reason, pod.hung_at)
        kills = pod.http_get.would_kill(), pod.tcp_socket.would_kill()
        return Outcome(case, Grade.RIGHT if right else Grade.WRONG, verdict, measured, *kills)
    except (NotProduced, AssertionError) as error:  # The harness's waits raise the latter.
        # A death for lateness is not excused by the scenario's failing afterwards.
        if pod.hung_at is None and (killed := re.search(r" dead: (hung|stuck)", pod.sidecar.log())):
            return Outcome(case, Grade.WRONG, f"killed: {killed[1]}", str(error))
        return Outcome(case, Grade.NOT_RUN, measured=str(error))
    finally:
        pod.sidecar.stop(check=False)
        (folder / "sidecar.log").write_text(pod.sidecar.log())
