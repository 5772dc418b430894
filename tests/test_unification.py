"""Labels: the truth, spelt as the alignments spell it."""

from types import SimpleNamespace

import numpy as np
import pytest

from delune.genome.reference import Reference
from delune.genome.sequence import encode
from delune.genome.windows import Window
from delune.models.folder import bundled_folder, load_model
from delune.ragged import from_strings
from delune.reads.alignments import Alignments
from delune.stages.pileup import read_window
from delune.training.examples import true_alleles
from delune.training.truth import true_variant
from delune.training.unification import as_written, unify
from delune.variants.spelling import Edit
from samples import Variant, random_bases, write_sample

MODEL = load_model(bundled_folder() / "ont_r10")
# The run of A is at 201 to 208, and the repeat of CA at 212 to 222.
REFERENCE = random_bases(200) + "G" + "A" * 7 + "CTTG" + "CA" * 5 + "GT" + random_bases(200, 1)


def unified(folder, aligned, truth):
    bam, fasta = write_sample(folder, REFERENCE, aligned, "hifi", amplicon=True)
    alignments = Alignments(bam, bam.with_suffix(".bam.bai"), fasta)
    pileup, _ = read_window(alignments, Reference(fasta), MODEL, Window("chr1", 0, len(REFERENCE)))
    return unify(pileup, REFERENCE, [true_variant(*haplotypes) for haplotypes in truth])


CASES = {
    "in place": ([Variant(201, "GA", "G")], [([Edit(201, 202, "")], [])], {200: [Edit(201, 202, "")]}),
    "a shifted indel": ([Variant(201, "GA", "G")], [([Edit(205, 206, "")], [])], {200: [Edit(201, 202, "")]}),
    "a shifted insertion, on both haplotypes": (
        [Variant(213, "C", "CAC", (0, 1))],
        [([Edit(212, 212, "CA")], [Edit(212, 212, "CA")])],
        {212: [Edit(213, 213, "AC")] * 2},
    ),
    # AAAAAAACTT becomes AAAAAACTTT.
    "indels spelt as mismatches": (
        [Variant(208, "A", "C"), Variant(209, "C", "T")],
        [([Edit(201, 202, "")], []), ([Edit(209, 209, "T")], [])],
        {207: [Edit(207, 208, "C")], 208: [Edit(208, 209, "T")]},
    ),
    "one indel spelt as two": (
        [Variant(201, "GA", "G"), Variant(204, "AAA", "A")],
        [([Edit(201, 204, "")], [])],
        {200: [Edit(201, 202, "")], 203: [Edit(204, 206, "")]},
    ),
    "a multi-allelic site": (
        [Variant(212, "GCA", "G", (0,)), Variant(212, "G", "GCACA", (1,))],
        [([Edit(216, 218, "")], [Edit(216, 216, "CACA")])],
        {211: [Edit(212, 212, "CACA"), Edit(212, 214, "")]},
    ),
    "a multi-allelic site, spelt at two positions": (
        [Variant(201, "GA", "G", (0,)), Variant(204, "AAA", "A", (1,))],
        [([Edit(201, 202, "")], [Edit(201, 203, "")])],
        {200: [Edit(201, 202, "")], 203: [Edit(204, 206, "")]},
    ),
}


@pytest.mark.parametrize(("aligned", "truth", "labels"), CASES.values(), ids=CASES)
def test_the_truth_takes_the_alignments_spelling(tmp_path, aligned, truth, labels):
    found = unified(tmp_path, aligned, truth)
    assert {position: sorted(edits) for position, edits in found.alleles.items()} == labels
    assert not len(found.unknown)


def test_without_unification_the_truth_keeps_its_own_spelling():
    assert as_written([true_variant([Edit(205, 206, "")], [])]).alleles == {204: [Edit(205, 206, "")]}


def test_around_a_variant_that_no_read_spells_nothing_is_known(tmp_path):
    found = unified(tmp_path, [Variant(201, "GA", "G")], [([Edit(201, 204, "")], [])])
    assert not found.alleles and found.unknown.tolist() == [[189, 216]]


def test_one_allele_of_two_is_kept_where_it_lies(tmp_path):
    found = unified(tmp_path, [Variant(201, "GA", "G")], [([Edit(201, 202, "")], [Edit(201, 205, "")])])
    assert found.alleles == {200: [Edit(201, 202, "")]} and len(found.unknown) == 1


@pytest.mark.parametrize(
    ("first", "second", "pair"),
    [
        ([], [], [0, 0]),
        ([[Edit(3, 4, "")]], [[]], [0, 1]),
        ([[Edit(6, 7, "")]], [[Edit(6, 7, "")]], [1, 1]),  # another spelling
        ([[Edit(3, 4, "")], []], [[], [Edit(7, 8, "C")]], [1, 2]),
        ([[Edit(3, 4, "")], [Edit(7, 8, "C")]], [[], []], [1, 2]),  # the phase is not trusted
        ([[Edit(3, 5, "")]], [[]], [-1, -1]),  # not among the alleles
        ([[Edit(7, 10, "")]], [[]], [-1, -1]),  # crosses the edge
    ],
)
def test_a_locus_is_labelled_by_whole_sequences(first, second, pair):
    problem = SimpleNamespace(
        reference=encode("GGCAAAAGTCGT"),
        spans=np.array([[2, 8]]),
        alleles=from_strings(["CAAAAG", "CAAAG", "CAAAAC"]),
        first_allele=np.array([0, 3]),
    )
    assert true_alleles(problem, [true_variant(*each) for each in zip(first, second)]).tolist() == [pair]
