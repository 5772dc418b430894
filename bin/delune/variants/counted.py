"""Sites that no network called as variants, with their reads taken from the pileup counts."""

from collections.abc import Sequence
from math import exp, log

import numpy as np

from delune.genome.sequence import BASES, decode
from delune.kernel import kernel
from delune.reads.alleles import spell_alleles, top_alleles
from delune.reads.counts import ALIGNED, DELETIONS, FORWARD, INSERTIONS, LENGTH, NEXT, REVERSE, SEQUENCE, Counts, depths
from delune.variants.sites import Site, genotypes
from delune.variants.spelling import Edit

DOUBTFUL = 20  # A reference call with less confidence has its own gVCF record.
# How often a read shows a given wrong allele. It is set well above the mean, since errors gather at some positions.
ERROR_RATES = {"ont": 0.05, "hifi": 0.02, "illumina": 0.01}
_KNOWN_ALLELE_PRIOR = 0.1


def reference_reads(counts: Counts, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reads with the reference's base at each position, and those of them with no indel after it."""
    totals = counts.table[positions].sum(axis=1)
    matches = totals[:, ALIGNED] - totals[:, :4].sum(axis=1)
    return matches, (matches - totals[:, INSERTIONS] - totals[:, DELETIONS]).clip(0)


def is_conspicuous(reads: np.ndarray, depth: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Whether someone who looked at the reads would expect a record. `length` is the change in length."""
    return reads >= np.maximum(4, np.where(length == 0, 0.3, np.where(np.abs(length) >= 8, 0.2, 0.6)) * depth)


def is_noticeable(reads: np.ndarray, depth: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Whether an allele is more than noise, however sure the call against it. Indels in repeats are mostly noise."""
    return (length == 0) & (reads >= np.maximum(3, 0.12 * depth))


def rejected_alleles(counts: Counts, positions: np.ndarray, confidence: np.ndarray, doubtful: bool) -> list[Site]:
    """The commonest allele wherever a reference call would need a record. They have no probabilities yet."""
    top, depth = top_alleles(counts, positions)[:, 0], depths(counts, positions)
    reads, length = top[:, FORWARD] + top[:, REVERSE], top[:, LENGTH]
    chosen = is_conspicuous(reads, depth, length)
    if doubtful:
        chosen |= is_noticeable(reads, depth, length) | ((confidence < DOUBTFUL) & (reads > 0))
    positions, top, depth, reads = positions[chosen], top[chosen], depth[chosen], reads[chosen]
    matches = np.where(top[:, LENGTH] == 0, *reference_reads(counts, positions))
    columns = (positions, top, depth, matches, np.minimum(reads, depth - matches))
    return [
        Site(position, spell_alleles(counts, position, [allele]), (), total, support)
        for position, allele, total, *support in zip(*(column.tolist() for column in columns))
    ]


@kernel
def overlong_indels(counts: Counts, positions: np.ndarray, longest: int) -> np.ndarray:
    """The positions that anchor indels of over `longest` bases in several reads, and in a fair share of them."""
    table, first_indel, indels = counts.table, counts.first_indel, counts.indels
    found = np.zeros(len(positions), np.bool_)
    for site in range(len(positions)):
        reads, row = 0, first_indel[positions[site]]
        while row >= 0:
            reads += (indels[row, FORWARD] + indels[row, REVERSE]) * (abs(indels[row, LENGTH]) > longest)
            row = indels[row, NEXT]
        found[site] = reads >= max(2, 0.15 * (table[positions[site], 0, ALIGNED] + table[positions[site], 1, ALIGNED]))
    return positions[found]


def count_alleles(counts: Counts, position: int, alleles: Sequence[Sequence[Edit]]) -> tuple[int, list[int]]:
    """The depth, and the reads of the reference and of each allele, where `position` serves if none has an edit."""
    edits = [edit for allele in alleles for edit in allele] or [Edit(position, position + 1, "N")]
    is_indel = [edit.end - edit.start != len(edit.bases) for edit in edits]
    anchors = np.array([max(0, edit.start - indel) for edit, indel in zip(edits, is_indel)])
    matches, plain = reference_reads(counts, anchors)
    depth, support = int(depths(counts, anchors).max()), [int(np.where(is_indel, plain, matches).min())]
    for allele in alleles:
        support.append(min([depth - sum(support), *(_reads_with(counts, edit) for edit in allele)]) if allele else 0)
    return depth, support


def _reads_with(counts: Counts, edit: Edit) -> int:
    length = len(edit.bases) - (edit.end - edit.start)
    if length == 0:
        return int(counts.table[edit.start, :, BASES.index(edit.bases)].sum()) if edit.bases in BASES else 0
    row = counts.first_indel[edit.start - 1] if edit.start else -1
    while row >= 0:
        indel = counts.indels[row]
        if indel[LENGTH] == length and decode(counts.inserted[indel[SEQUENCE] :][: max(0, length)]) == edit.bases:
            return int(indel[FORWARD] + indel[REVERSE])
        row = indel[NEXT]
    return 0


def from_reads(site: Site, error: float) -> Site:
    """Probabilities from the counts alone, at an allele that is known to exist but was no candidate."""
    scores = _log_likelihoods(site.support, error)
    return site._replace(probabilities=_scaled([scores[0] - log(_KNOWN_ALLELE_PRIOR), *scores[1:]], 1))


def as_reference(site: Site, confidence: float, error: float) -> Site:
    """A network's reference call. The counts share its doubt among the other genotypes."""
    doubt = min(0.5, 10 ** (-confidence / 10))
    return site._replace(probabilities=[1 - doubt, *_scaled(_log_likelihoods(site.support, error)[1:], doubt)])


def _log_likelihoods(support: Sequence[int], error: float) -> list[float]:
    by_copies = log(error), log(0.5), log(1 - error)
    return [
        sum([reads * by_copies[pair.count(allele)] for allele, reads in enumerate(support)])
        for pair in genotypes(len(support))
    ]


def _scaled(scores: list[float], total: float) -> list[float]:
    best = max(scores, default=0)
    weights = [exp(score - best) for score in scores]
    return [weight / sum(weights) * total for weight in weights]
