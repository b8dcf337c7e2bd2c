"""Medians, spread and ratios, as Markdown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

Samples = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Outcome:
    measure: str
    target: str
    measured: str
    met: bool


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(samples: Sequence[float]) -> str:
    return f"{number(median(samples))} ({number(min(samples))} to {number(max(samples))})"


def ratio(samples: Samples, other: str) -> float:
    """The median of each round's own ratio, which cancels what changed between rounds."""
    return median(ours / theirs for ours, theirs in zip(samples["stillalive"], samples[other], strict=True))


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def by_server(columns: Mapping[str, Samples]) -> None:
    servers = next(iter(columns.values()))
    table(
        ["Server", *columns],
        [[name, *(spread(column[name]) for column in columns.values())] for name in servers],
    )
