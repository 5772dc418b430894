"""Labelled inputs for the two compact networks, made by the code that calling uses."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from delune.genome.regions import overlapping, union
from delune.models import compact_pileup, read_likelihood
from delune.models.folder import Model
from delune.models.seam import Haplotags, Pileup
from delune.reads.alleles import spell_alleles, top_alleles
from delune.reads.batch import NO_QUALITY
from delune.reads.counts import FORWARD, REVERSE
from delune.stages.phase import phase
from delune.stages.pileup import WindowCalls, call_pileup, read_window
from delune.training.mutation import ENRICHMENT
from delune.training.truth import Sample, TrueVariant, copies_of_edits, left_aligned, shifted, true_alleles
from delune.variants.sites import genotype_index
from delune.variants.spelling import edits_between

_LOWER_DEPTHS = (20, 12, 6)
_NEAR = 12
_PILEUP_NEGATIVES = 4  # for each variant, at most; the rest are stood in for by weight


class Examples(NamedTuple):
    inputs: dict[str, np.ndarray]  # float16
    labels: np.ndarray  # 1 for each output that is right
    weights: np.ndarray


def _views(
    sample: Sample, model: Model, rng: np.random.Generator
) -> Iterator[tuple[Pileup, WindowCalls, list[TrueVariant]]]:
    """Each window at full depth, and at one lower depth."""
    for window in sample.windows:
        pileup, calls = read_window(sample.alignments, sample.reference, model, window)
        variants = [shifted(variant, -calls.origin) for variant in sample.variants.get(window.contig, [])]
        variants = [variant for variant in variants if variant.start >= 0 and variant.end < len(calls.reference)]
        yield pileup, calls, variants
        fraction = rng.choice(_LOWER_DEPTHS) * calls.tally["depth_samples"] / max(1, calls.tally["depth_sum"])
        if 0 < fraction < 0.7:
            thinned = replace(model, read_filter=replace(model.read_filter, fraction=fraction))
            yield *read_window(sample.alignments, sample.reference, thinned, window), variants


def pileup_examples(sample: Sample, model: Model, rng: np.random.Generator) -> Iterator[Examples]:
    for pileup, calls, variants in _views(sample, model, rng):
        positions = pileup.candidates
        positions = positions[
            sample.confident.contain(calls.window.contig, positions + calls.origin, positions + calls.origin + 1)
        ]
        alleles = top_alleles(pileup.counts, positions)
        labels = _pileup_labels(pileup, calls.reference, positions, alleles, variants)
        reads = alleles[:, 0, FORWARD] + alleles[:, 0, REVERSE]
        # Most negatives are easy ones with few reads, so those are thinned most.
        ease = np.minimum(reads, 8) ** 2.0
        budget = _PILEUP_NEGATIVES * max(50, (labels > 0).sum())
        chance = np.where(labels == 0, np.clip(ease * budget / max(1, ease[labels == 0].sum()), 0.02, 1), labels > 0)
        kept = rng.random(len(labels)) < chance
        weights = np.where(labels[kept] > 0, 1 / ENRICHMENT, 1 / chance[kept])
        inputs = compact_pileup.encode(pileup.counts, positions[kept], alleles[kept])
        yield _examples(inputs, np.eye(compact_pileup.GENOTYPES)[labels[kept]], weights)


def _pileup_labels(
    pileup: Pileup, reference: str, positions: np.ndarray, alleles: np.ndarray, variants: list[TrueVariant]
) -> np.ndarray:
    """Genotype indices, or -1 beside a variant that no candidate spells: there, other spellings are not errors."""
    copies = copies_of_edits(variants, reference)
    surroundings = union(np.array([(v.start - _NEAR, v.end + 4 * _NEAR) for v in variants], np.int64))
    labels, found = np.zeros(len(positions), np.int64), set()
    for site in np.flatnonzero(overlapping(surroundings, positions, positions + 1)).tolist():
        seen = [allele for allele in alleles[site].tolist() if allele[FORWARD] + allele[REVERSE]]
        if seen:
            original, *others = spell_alleles(pileup.counts, int(positions[site]), seen)
            edits = [
                left_aligned(edits_between(original, other, int(positions[site]))[0], reference) for other in others
            ]
            called = [number for number, edit in enumerate(edits, 1) for _ in range(copies[edit])]
            labels[site] = genotype_index(*[*called, 0, 0][:2])
            found.update(edits)
    missed = union(np.array([(edit.start - _NEAR, edit.end + _NEAR) for edit in copies.keys() - found], np.int64))
    return np.where((labels == 0) & overlapping(missed, positions, positions + 1), -1, labels)


def likelihood_examples(sample: Sample, model: Model, rng: np.random.Generator) -> Iterator[Examples]:
    """The sites that the model's own first stage doubts, tagged by Delune's own phaser, mistakes and all."""
    if rng.random() < 0.3:  # Sure SNPs reach this network too, when they are next to a doubtful site.
        model = replace(model, routing=replace(model.routing, variant=inf))
    for pileup, calls, variants in _views(sample, model, rng):
        _, snps, evidence = call_pileup(pileup, calls, model)
        if rng.random() < 0.08:
            evidence.segments.qualities[:] = NO_QUALITY
        problem = read_likelihood.pose(evidence, Haplotags.none() if rng.random() < 0.1 else phase(snps).haplotags)
        confident = sample.confident.contain(calls.window.contig, *(problem.spans + calls.origin).T)
        for loci, inputs, support in read_likelihood.batches(problem):
            labels = np.zeros((len(loci), support.shape[1], support.shape[1]))
            for site in np.flatnonzero(confident[loci]):
                alleles = read_likelihood.alleles_of(problem, loci[site])
                pair = true_alleles(variants, calls.reference, int(problem.spans[loci[site], 0]), alleles)
                if pair is not None:
                    labels[site, pair, pair[::-1]] = 1  # The phase is not known, so either order is right.
            kept = labels.any(axis=(1, 2))
            weights = np.where(labels[kept, 0, 0], 1, 1 / ENRICHMENT)
            yield _examples({name: values[kept] for name, values in inputs.items()}, labels[kept], weights)


def _examples(inputs: dict[str, np.ndarray], labels: np.ndarray, weights: np.ndarray) -> Examples:
    halved = {name: values.astype(np.float16) for name, values in inputs.items()}
    return Examples(halved, labels.astype(np.float32), weights.astype(np.float32))
