"""A batch of alignments as flat arrays, which is the form that kernels take."""

from typing import NamedTuple

import numpy as np

from delune.kernel import kernel
from delune.ragged import Ragged

# A CIGAR operation is `length << 3 | kind`. `=` and `X` become MATCH, hard clips and padding are dropped,
# and neighbours of one kind are joined, so that equal alignments are equal however they were spelt.
MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP = range(5)
QUALITY_OFFSET = 33
NO_QUALITY = ord(" ")  # Stands for each base of a read whose QUAL is `*`.
SUPPLEMENTARY = 2048  # a bit of `Reads.flags`


class Reads(NamedTuple):
    """Alignments in BAM order. Positions are 0-based and count from the start of the span that was fetched."""

    starts: np.ndarray  # int64; negative for a read that starts before the span
    ends: np.ndarray  # int64, exclusive
    # Where the read's own evidence begins: after any part that an earlier alignment of its molecule has covered.
    begins: np.ndarray
    reverse: np.ndarray  # uint8: 1 on the reverse strand
    mapping_qualities: np.ndarray  # uint8
    molecules: np.ndarray  # int64 hash of the name: mates and split alignments share it
    cigars: Ragged  # int64
    bases: Ragged  # ASCII
    qualities: np.ndarray  # ASCII as in SAM, laid out like `bases.values`
    flags: np.ndarray  # uint16, as in SAM
    clips: np.ndarray  # int64 (read, 2): the bases clipped before and after the alignment, soft and hard together
    # int64 (n, 2), apart from the rows above: the spans of the primary alignments dropped for low mapping quality.
    poorly_mapped: np.ndarray
    dwell: np.ndarray  # uint8, laid out like `bases.values`; empty unless the filter asks for `moves`


@kernel
def reference_length(operation: int) -> int:
    return 0 if operation & 7 == INSERTION or operation & 7 == SOFT_CLIP else operation >> 3


@kernel
def read_length(operation: int) -> int:
    return 0 if operation & 7 == DELETION or operation & 7 == SKIP else operation >> 3


@kernel
def bases_at(reads: Reads, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each base that is aligned to one of the sorted `positions`: its read, the position's index, and its offset."""
    firsts = np.searchsorted(positions, reads.begins)
    total = np.maximum(np.searchsorted(positions, reads.ends) - firsts, 0).sum()
    rows, sites, offsets = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total, np.int64)
    operations, bounds = reads.cigars
    used = 0
    for read in range(len(firsts)):
        site, position, offset = firsts[read], reads.starts[read], reads.bases.offsets[read]
        for at in range(bounds[read], bounds[read + 1]):
            end = position + reference_length(operations[at])
            while site < len(positions) and positions[site] < end:
                if operations[at] & 7 == MATCH:
                    rows[used], sites[used], offsets[used] = read, site, offset + positions[site] - position
                    used += 1
                site += 1
            position, offset = end, offset + read_length(operations[at])
    return rows[:used], sites[:used], offsets[:used]
