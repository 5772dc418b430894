"""Where alignments stop, and the Breakpoint safeguard: an allele that only reads on the point of stopping show."""

import numpy as np

from delune.genome.regions import intervals_of, union
from delune.genome.sequence import BASE_LETTER
from delune.kernel import kernel
from delune.reads.batch import DELETION, INSERTION, MATCH, Reads, read_length, reference_length
from delune.reads.counts import FORWARD, LENGTH, REVERSE, SEQUENCE

NEAR = 30  # An aligner overruns a breakpoint in plain sequence by less than this, and a primer is no longer.
_LONG_CLIP, _OVERRUN = 200, 500  # Where both sides hold a repeat, such as an Alu, it overruns by the whole of that.
_MIN_OVERRUN_SNPS, _OVERRUN_GAP, _OVERRUN_SPACING = 4, 100, 30
_MIN_CLIP = 5
_MIN_CLIPPED_READS = 3
_MAX_RUNNING_ON = 0.1  # of the reads with the allele
_LONG_INDEL = 10  # A true one is itself why short reads are clipped.
_MIN_CONTRAST = 5  # reads without the allele that run on


def clip_points(reads: Reads) -> tuple[np.ndarray, np.ndarray]:
    """The positions at which alignments are clipped on their left, and on their right."""
    return reads.starts[reads.clips[:, 0] >= _MIN_CLIP], reads.ends[reads.clips[:, 1] >= _MIN_CLIP]


def overrun_reach(reads: Reads) -> np.ndarray:
    """(read, left or right): how far the end of each alignment may have overrun a breakpoint through a repeat."""
    return np.where(reads.clips >= _LONG_CLIP, _OVERRUN, 0).astype(np.int16)


def clusters(positions: np.ndarray, gap: int, least: int) -> np.ndarray:
    """(n, 2): the first and last index of each run of at least `least` sorted positions, `gap` apart at most."""
    runs = intervals_of(np.diff(positions) <= gap)
    return runs[runs[:, 1] - runs[:, 0] + 1 >= least]


def points_near(points: np.ndarray, positions: np.ndarray, reach: int) -> np.ndarray:
    """How many of the sorted `points` lie within `reach` of each position."""
    return np.searchsorted(points, positions + reach, "right") - np.searchsorted(points, positions - reach)


@kernel
def count_stops(reads: Reads, reach: np.ndarray, positions: np.ndarray, alleles: np.ndarray, stops: np.ndarray) -> None:
    """Add to `stops` (site, left or right, strand, has the allele) the reads that stop close to a site.

    `reach` is (read, left or right): how close that is.
    """
    starts, ends, begins, strands = reads.starts, reads.ends, reads.begins, reads.reverse
    (operations, bounds), (bases, offsets) = reads.cigars, reads.bases
    first = 0
    for read in range(len(starts)):
        start, end = starts[read], ends[read]
        while first < len(positions) and positions[first] < start:
            first += 1
        while first > 0 and positions[first - 1] >= start:  # Cutting primers leaves the starts only nearly sorted.
            first -= 1
        for site in range(first, len(positions)):
            position, length = positions[site], alleles[site, LENGTH]
            if position >= end:
                break
            left, right = position < start + reach[read, 0], position >= end - reach[read, 1]
            if (left or right) and position >= begins[read]:
                at = _find_allele(operations[bounds[read] : bounds[read + 1]], position - start, length)
                shown = at >= 0 and (length != 0 or bases[offsets[read] + at] == BASE_LETTER[alleles[site, SEQUENCE]])
                stops[site, 0, strands[read], int(shown)] += left
                stops[site, 1, strands[read], int(shown)] += right


@kernel
def _find_allele(operations: np.ndarray, site: int, length: int) -> int:
    """Where in a read its base at `site` is or, with a `length`, such an indel after it. -1 if it has none."""
    position = offset = 0
    for operation in operations:
        if length and position == site + 1 and operation == abs(length) << 3 | (INSERTION if length > 0 else DELETION):
            return offset
        following = position + reference_length(operation)
        if following > site + (length != 0):
            return offset + site - position if length == 0 and operation & 7 == MATCH else -1
        position, offset = following, offset + read_length(operation)
    return -1


def at_breakpoints(
    positions: np.ndarray, alleles: np.ndarray, depth: np.ndarray, stops: np.ndarray, clips: list[np.ndarray]
) -> np.ndarray:
    """A mask of the sites. Reads that stop too short to be clipped count with those that are.

    Most other reads must run on. At the end of an amplicon or a contig they do not, and in tiled amplicons those that
    do have the allele too.
    """
    carriers = (alleles[:, FORWARD] + alleles[:, REVERSE])[:, None]
    others, stopping = depth[:, None] - carriers, stops.sum(axis=2)
    clipped = np.column_stack([points_near(points, positions, NEAR) for points in clips])
    return (
        (clipped >= np.maximum(_MIN_CLIPPED_READS, carriers / 2))
        & (carriers - stopping[:, :, 1] <= _MAX_RUNNING_ON * carriers)
        & (others - stopping[:, :, 0] >= np.maximum(_MIN_CONTRAST, others / 2))
        & (np.abs(alleles[:, LENGTH, None]) < _LONG_INDEL)
    ).any(axis=1)


def overruns(positions: np.ndarray, alleles: np.ndarray, depth: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """The spans of dense SNPs that only reads about to be clipped show, while another read runs on without them.

    `tails` are the stops within `overrun_reach`.
    """
    carriers, clipped, spans = (alleles[:, FORWARD] + alleles[:, REVERSE])[:, None], tails.sum(axis=2), []
    alone = (carriers - clipped[:, :, 1] <= _MAX_RUNNING_ON * carriers) & (carriers >= 2)
    alone &= (depth[:, None] - carriers > 2 * clipped[:, :, 0]) & (alleles[:, LENGTH, None] == 0)
    for snps in (positions[side] for side in alone.T):
        runs = clusters(snps, _OVERRUN_GAP, _MIN_OVERRUN_SNPS)
        dense = np.diff(snps[runs]) <= _OVERRUN_SPACING * np.diff(runs)
        spans.append(snps[runs[dense[:, 0]]] + np.array([0, 1]))
    return union(np.concatenate(spans))
