import numpy as np
import pytest

from delune.reads.snps import SnpReads
from delune.stages.phase import phase


def drawn(*rows):
    """A molecule on each row, and a SNP in each column."""
    seen = [
        (snp, number, int(mark), 20) for number, row in enumerate(rows) for snp, mark in enumerate(row) if mark != " "
    ]
    return SnpReads(100 * np.arange(max(map(len, rows), default=0)), *np.array(seen, np.int64).reshape(-1, 4).T)


def test_clusters_that_no_read_links_are_separate_sets():
    phasing = phase(drawn("01   ", "10   ", "  11 ", "  00 ", "    1"))
    assert phasing.phase_sets.tolist() == [0, 0, 200, 200, 400]
    first = phasing.first_alleles
    assert first[0] != first[1] and first[2] == first[3]
    odds = phasing.haplotags.log_odds
    assert odds[0] == -odds[1] != 0 and odds[2] == -odds[3] != 0


def test_nothing_to_phase_tags_nothing():
    assert len(phase(drawn()).haplotags.molecules) == 0


@pytest.mark.parametrize("seed", range(10))
def test_noisy_reads_give_the_true_haplotypes_and_tags(seed):
    rng = np.random.default_rng(seed)
    haplotype, sides = rng.integers(2, size=60), rng.integers(2, size=200)
    rows = []
    for side, start in zip(sides, rng.integers(0, 52, size=200)):
        alleles = haplotype[start : start + 9] ^ side ^ (rng.random(9) < 0.03)
        rows.append(" " * start + "".join(map(str, alleles)))
    phasing = phase(drawn(*rows))
    assert len(set(phasing.phase_sets)) == 1 and len(phasing.positions) >= 55
    (flipped,) = set(phasing.first_alleles ^ haplotype[phasing.positions // 100])
    assert ((phasing.haplotags.log_odds < 0) ^ flipped).tolist() == sides.tolist()
