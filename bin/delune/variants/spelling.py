"""The plainest spelling of a haplotype: SNPs and left-aligned indels against the reference."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import encode
from delune.kernel import kernel

_MISMATCH, _GAP_OPEN, _GAP_EXTEND = 4, 6, 1
_DIAGONAL, _DELETING, _INSERTING = range(3)


class Edit(NamedTuple):
    """Put `bases` in place of a 0-based, half-open span. Indels have no anchor base."""

    start: int
    end: int
    bases: str


def apply_edits(reference: str, start: int, end: int, edits: Iterable[Edit]) -> str:
    """The span `start` to `end`, with sorted edits that lie inside it and do not overlap."""
    pieces = []
    for edit in edits:
        pieces += [reference[start : edit.start], edit.bases]
        start = edit.end
    return "".join([*pieces, reference[start:end]])


def edits_between(original: str, allele: str, start: int = 0) -> list[Edit]:
    """The cheapest edits that turn `original`, which lies at `start`, into `allele`, with gaps leftmost."""
    whole, suffix = original, _shared(original[::-1], allele[::-1])
    original, allele = original[: len(original) - suffix], allele[: len(allele) - suffix]
    prefix = _shared(original, allele)
    if original == allele:
        return []
    if prefix == min(len(original), len(allele)) or len(original) == len(allele) == prefix + 1:
        return [Edit(start + prefix, start + len(original), allele[prefix:])]
    steps = _align(encode(original), encode(allele)).tolist()
    edits = [Edit(left, right, allele[first:last]) for left, right, first, last in reversed(steps)]
    for at in range(len(edits) - 1):
        edits[at : at + 2] = _into_repeat(whole, edits[at], edits[at + 1])
    return [Edit(start + left, start + right, bases) for left, right, bases in edits]


def _into_repeat(original: str, indel: Edit, snp: Edit) -> tuple[Edit, Edit]:
    """An indel and the SNP after it can swap at no cost. They do if that makes it a slip of the repeat that follows,
    so that the SNP is spelt as it is without the slip."""
    start, end, inserted = indel
    if end - start == len(inserted) or snp.start != end or snp.end - end != 1 or len(snp.bases) != 1:
        return indel, snp
    bases = inserted + snp.bases
    unit = bases[1:] or original[start + 1 : end + 1]
    if original[end + 1 : end + 2] != unit[0] or original[start] == unit[-1]:
        return indel, snp
    return Edit(start, start + 1, bases[0]), Edit(start + 1, end + 1, bases[1:])


def _shared(first: str, second: str) -> int:
    """The length of the common prefix."""
    for at, (one, other) in enumerate(zip(first, second)):
        if one != other:
            return at
    return min(len(first), len(second))


@kernel
def _align(original: np.ndarray, allele: np.ndarray) -> np.ndarray:
    """Global alignment with affine gaps. Each difference, right to left, is its span in both sequences."""
    cost = np.full((len(original) + 1, len(allele) + 1, 3), 1 << 28, np.int32)
    cost[0, 0, _DIAGONAL] = 0
    for i in range(len(original) + 1):
        for j in range(len(allele) + 1):
            if i and j:
                cost[i, j, _DIAGONAL] = _least(cost, i - 1, j - 1) + _MISMATCH * (original[i - 1] != allele[j - 1])
            if i:
                cost[i, j, _DELETING] = min(cost[i - 1, j, _DELETING], _least(cost, i - 1, j) + _GAP_OPEN) + _GAP_EXTEND
            if j:
                cost[i, j, _INSERTING] = (
                    min(cost[i, j - 1, _INSERTING], _least(cost, i, j - 1) + _GAP_OPEN) + _GAP_EXTEND
                )

    # Walking back from the right, a tie goes to the diagonal, which pushes gaps to the left.
    steps = np.empty((len(original) + len(allele), 4), np.int64)
    i, j, used = len(original), len(allele), 0
    while i or j:
        state, right, last = np.argmin(cost[i, j]), i, j
        while True:
            before = cost[i, j, state] - _GAP_EXTEND
            i, j = i - (state != _INSERTING), j - (state != _DELETING)
            if state == _DIAGONAL or cost[i, j, state] != before:
                break
        if state != _DIAGONAL or original[i] != allele[j]:
            steps[used] = (i, right, j, last)
            used += 1
    return steps[:used]


@kernel
def _least(cost: np.ndarray, i: int, j: int) -> int:
    return min(cost[i, j, 0], cost[i, j, 1], cost[i, j, 2])
