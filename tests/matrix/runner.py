"""Runs many cases at once, each in a forked process, and leaves nothing of them behind."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.cgroup import Cgroup
from tests.matrix.case import Case, Grade, Outcome, run

CASE_SECONDS = 120  # Five times what one takes.
BETWEEN_STARTS = 0.7  # Boots are not capped, so they must not all come together.


@dataclass
class _Running:
    case: Case
    cgroup: Cgroup
    process: multiprocessing.Process
    pipe: multiprocessing.connection.Connection
    deadline: float


def _run_in_child(case: Case, cgroup: Cgroup, apps: Path, folder: Path, pipe) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent cleans up.
    cgroup.child("kubelet").add(os.getpid())
    try:
        pipe.send(run(case, cgroup, apps, folder))
    except Exception:
        pipe.send(Outcome(case, Grade.NOT_RUN, measured=traceback.format_exc()))
    os._exit(0)  # Does not wait for the clients' threads.


def _start(case: Case, top: Cgroup, apps: Path, folders: Path) -> _Running:
    cgroup, folder = top.child(case.name), folders / case.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    receiver, sender = multiprocessing.Pipe(duplex=False)
    with sender:
        process = multiprocessing.get_context("fork").Process(
            target=_run_in_child, args=(case, cgroup, apps, folder, sender)
        )
        process.start()
    return _Running(case, cgroup, process, receiver, time.monotonic() + CASE_SECONDS)


def _finish(running: _Running) -> Outcome:
    outcome = Outcome(running.case, Grade.NOT_RUN, measured="the case's process died or ran out of time")
    with running.pipe, contextlib.suppress(EOFError):
        if running.pipe.poll():
            outcome = running.pipe.recv()
    running.cgroup.remove()
    running.process.join()
    return outcome


def run_all(cases: list[Case], jobs: int, top: Cgroup, apps: Path, folders: Path) -> Iterator[Outcome]:
    """A case that did not produce its condition is tried once more. A wrong verdict never is."""
    waiting, active, retried, next_start = cases[::-1], [], set(), 0.0
    while waiting or active:
        if waiting and len(active) < jobs and time.monotonic() >= next_start:
            active.append(_start(waiting.pop(), top, apps, folders))
            next_start = time.monotonic() + BETWEEN_STARTS
        ended = multiprocessing.connection.wait([running.pipe for running in active], BETWEEN_STARTS / 2)
        for running in [each for each in active if each.pipe in ended or time.monotonic() > each.deadline]:
            active.remove(running)
            outcome = _finish(running)
            if outcome.grade is Grade.NOT_RUN and outcome.case not in retried:
                print(f"{outcome.case.name} did not run ({outcome.measured}); trying again", file=sys.stderr)
                retried.add(outcome.case)
                waiting.insert(0, outcome.case)
            else:
                yield outcome
