"""Allele lists: what the reads show at a site, which is all that Clair3's decoder may call."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASE_INDEX, BASE_LETTER, BASES, decode
from delune.reads.counts import ALIGNED, DELETED, FORWARD, LENGTH, NEXT, REVERSE, SEQUENCE, Counts

LONGEST_INDEL, LONGEST_INDEL_ON_REQUEST = 50, 100_000


class AlleleList(NamedTuple):
    """Each dict gives reads by sequence. The decoder breaks ties by their order."""

    base: str  # the reference's
    depth: int
    reference_reads: int
    substitutions: dict[str, int]
    insertions: dict[str, int]  # the bases after the anchor
    deletions: dict[str, int]  # likewise
    # Only for Illumina: insertions after a base that is not the reference's, with that base.
    anchored_insertions: Mapping[str, int] = {}


def list_alleles(
    reference: np.ndarray,
    position: int,
    depth: int,
    bases: Mapping[str, int],
    insertions: Mapping[str, int],
    deletions: Mapping[int, int],
    longest: int = LONGEST_INDEL,
) -> AlleleList:
    """Sort by length and then by sequence, so that no tie depends on the order of the reads.

    `bases` includes the reads that anchor an indel, and `deletions` is by length.
    """
    own = chr(reference[position])
    following = decode(reference[position + 1 : position + 1 + min(longest, max(deletions, default=0))])
    inserted = sorted(insertions, key=lambda sequence: (len(sequence), sequence))
    return AlleleList(
        own,
        depth,
        max(0, bases.get(own, 0) - sum(insertions.values()) - sum(deletions.values())),
        {base: bases[base] for base in BASES if base != own and bases.get(base)},
        {sequence: insertions[sequence] for sequence in inserted if len(sequence) <= longest},
        {following[:length]: deletions[length] for length in sorted(deletions) if length <= len(following)},
    )


def pileup_alleles(counts: Counts, position: int, mpileup: bool = False, longest: int = LONGEST_INDEL) -> AlleleList:
    """With `mpileup`, as for Illumina, a read's N is no part of the depth."""
    totals = counts.table[position].sum(axis=0).tolist()
    bases = dict(zip(BASES, totals))
    own = chr(counts.reference[position])
    depth = totals[ALIGNED] + totals[DELETED] - (bases[own] if mpileup else 0)
    bases[own] = totals[ALIGNED] - sum(totals[: len(BASES)])
    insertions: Counter[str] = Counter()
    deletions: Counter[int] = Counter()
    index = counts.first_indel[position]
    while index >= 0:
        indel = counts.indels[index].tolist()
        length, reads, index = indel[LENGTH], indel[FORWARD] + indel[REVERSE], indel[NEXT]
        if length > 0:
            insertions[inserted_sequence(counts.inserted, indel[SEQUENCE], length)] += reads
        else:
            deletions[-length] += reads
    return list_alleles(counts.reference, position, depth, bases, insertions, deletions, longest)


def inserted_sequence(bases: np.ndarray, offset: int, length: int) -> str:
    """With N for the ambiguity codes, which a VCF allele cannot hold."""
    return decode(BASE_LETTER[BASE_INDEX[bases[offset : offset + length]]])
