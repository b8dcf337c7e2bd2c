"""Each cell's latest outcome, kept in a file so that some cells can be run again."""

import json
from dataclasses import asdict
from pathlib import Path

from tests.matrix.cell import CELLS, Cell, Grade, Outcome


class Results:
    """With no path, nothing is read or saved."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._entries = json.loads(path.read_text()) if path and path.exists() else {}

    def add(self, cell: Cell, outcome: Outcome, binary: str) -> None:
        """`binary` names the build. A wrong verdict of the same build is remembered, so no rerun hides it."""
        old = self._entries.get(cell.name)
        was_wrong = (
            bool(old) and old["binary"] == binary and (old["was_wrong"] or old["grade"] == Grade.WRONG)
        )
        self._entries[cell.name] = {**asdict(outcome), "binary": binary, "was_wrong": was_wrong}
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            draft = self._path.with_suffix(".new")
            draft.write_text(json.dumps(self._entries, indent=1))
            draft.replace(self._path)

    def outcomes(self, cells: list[Cell] = CELLS) -> list[tuple[Cell, Outcome]]:
        return [
            (cell, Outcome(Grade(e["grade"]), e["restarted"], e["clock"], e["seconds"], e["measured"]))
            for cell in cells
            if (e := self._entries.get(cell.name))
        ]

    def notes(self, cells: list[Cell]) -> list[str]:
        """What a reader of the tables must know besides."""
        entries = {c.name: self._entries[c.name] for c in cells if not c.twin and c.name in self._entries}
        notes = []
        if len(binaries := {entry["binary"] for entry in entries.values()}) > 1:
            notes.append(f"These outcomes come from {len(binaries)} builds.")
        if names := [name for name, e in entries.items() if e["was_wrong"] and e["grade"] != Grade.WRONG]:
            notes.append(f"Wrong in an earlier run of the same build: {', '.join(names)}.")
        return notes
