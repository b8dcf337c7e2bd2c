"""Overloads a real Node app, then hangs it, and shows what httpGet, tcpSocket and stillalive would each do.

Exits with 1 unless httpGet kills the busy app, tcpSocket misses the hang, stillalive does neither,
readiness drains and returns, and the function that hung is named.
SIDECAR_BINARY names a program to use instead of building one.
"""

import argparse
import contextlib
import json
import signal
import sys
from dataclasses import asdict
from pathlib import Path

from examples.demo import display
from examples.demo.findings import findings
from examples.demo.scenario import SPEED_UP, Scenario


def _note_signals() -> list[int]:
    """Signals are only noted, so that none cuts a start or the clean-up short."""
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: received.append(number))
    return received


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/demo", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save each second's measurements")
    output = parser.parse_args().json
    if output and (output.is_dir() or not output.parent.is_dir()):
        parser.error(f"--json: {output} must name a file in a folder that exists")

    signals = _note_signals()
    try:
        with contextlib.ExitStack() as stack:
            scenario = Scenario(stack, lambda: bool(signals))
            scenario.run()
    except Exception as error:
        reason = "interrupted" if signals else error
        print(f"\ndemo: {reason}; everything it started has been stopped", file=sys.stderr)
        return 130 if signals else 1

    found = findings(scenario.samples, scenario.hung_calls)
    display.conclude(found)
    if output:
        series = [asdict(sample) for sample in scenario.samples]
        record = {"capacity": scenario.capacity, "speed_up": SPEED_UP, "seconds": series}
        output.write_text(json.dumps(record, indent=1) + "\n")
    return 0 if all(finding.expected for group in found.values() for finding in group) else 1


sys.exit(main())
