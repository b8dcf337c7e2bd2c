"""Runs one scenario on one server, and judges what the kubelet did."""

import enum
import resource
from dataclasses import dataclass
from pathlib import Path

from tests.harness.cgroup import Cgroup
from tests.matrix.pod import Misread, NotProduced, Pod
from tests.matrix.scenarios import SCENARIOS, Scenario
from tests.matrix.servers import SERVERS, Server


class Grade(enum.StrEnum):
    RIGHT = "right"
    WRONG = "WRONG"
    NOT_RUN = "NOT RUN"


@dataclass(frozen=True)
class Cell:
    server: Server
    scenario: Scenario
    twin: bool = False

    @property
    def name(self) -> str:
        return f"{self.server.name}-{self.scenario.name}{'-twin' * self.twin}"


CELLS = [
    Cell(server, scenario, twin)
    for scenario in SCENARIOS.values()
    for server in SERVERS
    if server.name in scenario.servers
    for twin in (False, True)
    if scenario.twinned or not twin
]


@dataclass(frozen=True)
class Outcome:
    grade: Grade
    restarted: bool = False
    clock: str | None = None  # The reason of the sidecar's last death, whether or not a restart followed.
    seconds: float | None = None  # From the hang to the restart.
    measured: str = ""  # What shows that the condition came about, or why it did not.

    @property
    def verdict(self) -> str:
        if self.grade is Grade.NOT_RUN:
            return ""
        if not self.restarted:
            return "missed" if self.grade is Grade.WRONG else "lives*" if self.clock else "lives"
        if self.grade is Grade.WRONG:
            return f"restarted ({self.clock or 'probe'})"
        return f"{self.clock or 'probe'} {self.seconds:.0f}"


def judge(
    twin: bool, restarted_at: float | None, hung_at: float | None, clock: str | None, proved: bool
) -> Grade:
    """`hung_at` is None for an app that has not hung. `proved` says that the condition came about."""
    if restarted_at is not None and (hung_at is None or restarted_at < hung_at):
        # The scenario's failing afterwards does not excuse the sidecar. Nor does it count against a twin.
        return Grade.WRONG if proved or clock else Grade.NOT_RUN
    if not proved:
        return Grade.NOT_RUN
    if hung_at is None:
        return Grade.RIGHT
    # A restart with no death behind it came from a sidecar that did not answer.
    return Grade.RIGHT if restarted_at is not None and (twin or clock) else Grade.WRONG


def run(cell: Cell, cgroup: Cgroup, apps: Path, folder: Path) -> Outcome:
    """Needs a process of its own, which it moves to a new namespace. The caller empties `cgroup`."""
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    pod = Pod(cell.server, cell.scenario.layout, cell.twin, cgroup, apps, folder)
    try:
        try:
            pod.start()
            measured, proved = cell.scenario.script(pod), True
        except Misread as error:
            return Outcome(Grade.WRONG, measured=str(error))
        except (NotProduced, AssertionError) as error:  # The harness's waits raise the latter.
            measured, proved = str(error), False
        restarted_at, hung_at = pod.restarted_at, pod.hung_at
        death = pod.sidecar and pod.sidecar.status()["last_death"]
    finally:
        pod.close()
    clock = death["reason"] if death else None
    grade = judge(cell.twin, restarted_at, hung_at, clock, proved)
    seconds = round(restarted_at - hung_at, 1) if restarted_at and hung_at else None
    return Outcome(grade, restarted_at is not None, clock, seconds, measured)
