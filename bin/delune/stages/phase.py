"""The second stage: phase a window's sure heterozygous SNPs with WhatsHap's core, and haplotag every molecule."""

from typing import NamedTuple

import numpy as np

from delune.kernel import kernel
from delune.models.seam import Haplotags
from delune.reads.snps import SnpReads

# WhatsHap's time doubles with each molecule over a SNP, and more than these no longer change its answer.
_COVERAGE = 8
_BRIDGING_COVERAGE = 10
_MAX_QUALITY = 17  # Alleles are read off the alignment, which errs more often than a good base call does.


class Phasing(NamedTuple):
    positions: np.ndarray  # of the SNPs that could be phased
    phase_sets: np.ndarray  # the position of each one's set's first SNP
    first_alleles: np.ndarray  # the allele on haplotype 1
    haplotags: Haplotags


def phase(reads: SnpReads) -> Phasing:
    order = np.lexsort((reads.snps, reads.molecules))
    snps, molecules, alleles = reads.snps[order], reads.molecules[order], reads.alleles[order]
    qualities = reads.qualities[order].clip(4, _MAX_QUALITY)
    bounds = np.append(np.flatnonzero(np.diff(molecules, prepend=-1)), len(molecules))
    longest_first = np.argsort(-np.diff(bounds), kind="stable")
    chosen, sets = _choose_molecules(snps, bounds, longest_first, len(reads.positions))
    observed = np.column_stack([snps, alleles, qualities])
    first_alleles = _solve([observed[bounds[m] : bounds[m + 1]].tolist() for m in chosen], len(reads.positions))

    phased = first_alleles <= 1
    errors = 10 ** (-qualities / 10)
    votes = np.log((1 - errors) / errors) * np.where(alleles == first_alleles[snps], 1, -1) * phased[snps]
    keys = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds)) << 32 | sets[snps]
    _, rows, tags = np.unique(keys, return_index=True, return_inverse=True)
    log_odds = np.bincount(tags, votes, len(rows))
    rows, log_odds = rows[log_odds != 0], log_odds[log_odds != 0]
    haplotags = Haplotags(molecules[rows], reads.positions[sets[snps[rows]]], log_odds)
    return Phasing(reads.positions[phased], reads.positions[sets[phased]], first_alleles[phased], haplotags)


def _solve(molecules: list[list[list[int]]], snps: int) -> np.ndarray:
    """The allele on haplotype 1 at each SNP, or more than 1 for a tie. A SNP that no molecule links is its own set."""
    first_alleles = np.zeros(snps, np.int64)
    if not molecules:
        return first_alleles
    from whatshap import core

    read_set, samples = core.ReadSet(), core.NumericSampleIds()
    for number, observations in enumerate(molecules):
        read = core.Read(str(number), 60, 0, samples["sample"])
        for snp, allele, quality in observations:
            read.add_variant(snp, allele, quality)
        read_set.add(read)
    read_set.sort()
    linked = read_set.get_positions()
    pedigree = core.Pedigree(samples)
    pedigree.add_individual("sample", [core.Genotype([0, 1])] * len(linked))
    table = core.PedigreeDPTable(read_set, [0] * len(linked), pedigree, False, linked)
    (haplotypes,), _ = table.get_super_reads()  # The set must outlive its reads, which point into it.
    for variant in haplotypes[0]:
        first_alleles[variant.position] = variant.allele
    return first_alleles


@kernel
def _choose_molecules(
    snps: np.ndarray, bounds: np.ndarray, order: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Take molecules in `order` up to the coverage, then those that join sets. Return them, and each SNP's set."""
    coverage, sets = np.zeros(count, np.int64), np.arange(count)
    chosen = np.zeros(len(order), np.bool_)
    for limit in (_COVERAGE, _BRIDGING_COVERAGE):
        for molecule in order:
            own = snps[bounds[molecule] : bounds[molecule + 1]]
            if len(own) < 2 or chosen[molecule] or coverage[own[0] : own[-1] + 1].max() >= limit:
                continue
            joins = False
            for snp in own[1:]:
                first, second = _root(sets, own[0]), _root(sets, snp)
                sets[max(first, second)] = min(first, second)
                joins |= first != second
            if joins or limit == _COVERAGE:
                chosen[molecule] = True
                for snp in range(own[0], own[-1] + 1):
                    coverage[snp] += 1
    for snp in range(count):
        sets[snp] = sets[sets[snp]]
    return np.flatnonzero(chosen), sets


@kernel
def _root(sets: np.ndarray, snp: int) -> int:
    while sets[snp] != snp:
        sets[snp] = sets[sets[snp]]
        snp = sets[snp]
    return snp
