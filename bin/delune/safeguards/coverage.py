"""The safeguards that go by depth: HighDepth, and the haplotypes that only depth reveals."""

from typing import NamedTuple

import numpy as np

from delune.genome.regions import intervals_of, union
from delune.genome.sequence import BASE_INDEX
from delune.reads.counts import Counts, depths
from delune.safeguards.read_ends import NEAR, clusters, points_near

_STEP = 50  # Depth is sampled.
_MIN_SURROUNDINGS, _MIN_USUAL_DEPTH = 20_000, 10
_EVEN_SHARE, _EVEN_BAND = 0.6, 0.4  # Even coverage has that share of its bases within that share of its median.
_HIGH, _RAISED, _SLIGHTLY_RAISED = 3, 1.5, 1.1  # times the usual depth
_EDGE = 200  # Depth rises over about a short read's length.
_MAX_GAP, _MIN_SNPS, _MIN_DENSITY = 1000, 4, 2.5 / 1000
_MIN_LINKED, _MIN_SHARE = 1 / 3, 0.2  # Noise makes dense SNPs too, but they are not linked, and few reads have each.
_WHOLE_SAMPLE = (0.75, 1.4)  # times the usual depth
_MIN_DEVIATIONS = 4
_MAX_ERRORS = 0.08  # reads that show the reference by mistake, for each that shows a homozygous allele


class Coverage(NamedTuple):
    depths: np.ndarray  # at every _STEP
    sequenced: np.ndarray  # a mask of those where the reference is not N
    usual: float
    read_length: float


def even_coverage(counts: Counts, read_length: float) -> Coverage | None:
    """None where depth says nothing: on targeted data, at low depth, and on a short contig."""
    sequenced = BASE_INDEX[counts.reference[::_STEP]] < 4
    if sequenced.sum() * _STEP < _MIN_SURROUNDINGS:
        return None
    sampled = depths(counts, np.arange(0, len(counts.reference), _STEP))
    usual = float(np.median(sampled[sequenced]))
    even = np.mean(np.abs(sampled[sequenced] - usual) <= _EVEN_BAND * usual) >= _EVEN_SHARE
    return Coverage(sampled, sequenced, usual, read_length) if even and usual >= _MIN_USUAL_DEPTH else None


def high_depth(coverage: Coverage, clips: list[np.ndarray], extra: np.ndarray) -> np.ndarray:
    """Deep spans whose surplus comes from elsewhere: it is clipped at an edge, or much of it is in the `extra` spans.

    That spares targets that were enriched over an even background, as in adaptive sampling.
    """
    raised, spans = intervals_of(coverage.depths >= _RAISED * coverage.usual), []
    deep = np.flatnonzero(coverage.depths >= _HIGH * coverage.usual)
    for first, last in raised[np.unique(np.searchsorted(raised[:, 0], deep, "right")) - 1].tolist():
        inside, span = coverage.depths[first:last], np.array([first - 1, last]) * _STEP
        clipped = max(_clipped_at_edges(clips, span, _EDGE))
        foreign = clipped >= coverage.usual / 2 or 2 * np.diff(extra.clip(*span)).sum() >= span[1] - span[0]
        if foreign and inside.mean() >= (_HIGH + _RAISED) / 2 * coverage.usual:
            spans.append(span)
    return union(np.array(spans, np.int64).clip(0))


def surplus_alleles(coverage: Coverage, references: np.ndarray, carriers: np.ndarray) -> np.ndarray:
    """A mask of the sites where the reference allele has the usual depth, and another several times as much."""
    least, most = np.array(_WHOLE_SAMPLE) * coverage.usual
    beyond_errors = references >= _MAX_ERRORS * carriers
    return (references >= least) & (references <= most) & (carriers >= _HIGH * references) & beyond_errors


def surplus_haplotypes(
    coverage: Coverage, positions: np.ndarray, reads: np.ndarray, linked: np.ndarray, clips: list[np.ndarray]
) -> np.ndarray:
    """Spans of dense SNPs whose reference alleles alone have the usual depth, so that the rest is a surplus.

    `reads` is (SNP, 2), for the reference and the other allele. Short reads seldom link a paralogue's differences to a
    heterozygous SNP, so for them this is the main evidence.
    """
    depth, spans = reads.sum(axis=1), []
    credible = linked | (reads[:, 1] >= _MIN_SHARE * depth)
    least = np.where(depth >= _RAISED * coverage.usual, 0.5, _WHOLE_SAMPLE[0]) * coverage.usual
    heavy = np.flatnonzero(credible & (reads[:, 0] >= least) & (depth >= coverage.usual))
    for first, last in heavy[clusters(positions[heavy], _MAX_GAP, _MIN_SNPS)].tolist():
        span, snps = np.array([positions[first], positions[last] + 1]), slice(first, last + 1)
        sure, size = reads[snps][linked[snps]], last - first
        dense = size >= _MIN_DENSITY * (span[1] - span[0]) and len(sure) >= max(_MIN_SNPS, _MIN_LINKED * size)
        if dense and _is_surplus(coverage, span, sure, clips):
            spans.append(_within_clips(span, clips, max(_MIN_SNPS, float(np.median(sure[:, 1])) / 2)))
    return np.array(spans, np.int64).reshape(-1, 2)


def _is_surplus(coverage: Coverage, span: np.ndarray, reads: np.ndarray, clips: list[np.ndarray]) -> bool:
    """The reference alleles must be deeper than one haplotype is by chance, or the others clipped at both edges."""
    around = _deeper_flank(coverage, span)  # Long reads make the depth wander, so it may be well below the usual.
    least, most = np.array(_WHOLE_SAMPLE) * [min(coverage.usual, around), coverage.usual]
    inside = coverage.depths[span[0] // _STEP : span[1] // _STEP + 1]
    own = inside.mean() * np.median(reads[:, 0] / reads.sum(axis=1))
    # The slope up to an enriched target is no plateau.
    plateau = _SLIGHTLY_RAISED * coverage.usual <= inside.mean() and around <= _SLIGHTLY_RAISED * inside.mean()
    if own < least or not plateau:
        return False
    # One haplotype has half the mean and half the variance.
    by_chance = coverage.usual / 2 + _MIN_DEVIATIONS * _spread(coverage, len(inside)) / np.sqrt(2)
    return by_chance <= own <= most or min(_clipped_at_edges(clips, span, _MAX_GAP)) >= np.median(reads[:, 1]) / 2


def _within_clips(span: np.ndarray, clips: list[np.ndarray], least: float) -> np.ndarray:
    """A run of SNPs takes in true ones beside a paralogue. Where its reads are clipped, that is where it ends."""
    near = (points[(points >= span[0] - _MAX_GAP) & (points <= span[1] + _MAX_GAP)] for points in clips)
    left, right = (points[points_near(points, points, NEAR) >= least] for points in near)
    both = len(left) and len(right) and max(span[0], left[0]) < min(span[1], right[-1])
    return span.clip(left[0], right[-1]) if both else span


def _spread(coverage: Coverage, steps: int) -> float:
    """The standard deviation of the mean depth over `steps`: as in the window, and no less than sampling gives."""
    sums = np.cumsum(coverage.depths[coverage.sequenced])
    size = min(steps, len(sums) // 10)
    low, middle = np.percentile((sums[size:] - sums[:-size]) / size, [16, 50])  # Duplications widen the upper half.
    return max(middle - low, np.sqrt(coverage.usual / (1 + steps * _STEP / coverage.read_length)))


def _deeper_flank(coverage: Coverage, span: np.ndarray) -> float:
    (first, last), width = span // _STEP, 2 * _MAX_GAP // _STEP
    flanks = coverage.depths[max(0, first - width) : first + 1], coverage.depths[last : last + width]
    return float(max(map(np.mean, flanks)))


def _clipped_at_edges(clips: list[np.ndarray], span: np.ndarray, reach: int) -> list[np.ndarray]:
    """The most alignments that are clipped together within `reach` of each edge, on their outer side."""
    near = (points[np.abs(points - edge) <= reach] for points, edge in zip(clips, span))
    return [points_near(points, points, NEAR).max(initial=0) for points in near]
