"""Alignments of one molecule that overlap, such as mates. The earlier one speaks for both."""

import numpy as np

from delune.kernel import kernel
from delune.reads.batch import MATCH, Reads, read_length, reference_length


@kernel
def overlaps(molecules: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For alignments in order of start: each one's first position that no earlier one of its molecule covers, and the
    earlier one that reaches furthest into it, or -1."""
    size = 4
    while size < 2 * len(molecules):
        size *= 2
    furthest = np.full(size, -1, np.int32)  # A hash table: the alignment of each molecule that ends last so far.
    begins, partners = starts.copy(), np.full(len(starts), -1)
    for read in range(len(molecules)):
        slot = molecules[read] & (size - 1)
        while furthest[slot] >= 0 and molecules[furthest[slot]] != molecules[read]:
            slot = (slot + 1) & (size - 1)
        other = furthest[slot]
        if other >= 0 and ends[other] > starts[read]:
            begins[read], partners[read] = ends[other], other
        if other < 0 or ends[read] > ends[other]:
            furthest[slot] = read
    return begins, partners


@kernel
def keep_better_bases(reads: Reads, partners: np.ndarray) -> None:
    """Where an alignment has a base of higher quality than its earlier partner has, give that one the base."""
    bases, qualities = reads.bases.values, reads.qualities
    for read in range(len(partners)):
        if partners[read] >= 0:
            start, end = reads.starts[read], min(reads.ends[read], reads.begins[read])
            for own, other in zip(_offsets(reads, read, start, end), _offsets(reads, partners[read], start, end)):
                if own >= 0 and other >= 0 and qualities[own] > qualities[other]:
                    bases[other], qualities[other] = bases[own], qualities[own]


@kernel
def _offsets(reads: Reads, read: int, start: int, end: int) -> np.ndarray:
    """Where the read's base at each position of a span is stored, or -1."""
    offsets = np.full(end - start, -1)
    position, offset = reads.starts[read], reads.bases.offsets[read]
    for operation in reads.cigars.values[reads.cigars.offsets[read] : reads.cigars.offsets[read + 1]]:
        if operation & 7 == MATCH:
            for place in range(max(start, position), min(end, position + (operation >> 3))):
                offsets[place - start] = offset + place - position
        position, offset = position + reference_length(operation), offset + read_length(operation)
    return offsets
