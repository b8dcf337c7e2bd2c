#!/usr/bin/python3
"""Draws the series that scripts/e2e --ingress recorded.

scripts/plot_incident.py docs/incident.csv > docs/incident.svg
"""

import argparse
import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass

Series = dict[str, list[float]]

WIDTH, LEFT, TOP = 880, 64, 62
PANEL_WIDTH, COLUMN_GAP, ROW_GAP = 252, 24, 38
MUTED, GRID = "#59636e", "#d8dee4"
SMOOTHING_SECONDS = 5


@dataclass(frozen=True)
class Row:
    title: str
    height: int
    columns: tuple[str, ...]


ROWS = (
    Row("Requests a second: sent (grey), answered", 120, ("sent", "ok")),
    Row("Ready pods", 40, ("ready",)),
    Row("Restarts", 40, ("restarts",)),
)
ARMS = {
    "original": ("Original", "#cf222e"),
    "inject": ("inject", "#9a6700"),
    "shed": ("inject --shed", "#0969da"),
}


def smoothed(values: list[float]) -> list[float]:
    windows = (values[max(0, end - SMOOTHING_SECONDS) : end] for end in range(1, len(values) + 1))
    return [sum(window) / len(window) for window in windows]


def read(path: str) -> dict[str, Series]:
    arms: dict[str, Series] = {arm: {} for arm in ARMS}
    with open(path, newline="") as file:
        for line in csv.DictReader(file):
            series = arms[line.pop("arm")]
            for column, value in line.items():
                series.setdefault(column, []).append(float(value))
    for series in arms.values():
        series["answered"] = [sum(series["ok"]) / sum(series["sent"])]
        series.update(sent=smoothed(series["sent"]), ok=smoothed(series["ok"]))
    return arms


def round_up(value: float) -> int:
    step = 10 if value > 10 else 2
    return max(step, math.ceil(value / step) * step)


def text(x: float, y: float, content: str, style: str = "", colour: str = MUTED) -> str:
    return f'<text x="{x:g}" y="{y:g}" fill="{colour}" {style}>{content}</text>'


def panel(row: Row, series: Series, colour: str, ceiling: int, labelled: bool) -> Iterator[str]:
    step = PANEL_WIDTH / len(series["second"])

    def line(values: list[float], stroke: str) -> str:
        points = (
            f"{at * step:.1f},{row.height * (1 - value / ceiling):.1f}" for at, value in enumerate(values)
        )
        return f'<polyline points="{" ".join(points)}" fill="none" stroke="{stroke}" stroke-width="1.5"/>'

    yield text(0, -9, row.title)
    for share in (0, 0.5, 1):
        y = row.height * (1 - share)
        yield f'<path d="M0 {y:g}h{PANEL_WIDTH}" stroke="{GRID}"/>'
        if labelled:
            yield text(-8, y + 4, f"{ceiling * share:g}", 'text-anchor="end"')
    for column in row.columns:
        yield line(series[column], "#9198a1" if column == "sent" else colour)


def draw(arms: dict[str, Series]) -> Iterator[str]:
    height = TOP + sum(row.height + ROW_GAP for row in ROWS)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="12" role="img">'
    )
    yield "<title>Answers of two overloaded pods behind Traefik, without and with stillalive</title>"
    yield '<rect width="100%" height="100%" fill="white"/>'
    for index, (arm, (title, colour)) in enumerate(ARMS.items()):
        series, x, y = arms[arm], LEFT + index * (PANEL_WIDTH + COLUMN_GAP), TOP
        heading = f"{title}: {series['answered'][0]:.0%} answered"
        yield text(x, 26, heading, 'font-size="16" font-weight="bold"', colour)
        for row in ROWS:
            ceiling = round_up(max(max(each[column]) for each in arms.values() for column in row.columns))
            yield f'<g transform="translate({x} {y})">'
            yield from panel(row, series, colour, ceiling, labelled=index == 0)
            yield "</g>"
            y += row.height + ROW_GAP
        seconds = len(series["second"])
        for second in range(0, seconds, 60):
            yield text(
                x + PANEL_WIDTH * second / seconds, y - ROW_GAP + 18, f"{second} s", 'text-anchor="middle"'
            )
    yield "</svg>"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", help="a CSV file from scripts/e2e")
    print(*draw(read(parser.parse_args().series)), sep="\n")
