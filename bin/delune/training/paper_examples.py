"""Labelled inputs for the papers' networks: every variant, and non-variants in the papers' ratios."""

from collections.abc import Iterator

import numpy as np

from delune.genome.regions import overlapping
from delune.models.clair import CLAIR_INPUT, MAX_DEPTH
from delune.models.clair3_decoder import HEAD_SIZES
from delune.models.clair3_full_alignment import ALIGNMENT_INPUT, alignment_tensors
from delune.models.clair3_pileup import PILEUP_INPUT, encode_pileup
from delune.models.clair_decoder import Allele, task_columns
from delune.models.clair_tensor import clair_tensors
from delune.models.folder import Model
from delune.models.seam import Haplotags
from delune.reads.counts import depths
from delune.reads.snps import snp_reads
from delune.stages.phase import phase
from delune.stages.routing import route
from delune.training.shards import Examples
from delune.training.views import LEAST_DEPTH, View

# Non-variants for each variant, as far as the candidates go.
PILEUP_RATIO, FULL_ALIGNMENT_RATIO, CLAIR_RATIO = 5, 1, 2
_DOUBTFUL = 3  # The second stage's non-variants are drawn from this many times as many, the first stage's worst.
_SITES_AT_ONCE = 128


def clair3_pileup_examples(view: View, model: Model, rng: np.random.Generator) -> Iterator[Examples]:
    positions = view.pileup.candidates[_chosen(*_usable(view), PILEUP_RATIO, rng)]
    tensors = encode_pileup(view.pileup.counts, positions).astype(np.int16)
    yield _examples(view, {PILEUP_INPUT: tensors}, positions, heads=2)


def clair_examples(view: View, model: Model, rng: np.random.Generator) -> Iterator[Examples]:
    counts, positions = view.pileup.counts, view.pileup.candidates
    variants, others = (sites[depths(counts, positions[sites]) <= MAX_DEPTH] for sites in _usable(view))
    positions = positions[_chosen(variants, others, CLAIR_RATIO, rng)]
    yield _examples(view, {CLAIR_INPUT: clair_tensors(counts, positions).astype(np.int16)}, positions, heads=4)


def clair3_alignment_examples(view: View, model: Model, rng: np.random.Generator) -> Iterator[Examples]:
    """Each site twice: with the haplotags of Delune's own phaser, from the model's own first stage, and with none."""
    variants, others = _usable(view)
    if not len(variants):
        return
    first = model.pileup.call(view.pileup)
    _, called, phasing = route(first, model.routing)
    worst = others[np.lexsort((first.confidence[others], ~called[others]))]
    routed = np.zeros(len(called), bool)
    routed[_chosen(variants, worst[: _DOUBTFUL * FULL_ALIGNMENT_RATIO * len(variants)], FULL_ALIGNMENT_RATIO, rng)] = 1
    sites, positions = model.full_alignment.gather(view.pileup, routed, called), view.pileup.candidates[routed]
    copies = [Haplotags.none()]
    if not view.recipe.skip_phasing:
        copies.append(phase(snp_reads(view.pileup.batches, [(s.start, *s.alleles) for s in phasing])).haplotags)
    rows = model.stages["full_alignment"]["rows"]
    for haplotags in copies:
        for start in range(0, len(sites), _SITES_AT_ONCE):
            some = slice(start, start + _SITES_AT_ONCE)
            tensors = alignment_tensors(sites[some], haplotags, rows)
            yield _examples(view, {ALIGNMENT_INPUT: tensors}, positions[some], heads=4)


def _usable(view: View) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the candidates that are variants, and of those that are known not to be."""
    positions = view.pileup.candidates
    usable = view.confident(positions, positions + 1) & (depths(view.pileup.counts, positions) >= LEAST_DEPTH)
    variant = np.isin(positions, list(view.truth.alleles))
    unknown = overlapping(view.truth.unknown, positions, positions + 1)
    return np.flatnonzero(usable & variant), np.flatnonzero(usable & ~variant & ~unknown)


def _chosen(variants: np.ndarray, others: np.ndarray, ratio: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(np.concatenate([variants, rng.permutation(others)[: ratio * len(variants)]]))


def _examples(view: View, inputs: dict[str, np.ndarray], positions: np.ndarray, heads: int) -> Examples:
    reference, labels = view.calls.reference, np.zeros((len(positions), sum(HEAD_SIZES[:heads])), np.uint8)
    for row, position in zip(labels, positions.tolist()):
        own = reference[position]
        alleles = [
            Allele(reference[position : edit.start] + edit.bases, reference[position + 1 : edit.end])
            for edit in view.truth.alleles.get(position, [])
        ]
        first, second, *_ = *alleles, Allele(own), Allele(own)
        row[task_columns(first, second, own)[:heads]] = 1
    return Examples(inputs, labels, np.ones(len(positions), np.float32), positions + view.calls.origin)
