"""Clair's decision: the four tasks judge each genotype that the reads allow, and ten categories compete."""

from collections import defaultdict
from itertools import combinations_with_replacement
from math import log10
from typing import NamedTuple

import numpy as np

from delune.models.clair3_alleles import AlleleList
from delune.models.clair3_decoder import DEL, HEAD_SIZES, INS, LABEL_PAIRS, LONGEST
from delune.variants.sites import MIN_PROBABILITY, Site, genotype_index, genotypes

_PAIRS = {pair: column for column, labels in enumerate(LABEL_PAIRS) for pair in (labels, labels[::-1])}
_ZYGOSITY, _SMALLER, _LARGER = np.cumsum(HEAD_SIZES[:3]).tolist()


class Allele(NamedTuple):
    """`bases` stand in place of the site's base, and `deleted` follow it on the reference alone."""

    bases: str
    deleted: str = ""
    reads: int = 0

    @property
    def length(self) -> int:
        """The class of the length tasks."""
        return max(-LONGEST, min(len(self.bases) - 1 - len(self.deleted), LONGEST))

    @property
    def label(self) -> str:
        return DEL if self.deleted else INS if len(self.bases) > 1 else self.bases


Genotype = tuple[Allele, Allele]


def task_columns(first: Allele, second: Allele, own: str) -> list[int]:
    """The answer of each task, as a column of the 90 outputs, for a genotype at a site whose base is `own`."""
    zygosity = 2 if first != second else 0 if first.label == own else 1
    smaller, larger = sorted((first.length + LONGEST, second.length + LONGEST))
    return [_PAIRS[first.label, second.label], _ZYGOSITY + zygosity, _SMALLER + smaller, _LARGER + larger]


def decide(heads: np.ndarray, listed: AlleleList) -> tuple[Genotype, float]:
    """The best genotype, and its QUAL: the square of its lead, on the Phred scale, over the next best category."""
    pairs = list(combinations_with_replacement(_alleles(listed), 2))
    scores = _likelihoods(heads, pairs, listed.base)
    best = pairs[scores.argmax()]
    category = _category(*best, listed.base)
    rival = max((s for s, pair in zip(scores.tolist(), pairs) if _category(*pair, listed.base) != category), default=0)
    return best, round((10 * log10((scores.max() + MIN_PROBABILITY) / (rival + MIN_PROBABILITY))) ** 2, 2)


def called_site(position: int, heads: np.ndarray, listed: AlleleList, called: Genotype, quality: float) -> Site | None:
    """None for the reference."""
    alleles = list(dict.fromkeys([Allele(listed.base, "", listed.reference_reads), *called]))
    if len(alleles) == 1:
        return None
    following = max((allele.deleted for allele in alleles), key=len)
    scores = _likelihoods(heads, [(alleles[a], alleles[b]) for a, b in genotypes(len(alleles))], listed.base) + 1e-300
    scores[genotype_index(*map(alleles.index, called))] *= 1.001  # Two alleles of one length can tie.
    sequences = [allele.bases + following[len(allele.deleted) :] for allele in alleles]
    support = [allele.reads for allele in alleles]
    return Site(position, sequences, (scores / scores.sum()).tolist(), listed.depth, support, quality)


def _alleles(listed: AlleleList) -> list[Allele]:
    """The reference, the SNPs, and the two best-supported indels of each length class, the better one first.

    All indels over 15 bases share a class, so their exact length and sequence are recovered from the reads here.
    """
    own = listed.base
    indels = [Allele(own + bases, "", reads) for bases, reads in listed.insertions.items()]
    indels += [Allele(own, bases, reads) for bases, reads in listed.deletions.items()]
    by_length = defaultdict(list)
    for indel in sorted(indels, key=lambda indel: -indel.reads):
        by_length[indel.length].append(indel)
    snps = [Allele(base, "", reads) for base, reads in listed.substitutions.items()]
    return [Allele(own, "", listed.reference_reads), *snps, *(i for alike in by_length.values() for i in alike[:2])]


def _likelihoods(heads: np.ndarray, pairs: list[Genotype], own: str) -> np.ndarray:
    return heads[[task_columns(*pair, own) for pair in pairs]].prod(axis=1, dtype=float)


def _category(first: Allele, second: Allele, own: str) -> tuple[int, int, int]:
    """The zygosity and the numbers of insertions and deletions, which take the paper's ten values."""
    labels = [first.label, second.label]
    return 2 if first != second else int(first.label != own), labels.count(INS), labels.count(DEL)
