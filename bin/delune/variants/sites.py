"""The seam between the networks and everything else: a site, and what a network concluded about it."""

from collections.abc import Sequence
from functools import cache
from math import log10
from typing import NamedTuple

import numpy as np

MIN_PROBABILITY = 1e-10


class Site(NamedTuple):
    """A span of the reference, its observed alleles, and the probability of each diploid genotype."""

    start: int  # 0-based, from the start of the window's padded span
    alleles: Sequence[str]  # sequences over the whole span; the reference's is first
    probabilities: Sequence[float]  # in the order of `genotypes`; the largest is the call
    depth: int
    support: Sequence[int]  # reads for each allele
    quality: float | None = None  # a decoder's own QUAL, where it does not follow from the probabilities
    filters: tuple[str, ...] = ()  # names in `FILTERS`, which each of the site's records gets
    phase: tuple[int, int, int] | None = None  # a phase set, and the called alleles on its haplotypes 1 and 2
    stage: str = "pileup"
    haploid: bool = False  # If so, only the homozygous genotypes have any probability.

    @property
    def end(self) -> int:
        return self.start + len(self.alleles[0])


def spans_of(sites: Sequence[Site]) -> np.ndarray:
    spans = np.array([[site.start for site in sites], [len(site.alleles[0]) for site in sites]], np.int64)
    return spans.cumsum(axis=0).T


@cache
def genotypes(alleles: int) -> tuple[tuple[int, int], ...]:
    """The diploid genotypes in VCF order: 0/0, 0/1, 1/1, 0/2, 1/2, 2/2 and so on."""
    return tuple((first, second) for second in range(alleles) for first in range(second + 1))


def genotype_index(first: int, second: int) -> int:
    low, high = (first, second) if first <= second else (second, first)
    return high * (high + 1) // 2 + low


def called_genotype(site: Site) -> tuple[int, int]:
    return genotypes(len(site.alleles))[site.probabilities.index(max(site.probabilities))]


def is_variant(site: Site) -> bool:
    return site.probabilities[0] < max(site.probabilities)


def is_snp(site: Site) -> bool:
    """One base, with one alternative."""
    return len(site.alleles) == 2 and len(site.alleles[0]) == len(site.alleles[1]) == 1


def phred(probability: float) -> float:
    return 0.0 if probability >= 1 else -10 * log10(probability if probability > MIN_PROBABILITY else MIN_PROBABILITY)
