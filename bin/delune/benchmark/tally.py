"""Judged variants counted by kind and verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from delune.benchmark.judging import FILTERS, WRONG, Judged, Judgement, Verdict
from delune.benchmark.kinds import TYPES
from delune.benchmark.scores import Counts, Score, Threshold
from delune.genome.regions import overlapping

TRUTH, CALLS = 0, 1
_THRESHOLDS = 200


@dataclass
class Tally:
    """The variants of one subset of the genome."""

    size: int = 0
    confident_size: int = 0
    cells: Counter[tuple[int, str, int, int]] = field(default_factory=Counter)  # By side, filter, verdict and kind.

    def add(self, judgement: Judgement, intervals: np.ndarray | None = None, inverted: bool = False) -> None:
        """Count a contig's variants: all, those that touch `intervals`, or if `inverted` those that do not."""
        for side, judged in enumerate(judgement[:2]):
            chosen = slice(None) if intervals is None else overlapping(intervals, *judged[:2]) != inverted
            for name, verdicts in zip(FILTERS, judged.verdicts):
                codes = judged.kinds[chosen].astype(np.int32) << 3 | verdicts[chosen]
                for code, number in zip(*np.unique(codes, return_counts=True)):
                    self.cells[side, name, int(code & 7), int(code >> 3)] += int(number)

    def count(self, side: int, filter_name: str, verdicts: Sequence[Verdict], *masks: int) -> int:
        """The variants with one of `verdicts` and a bit from each of `masks`."""
        return sum(
            number
            for (cell_side, name, verdict, kind), number in self.cells.items()
            if cell_side == side and name == filter_name and verdict in verdicts and all(kind & mask for mask in masks)
        )

    def counts(self, filter_name: str, mask: int) -> Counts:
        outcomes = [Verdict.TRUE], WRONG
        return Counts(*(self.count(side, filter_name, each, mask) for side in (TRUTH, CALLS) for each in outcomes))


def scores_of(tallies: dict[str, Tally]) -> list[Score]:
    return [
        Score(subset, name, filter_name, tally.counts(filter_name, mask))
        for subset, tally in tallies.items()
        for name, mask in TYPES.items()
        for filter_name in FILTERS
    ]


def thresholds_of(judgements: Sequence[Judgement]) -> Iterator[Threshold]:
    """Scores at every QUAL that occurs, or at _THRESHOLDS quantiles if more do."""
    truth, calls = [each.truth for each in judgements], [each.calls for each in judgements]
    for name, mask in TYPES.items():
        found, true, false = (
            _quals(side, verdicts, mask)
            for side, verdicts in ((truth, [Verdict.TRUE]), (calls, [Verdict.TRUE]), (calls, WRONG))
        )
        total = len(found) + len(_quals(truth, WRONG, mask))
        for qual in _levels(true, false):
            truth_tp, query_tp, fp = (len(quals) - int(np.searchsorted(quals, qual)) for quals in (found, true, false))
            yield Threshold(name, float(qual), Counts(truth_tp, total - truth_tp, query_tp, fp))


def _quals(contigs: Sequence[Judged], verdicts: Sequence[Verdict], mask: int) -> np.ndarray:
    parts = [each.quals[np.isin(each.verdicts[-1], verdicts) & (each.kinds & mask != 0)] for each in contigs]
    return np.sort(np.concatenate([np.empty(0), *parts]))


def _levels(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    """Half of the quantiles are the false calls', which are few and low, and lie where the best threshold does."""
    levels = np.union1d(true, false)
    if len(levels) > _THRESHOLDS:
        shares = np.linspace(0, 1, _THRESHOLDS // 2)
        levels = np.concatenate([np.quantile(quals, shares, method="lower") for quals in (true, false) if len(quals)])
    return np.union1d(levels, [0])
