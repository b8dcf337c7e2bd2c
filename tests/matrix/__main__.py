"""Runs real servers through overloads, outages and hangs, and checks the sidecar's verdict on each.

Needs root, for network namespaces and cgroups. Exits 1 for a wrong verdict or a case that did not run.
"""

import argparse
import fnmatch
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.cgroup import Cgroup
from harness.sidecar import binary
from tests.matrix import recordings, report, runner, runtimes
from tests.matrix.case import Case, Grade, Outcome
from tests.matrix.scenarios import SCENARIOS

# One live and one dead case a runtime.
SLICE = {
    "node": ("overload-3x", "deadlock-heartbeat"),
    "cluster": ("overload-3x-kept-alive", "deadlock-idle"),
    "uvicorn": ("database-silent", "infinite-loop"),
    "gunicorn": ("clients-give-up", "sigstop"),
    "go": ("slow-requests", "handlers-deadlocked"),
    "java": ("database-dropping", "leaked-pool"),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(prog="scripts/matrix", description=__doc__)
    patterns = {"type": lambda text: text.split(","), "default": ["*"], "metavar": "NAME,..."}
    parser.add_argument("--runtime", help="only these; * matches anything", **patterns)
    parser.add_argument("--scenario", help="only these; * matches anything", **patterns)
    parser.add_argument("--runs", type=positive, default=1, help="how often to run each case (default 1)")
    parser.add_argument("--jobs", type=positive, default=12, help="cases at once (default 12)")
    parser.add_argument("--slice", action="store_true", help="two cases a runtime; skips where it cannot run")
    parser.add_argument("--list", action="store_true", help="print the cases and run none")
    parser.add_argument("--save-recordings", action="store_true", help="replace tests/verdict/recordings")
    options = parser.parse_args()

    def matching(wanted: list[str], names: list[str]) -> set[str]:
        for pattern in wanted:
            if not fnmatch.filter(names, pattern):
                parser.error(f"nothing is named {pattern!r}; the names are: {', '.join(names)}")
        return {name for pattern in wanted for name in fnmatch.filter(names, pattern)}

    runtime_names = matching(options.runtime, [runtime.name for runtime in runtimes.RUNTIMES])
    scenario_names = matching(options.scenario, list(SCENARIOS))
    cases = [
        Case(runtime, scenario.name)
        for runtime in runtimes.RUNTIMES
        for scenario in SCENARIOS.values()
        if runtime.name in runtime_names and scenario.name in scenario_names
        if not scenario.runtimes or runtime.name in scenario.runtimes
        if not options.slice or scenario.name in SLICE[runtime.name]
    ]
    if not cases:
        parser.error("no case has both that runtime and that scenario; see --list")
    if options.save_recordings and (options.slice or options.runtime != ["*"] or options.scenario != ["*"]):
        parser.error("--save-recordings replaces the whole set, so it needs a full run")
    return options, cases


def require_programs(cases: list[Case]) -> None:
    needed = {"ip", "ss", "nft", "nsenter", "setpriv", "unshare"} | {case.runtime.program for case in cases}
    needed |= {"nginx" for case in cases if SCENARIOS[case.scenario].layout.proxy}
    if missing := sorted(program for program in needed if not shutil.which(program)):
        raise RuntimeError(f"{', '.join(missing)} not found: run scripts/install-packages matrix")


def claim_machine() -> Cgroup:
    """Raises OSError, with the cause, on a machine that cannot run the matrix."""
    if os.geteuid() != 0:
        raise OSError("it needs root")
    trial = subprocess.run(
        ["unshare", "--net", "ip", "link", "add", "type", "veth"], capture_output=True, text=True
    )
    if trial.returncode != 0:
        raise OSError(f"no network namespace with a veth pair: {trial.stderr.strip()}")
    try:
        return Cgroup.create_top(f"stillalive-matrix-{os.getpid()}")
    except OSError as error:
        raise OSError(f"no CPU cgroup: {error}") from error


def run_matrix(options: argparse.Namespace, cases: list[Case], top: Cgroup, work: Path) -> list[Outcome]:
    apps = work / "apps"
    apps.mkdir()
    runtimes.install({case.runtime.name for case in cases}, apps)
    os.environ["SIDECAR_BINARY"] = shutil.copy(binary(), work)  # A rebuild must not change it in mid-run.
    outcomes: list[Outcome] = []
    for run in range(1, options.runs + 1):
        folders = work / f"run-{run}"
        for outcome in runner.run_all(cases, options.jobs, top, apps, folders):
            outcomes.append(outcome)
            progress = f"[{len(outcomes)}/{options.runs * len(cases)}] {outcome.case.name}"
            line = f"{progress}: {outcome.grade.value}: {outcome.verdict} ({outcome.measured})"
            if outcome.grade is not Grade.RIGHT:
                line += f"\n    logs and recording: {folders / outcome.case.name}"
            print(line, file=sys.stderr, flush=True)
    if options.save_recordings:
        print(recordings.save(outcomes[-len(cases) :], folders), file=sys.stderr)
    return outcomes


def main() -> int:
    options, cases = parse_options()
    if options.list:
        print("\n".join(f"{case.runtime.name} {case.scenario}" for case in cases))
        return 0
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    os.umask(0o022)  # The apps and the sidecar run as other users.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        binary()
        require_programs(cases)
        top = claim_machine()
    except (RuntimeError, OSError) as error:
        skipped = options.slice and isinstance(error, OSError)
        print(f"{'SKIPPED: ' * skipped}the verdict matrix cannot run here: {error}", file=sys.stderr)
        return 0 if skipped else 2

    work = Path(tempfile.mkdtemp(prefix="stillalive-matrix-"))
    work.chmod(0o755)
    os.environ["TMPDIR"] = tempfile.tempdir = str(work)
    try:
        outcomes = run_matrix(options, cases, top, work)
    except KeyboardInterrupt:
        print(f"interrupted; logs so far: {work}", file=sys.stderr)
        return 130
    finally:
        top.remove()
    print(report.render(outcomes))
    if failed := sum(outcome.grade is not Grade.RIGHT for outcome in outcomes):
        print(f"{failed} of {len(outcomes)} cases were wrong or did not run; logs: {work}", file=sys.stderr)
        return 1
    shutil.rmtree(work)
    return 0


if __name__ == "__main__":
    sys.exit(main())
