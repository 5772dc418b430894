"""The tables of metrics as CSV, and as text for the terminal."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields
from pathlib import Path

from delune.benchmark.scores import EVERYWHERE, Counts, Score, Threshold
from delune.benchmark.strata import NOT_LOW_COMPLEXITY
from delune.errors import DeluneError

Cell = str | int | float | None

_COUNTS = [field.name for field in fields(Counts)]
_MEASURES = [*_COUNTS, "precision", "recall", "f1"]
_FORMULA = r"(?='*[=+\-@])"  # A spreadsheet would run such a cell, unless an apostrophe leads it.


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([columns, *([_text(cell) for cell in row] for row in rows)])


def _text(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return re.sub(f"^{_FORMULA}", "'", cell)
    return round(cell, 6) if isinstance(cell, float) else cell


def read_csv(path: Path, required: Sequence[str]) -> list[dict[str, str]]:
    """Rows by column name. Every cell stays text, so a stratum may be called 007 or NA."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.DictReader(file, restval="")
        if missing := [name for name in required if name not in (table.fieldnames or [])]:
            raise DeluneError(f"{path}: has no column {missing[0]}. Check that it is a benchmark's table.")
        return [{name: re.sub(f"^'{_FORMULA}", "", row[name]) for name in row if name} for row in table]


def _measures(counts: Counts) -> list[Cell]:
    return [*astuple(counts), counts.precision, counts.recall, counts.f1]


def _counts(row: dict[str, str]) -> Counts:
    return Counts(*(int(row[name]) for name in _COUNTS))


def write_scores(path: Path, scores: Iterable[Score]) -> None:
    write_csv(path, ["subset", "type", "filter", *_MEASURES], ([*row[:3], *_measures(row.counts)] for row in scores))


def read_scores(path: Path) -> list[Score]:
    rows = read_csv(path, ["subset", "type", "filter", *_COUNTS])
    return [Score(row["subset"], row["type"], row["filter"], _counts(row)) for row in rows]


def write_thresholds(path: Path, thresholds: Iterable[Threshold]) -> None:
    write_csv(path, ["type", "qual", *_MEASURES], ([*row[:2], *_measures(row.counts)] for row in thresholds))


def read_thresholds(path: Path) -> list[Threshold]:
    rows = read_csv(path, ["type", "qual", *_COUNTS])
    return [Threshold(row["type"], float(row["qual"]), _counts(row)) for row in rows]


def printed(scores: Sequence[Score]) -> str:
    """The passing calls' scores, with and without low-complexity regions."""
    lines = []
    for subset, title in ((EVERYWHERE, "Confident regions"), (NOT_LOW_COMPLEXITY, "Without low complexity")):
        lines += ["", _line(title, ["truth", "found", "missed", "false", "precision", "recall", "F1"])]
        for _, name, _, counts in (row for row in scores if row.subset == subset and row.filter == "PASS"):
            numbers = [f"{n:,}" for n in (counts.truth_tp + counts.fn, counts.truth_tp, counts.fn, counts.fp)]
            shares = ["-" if x is None else f"{x:.4f}" for x in (counts.precision, counts.recall, counts.f1)]
            lines.append(_line(f"  {name}", numbers + shares))
    return "\n".join(lines[1:])


def _line(title: str, cells: Sequence[str]) -> str:
    return f"{title:<22}" + "".join(f"{cell:>11}" for cell in cells)
