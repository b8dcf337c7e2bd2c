"""The demo's table."""

import math
import os
import sys
import textwrap
from collections.abc import Mapping, Sequence

from examples.demo.findings import PROBES, Finding, Sample

_WIDTH = 100
_BOLD, _DIM, _RED, _GREEN, _YELLOW = "1", "2", "31", "32", "33"
_STATE_COLOURS = {"healthy": _GREEN, "dead": _RED}


def _paint(text: str, style: str) -> str:
    return f"\033[{style}m{text}\033[0m" if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else text


def say(text: str = "") -> None:
    print(text, flush=True)


def heading(text: str) -> None:
    say(f"\n{_paint(text, _BOLD)}")


def _lag(seconds: float | None) -> str:
    if seconds is None:
        return f"{'-':>7} {'':8}"
    figure = f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"
    bar = "#" * min(round(2 * math.log10(max(seconds * 1000, 1))), 8)  # two marks for each power of ten
    return f"{figure:>7} {_paint(f'{bar:8}', _DIM)}"


class Table:
    """Prints every other second, and any second in which a probe would kill or readiness changes."""

    def __init__(self, thresholds: Mapping[str, int]) -> None:
        self._thresholds = thresholds
        self._was_ready = True
        self._explained: set[str] = set()

    def begin(self, title: str) -> None:
        heading(title)
        self._explained = {"healthy"}
        probes = "".join(f"{probe:12}" for probe in PROBES)
        say(_paint(f" time  sent/s  done/s      lag{'':11}{probes}{'its state':11}readiness", _DIM))

    def _verdict(self, sample: Sample, probe: str) -> str:
        failures, threshold = sample.failures[probe], self._thresholds[probe]
        if sample.kills[probe] or failures >= threshold:
            return _paint(f"{'KILL':12}", _RED)
        if failures:
            return _paint(f"{f'fail {failures}/{threshold}':12}", _YELLOW)
        return _paint(f"{'pass':12}", _GREEN)

    def add(self, sample: Sample) -> None:
        is_news = any(sample.kills.values()) or sample.ready != self._was_ready
        self._was_ready = sample.ready
        if sample.second % 2 and not is_news and sample.state in self._explained:
            return
        say(
            f"{sample.second:3} s  {sample.sent:6}  {sample.answered:6}  {_lag(sample.lag_seconds)}  "
            + "".join(self._verdict(sample, probe) for probe in PROBES)
            + _paint(f"{sample.state:11}", _STATE_COLOURS.get(sample.state, _YELLOW))
            + (_paint("ready", _GREEN) if sample.ready else _paint("drained", _YELLOW))
        )
        if sample.state not in self._explained:
            self._explained.add(sample.state)
            text = f'stillalive: "{sample.message}"'
            say(_paint(textwrap.fill(text, _WIDTH, initial_indent=" " * 7, subsequent_indent=" " * 7), _DIM))


def conclude(findings: Mapping[str, Sequence[Finding]]) -> None:
    for title, group in findings.items():
        heading(title)
        for finding in group:
            say(f"  {finding.text}" + ("" if finding.expected else _paint("  <- NOT AS EXPECTED", _RED)))
