"""From a site over whole sequences to VCF records."""

import random
from functools import cache

import pytest

from delune.variants.overlaps import fitted
from delune.variants.records import split_site
from delune.variants.sites import Site, called_genotype, genotypes
from delune.variants.spelling import apply_edits, edits_between
from delune.variants.vcf import record_line

REFERENCE = "GGCATTTTTGACGTCC"


def site_of(start, alleles, probabilities, support=None):
    listed = [probabilities.get(genotype, 0.0) for genotype in genotypes(len(alleles))]
    return Site(start, alleles, listed, 30, support or [0] * len(alleles))


def spelt(site):
    return [(v.start + 1, list(v.alleles), called_genotype(v)) for v in split_site(site, REFERENCE)]


def least_cost(original, allele):
    @cache
    def rest(i, j, gap):
        options = [0] if (i, j) == (len(original), len(allele)) else []
        if i < len(original) and j < len(allele):
            options.append(4 * (original[i] != allele[j]) + rest(i + 1, j + 1, ""))
        if i < len(original):
            options.append((1 if gap == "D" else 7) + rest(i + 1, j, "D"))
        if j < len(allele):
            options.append((1 if gap == "I" else 7) + rest(i, j + 1, "I"))
        return min(options)

    return rest(0, 0, "")


@pytest.mark.parametrize("seed", range(200))
def test_edits_are_the_cheapest_that_spell_the_allele(seed):
    rng = random.Random(seed)
    original, allele = ("".join(rng.choices("AAC", k=rng.randint(1, 12))) for _ in range(2))
    edits = edits_between(original, allele)
    assert apply_edits(original, 0, len(original), edits) == allele
    sizes = [abs(len(edit.bases) - edit.end + edit.start) for edit in edits]
    assert sum(6 + size if size else 4 for size in sizes) == least_cost(original, allele)


@pytest.mark.parametrize(
    ("start", "alleles", "genotype", "records"),
    [
        (3, ["ATTTTT", "ATTTT"], (0, 1), [(4, ["AT", "A"], (0, 1))]),
        (3, ["ATTTTT", "ATTT", "ATTTTTT"], (1, 2), [(4, ["ATT", "A", "ATTT"], (1, 2))]),
        (9, ["GACG", "CACT", "CACG"], (1, 2), [(10, ["G", "C"], (1, 1)), (13, ["G", "T"], (0, 1))]),
        (8, ["TGACGT", "TGT", "TGAAGT"], (1, 2), [(9, ["TGAC", "T", "TGAA"], (1, 2))]),
        (0, ["GGC", "GC"], (1, 1), [(1, ["GG", "G"], (1, 1))]),
        (3, ["ATTTTT", "GTTTT"], (0, 1), [(4, ["AT", "G"], (0, 1))]),
        (3, ["ATTTTT", "GTTTTTT"], (0, 1), [(4, ["A", "GT"], (0, 1))]),
        (3, ["ATTTTT", "ATTTT"], (0, 0), []),
    ],
)
def test_called_alleles_become_plain_records(start, alleles, genotype, records):
    assert spelt(site_of(start, alleles, {genotype: 1.0})) == records


def test_a_sure_snp_stays_sure_beside_a_doubtful_homopolymer():
    site = site_of(1, ["GCATTTTT", "TCATTTTT", "TCATTTT"], {(0, 1): 0.4, (0, 2): 0.599, (0, 0): 0.001}, [15, 6, 9])
    lines = [record_line("c", 100, variant).split() for variant in split_site(site, REFERENCE)]
    assert [(*line[1:2], *line[3:6], line[9]) for line in lines] == [
        ("102", "G", "T", "30.0", "0/1:30:30:15,15:0.500:30,0,100"),
        ("104", "AT", "A", "3.97", "0/1:3:30:21,9:0.300:2,0,98"),
    ]


def fit(*sites):
    records = fitted([record for site in sites for record in split_site(site, REFERENCE)], REFERENCE)
    return [(record.start + 1, [record.alleles[allele] for allele in called_genotype(record)]) for record in records]


DELETION = site_of(8, ["TGAC", "T"], {(0, 1): 0.99, (0, 0): 0.01}, [15, 15])


@pytest.mark.parametrize(
    ("other", "records"),
    [
        (site_of(10, ["A", "T"], {(0, 1): 1.0}), [(9, ["T", "TGTC"])]),
        (site_of(10, ["A", "T"], {(1, 1): 1.0}), [(9, ["T", "TGTC"])]),  # Reads with the deletion had no say in it.
        (site_of(8, ["T", "A"], {(1, 1): 1.0}), [(9, ["A", "AGAC"])]),
        (site_of(12, ["G", "A"], {(1, 1): 1.0}), [(9, ["TGAC", "T"]), (13, ["A", "A"])]),
        (site_of(10, ["A", "T"], {(0, 1): 1.0})._replace(filters=("LowQual",)), [(9, ["TGAC", "T"])]),
        (DELETION, [(9, ["TGAC", "T"])]),
    ],
)
def test_kind_6_calls_that_were_made_apart_fit_on_two_haplotypes(other, records):
    assert [(position, sorted(pair)) for position, pair in fit(DELETION, other)] == [
        (position, sorted(pair)) for position, pair in records
    ]


def test_a_sure_snp_stays_sure_on_the_anchor_of_a_doubtful_indel():
    site = site_of(3, ["ATTTTT", "GTTTTT", "GTTTT"], {(0, 1): 0.4, (0, 2): 0.599, (0, 0): 0.001}, [15, 6, 9])
    (record,) = split_site(site, REFERENCE)
    line = record_line("c", 0, record).split()
    assert (*line[3:6], line[9][:14]) == ("AT", "G,GT", "30.0", "0/1:3:30:15,9,")


@pytest.mark.parametrize(
    ("probabilities", "scaled"),
    [
        ([1e-4, 1, 1e-5], "70,0,50,70,50,70"),
        ([0.2, 0.8, 8e-6], "12,0,50,12,50,50"),
        ([1, 0.01, 1e-5], "0,20,50,20,50,50"),
    ],
)
def test_a_gvcf_record_has_the_prior_taken_out_of_a_sure_variant(probabilities, scaled):
    assert record_line("c", 0, Site(0, ["A", "C"], probabilities, 9, [4, 5]), gvcf=True).endswith(f":{scaled}\n")
