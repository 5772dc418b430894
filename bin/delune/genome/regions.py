"""Sets of intervals on the reference, and the BED files that hold them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xopen import xopen

from delune.errors import DeluneError

NOTHING = np.empty((0, 2), np.int64)
_BED_LINE = re.compile(r"""\s*"?([^\s",;]+)"?[\s,;]+"?(\d+)"?[\s,;]+"?(\d+)"?(?:$|[\s;]|,(?!\d{3}\b)|,\d+\s*$)""")
# A word and two numbers, or three cells of which the last is a number, or the middle one with a word after it.
_NO_TITLE = re.compile(
    r"""\s*\S+?[\s",;:]+-?\d[\d.,eE+]*[\s",;-]+\d|\s*[^\s,;]+([\t,;])(?:[^\t,;]*\1\d+\b|\d+\1[^\s,;])"""
)


@dataclass(frozen=True)
class Regions:
    """For each contig, an (n, 2) array of sorted, disjoint, 0-based, half-open intervals."""

    intervals: dict[str, np.ndarray]

    @classmethod
    def of(cls, spans: Iterable[tuple[str, int, int]]) -> "Regions":
        by_contig = defaultdict(list)
        for contig, start, end in spans:
            if start < end:
                by_contig[contig].append((start, end))
        return cls({contig: union(np.array(pairs, np.int64)) for contig, pairs in by_contig.items()})

    def within(self, contig: str, start: int, end: int) -> np.ndarray:
        """The intervals, cut to a span."""
        intervals = self.intervals.get(contig, NOTHING)
        first, last = np.searchsorted(intervals[:, 1], start, "right"), np.searchsorted(intervals[:, 0], end)
        return intervals[first:last].clip(start, end)

    def cut_to(self, lengths: dict[str, int]) -> "Regions":
        return Regions({contig: self.within(contig, 0, lengths[contig]) for contig in self.intervals})

    def end_before(self, contig: str, position: int) -> int:
        """Where the intervals last end, up to `position`; or 0."""
        intervals = self.intervals.get(contig, NOTHING)
        count = np.searchsorted(intervals[:, 0], position)
        return min(position, int(intervals[count - 1, 1])) if count else 0

    def contain(self, contig: str, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Whether each span lies wholly inside one interval."""
        return contained(self.intervals.get(contig, NOTHING), starts, ends)


def union(intervals: np.ndarray) -> np.ndarray:
    """Sort (n, 2) intervals, and join those that overlap or touch."""
    if not len(intervals):
        return NOTHING
    starts, ends = intervals[np.argsort(intervals[:, 0], kind="stable")].T
    ends = np.maximum.accumulate(ends)
    gaps = starts[1:] > ends[:-1]
    return np.column_stack([starts[np.append(True, gaps)], ends[np.append(gaps, True)]])


def complement(intervals: np.ndarray, start: int, end: int) -> np.ndarray:
    """What the sorted, disjoint `intervals` leave of a span that holds them."""
    gaps = np.concatenate([[start], intervals.ravel(), [end]]).reshape(-1, 2)
    return gaps[gaps[:, 0] < gaps[:, 1]]


def contained(intervals: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each span lies wholly inside one of the sorted, disjoint `intervals`."""
    return ends <= np.append(-1, intervals[:, 1])[np.searchsorted(intervals[:, 0], starts, "right")]


def overlapping(intervals: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether each span shares a base with one of the sorted, disjoint `intervals`."""
    return starts < np.append(-1, intervals[:, 1])[np.searchsorted(intervals[:, 0], ends)]


def holding(intervals: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Whether each position is in one of the sorted, disjoint `intervals`."""
    return np.searchsorted(intervals.ravel(), positions, "right") & 1 == 1


def mask_of(intervals: np.ndarray, size: int) -> np.ndarray:
    edges = np.concatenate([[0], union(intervals).clip(0, size).ravel(), [size]])
    return np.repeat(np.arange(len(edges) - 1) & 1 == 1, np.diff(edges))


def intervals_of(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def read_bed(path: Path) -> Regions:
    return Regions.of(row[:3] for row in bed_rows(path))


def bed_rows(path: Path) -> list[tuple[str, int, int, str]]:
    """The contig, start, end and rest of each line. Comments, `track` lines and titles at the top are skipped."""
    spans: list[tuple[str, int, int, str]] = []
    try:
        with xopen(path, encoding="utf-8-sig", threads=0) as lines:
            for number, line in enumerate(lines, 1):
                if re.match(r"""[\s",;]*($|#|track\s|browser\s)""", line):
                    continue
                fields = _BED_LINE.match(line)
                if fields and int(fields[2]) <= int(fields[3]):
                    spans.append(
                        (fields[1], int(fields[2]), int(fields[3]), line[fields.end(3) :].lstrip('"').rstrip())
                    )
                elif spans or _NO_TITLE.match(line[:200]):
                    raise DeluneError(
                        f"{path}: line {number} ({line.strip()[:60]!r}) is not a BED interval. "
                        "Give a contig, a start and a later end, as whole numbers separated by tabs."
                    )
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise DeluneError(f"{path}: cannot be read as a BED file ({error}). Give it as UTF-8 text.") from error
    if not spans:
        raise DeluneError(f"{path}: has no intervals. Give a contig, a start and an end on each line.")
    return spans
