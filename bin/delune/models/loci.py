"""Loci: spans that hold every spelling of a cluster of candidates, so that alleles can be judged as sequences."""

from typing import NamedTuple

import numpy as np

from delune.genome.regions import overlapping
from delune.genome.sequence import repeat_tract
from delune.kernel import kernel
from delune.reads.alleles import MAX_INDEL, top_alleles
from delune.reads.counts import FORWARD, LENGTH, REVERSE, SEQUENCE, Counts, depths

INDEL_BIT = 16  # Bits 0 to 3 of `Loci.plausible` stand for SNPs to A, C, G and T.
_SECOND_ALLELE_AF = 0.1
_JOIN_GAP = 4  # Footprints this close share a locus...
_JOIN_SPAN = 48  # ...while it stays this short. Those that overlap always do.
_MAX_SPAN = 1000  # No two reads spell a longer one alike, so there each SNP is a locus of its own.


class Loci(NamedTuple):
    spans: np.ndarray  # int64 (locus, 2), sorted and disjoint
    plausible: np.ndarray  # uint8 for each position: the differences that may be part of an allele. Others are noise.


def find_loci(counts: Counts, routed: np.ndarray, variant: np.ndarray) -> Loci:
    """Loci over the `routed` positions. A position in `variant` joins one that it is close to."""
    positions = np.union1d(routed, variant)
    plausible = np.zeros(len(counts.reference), np.uint8)
    footprints = _footprints(counts, positions, top_alleles(counts, positions), depths(counts, positions), plausible)
    spans = _join(footprints[np.argsort(footprints[:, 0], kind="stable")])
    too_long = spans[:, 1] - spans[:, 0] > _MAX_SPAN
    snps = positions[overlapping(spans[too_long], positions, positions + 1) & (plausible[positions] & 15 > 0)]
    spans = np.concatenate([spans[~too_long], np.column_stack([snps, snps + 1])])
    spans = spans[np.argsort(spans[:, 0])]
    return Loci(spans[np.searchsorted(routed, spans[:, 0]) < np.searchsorted(routed, spans[:, 1])], plausible)


@kernel
def _footprints(
    counts: Counts, positions: np.ndarray, alleles: np.ndarray, depth: np.ndarray, plausible: np.ndarray
) -> np.ndarray:
    footprints = np.empty((len(positions), 2), np.int64)
    for site in range(len(positions)):
        position = positions[site]
        start, end = position, position + 1
        for rank in range(2):
            allele = alleles[site, rank]
            if allele[FORWARD] + allele[REVERSE] <= rank * _SECOND_ALLELE_AF * depth[site]:
                continue
            if allele[LENGTH] == 0:
                plausible[position] |= 1 << allele[SEQUENCE]
            else:
                left, right = _indel_room(counts, position + 1, allele[LENGTH], allele[SEQUENCE])
                start, end = min(start, left), max(end, right)
                for anchor in range(left, right):
                    plausible[anchor] |= INDEL_BIT
        footprints[site, 0], footprints[site, 1] = start, end
    return footprints


@kernel
def _indel_room(counts: Counts, position: int, length: int, sequence: int) -> tuple[int, int]:
    """The span over which an indel at `position` can slide, widened to its repeat tract and to an anchor base."""
    reference = counts.reference
    unit = counts.inserted[sequence : sequence + length] if length > 0 else reference[position : position - length]
    end = position + max(0, -length)
    left = right = 0
    while left < min(MAX_INDEL, position) and reference[position - 1 - left] == unit[-1 - left % len(unit)]:
        left += 1
    while right < min(MAX_INDEL, len(reference) - end) and reference[end + right] == unit[right % len(unit)]:
        right += 1
    tract_start, tract_end, _ = repeat_tract(reference, position)
    if tract_end - tract_start < 4:
        tract_start = tract_end = position
    return max(0, min(position - left, tract_start) - 1), max(end + right, tract_end)


@kernel
def _join(footprints: np.ndarray) -> np.ndarray:
    spans = footprints.copy()
    used = 0
    for index in range(len(footprints)):
        start, end = footprints[index, 0], footprints[index, 1]
        gap = start - spans[used - 1, 1]
        if used and (gap < 0 or (gap <= _JOIN_GAP and end - spans[used - 1, 0] <= _JOIN_SPAN)):
            spans[used - 1, 1] = max(spans[used - 1, 1], end)
        else:
            spans[used, 0], spans[used, 1] = start, end
            used += 1
    return spans[:used]
