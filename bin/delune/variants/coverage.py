"""How sure it is that the sample has the reference at each base: what gVCF blocks and the mask are made from."""

from math import log10
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASE_INDEX
from delune.kernel import kernel
from delune.reads.counts import ALIGNED, DELETED, DELETIONS, INSERTIONS, Counts

MAX_GQ = 99


class Coverage(NamedTuple):
    """For each base, the depth, and the PL of one and of two copies of another allele. Its GQ is the lesser PL."""

    depth: np.ndarray  # int32
    one_copy: np.ndarray  # uint8
    two_copies: np.ndarray  # uint8


class Verdicts(NamedTuple):
    """What the networks judged: sorted, disjoint spans, and the Phred-scaled confidence in each call."""

    spans: np.ndarray
    confidence: np.ndarray


def coverage_of(counts: Counts, error: float) -> Coverage:
    """Binomial likelihoods of the reads that show the reference and those that show the commonest other allele."""
    size = len(counts.reference)
    coverage = Coverage(np.empty(size, np.int32), np.empty(size, np.uint8), np.empty(size, np.uint8))
    _fill(counts.reference, counts.table, coverage, 10 * log10(2 * (1 - error)), -10 * log10(2 * error))
    return coverage


@kernel
def _fill(reference: np.ndarray, table: np.ndarray, coverage: Coverage, agreeing: float, differing: float) -> None:
    depth, one_copy, two_copies = coverage
    for position in range(len(reference)):
        matches = table[position, 0, ALIGNED] + table[position, 1, ALIGNED]
        deleted = table[position, 0, DELETED] + table[position, 1, DELETED]
        depth[position] = matches + deleted
        other = max(
            table[position, 0, INSERTIONS] + table[position, 1, INSERTIONS],
            table[position, 0, DELETIONS] + table[position, 1, DELETIONS],
        )
        matches -= other
        for base in range(4):
            reads = table[position, 0, base] + table[position, 1, base]
            matches, other = matches - reads, max(other, reads)
        # A deletion is judged at its anchor. Beneath one that most reads have, the reference is not there to call.
        if deleted > matches or BASE_INDEX[reference[position]] == 4:
            matches = 0
        one_copy[position] = min(MAX_GQ, max(0, int(matches * agreeing - other * differing)))
        two_copies[position] = min(MAX_GQ, max(0, int((matches - other) * (agreeing + differing))))


@kernel
def apply_verdicts(coverage: Coverage, verdicts: Verdicts) -> None:
    """A network's confidence replaces that of the counts, up to what the depth would give if every read agreed."""
    depth, one_copy, two_copies = coverage
    spans, confidence = verdicts
    for span in range(len(spans)):
        for position in range(spans[span, 0], spans[span, 1]):
            # A lone base that most reads lack is more likely under a long deletion than in a repeat.
            if two_copies[position] or spans[span, 1] - spans[span, 0] > 1:
                one_copy[position] = min(MAX_GQ, int(confidence[span]), 3 * depth[position])
                two_copies[position] = max(two_copies[position], one_copy[position])
