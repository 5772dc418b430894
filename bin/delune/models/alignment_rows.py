"""Kernels for the Clair3 paper's full-alignment tensor: one row of 33 positions by 8 channels for each read."""

import numpy as np

from delune.genome.sequence import BASE_INDEX
from delune.kernel import kernel
from delune.models.pileup_tensor import FLANK, WIDTH
from delune.reads.batch import (
    DELETION,
    INSERTION,
    MATCH,
    NO_QUALITY,
    QUALITY_OFFSET,
    Reads,
    read_length,
    reference_length,
)
from delune.reads.moves import MAX_DWELL

ROW_CHANNELS = 8
REFERENCE, DIFFERENCE, STRAND, MAPPING_QUALITY, BASE_QUALITY, SUPPORT, INSERTED, HAPLOTYPE = range(ROW_CHANNELS)
DWELL = ROW_CHANNELS  # a ninth channel, for move-table models
HAPLOTYPE_CODES = np.array([60, 30, 90], np.int8)  # untagged, 1 and 2
# What a read shows at the centre. BASE is an index into BASES, or one of the next three. INSERTION_OFFSET is into
# the batch's bases.
BASE, DELETION_LENGTH, INSERTION_LENGTH, INSERTION_OFFSET = range(4)
ABSENT, UNKNOWN_BASE, DELETED_BASE = -1, 4, 5

_CODES = np.array([100, 25, 75, 50, 100], np.int8)[BASE_INDEX]
_QUALITIES = (100 * (np.arange(256) - QUALITY_OFFSET) // 40).clip(0, 100).astype(np.int8)
_QUALITIES[NO_QUALITY] = 100
_ANCHORS_INSERTION, _ANCHORS_DELETION = -50, -100
_SAME_AS_REFERENCE = ord("=")
_TAGGED_MAPPING_QUALITY = 20


def rows_per_site(reads: Reads, positions: np.ndarray) -> np.ndarray:
    """How many reads have evidence of their own at any of each site's 33 positions."""
    used = reads.begins < reads.ends
    begun = np.searchsorted(np.sort(reads.begins[used]), positions + FLANK, "right")
    return begun - np.searchsorted(np.sort(reads.ends[used]), positions - FLANK, "right")


@kernel
def draw_rows(
    reads: Reads, reference: np.ndarray, positions: np.ndarray, offsets: np.ndarray, dwell: bool, mpileup: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's molecule, its int8 (33, 8 or 9) cells, and its four numbers for the centre.

    `positions` are sorted, and `offsets` are the running sums of `rows_per_site`, from 0. A site's rows are in BAM
    order. SUPPORT and HAPLOTYPE depend on other reads and are left at zero, except that a row's first HAPLOTYPE is 1 if
    Clair3 would tag its read. `mpileup` draws as Clair3 does for Illumina.
    """
    molecules = np.empty(offsets[-1], np.int64)
    cells = np.zeros((offsets[-1], WIDTH, ROW_CHANNELS + dwell), np.int8)
    centres = np.zeros((offsets[-1], 4), np.int64)
    next_row = offsets[:-1].copy()
    firsts, lasts = np.searchsorted(positions, reads.begins - FLANK), np.searchsorted(positions, reads.ends + FLANK)
    operations, bounds = reads.cigars
    for read in range(len(firsts)):
        if reads.begins[read] >= reads.ends[read]:
            continue
        at, position, offset = bounds[read], reads.starts[read], reads.bases.offsets[read]
        for site in range(firsts[read], lasts[read]):
            left, row = positions[site] - FLANK, next_row[site]
            while position + reference_length(operations[at]) <= left:
                position += reference_length(operations[at])
                offset += read_length(operations[at])
                at += 1
            molecules[row] = reads.molecules[read]
            cells[row, 0, HAPLOTYPE] = reads.mapping_qualities[read] >= _TAGGED_MAPPING_QUALITY
            _draw_row(reads, read, at, position, offset, reference, left, mpileup, cells[row], centres[row])
            next_row[site] += 1
    return molecules, cells, centres


@kernel
def _draw_row(
    reads: Reads,
    read: int,
    first: int,
    position: int,
    offset: int,
    reference: np.ndarray,
    left: int,
    mpileup: bool,
    cells: np.ndarray,
    centre: np.ndarray,
) -> None:
    """Follow the CIGAR from operation `first`, which is at `position` on the reference and `offset` in the bases."""
    operations, bounds = reads.cigars
    bases, qualities, dwell, reverse = reads.bases.values, reads.qualities, reads.dwell, reads.reverse[read]
    mapping = min(100, 100 * reads.mapping_qualities[read] // 60)
    begin, end = max(left, reads.begins[read], 0), min(left + WIDTH, len(reference))
    centre[BASE] = ABSENT
    anchor = -1  # The kind of operation that covered the last position.
    for at in range(first, bounds[read + 1]):
        if position > end:
            break
        kind, length = operations[at] & 7, operations[at] >> 3
        following, column = position + reference_length(operations[at]), position - 1 - left
        hidden = mpileup and at + 1 < bounds[read + 1] and operations[at + 1] & 7 == DELETION
        if kind == INSERTION and anchor in (MATCH, DELETION) and position > begin and not hidden:
            if column == FLANK:
                centre[INSERTION_LENGTH], centre[INSERTION_OFFSET] = length, offset
            if anchor == MATCH:
                cells[column, DIFFERENCE] = _ANCHORS_INSERTION
                # Clair3 draws no inserted base from the last column, and its models have learnt it so.
                for step in range(min(length, WIDTH - column) if column < WIDTH - 1 else 0):
                    cells[column + step, INSERTED] = _CODES[bases[offset + step]]
                if cells.shape[1] > DWELL:
                    cells[column, DWELL] = min(MAX_DWELL, dwell[offset - 1 : offset + length].sum())
        elif kind == DELETION:
            if anchor == MATCH and position > begin:
                if column == FLANK:
                    centre[DELETION_LENGTH] = length
                if cells[column, DIFFERENCE] != _ANCHORS_INSERTION:
                    cells[column, DIFFERENCE] = _ANCHORS_DELETION
            if max(position, begin) <= left + FLANK < following:
                centre[BASE] = DELETED_BASE
        elif kind == MATCH:
            for place in range(max(position, begin), min(following, end)):
                own, column, expected = offset + place - position, place - left, reference[place]
                letter = expected if bases[own] == _SAME_AS_REFERENCE else bases[own]
                ignored = mpileup and BASE_INDEX[letter] == UNKNOWN_BASE
                cells[column, REFERENCE] = _CODES[expected]
                cells[column, DIFFERENCE] = 0 if letter == expected or ignored else _CODES[letter]
                cells[column, STRAND] = 50 if reverse or ignored else 100
                cells[column, MAPPING_QUALITY], cells[column, BASE_QUALITY] = mapping, _QUALITIES[qualities[own]]
                if cells.shape[1] > DWELL:
                    cells[column, DWELL] = dwell[own]
                if column == FLANK:
                    centre[BASE] = BASE_INDEX[letter] if mpileup else BASE_INDEX[letter] & 3  # or else N counts as A
        if kind != INSERTION:
            anchor = kind
        position, offset = following, offset + read_length(operations[at])
