"""The StrandBias safeguard: an allele that one strand shows and the other, though well covered, does not."""

from math import exp, lgamma

import numpy as np

from delune.genome.sequence import repeat_tract
from delune.kernel import kernel
from delune.reads.counts import ALIGNED, LENGTH, Counts

_MAX_CHANCE = 1e-4
_MIN_READS = 5  # on each strand
_MAX_RATIO = 1 / 6  # of the allele's share on one strand to its share on the other
_MIN_REPEAT = 4  # Each strand misjudges a repeat in its own way, so a true indel there may show on only one.
_FLANK = 3
_TROUBLE_RATIO, _MIN_TROUBLE = 3, 0.4


def strand_biased(counts: Counts, positions: np.ndarray, alleles: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """A mask of the sites. `depth` is (site, strand), like the first two columns of `alleles`.

    A true allele can make a methylation motif, which one strand then misreads as the reference. That strand errs on
    the flanks too, so a site is spared where the strand that lacks the allele is much the worse there.
    """
    mask = one_strand_chances(counts.reference, positions, alleles, depth) <= _MAX_CHANCE
    flanks = positions[mask, None] + np.delete(np.arange(-_FLANK, _FLANK + 1), _FLANK)
    errors = counts.table[flanks.clip(0, len(counts.table) - 1), :, :ALIGNED].sum(axis=(1, 3)) / depth[mask]
    order = np.argsort(alleles[mask, :2] / depth[mask], axis=1)
    lacking, showing = np.take_along_axis(errors, order, axis=1).T
    mask[mask] = lacking < np.maximum(_MIN_TROUBLE, _TROUBLE_RATIO * showing)
    return mask


@kernel
def one_strand_chances(
    reference: np.ndarray, positions: np.ndarray, alleles: np.ndarray, depth: np.ndarray
) -> np.ndarray:
    """Fisher's one-sided probability for each allele that is all but absent from a strand, and 1 for the others."""
    chances = np.ones(len(positions))
    for site in range(len(positions)):
        for strand in range(2):
            few, many = alleles[site, strand], alleles[site, 1 - strand]
            here, there = depth[site, strand], depth[site, 1 - strand]
            if min(here, there) < _MIN_READS or few * there > _MAX_RATIO * many * here:
                continue
            start, end, _ = repeat_tract(reference, positions[site] + 1) if alleles[site, LENGTH] else (0, 0, 0)
            if end - start < _MIN_REPEAT:
                chances[site] = _lower_tail(few, few + many, here, there)
    return chances


@kernel
def _lower_tail(few: int, carriers: int, here: int, there: int) -> float:
    """The chance that `few` or fewer of the `carriers` fall among `here` reads, and the rest among `there`."""
    chance, ways = 0.0, _log_choose(here + there, carriers)
    for count in range(max(0, carriers - there), few + 1):
        chance += exp(_log_choose(here, count) + _log_choose(there, carriers - count) - ways)
    return chance


@kernel
def _log_choose(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)
