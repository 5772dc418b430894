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
# GAP_RATE is the whole read's indels in 100,000 bases. OPEN says on which side the read ends before the flank does.
LOCUS, MOLECULE, REVERSED, MAPPING_QUALITY, GAP_RATE, OPEN, CORE_START, CORE_END = range(8)
OPEN_LEFT, OPEN_RIGHT = 1, 2
_MAX_CLIP = 40  # Aligners clip a short read that ends soon after an indel, so this much of a clip is evidence.
_SLACK = 2 * MAX_INDEL  # A segment that is this much longer than its locus shows a structural variant, and is left out.


class Segments(NamedTuple):
    facts: np.ndarray  # int64 (segment, 8)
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


@kernel
def cut_segments(reads: Reads, reference: np.ndarray, loci: Loci) -> Segments:
    spans, operations, bounds = loci.spans, reads.cigars.values, reads.cigars.offsets
    firsts = np.searchsorted(spans[:, 1].copy(), reads.starts - FLANK, "right")
    lasts = np.searchsorted(spans[:, 0].copy(), reads.ends + FLANK)
    room = np.append(0, np.cumsum(spans[:, 1] - spans[:, 0] + 2 * FLANK + _SLACK))
    rows, letters = (lasts - firsts).sum(), (room[lasts] - room[firsts]).sum()
    # Room for the worst case. Pages that are never written cost nothing.
    facts, offsets, spelt_offsets = (
        np.empty((rows, 8), np.int64),
        np.zeros(rows + 1, np.int64),
        np.zeros(rows + 1, np.int64),
    )
    bases, qualities, spelt = np.empty(letters, np.uint8), np.empty(letters, np.uint8), np.empty(letters, np.uint8)
    read_bases, read_qualities = reads.bases.values, reads.qualities
    used = 0
    for read in range(len(firsts)):
        if firsts[read] == lasts[read] or reads.starts[read] == reads.ends[read]:
            continue
        at, last, position, offset = bounds[read], bounds[read + 1], reads.starts[read], reads.bases.offsets[read]
        head = operations[at] >> 3 if operations[at] & 7 == SOFT_CLIP else 0
        tail = operations[last - 1] >> 3 if operations[last - 1] & 7 == SOFT_CLIP else 0
        gap_rate = 50_000 * (last - at - 1 - (head > 0) - (tail > 0)) // (reads.ends[read] - position)
        head, tail = min(head, _MAX_CLIP), min(tail, _MAX_CLIP)
        for locus in range(firsts[read], lasts[read]):
            start, end = spans[locus, 0], spans[locus, 1]
            left, right = max(0, start - FLANK), min(len(reference), end + FLANK)
            is_open = OPEN_LEFT * (reads.starts[read] > left) + OPEN_RIGHT * (reads.ends[read] < right)
            if (
                is_open == OPEN_LEFT + OPEN_RIGHT
                or reads.starts[read] - head >= end
                or reads.ends[read] + tail <= start
            ):
                continue
            while at < last - 1 and (
                position + reference_length(operations[at]) <= left or operations[at] & 7 == SOFT_CLIP
            ):
                position += reference_length(operations[at])
                offset += read_length(operations[at])
                at += 1
            first, core_start, core_end, stop = _offsets(
                operations, at, last, position, offset, (left, start, end, right)
            )
            if first < 0 or stop - first > right - left + _SLACK - 2 * _MAX_CLIP:
                continue
            # Where the alignment passes the locus, a clip beyond it is more likely an adapter than evidence.
            first -= head if reads.starts[read] >= start else 0
            stop += tail if reads.ends[read] <= end else 0
            spelt_offsets[used + 1] = _spell(
                operations,
                at,
                last,
                position,
                offset,
                read_bases,
                reference,
                loci.plausible,
                start,
                end,
                spelt,
                spelt_offsets[used],
            )
            offsets[used + 1] = offsets[used] + stop - first
            for step in range(stop - first):
                bases[offsets[used] + step] = read_bases[first + step]
                qualities[offsets[used] + step] = read_qualities[first + step]
            facts[used, LOCUS], facts[used, MOLECULE] = locus, reads.molecules[read]
            facts[used, REVERSED], facts[used, MAPPING_QUALITY] = reads.reverse[read], reads.mapping_qualities[read]
            facts[used, GAP_RATE], facts[used, OPEN] = gap_rate, is_open
            facts[used, CORE_START], facts[used, CORE_END] = core_start - first, core_end - first
            used += 1
    return Segments(
        facts[:used],
        Ragged(bases[: offsets[used]], offsets[: used + 1]),
        qualities[: offsets[used]],
        Ragged(spelt[: spelt_offsets[used]], spelt_offsets[: used + 1]),
    )


@kernel
def _offsets(
    operations: np.ndarray, at: int, last: int, position: int, offset: int, marks: tuple[int, int, int, int]
) -> tuple[int, int, int, int]:
    """How far the read has come on reaching each of four rising positions; all -1 if it skips any of their span.

    The walk starts with operation `at`, at `position` and `offset`.
    """
    first = second = third = fourth = offset
    while at < last and position <= marks[3] and operations[at] & 7 != SOFT_CLIP:
        kind, length = operations[at] & 7, operations[at] >> 3
        if kind == SKIP and position < marks[3]:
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
    at: int,
    last: int,
    position: int,
    offset: int,
    bases: np.ndarray,
    reference: np.ndarray,
    plausible: np.ndarray,
    start: int,
    end: int,
    spelt: np.ndarray,
    used: int,
) -> int:
    """Append the span with the read's plausible differences to `spelt`, and return the length now in use."""
    done = start  # The reference has been dealt with up to here.
    while at < last and position <= end:
        kind, length = operations[at] & 7, operations[at] >> 3
        following = position + reference_length(operations[at])
        indel = start < position and plausible[position - 1] & INDEL_BIT != 0 and length <= MAX_INDEL
        if kind == INSERTION and indel and done == position and all_acgt(bases, offset, length):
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
