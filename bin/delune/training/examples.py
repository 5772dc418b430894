"""Labelled inputs for the two compact networks, made by the code that calling uses.

Their weights undo any thinning and enrichment, so that the networks' probabilities are calibrated.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np

from delune.genome.regions import overlapping, union
from delune.models import compact_pileup, read_likelihood
from delune.models.folder import Model
from delune.models.likelihood_inputs import Problem
from delune.models.seam import Haplotags
from delune.reads.alleles import top_alleles
from delune.reads.batch import NO_QUALITY
from delune.reads.counts import FORWARD, REVERSE
from delune.stages.phase import phase
from delune.stages.pileup import call_pileup
from delune.training.shards import Examples
from delune.training.truth import TrueVariant, edits_of, true_copies
from delune.training.unification import edit_at
from delune.training.views import View
from delune.variants.sites import genotype_index
from delune.variants.spelling import Edit

_PILEUP_NEGATIVES = 4  # for each variant, at most; the rest are stood in for by weight
_NEAR = 6  # An indel this close to a locus might be spelt inside it.
_PLAINLY_NOT = 0.35
_REACH = 50  # A locus this close to a variant is offered as its spelling.


def pileup_examples(view: View, model: Model, rng: np.random.Generator) -> Iterator[Examples]:
    counts, positions = view.pileup.counts, view.pileup.candidates
    positions = positions[view.confident(positions, positions + 1)]
    alleles = top_alleles(counts, positions)
    labels = _pileup_labels(view, positions, alleles)
    reads = alleles[:, 0, FORWARD] + alleles[:, 0, REVERSE]
    # Most negatives are easy ones with few reads, so those are thinned most.
    ease = np.minimum(reads, 8) ** 2.0
    budget = _PILEUP_NEGATIVES * max(50, (labels > 0).sum())
    chance = np.where(labels == 0, np.clip(ease * budget / max(1, ease[labels == 0].sum()), 0.02, 1), labels > 0)
    kept = rng.random(len(labels)) < chance
    weights = np.where(labels[kept] > 0, 1 / view.enrichment, 1 / chance[kept])
    inputs = compact_pileup.encode(counts, positions[kept], alleles[kept])
    yield _examples(view, inputs, np.eye(compact_pileup.GENOTYPES)[labels[kept]], weights, positions[kept])


def _pileup_labels(view: View, positions: np.ndarray, alleles: np.ndarray) -> np.ndarray:
    """Genotype indices, or -1 where the truth is unknown."""
    labels = np.zeros(len(positions), np.int64)
    for site in np.flatnonzero(np.isin(positions, list(view.truth.alleles))).tolist():
        position = int(positions[site])
        seen = [edit_at(view.pileup.counts, position, a) for a in alleles[site].tolist() if a[FORWARD] + a[REVERSE]]
        called = [seen.index(edit) + 1 for edit in view.truth.alleles[position] if edit in seen]
        labels[site] = genotype_index(*[*called, 0, 0][:2])
    return np.where((labels == 0) & overlapping(view.truth.unknown, positions, positions + 1), -1, labels)


def likelihood_examples(view: View, model: Model, rng: np.random.Generator) -> Iterator[Examples]:
    """The sites that the model's own first stage doubts, tagged by Delune's own phaser, mistakes and all."""
    if rng.random() < 0.3:  # Sure SNPs reach this network too, when they are next to a doubtful site.
        model = replace(model, routing=replace(model.routing, variant=inf))
    first = call_pileup(view.pileup, view.calls, model)
    if rng.random() < 0.08:
        first.evidence.segments.qualities[:] = NO_QUALITY
    unphased = rng.random() < 0.1 or view.recipe.skip_phasing
    problem = read_likelihood.pose(first.evidence, Haplotags.none() if unphased else phase(first.snps).haplotags)
    pairs = true_alleles(problem, view.variants)
    confident = view.confident(*problem.spans.T)
    for loci, inputs, support in read_likelihood.batches(problem):
        # Where the reads are plainly not the reference's, and no offered allele is the true one, every call is wrong.
        # A random label teaches the doubt that such a locus deserves.
        unspelt = (pairs[loci, 0] < 0) & (support[:, 0] < _PLAINLY_NOT * support.sum(axis=1))
        pairs[loci[unspelt]] = rng.integers([0, 1], support.shape[1], (unspelt.sum(), 2))
        kept = confident[loci] & (pairs[loci, 0] >= 0)
        one, other = pairs[loci[kept]].T
        labels, sites = np.zeros((len(one), support.shape[1], support.shape[1])), np.arange(len(one))
        labels[sites, one, other] = labels[sites, other, one] = 1  # The phase is not known, so either order is right.
        weights = np.where(one + other == 0, 1, 1 / view.enrichment)
        inputs = {name: values[kept] for name, values in inputs.items()}
        yield _examples(view, inputs, labels, weights, problem.spans[loci[kept], 0])


def true_alleles(problem: Problem, variants: list[TrueVariant]) -> np.ndarray:
    """(locus, 2): the true alleles, by comparing whole sequences, or -1 beside a variant that none of them spells."""
    starts, ends = problem.spans.T
    around = union(np.array([(v.start - _REACH, v.end + _REACH) for v in variants], np.int64))
    offered = {
        (locus, number): Edit(int(starts[locus]), int(ends[locus]), allele)
        for locus in np.flatnonzero(overlapping(around, starts, ends)).tolist()
        for number, allele in enumerate(read_likelihood.alleles_of(problem, locus)[1:], 1)
    }
    copies, left = true_copies(problem.reference, variants, list(offered.values()))
    pairs = np.zeros((len(starts), 2), np.int64)
    for (locus, number), count in zip(offered, copies.tolist()):
        for _ in range(count):
            pairs[locus] = pairs[locus, 1], number
    margins = [(edit, _NEAR * (edit.end - edit.start != len(edit.bases))) for edit in edits_of(left)]
    missed = union(np.array([(edit.start - margin, edit.end + margin) for edit, margin in margins], np.int64))
    pairs[overlapping(missed, starts, ends)] = -1
    return pairs


def _examples(
    view: View, inputs: dict[str, np.ndarray], labels: np.ndarray, weights: np.ndarray, positions: np.ndarray
) -> Examples:
    halved = {name: values.astype(np.float16) for name, values in inputs.items()}
    return Examples(halved, labels.astype(np.uint8), weights.astype(np.float32), positions + view.calls.origin)
