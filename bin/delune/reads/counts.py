"""Pileup counts: what the reads show at each position of a span, on each strand.

An indel belongs to its anchor, the position just before it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from delune.genome.sequence import BASE_INDEX, same_bases
from delune.kernel import kernel
from delune.pointers import word_at
from delune.reads.batch import DELETION, INSERTION, MATCH, Reads, read_length, reference_length

# The last axis of `Counts.table`. Columns 0 to 3 count the read bases A, C, G and T that differ from the reference,
# except that the reference base's own column counts read bases that are none of the four.
INSERTIONS, DELETIONS, ALIGNED, DELETED = 4, 5, 6, 7
# The columns of `Counts.indels`. LENGTH is negative for a deletion, and SEQUENCE is an offset into `inserted`.
FORWARD, REVERSE, LENGTH, SEQUENCE, NEXT = range(5)


class Counts(NamedTuple):
    reference: np.ndarray  # ASCII; N counts as A
    table: np.ndarray  # int32 (position, strand, column)
    first_indel: np.ndarray  # for each position, the head of a linked list of rows of `indels`, or -1
    indels: np.ndarray  # int32, one row for each distinct indel, in order of first appearance
    inserted: np.ndarray  # ASCII


def count_reads(batches: Iterable[Reads], reference: np.ndarray) -> Counts:
    """Count the reads over `reference`, which starts at their position 0."""
    table = np.zeros((len(reference) + 1, 2, 8), np.int32)
    first_indel = np.full(len(reference), -1, np.int32)
    counts = Counts(reference, table, first_indel, np.empty((0, 5), np.int32), np.empty(0, np.uint8))
    for reads in batches:
        # Room for the worst case. Pages that are never written cost nothing.
        indels = np.empty((len(counts.indels) + len(reads.cigars.values), 5), np.int32)
        inserted = np.empty(len(counts.inserted) + len(reads.qualities), np.uint8)
        indels[: len(counts.indels)], inserted[: len(counts.inserted)] = counts.indels, counts.inserted
        _count_bases(reads, reference, table)
        roomy = counts._replace(indels=indels, inserted=inserted)
        rows, letters = _count_indels(reads, roomy, len(counts.indels), len(counts.inserted))
        counts = counts._replace(indels=indels[:rows].copy(), inserted=inserted[:letters].copy())
    _accumulate(table)
    return counts._replace(table=table[:-1])


@kernel
def _count_bases(reads: Reads, reference: np.ndarray, table: np.ndarray) -> None:
    """Count mismatches, and mark where ALIGNED and DELETED step up and down."""
    operations, bounds = reads.cigars
    bases = reads.bases.values
    for read in range(len(reads.starts)):
        position, offset, strand = reads.starts[read], reads.bases.offsets[read], reads.reverse[read]
        begin = max(reads.begins[read], 0)
        for at in range(bounds[read], bounds[read + 1]):
            kind, following = operations[at] & 7, position + reference_length(operations[at])
            start, end = max(position, begin), min(following, len(reference))
            if start < end and kind in (MATCH, DELETION):
                column = ALIGNED if kind == MATCH else DELETED
                table[start, strand, column] += 1
                table[end, strand, column] -= 1
            if start < end and kind == MATCH:
                shift = offset - position
                place = _next_difference(bases, shift, reference, start, end)
                while place < end:
                    base, own = BASE_INDEX[bases[place + shift]], BASE_INDEX[reference[place]] & 3
                    if base != own:
                        table[place, strand, own if base == 4 else base] += 1
                    place = _next_difference(bases, shift, reference, place + 1, end)
            position, offset = following, offset + read_length(operations[at])


@kernel
def _next_difference(bases: np.ndarray, shift: int, reference: np.ndarray, place: int, end: int) -> int:
    """The first place from this one at which `bases[place + shift]` is not the reference's, or `end` or more."""
    own, expected = np.intp(bases.ctypes.data) + shift, np.intp(reference.ctypes.data)
    last = min(end, len(reference) - 7, len(bases) - shift - 7)
    while place < last:
        differences = word_at(own + place) ^ word_at(expected + place)
        if differences:
            return place + (trailing_zeros(np.int64(differences)) >> 3)  # type: ignore[call-arg]
        place += 8
    while place < end and bases[place + shift] == reference[place]:
        place += 1
    return place


@kernel
def _count_indels(reads: Reads, counts: Counts, rows: int, letters: int) -> tuple[int, int]:
    """Add to the lists of indels, of which `rows` and `letters` are in use. Return how many are in use afterwards."""
    operations, bounds = reads.cigars
    bases = reads.bases.values
    _, table, first_indel, indels, inserted = counts
    for read in range(len(reads.starts)):
        position, offset, strand = reads.starts[read], reads.bases.offsets[read], reads.reverse[read]
        begin, previous = max(reads.begins[read], 0), -1
        for at in range(bounds[read], bounds[read + 1]):
            kind, length = operations[at] & 7, operations[at] >> 3
            anchored = previous == MATCH or (previous == DELETION and kind == INSERTION)
            if kind in (INSERTION, DELETION) and anchored and begin < position <= len(first_indel):
                table[position - 1, strand, INSERTIONS if kind == INSERTION else DELETIONS] += 1
                signed = length if kind == INSERTION else -length
                last, indel = -1, first_indel[position - 1]
                while indel >= 0 and not (
                    indels[indel, LENGTH] == signed
                    and same_bases(bases, offset, inserted, indels[indel, SEQUENCE], signed)
                ):
                    last, indel = indel, indels[indel, NEXT]
                if indel < 0:
                    indel, rows = rows, rows + 1
                    indels[indel, FORWARD], indels[indel, REVERSE], indels[indel, NEXT] = 0, 0, -1
                    indels[indel, LENGTH], indels[indel, SEQUENCE] = signed, letters
                    for step in range(signed):
                        inserted[letters] = bases[offset + step]
                        letters += 1
                    if last < 0:
                        first_indel[position - 1] = indel
                    else:
                        indels[last, NEXT] = indel
                indels[indel, strand] += 1
            position += reference_length(operations[at])
            offset += read_length(operations[at])
            previous = kind
    return rows, letters


@kernel
def _accumulate(table: np.ndarray) -> None:
    for position in range(1, len(table)):
        for strand in range(2):
            table[position, strand, ALIGNED] += table[position - 1, strand, ALIGNED]
            table[position, strand, DELETED] += table[position - 1, strand, DELETED]


@kernel
def depths(counts: Counts, positions: np.ndarray) -> np.ndarray:
    """The reads with a base, or a deleted base, at each position."""
    table, found = counts.table, np.empty(len(positions), np.int64)
    for index, at in enumerate(positions):
        found[index] = table[at, 0, ALIGNED] + table[at, 0, DELETED] + table[at, 1, ALIGNED] + table[at, 1, DELETED]
    return found
