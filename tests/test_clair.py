"""Clair's tensor, network, decision and ensemble."""

from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
import pytest

from delune.genome.reference import Reference
from delune.genome.windows import Window
from delune.models.clair import CLAIR_INPUT, MAX_DEPTH, Clair
from delune.models.clair3_alleles import AlleleList
from delune.models.clair_decoder import Allele, _category, called_site, decide, task_columns
from delune.models.clair_tensor import INSERTED, MATCHING, MISSING, SUBSTITUTED, clair_tensors
from delune.models.folder import bundled_folder, load_model
from delune.reads.alignments import Alignments
from delune.stages.pileup import read_window
from delune.variants.sites import called_genotype
from samples import deletion, insertion, random_bases, snp, write_sample

REFERENCE = random_bases(300)
LISTED = AlleleList(
    "A", 60, 5, {"C": 4, "G": 3}, {"T": 9, "G": 2, "TT": 4, "C" * 17: 2, "C" * 20: 5, "C" * 31: 3}, {"C": 8, "CG": 3}
)
REF, C, G = Allele("A", "", 5), Allele("C", "", 4), Allele("G", "", 3)
INS_1, INS_2, DEL_1, DEL_2 = Allele("AT", "", 9), Allele("ATT", "", 4), Allele("A", "C", 8), Allele("A", "CG", 3)
GENOTYPES = list(combinations_with_replacement([REF, C, G, INS_1, INS_2, DEL_1, DEL_2], 2))


def pileup_of(folder, variants, depth):
    bam, fasta = write_sample(folder, REFERENCE, variants, depth=depth, amplicon=True)
    alignments, model = Alignments(bam, bam.with_suffix(".bam.bai"), fasta), load_model(bundled_folder() / "ont_r10")
    return alignments, read_window(alignments, Reference(fasta), model, Window("chr1", 0, len(REFERENCE)))[0]


def sure_of(first, second, own="A"):
    heads = np.full(90, 0.01, np.float32)
    heads[task_columns(first, second, own)] = 0.9
    return heads


def test_the_tensor_matches_counting_read_by_read(tmp_path):
    variants = [snp(REFERENCE, 95), insertion(REFERENCE, 101, "GATTC", (1,)), deletion(REFERENCE, 110, 3)]
    alignments, pileup = pileup_of(tmp_path, variants, 30)
    naive = np.zeros((33, 8, 4))
    for read in alignments.fetch(Window("chr1", 0, 300)):
        anchor = step = 0
        for offset, position in read.get_aligned_pairs():
            anchor, step = (anchor, step + 1) if position is None else (position, 0)
            base = REFERENCE[position] if offset is None else read.query_sequence[offset]
            way = (
                INSERTED if step else MISSING if offset is None else [SUBSTITUTED, MATCHING][base == REFERENCE[anchor]]
            )
            if anchor >= 84 and anchor + step < 117:
                naive[anchor + step - 84, 2 * "ACGT".index(base) + read.is_reverse, way] += 1
    assert naive.sum(axis=(0, 1)).min() >= 15
    assert (clair_tensors(pileup.counts, np.array([100]))[0] == naive).all()


def test_the_network_has_the_papers_parameters():
    pytest.importorskip("keras")
    from delune.training.clair_network import build_clair

    network = build_clair()
    assert network.count_params() == 2_377_818 and network.output.shape == (None, 90)


def test_there_are_ten_categories():
    assert len({_category(*genotype, "A") for genotype in GENOTYPES}) == 10


def test_the_smaller_length_comes_first():
    assert task_columns(Allele("ACCCCC"), DEL_2, "A") == [20, 23, 24 + 16 - 2, 57 + 16 + 5]


@pytest.mark.parametrize("genotype", GENOTYPES)
def test_the_decision_is_what_the_tasks_agree_on(genotype):
    called, quality = decide(heads := sure_of(*genotype), LISTED)
    assert Counter(called) == Counter(genotype)
    site = called_site(7, heads, LISTED, called, quality)
    if genotype == (REF, REF):
        assert site is None
    else:
        lengths = [len(site.alleles[allele]) - len(site.alleles[0]) for allele in called_genotype(site)]
        assert sorted(lengths) == sorted(allele.length for allele in genotype)


def test_qual_is_the_squared_lead_over_the_next_category():
    heads = sure_of(REF, C)
    heads[task_columns(C, C, "A")[:2]] = 0.09  # two tasks, each ten times less sure
    assert decide(heads, LISTED)[1] == pytest.approx(20**2, abs=0.1)


def test_indels_over_15_bases_are_recovered_from_the_reads():
    long, longer = Allele("A" + "C" * 16), Allele("A" + "C" * 40)
    assert [len(each.bases) - 1 for each in decide(sure_of(REF, long), LISTED)[0]] == [0, 20]
    assert [len(each.bases) - 1 for each in decide(sure_of(long, longer), LISTED)[0]] == [20, 31]


def test_a_deep_site_is_called_by_the_majority_of_subsamples(tmp_path):
    variant = snp(REFERENCE, 150)
    _, pileup = pileup_of(tmp_path, [variant], 700)
    own, other, seen = Allele(variant.ref), Allele(variant.alt), []

    def predict(inputs):
        seen.append(inputs[CLAIR_INPUT][0])
        return sure_of(other if len(seen) in (1, 4) else own, other, variant.ref)[None]

    (site,) = Clair(predict).call(pileup).variants.values()
    assert called_genotype(site) == (0, 1) and site.depth == 700
    assert len({tensor.tobytes() for tensor in seen}) == 5
    assert all(MAX_DEPTH / 3 < tensor[16].sum() <= MAX_DEPTH for tensor in seen)
