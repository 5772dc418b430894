"""`--phase` and `--haplotag`: the VCF, the gVCF and the reads tell one story."""

from collections import defaultdict

import pysam
import pytest

from calls import call, consensus, genotypes, gvcf, sample_fields, with_variants, written
from delune.calling import haplotagging, plan  # noqa: F401 (it must take the window size before a test changes it)
from delune.genome import windows
from delune.models.seam import Haplotags
from delune.stages.phase_sets import PhaseJoiner, WindowPhase
from mixtures import write_contigs
from samples import PLATFORMS, deletion, insertion, make_reads, random_bases, snp, spread_variants, write_sample

REFERENCE = random_bases(20_000)


def phase_sets(records, variants):
    """For each PS: the positions, and whether haplotype 1 is the simulated haplotype 0, by each record."""
    carrier, sets = {variant.position: variant.haplotypes[0] for variant in variants}, defaultdict(dict)
    for record in records:
        if "PS" in (fields := sample_fields(record)):
            sets[int(fields["PS"])][int(record[1])] = fields["GT"] == ("1|0", "0|1")[carrier[int(record[1])]]
    return sets


def heterozygous(variants):
    return sorted(variant.position for variant in variants if len(variant.haplotypes) == 1)


@pytest.mark.parametrize("options", [[], ["--pileup-only"]])
@pytest.mark.parametrize("window", [3000, 500_000])
def test_kind_32_unlinked_clusters_are_two_sets_in_every_output(tmp_path, monkeypatch, window, options):
    monkeypatch.setattr(windows, "WINDOW_SIZE", window)
    monkeypatch.setattr(plan, "MARGIN", 1000)
    variants = [variant for variant in spread_variants(REFERENCE, 4) if not 7000 < variant.position < 12_000]
    files = write_sample(tmp_path, REFERENCE, variants, "hifi")
    records = call(*files, "--gvcf", "--haplotag", *options)
    sets, places = phase_sets(records, variants), heterozygous(variants)
    clusters = [[at for at in places if at <= 7000], [at for at in places if at > 7000]]
    assert {name: list(own) for name, own in sets.items()} == {cluster[0]: cluster for cluster in clusters}
    assert any(len(record[3] + record[4]) > 2 and "|" in record[9] for record in records)
    straight = {name: set(own.values()) for name, own in sets.items()}
    assert all(len(ways) == 1 for ways in straight.values())
    assert phase_sets(gvcf(tmp_path), variants) == sets

    with pysam.AlignmentFile(str(written(tmp_path, ".haplotagged.bam"))) as bam:
        tags = [
            (int(read.query_name.split("_")[1]) % 2, read.get_tag("HP"), read.get_tag("PS"))
            for read in bam
            if read.has_tag("HP")
        ]
    assert len(tags) > 120 and all({(side == 0) == (tag == 1)} == straight[name] for side, tag, name in tags)
    assert not written(tmp_path, ".haplotags.pickle").exists()


@pytest.mark.parametrize("platform", PLATFORMS)
def test_kind_2_dense_variants_are_on_the_right_haplotypes(tmp_path, platform):
    reference = REFERENCE[:6000]
    variants = [snp(reference, position) for position in (3000, 3001, 3007, 3019, 3026, 3039)]
    variants += [deletion(reference, 3055, 4, (1,)), snp(reference, 3070, (1,)), insertion(reference, 3085, "GATTC")]
    bam, fasta = write_sample(tmp_path, reference, variants, platform)
    call(bam, fasta, "--phase")
    made = {consensus(written(tmp_path, ".vcf.gz"), fasta, "-H", side)[0] for side in (1, 2)}
    assert made == {with_variants(reference, variants, side) for side in (0, 1)}


def test_phasing_changes_no_call_and_leaves_a_lone_one_unphased(tmp_path):
    contigs = {"many": REFERENCE[:6000], "lone": REFERENCE[6000:7000]}
    reads = make_reads("many", contigs["many"], spread_variants(contigs["many"], 1))
    files = write_contigs(
        tmp_path, contigs, reads + make_reads("lone", contigs["lone"], [snp(contigs["lone"], 500)], seed=1)
    )
    plain, phased = genotypes(call(*files)), genotypes(call(*files, "--phase"))
    assert [(*record[:3], "/".join(sorted(record[3][::2]))) for record in phased] == plain
    assert phased[-1][3] == "0/1" and "0/1" not in [record[3] for record in phased[:-1]]


@pytest.mark.parametrize(
    ("later", "name"),
    [("AAAA", (7, False)), ("CCC", (7, True)), ("CCCA", (7, True)), ("AACC", (900, False)), ("", (900, False))],
)
def test_a_set_joins_the_one_before_only_if_their_shared_records_agree(later, name):
    joiner, none = PhaseJoiner(), Haplotags.none()
    joiner.names(WindowPhase(dict.fromkeys(range(4), (3, "A", "C")), {3: 7}, none))
    shared = {position: (0, base, "AC".replace(base, "")) for position, base in enumerate(later)}
    assert joiner.names(WindowPhase(shared, {0: 900}, none)) == {0: name}
