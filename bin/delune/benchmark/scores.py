"""Counts, and the precision, recall and F1 that follow from them."""

from dataclasses import astuple, dataclass
from typing import NamedTuple

EVERYWHERE = "*"


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True)
class Counts:
    """The two sets may spell a match with different numbers of variants, so each has its own true positives."""

    truth_tp: int = 0
    fn: int = 0
    query_tp: int = 0
    fp: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other))))

    @property
    def precision(self) -> float | None:
        return ratio(self.query_tp, self.query_tp + self.fp)

    @property
    def recall(self) -> float | None:
        return ratio(self.truth_tp, self.truth_tp + self.fn)

    @property
    def f1(self) -> float | None:
        """None only if there is nothing to count: to miss every variant scores 0."""
        if self.precision is None and self.recall is None:
            return None
        precision, recall = self.precision or 0.0, self.recall or 0.0
        return ratio(2 * precision * recall, precision + recall) or 0.0


class Score(NamedTuple):
    """A row of the table of metrics."""

    subset: str  # EVERYWHERE, or a stratum's name
    type: str  # Overall, SNP, Indel, Insertion or Deletion
    filter: str  # ALL or PASS
    counts: Counts


class Threshold(NamedTuple):
    """The score of the passing calls with a QUAL of `qual` or more."""

    type: str
    qual: float
    counts: Counts
