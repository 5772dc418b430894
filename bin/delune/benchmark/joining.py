"""Records that bear on each other: the two alleles of a site, and deletions that lie over a SNP."""

import numpy as np

from delune.variants.edits import NO_EDIT, Variants, growth, left_shifts
from delune.variants.reading import Records


def join_alleles(bases: np.ndarray, records: Records) -> Records:
    """Pair heterozygous SNPs at one base, and heterozygous indels that start together or overlap when left-aligned."""
    variants = records.variants
    edits, shifts, taken = variants.genotypes.max(axis=1), left_shifts(bases, variants), np.sort(variants.starts)
    genotypes, quals, kept = variants.genotypes.copy(), records.quals.copy(), np.ones(len(edits), bool)
    for pair in _rivals(records, edits, shifts):
        one, two = pair[np.argsort(variants.starts[edits[pair]])]
        first, last = np.searchsorted(taken, variants.starts[edits[[one, two]]])
        # The search visits a variant once, so it could not put a third one between the two alleles.
        if kept[pair].all() and last - first <= 1 and _on_different_haplotypes(records, one, two):
            genotypes[one] = edits[one], edits[one if _same_change(variants, shifts, edits[one], edits[two]) else two]
            quals[one], kept[two] = quals[pair].min(), False
    return records._replace(
        variants=variants._replace(genotypes=genotypes[kept]),
        quals=quals[kept],
        passed=records.passed[kept],
        phased=records.phased[kept],
    )


def _rivals(records: Records, edits: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The (n, 2) heterozygous neighbours of one type and filter status that claim the same place."""
    variants = records.variants
    starts, ends = (variants.starts - shifts)[edits], (variants.ends - shifts)[edits]
    groups = (growth(variants) != 0)[edits] * np.int8(2) + records.passed
    hets = np.flatnonzero((variants.genotypes == NO_EDIT).any(axis=1))
    hets = hets[np.lexsort((ends[hets], starts[hets], groups[hets]))]
    one, two = hets[:-1], hets[1:]
    rival = (groups[one] == groups[two]) & ((starts[two] == starts[one]) | (starts[two] < ends[one]))
    return np.column_stack([one[rival], two[rival]])


def _on_different_haplotypes(records: Records, one: int, two: int) -> bool:
    """Two indels apart in a repeat may be halves of one, unless their phase says otherwise. `one` starts first."""
    starts, ends, _, genotypes = records.variants
    first, second = genotypes[one].max(), genotypes[two].max()
    if starts[second] == starts[first] or starts[second] < ends[first]:
        return True
    return records.phased[one] and records.phased[two] and genotypes[one].argmax() != genotypes[two].argmax()


def _same_change(variants: Variants, shifts: np.ndarray, one: int, two: int) -> bool:
    starts, ends, (values, offsets), _ = variants
    first, second = (np.roll(values[offsets[edit] : offsets[edit + 1]], shifts[edit]) for edit in (one, two))
    places = [(starts[edit] - shifts[edit], ends[edit] - shifts[edit]) for edit in (one, two)]
    return places[0] == places[1] and np.array_equal(first, second)


def clear_snps(bases: np.ndarray, records: Records) -> Records:
    """Move a deletion along its repeat, within its own REF, if that takes it off another record's SNP.

    bcftools writes a whole repeat as REF, and does not say which of its copies is lost.
    """
    variants = records.variants
    starts, ends, lengths = variants.starts.copy(), variants.ends.copy(), np.diff(variants.alleles.offsets)
    snps = np.append(np.sort(starts[(lengths == 1) & (ends - starts == 1)]), np.int32(len(bases)))
    deletions = np.flatnonzero((lengths == 0) & (records.room > 0))
    for edit in deletions[snps[np.searchsorted(snps, starts[deletions])] < ends[deletions]]:
        start, end = starts[edit], ends[edit]
        for shift in range(1, records.room[edit] + 1):
            if bases[start + shift - 1] != bases[end + shift - 1]:
                break
            if snps[np.searchsorted(snps, start + shift)] >= end + shift:
                starts[edit], ends[edit] = start + shift, end + shift
                break
    return records._replace(variants=variants._replace(starts=starts, ends=ends))
