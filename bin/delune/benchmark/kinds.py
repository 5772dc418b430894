"""What sort of variant each one is, as bits, and where it counts as lying."""

import numpy as np

from delune.genome.sequence import BASE_INDEX
from delune.variants.edits import NO_EDIT, Variants, carried, growth, left_shifts

SUBTYPES = {
    f"{shape}{sizes}": 1 << (3 * row + column)
    for row, shape in enumerate("IDC")
    for column, sizes in enumerate(["1_5", "6_15", "16_PLUS"])
}
SNP, TRANSITION, TRANSVERSION, HET, HOMALT = (1 << bit for bit in range(9, 14))
INSERTION, DELETION, INDEL = 0o7, 0o70, 0o777
TYPES = {"Overall": SNP | INDEL, "SNP": SNP, "Indel": INDEL, "Insertion": INSERTION, "Deletion": DELETION}


def kinds_of(bases: np.ndarray, variants: Variants) -> np.ndarray:
    """A variant has the bits of both its alleles. It is a SNP unless one of them changes the length."""
    first, second = carried(variants)
    edits = _edit_kinds(bases, variants)
    kinds = edits[first] | edits[second]
    kinds = np.where(kinds & INDEL, kinds & INDEL, kinds | SNP)
    kinds[(variants.genotypes == NO_EDIT).any(axis=1)] |= HET
    kinds[variants.genotypes[:, 0] == variants.genotypes[:, 1]] |= HOMALT
    return kinds


def _edit_kinds(bases: np.ndarray, variants: Variants) -> np.ndarray:
    added, removed = growth(variants), variants.ends - variants.starts
    shape = np.select([removed == 0, added == -removed], [0, 1], 2)
    kinds = np.where(added == 0, 0, 1 << (3 * shape + np.digitize(abs(added), [6, 16]))).astype(np.uint16)
    single = np.flatnonzero((added == 0) & (removed == 1))
    old, new = bases[variants.starts[single]], variants.alleles.values[variants.alleles.offsets[single]]
    kinds[single] = np.where(BASE_INDEX[old] ^ BASE_INDEX[new] == 2, TRANSITION, TRANSVERSION)  # A-G and C-T
    return kinds


def places_of(bases: np.ndarray, variants: Variants) -> tuple[np.ndarray, np.ndarray]:
    """The span that each variant changes when left-aligned. An insertion takes the bases on both sides of it."""
    shifts, inserted = left_shifts(bases, variants), variants.starts == variants.ends
    starts = np.maximum(variants.starts - shifts - inserted, 0)
    ends = np.minimum(variants.ends - shifts + inserted, len(bases))
    first, second = carried(variants)
    return np.minimum(starts[first], starts[second]), np.maximum(ends[first], ends[second])
