"""The ExtraHaplotype safeguard, from the alleles that molecules carry at several SNPs.

In a diploid, the reads with the reference allele of a heterozygous SNP are one haplotype, and agree at every other SNP.
Where other SNPs divide them evenly, they are two, and the reads with the alternative allele are a third.

Errors divide reads too, and so do the many ways to align one tandem repeat. So each division must be seen twice, far
apart, on the same reads.
"""

from typing import NamedTuple

import numpy as np

from delune.kernel import kernel
from delune.reads.snps import SnpReads

_NEIGHBOURS = 300  # SNPs on each side that one is compared with
_MIN_READS = 4  # of a haplotype
_MIN_SHARED = 14  # Fewer reads agree at two SNPs by chance more than once in a thousand times.
_MAX_STRAYS = 0.2  # for each read of a haplotype
_MIN_PART = 0.3  # of the reads that are divided
_MIN_PART_OF_ALLELE = 0.2  # of all the reads with that allele, some of which do not reach the other SNP
_MIN_DISTANCE = 10  # Closer SNPs may be one error.
_UNSEEN = 2
# How a SNP stands to another. DIVIDED_APART: and the reads with its alternative allele do not reach the other.
_UNRELATED, _LINKED, _DIVIDED, _DIVIDED_APART = range(4)


class Linkage(NamedTuple):
    """Masks over the SNPs."""

    linked: np.ndarray  # It divides the reads as another does, which errors seldom do.
    extra: np.ndarray  # Its alternative allele is a third haplotype's.


class _Rows(NamedTuple):
    positions: np.ndarray
    bounds: np.ndarray  # The rows from `bounds[snp]` to `bounds[snp + 1]` are a SNP's.
    molecules: np.ndarray  # numbered from 0
    alleles: np.ndarray


def link(reads: SnpReads, far: int) -> Linkage:
    """`far` is in bases, and should be more than most tandem repeats that the reads can span."""
    bounds = np.searchsorted(reads.snps, np.arange(len(reads.positions) + 1))
    rows = _Rows(reads.positions, bounds, np.unique(reads.molecules, return_inverse=True)[1], reads.alleles)
    relations, linked = _relate(rows)
    return Linkage(linked, _third_haplotypes(rows, relations, max(far, _MIN_DISTANCE)))


@kernel
def _relate(rows: _Rows) -> tuple[np.ndarray, np.ndarray]:
    """How each SNP stands to each neighbour, in column `_NEIGHBOURS + neighbour - snp`, and the mask of linked SNPs."""
    positions, bounds, molecules, alleles = rows
    held, last = np.full(len(molecules), _UNSEEN), np.zeros(len(molecules), np.int64)
    totals, table = np.zeros((len(positions), 2), np.int64), np.zeros((3, 2), np.int64)
    for snp in range(len(positions)):
        for row in range(bounds[snp], bounds[snp + 1]):
            totals[snp, alleles[row]] += 1
            last[molecules[row]] = snp
    relations, linked = np.zeros((len(positions), 2 * _NEIGHBOURS + 1), np.uint8), np.zeros(len(positions), np.bool_)
    for snp in range(len(positions)):
        furthest = snp
        for row in range(bounds[snp], bounds[snp + 1]):
            held[molecules[row]] = alleles[row]
            furthest = max(furthest, last[molecules[row]])
        for other in range(snp + 1, min(furthest, snp + _NEIGHBOURS) + 1):
            table[0, 0] = table[0, 1] = table[1, 0] = table[1, 1] = 0
            for row in range(bounds[other], bounds[other + 1]):
                table[held[molecules[row]], alleles[row]] += 1
            neither, second, first, both = table[0, 0], table[0, 1], table[1, 0], table[1, 1]
            ahead = _relation(neither, second, first, both, totals[snp, 0], totals[snp, 1])
            behind = _relation(neither, first, second, both, totals[other, 0], totals[other, 1])
            relations[snp, _NEIGHBOURS + other - snp], relations[other, _NEIGHBOURS + snp - other] = ahead, behind
            if ahead == _LINKED and positions[other] - positions[snp] >= _MIN_DISTANCE:
                linked[snp] = linked[other] = True
        for row in range(bounds[snp], bounds[snp + 1]):
            held[molecules[row]] = _UNSEEN
    return relations, linked


@kernel
def _relation(neither: int, theirs: int, own: int, both: int, references: int, alternatives: int) -> int:
    """From the reads with the alternative allele at neither SNP, at one, and at both, and this SNP's totals."""
    if _agree(neither, theirs, own, both):
        return _LINKED if neither + theirs + own + both >= _MIN_SHARED else _UNRELATED
    even = min(neither, theirs) >= max(_MIN_READS, _MIN_PART * (neither + theirs), _MIN_PART_OF_ALLELE * references)
    if not even or min(own, both) > _MAX_STRAYS * max(own, both):
        return _UNRELATED
    return _DIVIDED_APART if own + both <= _MAX_STRAYS * alternatives else _DIVIDED


@kernel
def _agree(neither: int, second: int, first: int, both: int) -> bool:
    together, opposite = min(neither, both), min(first, second)
    strays = first + second if together > opposite else neither + both
    return max(together, opposite) >= _MIN_READS and strays <= _MAX_STRAYS * max(together, opposite)


@kernel
def _third_haplotypes(rows: _Rows, relations: np.ndarray, far: int) -> np.ndarray:
    """The divided SNPs that lie between their dividers, or whose reads end short of them, as a paralogue's do.

    The former must be linked to one like them far away, which a single repeat's SNPs are not.
    """
    positions, count = rows.positions, len(rows.positions)
    apart, between = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    held, dividers = np.zeros(len(rows.molecules), np.int64), np.empty(2 * _NEIGHBOURS, np.int64)
    for snp in range(count):
        found = absent = 0
        for column in range(2 * _NEIGHBOURS + 1):
            if relations[snp, column] >= _DIVIDED:
                dividers[found] = snp + column - _NEIGHBOURS
                found, absent = found + 1, absent + (relations[snp, column] == _DIVIDED_APART)
        partner = 0
        for index in range(found):
            while partner < found and positions[dividers[partner]] < positions[dividers[index]] + far:
                partner += 1
            if partner < found and _divide_alike(rows, snp, dividers[index], dividers[partner], held):
                apart[snp], between[snp] = absent >= 2, dividers[0] < snp < dividers[found - 1]
                break
    extra = np.zeros(count, np.bool_)
    for snp in range(count):
        if not (apart[snp] or between[snp]):
            continue
        for other in range(max(0, snp - _NEIGHBOURS), min(count, snp + _NEIGHBOURS + 1)):
            if relations[snp, _NEIGHBOURS + other - snp] == _LINKED and (apart[other] or between[other]):
                extra[snp] |= abs(positions[other] - positions[snp]) >= (_MIN_DISTANCE if apart[snp] else far)
    return extra


@kernel
def _divide_alike(rows: _Rows, snp: int, first: int, second: int, held: np.ndarray) -> bool:
    """Whether two SNPs agree among the reads with a third's reference allele. `held` is all 0, before and after."""
    _, bounds, molecules, alleles = rows
    table = np.zeros((4, 2), np.int64)
    for row in range(bounds[snp], bounds[snp + 1]):
        held[molecules[row]] = 1 - alleles[row]
    for row in range(bounds[first], bounds[first + 1]):
        held[molecules[row]] *= 2 + alleles[row]
    for row in range(bounds[second], bounds[second + 1]):
        table[held[molecules[row]], alleles[row]] += 1
    for row in range(bounds[snp], bounds[snp + 1]):
        held[molecules[row]] = 0
    return _agree(table[2, 0], table[2, 1], table[3, 0], table[3, 1])
