"""Matching by haplotype: cases to check by hand, and the search against trying every choice."""

from itertools import product

import numpy as np
import pytest

from benchmark_cases import score
from delune.genome.sequence import decode, encode
from delune.ragged import from_strings, row
from delune.variants.edits import NO_EDIT, Variants, spans
from delune.variants.matching import LEFT_OUT, SWAPPED, match

# Bases 11-16 are AAAAAA, and 23-30 are CACACACA.
CASES = {
    "the same SNP": ("5 G T 0/1", "5 G T 1|0", (1, 0, 1, 0)),
    "no calls": ("5 G T 0/1", "", (0, 1, 0, 0)),
    "no truth": ("", "5 G T 0/1", (0, 0, 0, 1)),
    "wrong zygosity": ("5 G T 0/1", "5 G T 1/1", (0, 1, 0, 1)),
    "wrong allele": ("5 G T 0/1", "5 G C 0/1", (0, 1, 0, 1)),
    "shifted deletion": ("10 CA C 0/1", "15 AA A 0/1", (1, 0, 1, 0)),
    "shifted, rotated insertion": ("22 T TCA 1/1", "27 C CAC 1/1", (1, 0, 1, 0)),
    "deletion shifted out of its repeat": ("10 CA C 0/1", "16 AG A 0/1", (0, 1, 0, 1)),
    "padding, in lower case": ("10 CA C 0/1", "9 gcaaaaaag gcaaaaag 0/1", (1, 0, 1, 0)),
    "one deletion as two": ("10 CAA C 0/1", "10 CA C 0/1; 14 AA A 0/1", (1, 0, 2, 0)),
    "one homozygous deletion as two": ("10 CA C 1/1", "10 CA C 0/1; 14 AA A 0/1", (1, 0, 2, 0)),
    "indels as a mismatch": ("10 CA C 0/1; 16 A AG 0/1", "16 A G 0/1", (2, 0, 1, 0)),
    "true MNP, called SNPs": ("5 GC TT 0/1", "5 G T 0/1; 6 C T 0/1", (1, 0, 2, 0)),
    "true SNPs, called MNP": ("5 G T 0/1; 6 C T 0/1", "5 GC TT 0/1", (2, 0, 2, 0)),
    "half of a true MNP": ("5 GC TT 0/1", "5 G T 0/1", (0, 1, 0, 1)),
    "a called MNP that is half true": ("5 G T 0/1", "5 GC TT 0/1", (1, 0, 1, 1)),
    "complex allele": ("5 G T 1/1; 7 AT A 1/1", "5 GCAT TCA 1/1", (2, 0, 2, 0)),
    "1/2 in another order": ("5 G T,C 1/2", "5 G A,C,T 2/3", (1, 0, 1, 0)),
    "1/2 as two records": ("10 CA C,CAA 1/2", "10 CA C 0/1; 10 C CA 0/1", (1, 0, 1, 0)),
    "two records as 1/2": ("5 G T 0/1; 5 G C 0/1", "5 G T,C 1/2", (2, 0, 1, 0)),
    "half of a 1/2": ("5 G T,C 1/2", "5 G T 0/1", (0, 1, 0, 1)),
    "a 1/2 that is half true": ("5 G T 0/1", "5 G T,C 1/2", (0, 1, 0, 1)),
    "a false 1/2 of overlapping deletions": ("", "17 GTC G,GT 1/2", (0, 0, 0, 1)),
    "overlapping deletions as two records": ("", "17 GTC G 0/1; 18 TC T 0/1", (0, 0, 0, 1)),
    "a SNP between two alleles": (
        "10 C CA 1|0; 13 A G 0|1; 14 AA A 0|1",
        "10 C CA 1|0; 13 A G 0|1; 14 AA A 0|1",
        (3, 0, 3, 0),
    ),
    "SNP opposite a deletion": ("4 AGCA A 0/1; 6 C T 0/1", "4 AGCA A 0/1; 6 C T,* 1/2", (2, 0, 2, 0)),
    "overlap that no genome has": ("4 AGCA A 1/1; 6 C T 1/1", "4 AGCA A 1/1; 6 C T 1/1", (1, 1, 1, 1)),
    "SNP on an indel's anchor": ("10 C T 1/1; 10 CA C 1/1", "10 CA T 1/1", (2, 0, 2, 0)),
    "SNP in a padded deletion": ("22 TCA T 1/1; 25 C G 1/1", "22 TCACACACA TCACACA 1/1; 23 C G 1/1", (2, 0, 2, 0)),
    "calls that undo each other": ("", "10 CA C 1/1; 14 A AA 1/1", (0, 0, 0, 2)),
    "haploid against homozygous": ("5 G T 1/1", "5 G T 1", (1, 0, 1, 0)),
    "haploid against heterozygous": ("5 G T 0/1", "5 G T 1", (0, 1, 0, 1)),
    "half a genotype": ("5 G T 0/1", "5 G T ./1", (1, 0, 1, 0)),
    "reference and missing genotypes": ("", "5 G T 0/0; 6 C T ./.; 7 A . 0", (0, 0, 0, 0)),
    "filtered call": ("5 G T 0/1", "5 G T 0/1 3 LowQual", (0, 1, 0, 0)),
    "filtered truth": ("5 G T 0/1 3 LowQual", "5 G T 0/1", (0, 0, 0, 1)),
    "a contig's ends": ("1 GC C 0/1; 60 C CT 1/1", "1 GCT CT 0/1; 59 TC TCT 1/1", (2, 0, 2, 0)),
    "unsorted": ("5 G T 0/1; 40 A C 1/1", "40 A C 1/1; 5 G T 0/1", (2, 0, 2, 0)),
}
EDGES = {
    "first and last base": ([(4, 7)], "5 G T 0/1; 7 A T 0/1", "4 A T 0/1; 8 T A 0/1", (0, 2, 0, 0)),
    "anchor outside": ([(10, 20)], "10 CA C 0/1", "10 CA C 0/1", (1, 0, 1, 0)),
    "deletion over the edge": ([(0, 42)], "41 TCG T 0/1", "", (0, 0, 0, 0)),
    "insertion at the edge": ([(0, 5)], "", "5 G GTT 0/1", (0, 0, 0, 0)),
    "insertion inside": ([(4, 6)], "", "5 G GTT 0/1", (0, 0, 0, 1)),
    "true call shifted out": ([(0, 12)], "10 CA C 0/1", "15 AA A 0/1", (1, 0, 1, 0)),
    "true call shifted in": ([(13, 30)], "10 CA C 0/1", "15 AA A 0/1", (0, 0, 0, 0)),
    "false call shifted out": ([(0, 12)], "", "15 AA A 0/1", (0, 0, 0, 1)),
}


@pytest.mark.parametrize("name", CASES)
def test_case(tmp_path, name):
    truth, calls, expected = CASES[name]
    assert score(tmp_path, truth, calls)["Overall"] == expected


@pytest.mark.parametrize("name", EDGES)
def test_region_edge(tmp_path, name):
    regions, truth, calls, expected = EDGES[name]
    assert score(tmp_path, truth, calls, regions)["Overall"] == expected


def test_variants_far_apart_and_far_from_the_start(tmp_path):
    records = "9001 A C 0/1; 18001 AC A 0/1"
    assert score(tmp_path, records, records, bases="ACG" * 9000)["Overall"] == (2, 0, 2, 0)


def variants_of(rows):
    """Each row is a start, an end, the new bases, and whether they are on both haplotypes."""
    starts, ends = (np.array([each[field] for each in rows], np.int32) for field in range(2))
    genotypes = np.array([[edit, edit if each[3] else NO_EDIT] for edit, each in enumerate(rows)], np.int32)
    return Variants(starts, ends, from_strings([each[2] for each in rows]), genotypes.reshape(-1, 2))


def haplotypes(bases, variants, choices):
    """The two sequences, or None if edits overlap."""
    sequences, reached = ["", ""], [0, 0]
    for variant in np.lexsort(spans(variants)[::-1]):
        for side in range(2 * (choices[variant] != LEFT_OUT)):
            if (edit := variants.genotypes[variant, side ^ (choices[variant] == SWAPPED)]) != NO_EDIT:
                if variants.starts[edit] < reached[side]:
                    return None
                sequences[side] += bases[reached[side] : variants.starts[edit]] + decode(row(variants.alleles, edit))
                reached[side] = variants.ends[edit]
    return tuple(sequence + bases[end:] for sequence, end in zip(sequences, reached))


def most_variants(bases, variants):
    """For each pair of haplotypes that the variants can spell, the most of them that do."""
    most = {}
    for choices in product(range(3), repeat=len(variants.genotypes)):
        if pair := haplotypes(bases, variants, choices):
            most[pair] = max(most.get(pair, 0), np.count_nonzero(choices))
    return most


def random_rows(rng, bases, count):
    rows = []
    for start in rng.integers(len(bases) - 2, size=count):
        other = "CA"["AC".index(bases[start])]
        edits = [(start + 1, other), (start + 1, ""), (start + 2, ""), (start, "A"), (start, "C"), (start, "AC")]
        rows.append((start, *edits[rng.integers(len(edits))], rng.random() < 0.3))
    return rows


@pytest.mark.parametrize("seed", range(60))
def test_search_equals_trying_every_choice(seed):
    rng = np.random.default_rng(seed)
    bases = "".join(rng.choice(list("AAC"), 9))
    truth, calls = (variants_of(random_rows(rng, bases, 5)) for _ in range(2))
    by_truth, by_calls = most_variants(bases, truth), most_variants(bases, calls)
    best = max((by_truth[pair], by_calls[pair]) for pair in by_truth.keys() & by_calls.keys())
    found = match(encode(bases), truth, calls)
    assert haplotypes(bases, truth, found.truth.choices) == haplotypes(bases, calls, found.calls.choices) is not None
    counts = found.truth.matched.sum(), found.calls.matched.sum()
    # Variants that undo each other are given up afterwards.
    undone = max(by_truth[bases, bases], by_calls[bases, bases])
    assert counts <= best if undone else counts == best


def test_weights_choose_between_equal_spellings():
    truth, calls = variants_of([(1, 2, "", False)]), variants_of([(1, 2, "", False), (3, 4, "", False)])
    for weights in ([1, 5], [5, 1]):
        matched = match(encode("CAAAG"), truth, calls, np.array(weights)).calls.matched
        assert matched.tolist() == [weight == 5 for weight in weights]


def test_dense_cluster_of_heterozygous_variants_is_searched_in_full():
    rng = np.random.default_rng(0)
    bases = "".join(rng.choice(list("ACGT"), 220))
    changes = [[(1, "CGTA"["ACGT".index(base)]), (1, ""), (0, "T")][rng.integers(3)] for base in bases[10:210:2]]
    rows = [(start, start + length, new, False) for start, (length, new) in zip(range(10, 210, 2), changes)]
    found = match(encode(bases), variants_of(rows), variants_of(rows[:50] + rows[51:]))
    assert (found.truth.matched.sum(), found.calls.matched.sum(), len(found.crowded)) == (99, 99, 0)


def test_crowded_repeat_is_reported_and_still_matched():
    bases = "G" + "AC" * 300 + "T"
    rows = [
        (start, start + 2, "", False) if start % 8 == 1 else (start, start, "AC" * (start % 5 + 1), False)
        for start in range(1, 401, 4)
    ]
    variants = variants_of(rows)
    found = match(encode(bases), variants, variants)
    assert len(found.crowded)
    assert found.truth.matched.all() and found.calls.matched.all()
