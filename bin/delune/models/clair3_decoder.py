"""Clair3's decoder: from a network's heads and a site's allele list to a call and its QUAL.

The heads are 21 pairs of labels, 3 zygosities and, for full alignment, the 33 signed lengths of each of two alleles.
Every outcome in ten categories is scored by a product of heads, and the best one that the reads allow is called.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from itertools import combinations, combinations_with_replacement, product
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASE_INDEX, BASES
from delune.models.clair3_alleles import AlleleList
from delune.variants.sites import Site, genotype_index, genotypes

INS, DEL = "Ins", "Del"
LABEL_PAIRS = (
    *combinations_with_replacement(BASES, 2),
    *((label, DEL) for label in (DEL, *BASES)),
    *((label, INS) for label in (INS, *BASES)),
    (INS, DEL),
)
LONGEST = 16  # The length heads' last class: this or more.
HEAD_SIZES = (len(LABEL_PAIRS), 3, 2 * LONGEST + 1, 2 * LONGEST + 1)

# Columns of the concatenated heads. The two length heads are addressed from their class for length 0.
_PAIR = {pair: column for column, labels in enumerate(LABEL_PAIRS) for pair in (labels, labels[::-1])}
_HOM_REF, _HOM_ALT, _HET = range(HEAD_SIZES[0], sum(HEAD_SIZES[:2]))
_SMALLER, _LARGER = sum(HEAD_SIZES[:2]) + LONGEST, sum(HEAD_SIZES[:3]) + LONGEST
_ONE = sum(HEAD_SIZES)
_TWICE = np.array([_PAIR[base, base] for base in BASES])
_OVERRULING_LEAD = 9  # A base with this many more reads than the network's choice is called in its place.


class _Category(Enum):
    REF = auto()
    HOM_SNP = auto()
    HET_SNP = auto()
    SNP_SNP = auto()
    HOM_INS = auto()
    BASE_INS = auto()
    INS_INS = auto()
    HOM_DEL = auto()
    BASE_DEL = auto()
    DEL_DEL = auto()
    INS_DEL = auto()


# How many substitutions, insertions and deletions must be on the allele list.
_NEEDS = {
    _Category.REF: (0, 0, 0),
    _Category.HOM_SNP: (1, 0, 0),
    _Category.HET_SNP: (1, 0, 0),
    _Category.SNP_SNP: (2, 0, 0),
    _Category.HOM_INS: (0, 1, 0),
    _Category.BASE_INS: (0, 1, 0),
    _Category.INS_INS: (0, 2, 0),
    _Category.HOM_DEL: (0, 0, 1),
    _Category.BASE_DEL: (0, 0, 1),
    _Category.DEL_DEL: (0, 0, 2),
    _Category.INS_DEL: (0, 1, 1),
}


class _Outcome(NamedTuple):
    category: _Category
    # Columns x, y and z of the score, `first length * second length * (x * y) * z`. In float32 the grouping decides
    # near ties, so each category keeps Clair3's.
    factors: tuple[int, int, int]
    lengths: tuple[int, int] = (0, 0)  # signed
    base: str = ""


class _Allele(NamedTuple):
    """`bases` stand in place of the site's base, and `deleted` follow it on the reference alone."""

    bases: str
    deleted: str
    reads: int


def decode_sites(
    heads: np.ndarray, reference: np.ndarray, positions: np.ndarray, alleles_of: Callable[[int], AlleleList]
) -> tuple[np.ndarray, dict[int, Site]]:
    """Each site's QUAL, and the variants by the index of their site.

    `heads` is (site, 24) or (site, 90), and `reference` has each site's ASCII base. Most sites are plainly reference,
    and `alleles_of` is not asked for their index.
    """
    with_lengths = heads.shape[1] > sum(HEAD_SIZES[:2])
    padded = np.ones((len(heads), _ONE + 1), np.float32)
    padded[:, : heads.shape[1]] = heads
    own_pair = padded[np.arange(len(heads)), _TWICE[BASE_INDEX[reference]]]
    factors = np.stack([padded[:, _SMALLER], padded[:, _LARGER], padded[:, _HOM_REF], own_pair])
    qualities = _quality(factors.prod(axis=0))
    variants = {}
    for index in np.flatnonzero(factors.min(axis=0) < 0.5).tolist():
        listed = alleles_of(index)
        outcome, score = _best_outcome(padded[index], listed, with_lengths)
        if outcome.category is not _Category.REF:
            qualities[index] = _quality(score)
            called = _called_alleles(outcome, listed, with_lengths)
            variants[index] = _site(int(positions[index]), listed, called, padded[index], float(qualities[index]))
    return qualities, variants


def _quality(scores: np.ndarray) -> np.ndarray:
    scores = scores.astype(np.float64)
    return np.maximum(0, 10 + 10 * np.log10((scores + 1e-10) / (1 - scores + 1e-10))).round(2)


def _best_outcome(heads: np.ndarray, listed: AlleleList, with_lengths: bool) -> tuple[_Outcome, np.ndarray]:
    kinds = (listed.substitutions, [*listed.insertions, *listed.anchored_insertions], listed.deletions)
    outcomes, columns = _allowed_outcomes(listed.base, with_lengths, tuple(min(2, len(kind)) for kind in kinds))
    first, second, x, y, z = heads[columns]
    scores = first * second * (x * y) * z
    best = scores.argmax()
    return outcomes[best], scores[best]


@cache
def _allowed_outcomes(own: str, with_lengths: bool, listed: tuple[int, ...]) -> tuple[list[_Outcome], np.ndarray]:
    """The outcomes whose needs are met, and the (5, outcome) columns that score them."""
    outcomes = [
        outcome
        for outcome in _outcomes(own, with_lengths)
        if all(need <= have for need, have in zip(_NEEDS[outcome.category], listed))
    ]
    columns = [(_SMALLER + each.lengths[0], _LARGER + each.lengths[1], *each.factors) for each in outcomes]
    return outcomes, np.array(columns).T


@cache
def _outcomes(own: str, with_lengths: bool) -> list[_Outcome]:
    """In order of precedence. Without length heads there is one class, which stands for any length."""
    lengths = range(1 if with_lengths else LONGEST, LONGEST + 1)
    return [*_base_outcomes(own), *_insertion_outcomes(lengths), *_deletion_outcomes(lengths)]


def _base_outcomes(own: str) -> Iterator[_Outcome]:
    others = BASES.replace(own, "")
    yield _Outcome(_Category.REF, (_HOM_REF, _ONE, _PAIR[own, own]))
    for base in BASES:
        yield _Outcome(_Category.HOM_SNP, (_HOM_ALT, _ONE, _PAIR[base, base]), base=base)
    for base in others:
        yield _Outcome(_Category.HET_SNP, (_HET, _ONE, _PAIR[own, base]), base=base)
    for pair in combinations(others, 2):
        yield _Outcome(_Category.SNP_SNP, (_HET, _ONE, _PAIR[pair]))


def _insertion_outcomes(lengths: range) -> Iterator[_Outcome]:
    for n in lengths:
        yield _Outcome(_Category.HOM_INS, (_HOM_ALT, _PAIR[INS, INS], _ONE), (n, n))
    for n, base in product(lengths, BASES):
        yield _Outcome(_Category.BASE_INS, (_PAIR[base, INS], _ONE, _HET), (0, n), base)
    for n, m in combinations_with_replacement(lengths, 2):
        yield _Outcome(_Category.INS_INS, (_HET, _PAIR[INS, INS], _ONE), (n, m))


def _deletion_outcomes(lengths: range) -> Iterator[_Outcome]:
    for n in lengths:
        yield _Outcome(_Category.HOM_DEL, (_HOM_ALT, _PAIR[DEL, DEL], _ONE), (-n, -n))
    for n, base in product(lengths, BASES):
        yield _Outcome(_Category.BASE_DEL, (_PAIR[base, DEL], _ONE, _HET), (-n, 0), base)
    for n, m in product(lengths, lengths):
        if n != m or n == LONGEST:
            yield _Outcome(_Category.DEL_DEL, (_HET, _PAIR[DEL, DEL], _ONE), (-n, -m))
    for n, m in product(lengths, lengths):
        yield _Outcome(_Category.INS_DEL, (_HET, _PAIR[INS, DEL], _ONE), (-n, m))


def _called_alleles(outcome: _Outcome, listed: AlleleList, with_lengths: bool) -> list[_Allele]:
    """The ALT alleles: one beside the reference, the same one twice, or two."""
    own, (first, second) = listed.base, map(abs, outcome.lengths)
    snps = [_Allele(base, "", reads) for base, reads in listed.substitutions.items()]
    snps.sort(key=lambda allele: -allele.reads)
    insertions = [_Allele(own + bases, "", reads) for bases, reads in listed.insertions.items()]
    insertions += [_Allele(bases, "", reads) for bases, reads in listed.anchored_insertions.items()]
    deletions = [_Allele(own, bases, reads) for bases, reads in listed.deletions.items()]
    named = [snp for snp in snps if snp.bases == outcome.base]
    match outcome.category:
        case _Category.HOM_SNP | _Category.HET_SNP:
            snp = named[0] if named and snps[0].reads - named[0].reads < _OVERRULING_LEAD else snps[0]
            return [snp, snp] if outcome.category is _Category.HOM_SNP else [snp]
        case _Category.SNP_SNP:
            return snps[:2]
        case _Category.HOM_INS:
            return [_best_indel(insertions, first)] * 2
        case _Category.BASE_INS:
            return [*(snps[:1] if outcome.base != own else []), _best_indel(insertions, second)]
        case _Category.INS_INS:
            return _two_indels(insertions, first, second, with_lengths)[::-1]
        case _Category.HOM_DEL:
            return [_best_indel(deletions, first)] * 2
        case _Category.BASE_DEL:
            # Clair3 calls the base even if no read shows it. Such a base gives way as it does beside an insertion.
            return [_best_indel(deletions, first), *((named or snps[:1]) if outcome.base != own else [])]
        case _Category.DEL_DEL:
            pair = _two_indels(deletions, max(first, second), min(first, second), with_lengths)
            return sorted(pair, key=lambda allele: -len(allele.deleted))
        case _:
            return [_best_indel(deletions, first), _best_indel(insertions, second)]


def _best_indel(indels: list[_Allele], length: int) -> _Allele:
    """The best supported of this length, or failing that of any. The first listed wins a tie."""
    exact = [indel for indel in indels if len(indel.bases) + len(indel.deleted) - 1 == length < LONGEST]
    return max(exact or indels, key=lambda indel: indel.reads)


def _two_indels(indels: list[_Allele], first: int, second: int, with_lengths: bool) -> list[_Allele]:
    if not with_lengths:  # Here Clair3 gives ties to the last listed.
        indels = indels[::-1]
    best = _best_indel(indels, first)
    return [best, _best_indel([indel for indel in indels if indel != best], second)]


def _site(position: int, listed: AlleleList, called: list[_Allele], heads: np.ndarray, quality: float) -> Site:
    alleles = list(dict.fromkeys([_Allele(listed.base, "", listed.reference_reads), *called]))
    following = max((allele.deleted for allele in alleles), key=len)
    sequences = [allele.bases + following[len(allele.deleted) :] for allele in alleles]
    genotype = genotype_index(*[0, *map(alleles.index, called)][-2:])
    probabilities = _genotype_probabilities(alleles, heads, genotype)
    return Site(position, sequences, probabilities, listed.depth, [allele.reads for allele in alleles], quality)


def _genotype_probabilities(alleles: list[_Allele], heads: np.ndarray, called: int) -> list[float]:
    """What Clair3 makes its PL from, except that the call is always the most probable."""
    labels = [DEL if allele.deleted else INS if len(allele.bases) > 1 else allele.bases for allele in alleles]
    scores = [
        float(heads[_PAIR[labels[first], labels[second]]])
        * float(heads[_HET if first != second else _HOM_ALT if first else _HOM_REF])
        for first, second in genotypes(len(alleles))
    ]
    # The length heads and the allele list can overrule these two heads. The call then leads by a hair.
    scores[called] = max(scores[called], 1.001 * max(scores[:called] + scores[called + 1 :]), 1e-300)
    total = sum(scores)
    return [score / total for score in scores]
