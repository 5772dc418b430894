"""The read-likelihood network's evidence, alleles and decoder: genotypes over whole sequences at a locus."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import decode
from delune.models.homopolymers import homopolymer_errors
from delune.models.likelihood_inputs import Problem, encode
from delune.models.loci import find_loci
from delune.models.runtime import Predictor
from delune.models.seam import SURE_PHASE, Haplotags, Pileup, SecondCalls
from delune.models.segments import LOCUS, MOLECULE, OPEN, Segments, cut_segments
from delune.ragged import Ragged, concatenate, hash_rows, take
from delune.reads.sampling import MAX_READS, ranks_within, sample_rows
from delune.variants.sites import MIN_PROBABILITY, Site, genotypes

MAX_ALTERNATIVES = 4
_MIN_ALLELE_SHARE = 0.05
_ONE_SIDED_READS = 5
# Loci are batched by their number of alleles and by the next of these above their depth, so that little is padding.
_ROWS = np.array([8, 16, 24, 32, 40, 48, 64, 96, 128, MAX_READS])
_BATCH_ROWS = 4096


class Evidence(NamedTuple):
    reference: np.ndarray
    spans: np.ndarray
    segments: Segments  # by locus, at most MAX_READS each
    surplus: Counter[tuple[int, int]]  # the reads beyond that, by locus and the hash of their spelling
    homopolymers: np.ndarray


class ReadLikelihood:
    def __init__(self, predict: Predictor) -> None:
        self.predict = predict

    @staticmethod
    def gather(pileup: Pileup, routed: np.ndarray, variant: np.ndarray) -> Evidence:
        reference = pileup.counts.reference
        loci = find_loci(pileup.counts, pileup.candidates[routed], pileup.candidates[variant])
        kept: Segments | None = None
        surplus: Counter[tuple[int, int]] = Counter()
        for reads in pileup.batches:
            segments = cut_segments(reads, reference, loci)
            segments = segments if kept is None else kept.followed_by(segments)
            facts = segments.facts
            rows, dropped = sample_rows(facts[:, LOCUS], facts[:, MOLECULE], facts[:, OPEN])
            surplus.update(zip(facts[dropped, LOCUS].tolist(), hash_rows(take(segments.spellings, dropped)).tolist()))
            kept = segments.take(rows)
        assert kept is not None
        return Evidence(reference, loci.spans, kept, surplus, homopolymer_errors(pileup.counts))

    def call(self, evidence: Evidence, haplotags: Haplotags) -> SecondCalls:
        problem = pose(evidence, haplotags)
        depths = np.diff(problem.first_segment)
        for (locus, _), reads in evidence.surplus.items():
            depths[locus] += reads
        hashes = hash_rows(problem.alleles).tolist()
        variants: dict[int, Site] = {}
        turned: dict[int, tuple[int, int]] = {}
        doubt = np.zeros(len(depths))
        for loci, inputs, support in batches(problem):
            by_haplotype = self.predict(inputs)
            probabilities = _unordered(by_haplotype)
            doubt[loci] = np.sort(probabilities, axis=1)[:, :-1].sum(axis=1)
            called = np.flatnonzero(probabilities.argmax(axis=1))
            turned.update(_sure_orders(loci[called], by_haplotype[called], probabilities[called]))
            for locus, own, counts in zip(*(column[called].tolist() for column in (loci, probabilities, support))):
                if evidence.surplus:
                    first = problem.first_allele[locus]
                    counts = [n + evidence.surplus[locus, hashes[first + at]] for at, n in enumerate(counts)]
                start, depth = int(problem.spans[locus, 0]), int(depths[locus])
                variants[locus] = Site(start, alleles_of(problem, locus), own, depth, counts)
        facts = evidence.segments.facts[np.isin(evidence.segments.facts[:, LOCUS], list(turned))]
        phase_sets = haplotags.with_sets(facts[:, MOLECULE], facts[:, LOCUS], len(depths))[1].tolist()
        for locus, order in turned.items():
            if phase_sets[locus] >= 0:
                variants[locus] = variants[locus]._replace(phase=(phase_sets[locus], *order))
        # A locus that no read could be laid over has not been called again.
        confidence = -10 * np.log10(doubt[depths > 0].clip(MIN_PROBABILITY))
        return SecondCalls(evidence.spans[depths > 0], list(variants.values()), confidence)


def _sure_orders(loci: np.ndarray, by_haplotype: np.ndarray, probabilities: np.ndarray) -> dict[int, tuple[int, int]]:
    """The called alleles of haplotypes 1 and 2, for the loci where that order is far likelier than the other."""
    pairs, sites = np.array(genotypes(by_haplotype.shape[1]))[probabilities.argmax(axis=1)], np.arange(len(loci))
    orders: dict[int, tuple[int, int]] = {}
    for first, second in (pairs.T, pairs.T[::-1]):
        sure = by_haplotype[sites, first, second] > np.exp(SURE_PHASE) * by_haplotype[sites, second, first]
        orders.update(zip(loci[sure].tolist(), zip(first[sure].tolist(), second[sure].tolist())))
    return orders


def pose(evidence: Evidence, haplotags: Haplotags) -> Problem:
    """Choose each locus's alleles: the reference, and the spellings that most reads have."""
    reference, spans, segments, _, homopolymers = evidence
    loci, every = segments.facts[:, LOCUS], np.arange(len(spans) + 1)
    first_segment = np.searchsorted(loci, every)
    originals = take(Ragged(reference, spans.ravel()), 2 * every[:-1])
    hashes = hash_rows(segments.spellings)
    same = hashes == hash_rows(originals)[loci]
    _, rows, spelling, votes = np.unique((loci << 43 | hashes >> 20)[~same], True, True, True)
    rows = np.flatnonzero(~same)[rows]
    # A read that ends early may spell only part of its haplotype, so whole reads decide the order.
    whole_votes = np.bincount(spelling, segments.facts[~same, OPEN] == 0, len(rows))
    change = np.diff(segments.spellings.offsets)[rows] - (spans[:, 1] - spans[:, 0])[loci[rows]]
    ranked = np.lexsort((np.abs(change), -votes - 3 * whole_votes, loci[rows]))
    rows, votes = rows[ranked], votes[ranked]
    ranks = ranks_within(loci[rows])
    enough = votes >= np.maximum(2, _MIN_ALLELE_SHARE * np.diff(first_segment)[loci[rows]])
    chosen = (ranks == 0) | (enough & (ranks < MAX_ALTERNATIVES))
    rows, votes = rows[chosen], votes[chosen]

    owners = np.concatenate([every[:-1], loci[rows]])
    order = np.argsort(owners, kind="stable")
    alleles = take(concatenate(originals, take(segments.spellings, rows)), order)
    votes = np.concatenate([np.bincount(loci[same], minlength=len(spans)), votes])[order]
    lean = _lean(haplotags.at_sites(segments.facts[:, MOLECULE], loci), loci, len(spans))
    return Problem(
        reference,
        spans,
        segments,
        first_segment,
        alleles,
        np.searchsorted(owners[order], every),
        votes,
        lean,
        homopolymers,
    )


def _lean(log_odds: np.ndarray, loci: np.ndarray, count: int) -> np.ndarray:
    """Many reads that all have one tag point to a false SNP in the phasing, not to a haplotype that no read shows."""
    first, second = (np.bincount(loci, side, count) for side in (log_odds > 0, log_odds < 0))
    one_sided = (np.minimum(first, second) == 0) & (first + second >= _ONE_SIDED_READS)
    return np.where(one_sided[loci], 0, 0.49 * np.tanh(log_odds / 2))


def batches(problem: Problem) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]]:
    """The loci that have an alternative allele, their inputs, and the reads that fit each allele best."""
    rows = _ROWS[np.searchsorted(_ROWS, np.diff(problem.first_segment))]
    alleles = np.diff(problem.first_allele)
    for height, width in sorted(set(zip(rows[alleles > 1].tolist(), alleles[alleles > 1].tolist()))):
        alike = np.flatnonzero((rows == height) & (alleles == width))
        for start in range(0, len(alike), _BATCH_ROWS // height):
            loci = alike[start : start + _BATCH_ROWS // height]
            yield loci, *encode(problem, loci, height, width)


def alleles_of(problem: Problem, locus: int) -> list[str]:
    offsets = problem.alleles.offsets[problem.first_allele[locus] : problem.first_allele[locus + 1] + 1].tolist()
    return [decode(problem.alleles.values[start:end]) for start, end in pairwise(offsets)]


def _unordered(by_haplotype: np.ndarray) -> np.ndarray:
    """From (site, allele on haplotype 1, allele on haplotype 2) to genotypes in VCF order."""
    first, second = np.array(genotypes(by_haplotype.shape[1])).T
    return by_haplotype[:, first, second].astype(float) + (first != second) * by_haplotype[:, second, first]
