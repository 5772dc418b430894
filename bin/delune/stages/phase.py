"""The second stage: phase a window's sure heterozygous SNPs with WhatsHap's core, and haplotag every molecule."""

from typing import NamedTuple

import numpy as np

from delune.kernel import kernel
from delune.models.seam import Haplotags
from delune.reads.snps import SnpReads

# WhatsHap's time doubles with each molecule over a SNP, and more than these hardly change its answer.
_LINKS = 6  # molecules from each SNP to the next
_MAX_COVERAGE = 9  # at a SNP, counting those that end there
# A molecule that misses more SNPs in a row is cut in two, so that it holds no place where it says nothing.
_MAX_SKIP = 4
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
    new_molecule = np.diff(molecules, prepend=-1) != 0
    breaks = np.append(np.flatnonzero(new_molecule | (np.diff(snps, prepend=0) > _MAX_SKIP + 1)), len(snps))
    ends = np.repeat(breaks[1:], np.diff(breaks))
    chosen, sets = _choose_links(snps, ends, np.lexsort((np.arange(len(snps)) - ends, snps)), len(reads.positions))
    first_alleles = _without_conflict(snps, alleles, ends, chosen, len(reads.positions))
    observed, disputed = np.column_stack([snps, alleles, qualities]), chosen[first_alleles[snps[chosen]] < 0]
    _solve([observed[row : ends[row]].tolist() for row in disputed], first_alleles)

    phased = first_alleles <= 1
    errors = 10 ** (-qualities / 10)
    votes = np.log((1 - errors) / errors) * np.where(alleles == first_alleles[snps], 1, -1) * phased[snps]
    keys = np.cumsum(new_molecule) << 32 | sets[snps]
    _, rows, tags = np.unique(keys, return_index=True, return_inverse=True)
    log_odds = np.bincount(tags, votes, len(rows))
    rows, log_odds = rows[log_odds != 0], log_odds[log_odds != 0]
    haplotags = Haplotags(molecules[rows], reads.positions[sets[snps[rows]]], log_odds)
    return Phasing(reads.positions[phased], reads.positions[sets[phased]], first_alleles[phased], haplotags)


@kernel
def _without_conflict(
    snps: np.ndarray, alleles: np.ndarray, ends: np.ndarray, chosen: np.ndarray, count: int
) -> np.ndarray:
    """The allele on haplotype 1 at each SNP, or -1 throughout a set whose molecules disagree."""
    together = np.arange(2 * count)  # Sets of the alleles that share a haplotype, as `2 * snp + allele`.
    for row in chosen:
        for other in range(row + 1, ends[row]):
            for side in range(2):
                one = _root(together, 2 * snps[row] + (alleles[row] ^ side))
                two = _root(together, 2 * snps[other] + (alleles[other] ^ side))
                together[max(one, two)] = min(one, two)
    first_alleles = np.empty(count, np.int64)
    for snp in range(count):
        root = _root(together, 2 * snp)
        first_alleles[snp] = -1 if root == _root(together, 2 * snp + 1) else root & 1
    return first_alleles


def _solve(molecules: list[list[list[int]]], first_alleles: np.ndarray) -> None:
    """Set the allele on haplotype 1 at the molecules' SNPs, or more than 1 for a tie."""
    if not molecules:
        return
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


@kernel
def _choose_links(snps: np.ndarray, ends: np.ndarray, order: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Go along the SNPs, and fill each vacant place with the rest of the molecule that reaches furthest.

    A row is one molecule at one SNP, and its molecule goes on until row `ends[row]`. `order` sorts the rows by SNP,
    then by reach. Return the rows at which molecules are taken up, and each SNP's phase set.
    """
    links, coverage, sets = np.zeros(count, np.int64), np.zeros(count, np.int64), np.arange(count)
    taken, chosen = np.zeros(len(snps) + 1, np.bool_), np.zeros(len(snps), np.bool_)
    for row in order:
        first, last = snps[row], snps[ends[row] - 1]
        if first == last or taken[ends[row]] or links[first] >= _LINKS or coverage[first] >= _MAX_COVERAGE:
            continue
        taken[ends[row]] = chosen[row] = True
        for snp in range(first, last + 1):
            links[snp] += snp < last
            coverage[snp] += 1
        for other in range(row + 1, ends[row]):
            roots = _root(sets, first), _root(sets, snps[other])
            sets[max(roots)] = min(roots)
    for snp in range(count):
        sets[snp] = sets[sets[snp]]
    return np.flatnonzero(chosen), sets


@kernel
def _root(sets: np.ndarray, snp: int) -> int:
    while sets[snp] != snp:
        sets[snp] = sets[sets[snp]]
        snp = sets[snp]
    return snp
