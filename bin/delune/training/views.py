"""A sample's windows at their coverages, each with the truth: what every kind of example is made from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from delune.models.folder import Model
from delune.models.seam import Pileup
from delune.reads.counts import Counts, depths
from delune.stages.pileup import read_window
from delune.stages.window_calls import WindowCalls
from delune.training.recipe import Recipe
from delune.training.truth import Sample, TrueVariant, shifted
from delune.training.unification import Unified, as_written, unify

LEAST_DEPTH = 4


@dataclass(frozen=True)
class View:
    """Positions count from `calls.origin`."""

    sample: Sample
    recipe: Recipe
    pileup: Pileup
    calls: WindowCalls
    variants: list[TrueVariant]
    enrichment: float  # how many times as common as in people its variants are

    @cached_property
    def truth(self) -> Unified:
        if self.recipe.skip_unification:
            return as_written(self.variants)
        return unify(self.pileup, self.calls.reference, self.variants)

    def confident(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return self.sample.confident.contain(
            self.calls.window.contig, starts + self.calls.origin, ends + self.calls.origin
        )


def ladder(depth: float, rungs: int) -> list[float]:
    """The Clair paper's shares of the reads: equal ratios from `depth` down to 4x."""
    return [(LEAST_DEPTH / depth) ** (rung / rungs) for rung in range(1, rungs + 1) if depth > LEAST_DEPTH]


def mean_depth(counts: Counts) -> float:
    """Over the bases, not the positions, so that thin edges count little."""
    sampled = depths(counts, np.arange(0, len(counts.reference), 100)).astype(float)
    return float(sampled @ sampled / max(1, sampled.sum()))


def views_at(sample: Sample, fraction: float, enrichment: float, model: Model, recipe: Recipe) -> Iterator[View]:
    thinned = replace(model, read_filter=replace(model.read_filter, fraction=fraction))
    for window in sample.windows:
        pileup, calls = read_window(sample.alignments, sample.reference, thinned, window)
        variants = [shifted(variant, -calls.origin) for variant in sample.variants.get(window.contig, [])]
        variants = [variant for variant in variants if variant.start > 0 and variant.end < len(calls.reference)]
        if len(pileup.candidates):
            yield View(sample, recipe, pileup, calls, variants, enrichment)


def two_views(
    sample: Sample, enrichment: float, model: Model, recipe: Recipe, rng: np.random.Generator
) -> Iterator[View]:
    """At full depth, and at one rung. Where variants are made at will, new ones teach more than further rungs."""
    depth = 0.0
    for view in views_at(sample, 1, enrichment, model, recipe):
        depth = mean_depth(view.pileup.counts)
        yield view
    if fractions := ladder(depth, recipe.subsamples):
        yield from views_at(sample, rng.choice(fractions), enrichment, model, recipe)
