"""Each read's bases and qualities over each locus: all that the read-likelihood network needs from the BAM."""

from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASE_INDEX
from delune.kernel import kernel
from delune.models.loci import INDEL_BIT, Loci
from delune.ragged import Ragged, concatenate, take
from delune.reads.alleles import MAX_INDEL, all_acgt
from delune.reads.batch import DELETION, INSERTION, MATCH, SKIP, SOFT_CLIP, Reads, read_length, reference_length

FLANK = 8
# The columns of `Segments.facts`. CORE_START and CORE_END bound the locus itself within the segment.
# GAP_RATE is the whole read's indels in 100,000 bases, and NEARBY its errors just outside the locus.
# OPEN says on which side the read ends before the flank does, and TO_CLIP how far off its nearest long clip is.
LOCUS, MOLECULE, REVERSED, MAPPING_QUALITY, GAP_RATE, NEARBY, OPEN, CORE_START, CORE_END, TO_CLIP = range(10)
_SURROUNDINGS = 64
_LONG_CLIP, _FAR = 200, 100_000  # Adapters and barcodes are shorter.
OPEN_LEFT, OPEN_RIGHT = 1, 2
_MAX_CLIP = 40  # Aligners clip a short read that ends soon after an indel, so this much of a clip is evidence.
_SLACK = 2 * MAX_INDEL  # A segment that is this much longer than its locus shows a structural variant, and is left out.


class Segments(NamedTuple):
    facts: np.ndarray  # int64 (segment, 10)
    bases: Ragged  # over the locus and its flanks
    qualities: np.ndarray  # laid out like `bases.values`
    spellings: Ragged  # the locus, with the read's plausible differences and none of its others

    def take(self, rows: np.ndarray) -> "Segments":
        qualities = take(Ragged(self.qualities, self.bases.offsets), rows).values
        return Segments(self.facts[rows], take(self.bases, rows), qualities, take(self.spellings, rows))

    def followed_by(self, other: "Segments") -> "Segments":
        return Segments(
            np.concatenate([self.facts, other.facts]),
            concatenate(self.bases, other.bases),
            np.concatenate([self.qualities, other.qualities]),
            concatenate(self.spellings, other.spellings),
        )


class _Cursor(NamedTuple):
    """A place in a read: the operation that starts there, the read's last operation, and both coordinates."""

    at: int
    last: int
    position: int
    offset: int


@kernel
def cut_segments(reads: Reads, reference: np.ndarray, loci: Loci) -> Segments:
    spans, operations, bounds = loci.spans, reads.cigars.values, reads.cigars.offsets
    firsts = np.searchsorted(spans[:, 1].copy(), reads.starts - FLANK, "right")
    lasts = np.searchsorted(spans[:, 0].copy(), reads.ends + FLANK)
    # Room for the worst case. Pages that are never written cost nothing.
    room = np.append(0, np.cumsum(spans[:, 1] - spans[:, 0] + 2 * FLANK + _SLACK + 2 * _MAX_CLIP))
    rows, letters = (lasts - firsts).sum(), (room[lasts] - room[firsts]).sum()
    facts = np.empty((rows, 10), np.int64)
    offsets, spelt_offsets = np.zeros(rows + 1, np.int64), np.zeros(rows + 1, np.int64)
    bases, qualities, spelt = np.empty(letters, np.uint8), np.empty(letters, np.uint8), np.empty(letters, np.uint8)
    read_bases, read_qualities, plausible = reads.bases.values, reads.qualities, loci.plausible
    used = 0
    for read in range(len(firsts)):
        read_start, read_end = reads.starts[read], reads.ends[read]
        if firsts[read] == lasts[read] or read_start == read_end:
            continue
        cursor = _Cursor(bounds[read], bounds[read + 1] - 1, read_start, reads.bases.offsets[read])
        head, tail = _clip(operations[cursor.at]), _clip(operations[cursor.last])
        gap_rate = 50_000 * (cursor.last - cursor.at - (head > 0) - (tail > 0)) // (read_end - read_start)
        for locus in range(firsts[read], lasts[read]):
            start, end = spans[locus, 0], spans[locus, 1]
            left, right = max(0, start - FLANK), min(len(reference), end + FLANK)
            is_open = OPEN_LEFT * (read_start > left) + OPEN_RIGHT * (read_end < right)
            if is_open == OPEN_LEFT + OPEN_RIGHT or read_start - head >= end or read_end + tail <= start:
                continue
            around = _advance(operations, cursor, start - _SURROUNDINGS)
            cursor, near = around, _advance(operations, around, left)
            first, core_start, core_end, stop = _offsets(operations, near, (left, start, end, right))
            if first < 0 or stop - first > right - left + _SLACK:
                continue
            # Where the alignment passes the locus, a clip beyond it is more likely an adapter than evidence.
            first -= head if is_open == OPEN_LEFT and read_start >= start else 0
            stop += tail if is_open == OPEN_RIGHT and read_end <= end else 0
            offsets[used + 1] = offsets[used] + stop - first
            for step in range(stop - first):
                bases[offsets[used] + step] = read_bases[first + step]
                qualities[offsets[used] + step] = read_qualities[first + step]
            spelling = spelt[spelt_offsets[used] :]
            length = _spell(operations, near, read_bases, reference, plausible, start, end, spelling)
            spelt_offsets[used + 1] = spelt_offsets[used] + length
            facts[used, LOCUS], facts[used, MOLECULE] = locus, reads.molecules[read]
            facts[used, REVERSED], facts[used, MAPPING_QUALITY] = reads.reverse[read], reads.mapping_qualities[read]
            facts[used, GAP_RATE], facts[used, OPEN] = gap_rate, is_open
            facts[used, NEARBY] = _nearby_mismatches(operations, around, read_bases, reference, plausible, start, end)
            facts[used, CORE_START], facts[used, CORE_END] = core_start - first, core_end - first
            before = start - read_start if reads.clips[read, 0] >= _LONG_CLIP else _FAR
            after = read_end - end if reads.clips[read, 1] >= _LONG_CLIP else _FAR
            facts[used, TO_CLIP] = max(0, min(before, after))
            used += 1
    return Segments(
        facts[:used],
        Ragged(bases[: offsets[used]], offsets[: used + 1]),
        qualities[: offsets[used]],
        Ragged(spelt[: spelt_offsets[used]], spelt_offsets[: used + 1]),
    )


@kernel
def _clip(operation: int) -> int:
    return min(operation >> 3, _MAX_CLIP) if operation & 7 == SOFT_CLIP else 0


@kernel
def _advance(operations: np.ndarray, cursor: _Cursor, target: int) -> _Cursor:
    """Move on to the operation that holds `target`."""
    at, last, position, offset = cursor
    while at < last and (position + reference_length(operations[at]) <= target or operations[at] & 7 == SOFT_CLIP):
        position, offset, at = position + reference_length(operations[at]), offset + read_length(operations[at]), at + 1
    return _Cursor(at, last, position, offset)


@kernel
def _nearby_mismatches(
    operations: np.ndarray,
    cursor: _Cursor,
    bases: np.ndarray,
    reference: np.ndarray,
    plausible: np.ndarray,
    start: int,
    end: int,
) -> int:
    """Plausible variants do not count: their density must not make a read look bad."""
    at, last, position, offset = cursor
    left, right = max(0, start - _SURROUNDINGS), min(len(reference), end + _SURROUNDINGS)
    mismatches = 0
    while at <= last and position < right:
        following = position + reference_length(operations[at])
        if operations[at] & 7 == MATCH:
            for low, high in ((left, start), (end, right)):
                for place in range(max(low, position), min(high, following)):
                    differs = bases[np.uint64(offset + place - position)] != reference[np.uint64(place)]
                    mismatches += differs & (plausible[np.uint64(place)] & 15 == 0)
        position, offset, at = following, offset + read_length(operations[at]), at + 1
    return mismatches


@kernel
def _offsets(operations: np.ndarray, cursor: _Cursor, marks: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    """How far the read has come on reaching each of four rising positions; all -1 if it skips any of their span.

    A deletion too long to be an allele is a skip: such a read says nothing about the small variants under it.
    """
    at, last, position, offset = cursor
    first = second = third = fourth = offset
    while at <= last and position <= marks[3] and operations[at] & 7 != SOFT_CLIP:
        kind, length = operations[at] & 7, operations[at] >> 3
        if (kind == SKIP or (kind == DELETION and length > MAX_INDEL)) and position < marks[3]:
            return -1, -1, -1, -1
        first += _passed(kind, length, marks[0] - position)
        second += _passed(kind, length, marks[1] - position)
        third += _passed(kind, length, marks[2] - position)
        fourth += _passed(kind, length, marks[3] - position)
        position += reference_length(operations[at])
        at += 1
    return first, second, third, fourth


@kernel
def _passed(kind: int, length: int, distance: int) -> int:
    """The bases of an operation that lie before a mark `distance` ahead of it. An insertion goes with its anchor."""
    if kind == MATCH:
        return min(max(distance, 0), length)
    return length if kind == INSERTION and distance >= 0 else 0


@kernel
def _spell(
    operations: np.ndarray,
    cursor: _Cursor,
    bases: np.ndarray,
    reference: np.ndarray,
    plausible: np.ndarray,
    start: int,
    end: int,
    spelt: np.ndarray,
) -> int:
    """Write the span with the read's plausible differences into `spelt`, and return its length."""
    at, last, position, offset = cursor
    used, done = 0, start  # The reference has been dealt with up to `done`.
    while at <= last and position <= end:
        kind, length = operations[at] & 7, operations[at] >> 3
        following = position + reference_length(operations[at])
        indel = start < position and plausible[position - 1] & INDEL_BIT != 0 and length <= MAX_INDEL
        fits = used + length <= done - start + _SLACK
        if kind == INSERTION and indel and done == position and fits and all_acgt(bases, offset, length):
            for step in range(length):
                spelt[used + step] = bases[offset + step]
            used += length
        elif kind == DELETION and indel and done == position and following <= end:
            done = following
        while done < min(following, end):
            spelt[used] = reference[done]
            if kind == MATCH and done >= position:
                letter = bases[offset + done - position]
                if plausible[done] & 15 & 1 << BASE_INDEX[letter]:
                    spelt[used] = letter
            used, done = used + 1, done + 1
        position, offset, at = following, offset + read_length(operations[at]), at + 1
    for place in range(done, end):
        spelt[used] = reference[place]
        used += 1
    return used
