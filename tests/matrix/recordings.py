"""Saves a varied set of the sidecar's recordings, for the rule's tests to replay."""

import gzip
from pathlib import Path

from tests.matrix.case import Case, Grade, Outcome
from tests.matrix.scenarios import SCENARIOS

FOLDER = Path(__file__).parents[1] / "verdict" / "recordings"
BUDGET_BYTES = 950_000


def _packed(case: Case, folders: Path) -> bytes:
    return gzip.compress((folders / case.name / "recording.jsonl").read_bytes(), mtime=0)


def save(outcomes: list[Outcome], folders: Path) -> str:
    """Replaces the set: one recording of each scenario, then a second of each, while the budget lasts."""
    ran = [outcome.case for outcome in outcomes if outcome.grade is not Grade.NOT_RUN]
    ranked = []
    for turn, scenario in enumerate(SCENARIOS):
        cases = sorted((case for case in ran if case.scenario == scenario), key=lambda case: case.name)
        # Each scenario puts another runtime first.
        ranked += [
            ((index - turn) % len(cases), _packed(case, folders), case) for index, case in enumerate(cases)
        ]

    FOLDER.mkdir(parents=True, exist_ok=True)
    for old in FOLDER.glob("*.jsonl.gz"):
        old.unlink()
    size, saved = 0, []
    for _, packed, case in sorted(ranked, key=lambda entry: (entry[0], len(entry[1]))):
        if size + len(packed) <= BUDGET_BYTES:
            (FOLDER / f"{case.name}.{'lives' if case.must_live else 'dies'}.jsonl.gz").write_bytes(packed)
            size += len(packed)
            saved.append(case)
    left_out = sorted({case.scenario for case in ran} - {case.scenario for case in saved})
    return f"saved {len(saved)} recordings, {size} bytes; no room for: {', '.join(left_out) or 'none'}"
