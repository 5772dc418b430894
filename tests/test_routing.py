"""Routing by a site's own confidence, and by the paper's shares."""

import numpy as np
import pysam
import pytest

from delune.models.folder import Routing
from delune.models.seam import FirstCalls
from delune.stages.routing import route
from delune.variants.sites import Site

KINDS = {
    "het": (["A", "C"], [0, 1, 0]),
    "hom": (["A", "C"], [0, 0, 1]),
    "indel": (["A", "AC"], [0, 1, 0]),
    "two": (["A", "C", "G"], [0, 0, 0, 0, 1, 0]),
}


def routed_and_phasing(calls, routing):
    """`calls` are each a kind and a confidence. Returns indices."""
    variants = {at: Site(at, *KINDS[kind], 9, []) for at, (kind, _) in enumerate(calls) if kind != "ref"}
    routed, variant, phasing = route(FirstCalls(np.array([call[1] for call in calls], float), variants), routing)
    assert np.flatnonzero(variant).tolist() == list(variants)
    return np.flatnonzero(routed).tolist(), [site.start for site in phasing]


def test_by_default_a_site_is_routed_by_its_own_confidence():
    calls = [("ref", 26), ("ref", 27), ("het", 11), ("het", 12), ("het", 27), ("hom", 40), ("indel", 90), ("two", 90)]
    assert routed_and_phasing(calls, Routing()) == ([0, 2, 3, 6, 7], [3, 4])


def test_shares_rank_variants_and_reference_calls_apart():
    calls = [("ref", 50 + n) for n in range(10)] + [("het", n) for n in range(9)] + [("indel", 20)]
    shares = Routing(ref_pct_full=0.3, var_pct_full=0.5, var_pct_phasing=0.5)
    assert routed_and_phasing(calls, shares) == ([0, 1, 10, 11, 12, 13], [13, 14, 15, 16, 17, 18])


@pytest.mark.parametrize(("share", "expected"), [(0, ([], [])), (1, ([0, 1, 2], [1, 2]))])
def test_a_share_of_0_is_none_and_of_1_is_all(share, expected):
    shares = Routing(ref_pct_full=share, var_pct_full=share, var_pct_phasing=share)
    assert routed_and_phasing([("ref", 9), ("het", 0), ("het", 30)], shares) == expected
    assert routed_and_phasing([], shares) == ([], [])


def test_what_a_screen_settled_counts_in_the_shares_but_is_never_called_again():
    first = FirstCalls(np.array([1.0, 2, 30, 40]), {}, settled=np.array([True, True, False, False]))
    for share, expected in ((0.5, [2]), (0.75, [2, 3]), (1, [2, 3])):
        assert np.flatnonzero(route(first, Routing(ref_pct_full=share))[0]).tolist() == expected


def test_shares_choose_the_sites_that_clair3_chose(shared):
    def records(stage):
        with pysam.VariantFile(shared / "clair3-format" / "golden" / f"run.{stage}.vcf.gz") as vcf:
            return list(vcf)

    def kind(record):
        genotype = tuple(record.samples[0]["GT"])
        return "ref" if genotype == (0, 0) else "het" if genotype == (0, 1) and is_snp(record) else "indel"

    def is_snp(record):
        return list(map(len, record.alleles)) == [1, 1]

    first = records("pileup")
    shares = Routing(ref_pct_full=0.1, var_pct_full=0.7, var_pct_phasing=0.7)
    routed, phasing = routed_and_phasing([(kind(record), record.qual) for record in first], shares)
    assert [first[at].pos for at in routed] == [record.pos for record in records("full_alignment")]
    assert [first[at].pos for at in phasing] == [record.pos for record in records("phased")]
