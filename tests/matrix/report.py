"""The results as Markdown tables."""

from collections.abc import Callable

from tests.matrix.case import Grade, Outcome
from tests.matrix.runtimes import RUNTIMES
from tests.matrix.scenarios import SCENARIOS

PROBES: dict[str, Callable[[Outcome], bool]] = {
    "stillalive": lambda outcome: outcome.grade is Grade.WRONG,
    "httpGet": lambda outcome: outcome.http_get_kills == outcome.case.must_live,
    "tcpSocket": lambda outcome: outcome.tcp_socket_kills == outcome.case.must_live,
}


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _wrong(probe: str, outcomes: list[Outcome]) -> str:
    ran = [outcome for outcome in outcomes if outcome.grade is not Grade.NOT_RUN]
    return f"{sum(map(PROBES[probe], ran))} of {len(ran)}"


def _cell(outcomes: list[Outcome]) -> str:
    """The worst of the runs: a wrong verdict, or else the slowest death."""
    for outcome in outcomes:
        if outcome.grade is not Grade.RIGHT:
            return f"{outcome.grade.value} {outcome.verdict}".strip()
    verdicts = [outcome.verdict for outcome in outcomes]
    return max(verdicts, key=lambda verdict: float(verdict.partition(" ")[2] or 0), default="")


def _matrix(title: str, outcomes: list[Outcome]) -> str:
    runtimes = [each for each in RUNTIMES if any(outcome.case.runtime == each for outcome in outcomes)]
    rows = [[title, *(runtime.name for runtime in runtimes), "httpGet wrong", "tcpSocket wrong"]]
    for scenario in SCENARIOS:
        if row := [outcome for outcome in outcomes if outcome.case.scenario == scenario]:
            cells = [_cell([each for each in row if each.case.runtime == runtime]) for runtime in runtimes]
            rows.append([scenario, *cells, _wrong("httpGet", row), _wrong("tcpSocket", row)])
    return _table(rows)


def render(outcomes: list[Outcome]) -> str:
    live = [outcome for outcome in outcomes if outcome.case.must_live]
    hung = [outcome for outcome in outcomes if not outcome.case.must_live]
    tables = [_matrix(title, part) for title, part in [("Must live", live), ("Must die", hung)] if part]
    totals = [[probe, _wrong(probe, live), _wrong(probe, hung)] for probe in PROBES]
    return "\n\n".join([*tables, _table([["Probe", "Live apps killed", "Hangs missed"], *totals])])
