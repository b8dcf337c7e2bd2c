"""Runs many cells at once, each in a forked process, and leaves nothing of them behind."""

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

from tests.harness.cgroup import Cgroup
from tests.matrix.cell import Cell, Grade, Outcome, run

CELL_SECONDS = 180  # Twice what the longest takes.
BETWEEN_STARTS = 1  # Boots are not capped, so they must not all come together.
SHARE_OF_MACHINE = 0.55  # For the pods that have booted. The rest is for boots, and to spare.


@dataclass
class _Running:
    cell: Cell
    cgroup: Cgroup
    process: multiprocessing.Process
    pipe: multiprocessing.connection.Connection
    deadline: float


def _cores(cell: Cell) -> float:
    """About what a pod uses, with its clients and its kubelet."""
    cap = cell.scenario.layout.cores
    return 1.5 * cap if cap else 0.025


def _run_in_child(cell: Cell, cgroup: Cgroup, apps: Path, folder: Path, pipe) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent cleans up.
    cgroup.child("kubelet").add(os.getpid())
    try:
        pipe.send(run(cell, cgroup, apps, folder))
    except Exception:
        pipe.send(Outcome(Grade.NOT_RUN, measured=traceback.format_exc()))
    os._exit(0)  # Does not wait for the clients' threads.


def _start(cell: Cell, top: Cgroup, apps: Path, folders: Path) -> _Running:
    cgroup, folder = top.child(cell.name), folders / cell.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    receiver, sender = multiprocessing.Pipe(duplex=False)
    with sender:
        process = multiprocessing.get_context("fork").Process(
            target=_run_in_child, args=(cell, cgroup, apps, folder, sender)
        )
        process.start()
    return _Running(cell, cgroup, process, receiver, time.monotonic() + CELL_SECONDS)


def _finish(running: _Running) -> Outcome:
    outcome = Outcome(Grade.NOT_RUN, measured="the cell's process died or ran out of time")
    with running.pipe, contextlib.suppress(EOFError):
        if running.pipe.poll():
            outcome = running.pipe.recv()
    running.cgroup.remove()
    running.process.join()
    return outcome


def run_all(
    cells: list[Cell], jobs: int, top: Cgroup, apps: Path, folders: Path
) -> Iterator[tuple[Cell, Outcome]]:
    """A cell that did not produce its condition is tried once more. A wrong verdict never is."""
    # The longest first, and of those the ones that use most CPU. Others fill the capacity that is left.
    waiting = sorted(cells, key=lambda cell: (not cell.scenario.must_live, -_cores(cell)))
    active, retried, next_start = [], set(), 0.0
    cores = SHARE_OF_MACHINE * len(os.sched_getaffinity(0))
    while waiting or active:
        room = cores - sum(_cores(running.cell) for running in active)
        cell = next((cell for cell in waiting if _cores(cell) <= room), None)
        if cell and len(active) < jobs and time.monotonic() >= next_start:
            waiting.remove(cell)
            active.append(_start(cell, top, apps, folders))
            next_start = time.monotonic() + BETWEEN_STARTS
        ended = multiprocessing.connection.wait([running.pipe for running in active], BETWEEN_STARTS / 4)
        for running in [each for each in active if each.pipe in ended or time.monotonic() > each.deadline]:
            active.remove(running)
            cell, outcome = running.cell, _finish(running)
            if outcome.grade is Grade.NOT_RUN and cell.name not in retried:
                print(f"{cell.name} did not run ({outcome.measured}); trying again", file=sys.stderr)
                retried.add(cell.name)
                waiting.insert(0, cell)
            else:
                yield cell, outcome
