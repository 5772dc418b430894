"""Genotyped variants of one contig as edits to its reference, in flat arrays."""

from typing import NamedTuple

import numpy as np

from delune.kernel import kernel
from delune.ragged import Ragged

NO_EDIT = -1


class Variants(NamedTuple):
    """Edit `e` replaces the 0-based, half-open span `starts[e]:ends[e]` with row `e` of `alleles`.

    Edits have no padding: an insertion's span is empty, and so is a deletion's allele. Variant `v` puts the edits
    `genotypes[v]` on two different haplotypes. A haploid variant is held as a homozygous one.
    """

    starts: np.ndarray  # int32
    ends: np.ndarray  # int32
    alleles: Ragged  # ASCII codes
    genotypes: np.ndarray  # (variants, 2) int32, NO_EDIT for the reference


def select(variants: Variants, rows: np.ndarray) -> Variants:
    return variants._replace(genotypes=variants.genotypes[rows])


def carried(variants: Variants) -> tuple[np.ndarray, np.ndarray]:
    """Two edits for each variant; they are the same one unless it has two different alternative alleles."""
    first, second = variants.genotypes[:, 0], variants.genotypes[:, 1]
    return np.where(first == NO_EDIT, second, first), np.where(second == NO_EDIT, first, second)


def spans(variants: Variants) -> tuple[np.ndarray, np.ndarray]:
    """The start and end of each variant's edits together."""
    first, second = carried(variants)
    starts, ends = variants.starts, variants.ends
    return np.minimum(starts[first], starts[second]), np.maximum(ends[first], ends[second])


def growth(variants: Variants) -> np.ndarray:
    """The bases that each edit adds; negative for a deletion."""
    return np.diff(variants.alleles.offsets).astype(np.int32) - (variants.ends - variants.starts)


@kernel
def left_shifts(bases: np.ndarray, variants: Variants) -> np.ndarray:
    """How far each edit, taken alone, could move left and still give the same sequence."""
    values, offsets = variants.alleles
    shifts = np.zeros(len(variants.starts), np.int32)
    for edit in range(len(shifts)):
        start, end, length = variants.starts[edit], variants.ends[edit], offsets[edit + 1] - offsets[edit]
        if (start == end) == (length == 0):
            continue
        shift = 0
        while shift < start and bases[start - shift - 1] != ord("N"):
            last = values[offsets[edit + 1] - 1 - shift % length] if length else bases[end - shift - 1]
            if last != bases[start - shift - 1]:
                break
            shift += 1
        shifts[edit] = shift
    return shifts
