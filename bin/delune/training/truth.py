"""Reads whose variants are known, and the labels that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from delune.genome.reference import Reference
from delune.genome.regions import Regions
from delune.genome.sequence import decode
from delune.genome.windows import Window
from delune.ragged import from_strings, row
from delune.reads.alignments import Alignments
from delune.variants.edits import NO_EDIT, Variants
from delune.variants.matching import match
from delune.variants.spelling import Edit, apply_edits, edits_between


class TrueVariant(NamedTuple):
    start: int
    end: int
    haplotypes: tuple[Sequence[Edit], Sequence[Edit]]  # in either order


@dataclass(frozen=True)
class Sample:
    """Real, planted or simulated reads. `variants` are sorted, and inside `confident` there are no others."""

    alignments: Alignments
    reference: Reference
    windows: list[Window]
    variants: dict[str, list[TrueVariant]]
    confident: Regions


def true_variant(first: Sequence[Edit], second: Sequence[Edit]) -> TrueVariant:
    edits = [*first, *second]
    return TrueVariant(min(edit.start for edit in edits), max(edit.end for edit in edits), (first, second))


def shifted(variant: TrueVariant, by: int) -> TrueVariant:
    first, second = ([Edit(start + by, end + by, bases) for start, end, bases in edits] for edits in variant.haplotypes)
    return true_variant(first, second)


def left_aligned(edit: Edit, reference: str) -> Edit:
    start, end, bases = edit
    while start > 1 and end - start != len(bases) and reference[start - 1] == (bases or reference[start:end])[-1]:
        start, end, bases = start - 1, end - 1, bases and reference[start - 1] + bases[:-1]
    return Edit(start, end, bases)


def edits_of(variants: Sequence[TrueVariant]) -> list[Edit]:
    """Once for each copy."""
    return [edit for variant in variants for edits in variant.haplotypes for edit in edits]


def variants_over(variants: Variants, reference: Reference, span: Window) -> list[TrueVariant]:
    """Those of a truth set's contig that lie inside `span`, as SNPs and plain indels."""
    inside = np.append((variants.starts > span.start) & (variants.ends < span.end), True)  # The last is for NO_EDIT.
    bases = reference.fetch(*span)

    def spelt(edit: int) -> list[Edit]:
        if edit == NO_EDIT:
            return []
        start, end = int(variants.starts[edit]), int(variants.ends[edit])
        return edits_between(bases[start - span.start : end - span.start], decode(row(variants.alleles, edit)), start)

    pairs = ((spelt(a), spelt(b)) for a, b in variants.genotypes[inside[variants.genotypes].all(axis=1)].tolist())
    return sorted(true_variant(*pair) for pair in pairs if any(pair))


def true_copies(
    bases: np.ndarray, variants: Sequence[TrueVariant], offered: Sequence[Edit], weights: np.ndarray | None = None
) -> tuple[np.ndarray, list[TrueVariant]]:
    """How many copies of each offered edit give the true haplotypes, and the variants that none can give.

    `weights` are negative, for one copy and for two of each edit. By default the fewest edits win.
    """
    if not variants or not offered:
        return np.zeros(len(offered), np.int64), list(variants)
    original = decode(bases)
    whole = [_as_one(edits, original) for variant in variants for edits in variant.haplotypes]
    carried = np.array([bool(edits) for variant in variants for edits in variant.haplotypes])
    truth = np.where(carried, np.arange(len(whole)), NO_EDIT).reshape(-1, 2)
    once_and_twice = np.repeat(np.arange(len(offered)), 4).reshape(-1, 2)
    once_and_twice[::2, 1] = NO_EDIT
    weights = np.full(len(once_and_twice), -1) if weights is None else weights.ravel()
    found = match(bases, _flat(whole, truth), _flat(offered, once_and_twice), weights)
    left = [variant for variant, matched in zip(variants, found.truth.matched) if not matched]
    return found.calls.matched.reshape(-1, 2) @ np.array([1, 2]), left


def _as_one(edits: Sequence[Edit], reference: str) -> Edit:
    start, end = (edits[0].start, edits[-1].end) if edits else (0, 0)
    return Edit(start, end, apply_edits(reference, start, end, edits))


def _flat(edits: Sequence[Edit], genotypes: np.ndarray) -> Variants:
    starts, ends, alleles = zip(*edits)
    return Variants(
        np.array(starts, np.int32), np.array(ends, np.int32), from_strings(alleles), genotypes.astype(np.int32)
    )
