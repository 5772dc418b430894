"""Respelling calls without changing their haplotypes does not change their score."""

import numpy as np
import pytest

from benchmark_cases import score

LOCUS = 40  # Each locus has a repeat from base 10, and SNPs at 1, 2 and 5.


def make_locus(rng):
    unit = ["A", "T", "AC", "GT", "AAC"][rng.integers(5)]
    guard = next(base for base in "CGTA" if base not in unit)
    bases = "".join(rng.choice(list("ACGT"), 9)) + guard + unit * (12 // len(unit)) + guard
    return bases + "".join(rng.choice(list("ACGT"), LOCUS - len(bases))), unit


def draw_haplotype(rng, bases):
    """The bases at the three SNP sites, and the copies that the repeat gains."""
    snps = [rng.choice(list("ACGT")) if rng.random() < 0.4 else bases[at] for at in (1, 2, 5)]
    return [*snps, int(rng.choice([0, 0, -2, -1, 1, 2]))]


def record(position, ref, first, second):
    alts = list(dict.fromkeys(allele for allele in (first, second) if allele != ref))
    genotype = "|".join(str([ref, *alts].index(allele)) for allele in (first, second))
    return f"{position + 1} {ref} {','.join(alts)} {genotype}" if alts else ""


def sites_of(bases, unit, pair):
    """Each site's start, end, and sequence on both haplotypes."""
    snps = [(at, at + 1, pair[0][site], pair[1][site]) for site, at in enumerate((1, 2, 5))]
    return [*snps, (9, 22, *(bases[9] + unit * (12 // len(unit) + haplotype[3]) for haplotype in pair))]


def plain(offset, bases, unit, pair):
    return [record(offset + start, bases[start:end], *alleles) for start, end, *alleles in sites_of(bases, unit, pair)]


def respelt(rng, offset, bases, unit, pair):
    sites = sites_of(bases, unit, pair)
    if rng.random() < 0.5:  # The SNPs as a padded MNP.
        mnps = [bases[0] + one + two + bases[3:5] + three + bases[6] for one, two, three, _ in pair]
        sites = [(0, 7, *mnps), sites[3]]
    gains = [haplotype[3] * len(unit) for haplotype in pair]
    records = []
    if rng.random() < 0.7:  # Each haplotype's indel in a record of its own, anywhere in the repeat.
        sites.pop()
        for side, gain in enumerate(gains):
            at = int(rng.integers(10, 23 + min(gain, 0)))
            ref = bases[at - 1 : at - min(gain, 0)]
            alt = ref[0] + (unit * 20)[at - 10 :][: max(gain, 0)]
            records.append(record(offset + at - 1, ref, *((alt, ref) if side == 0 else (ref, alt))))
    for start, end, first, second in sites:
        ref = bases[start:end]
        alleles = [(first, ref), (ref, second)] if rng.random() < 0.5 else [(first, second)]
        records += [record(offset + start, ref, *each) for each in alleles]
    return records


@pytest.mark.parametrize("seed", range(25))
def test_respelling_keeps_every_count(tmp_path, seed):
    rng = np.random.default_rng(seed)
    genome, truth, calls, others = "", [], [], []
    for offset in range(0, 40 * LOCUS, LOCUS):
        bases, unit = make_locus(rng)
        true = [draw_haplotype(rng, bases) for _ in range(2)]
        called = [[a if rng.random() < 0.8 else b for a, b in zip(each, draw_haplotype(rng, bases))] for each in true]
        genome += bases
        truth += plain(offset, bases, unit, true)
        calls += plain(offset, bases, unit, called)
        others += respelt(rng, offset, bases, unit, called)
    regions = np.sort(rng.choice(len(genome), 60, replace=False)).reshape(-1, 2).tolist()
    expected = score(tmp_path, truth, calls, regions, genome)
    assert all(expected["Overall"]) and set(calls) != set(others)
    assert score(tmp_path, truth, rng.permutation(others), regions, genome) == expected
