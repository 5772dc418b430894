"""Haploid samples, sex chromosomes and the mask."""

import pytest

from calls import call, check_output, consensus, genotypes, gvcf, record_over, sample_fields, with_variants, written
from delune.errors import DeluneError
from delune.genome.ploidy import sample_ploidy
from delune.variants.haploid import as_haploid
from delune.variants.sites import Site
from delune.variants.vcf import record_line
from mixtures import write_contigs, write_mixture
from samples import PLATFORMS, deletion, insertion, make_reads, random_bases, snp, spread_variants, write_sample

REFERENCE = random_bases(12_000)
SHORT = REFERENCE[:140]
BOTH = (0, 1)


def masked(folder):
    return [(name, int(start), int(end)) for name, start, end in map(str.split, written(folder, ".mask.bed").open())]


@pytest.mark.parametrize(
    ("probabilities", "reads", "fields"),
    [
        ([1e-15, 0, 1e-12], [0, 10], ["30.0", "1:30:10:0,10:1.000:30,0"]),
        ([0.9, 0.1, 1e-9], [4, 6], ["0.04", "0:20:10:4,6:0.600:0,20"]),
        ([0, 1, 0], [2, 8], ["28.63", "1:28:10:2,8:0.800:29,0"]),  # 3 to the power of 6, to 1
    ],
)
def test_kind_9_qual_comes_from_haploid_probabilities(probabilities, reads, fields):
    site = as_haploid(Site(0, ["A", "C"], probabilities, 10, reads))
    assert record_line("c", 0, site).split()[5::4] == fields


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("depth", [10, 30, 500])
@pytest.mark.parametrize("kind", [snp, lambda bases, at: deletion(bases, at, 3)], ids=["snp", "deletion"])
def test_kind_9_a_haploid_sample_has_the_major_allele(tmp_path, platform, depth, kind):
    major, minor = kind(SHORT, 40), kind(SHORT, 100)
    parts = [(depth * 6 // 10, [major]), (depth // 5, [major, minor]), (depth // 5, [])]
    records = call(*write_mixture(tmp_path, SHORT, parts, platform), "--ploidy", 1, "--platform", platform)
    assert genotypes(records) == [(*major[:3], "1")]
    assert all(record[9].startswith("0:") for record in records[1:])
    assert len(sample_fields(records[0])["PL"].split(",")) == 2


@pytest.mark.parametrize("carriers", [16, 20, 24])
def test_a_mixed_site_is_filtered_and_masked(tmp_path, carriers):
    files = write_mixture(tmp_path, SHORT, [(carriers, [snp(SHORT, 70)]), (40 - carriers, [])], "hifi")
    (record,) = call(*files, "--ploidy", 1)
    assert (record[1], record[6]) == ("70", "Mixed") and masked(tmp_path) == [("chr1", 69, 70)]


def test_a_masked_consensus_has_the_sample_where_it_was_read_and_n_elsewhere(tmp_path):
    variants = [snp(REFERENCE, 500, BOTH), deletion(REFERENCE, 900, 9, BOTH), insertion(REFERENCE, 1500, "GAT", BOTH)]
    contigs = {"chr1": REFERENCE[:3000], "unread": SHORT}
    reads = make_reads("chr1", REFERENCE[:2000], variants, "hifi", amplicon=True)
    bam, fasta = write_contigs(tmp_path, contigs, reads, "hifi")
    call(bam, fasta, "--ploidy", 1, "--gvcf")
    assert masked(tmp_path) == [("chr1", 2000, 3000), ("unread", 0, 140)]
    options = "-H", 1, "-i", 'FILTER="PASS"', "--mask", written(tmp_path, ".mask.bed")
    assert consensus(written(tmp_path, ".vcf.gz"), fasta, *options) == [
        with_variants(REFERENCE[:2000], variants) + "N" * 1000,
        "N" * 140,
    ]
    assert {sample_fields(record)["GT"] for record in check_output(written(tmp_path, ".g.vcf.gz"), fasta)} == {*"01."}


@pytest.fixture(scope="module")
def male(tmp_path_factory):
    """X has a PAR of 3 kb, and beyond it a site where reads differ. Y has a tenth of X's reads."""
    folder = tmp_path_factory.mktemp("male")
    contigs = {"chr1": REFERENCE, "chrX": random_bases(12_000, 1), "chrY": SHORT, "chrM": random_bases(16_569, 2)}
    x = contigs["chrX"]
    variants = {
        "chr1": ([snp(REFERENCE, 1000)], 40),
        "chrX": ([snp(x, 3000), snp(x, 6000, BOTH), snp(x, 9000)], 20),
        "chrY": ([snp(SHORT, 70, BOTH)], 20),
        "chrM": ([snp(contigs["chrM"], 5000, BOTH)], 20),
    }
    reads = [
        read for name, (own, depth) in variants.items() for read in make_reads(name, contigs[name], own, "hifi", depth)
    ]
    (folder / "par.bed").write_text("chrX\t0\t3000\n")
    return *write_contigs(folder, contigs, reads, "hifi"), folder / "par.bed"


def calls_of(records):
    return [(record[0], record[1], sample_fields(record)["GT"]) for record in records if record[6] == "PASS"]


def test_kind_10_an_xy_sample_has_no_heterozygote_outside_the_par(male, caplog):
    bam, fasta, par = male
    records = call(bam, fasta, "--sex", "xy", "--par", par, "--gvcf")
    diploid = [("chr1", "1000", "0/1"), ("chrX", "3000", "0/1")]
    haploid = [("chrX", "6000"), ("chrY", "70"), ("chrM", "5000")]
    assert calls_of(records) == [*diploid, *((*place, "1") for place in haploid)]
    (mixed,) = [record for record in records if record[6] != "PASS"]
    assert (mixed[1], mixed[6], len(sample_fields(mixed)["GT"])) == ("9000", "Mixed", 1)
    assert "warning" not in caplog.text and not written(bam.parent, ".mask.bed").exists()

    spelt = [*diploid, *((*place, "1/1") for place in haploid)]
    blocks = check_output(written(bam.parent, ".g.vcf.gz"), fasta)
    assert calls_of(blocks) == spelt and {len(sample_fields(record)["GT"]) for record in blocks} == {3}
    assert calls_of(call(bam, fasta, "--sex", "XY", "--par", par, "--diploid-gt")) == spelt


def test_kind_10_depth_that_suggests_xy_is_pointed_out(male, caplog):
    assert calls_of(call(*male[:2]))[-3:] == [("chrX", "9000", "0/1"), ("chrY", "70", "1/1"), ("chrM", "5000", "1")]
    assert "suggests an XY sample" in caplog.text


def test_kind_10_an_xx_sample_has_no_y(male):
    assert "chrY" not in {record[0] for record in call(*male[:2], "--sex", "XX", "--gvcf")}
    assert record_over([record for record in gvcf(male[0].parent) if record[0] == "chrY"], 70)[9].startswith("./.")


def test_diploid_calls_that_look_haploid_are_pointed_out(tmp_path, caplog):
    variants = [snp(REFERENCE, position, BOTH) for position in range(100, 4000, 100)]
    files = write_sample(tmp_path, REFERENCE[:4000], variants, "hifi")
    call(*files, "--ploidy", 1)
    call(*write_sample(tmp_path, REFERENCE * 2, spread_variants(REFERENCE * 2, 0), "hifi"))
    assert "warning" not in caplog.text
    call(*write_sample(tmp_path, REFERENCE[:4000], variants, "hifi"))
    assert "give --ploidy 1" in caplog.text


@pytest.mark.parametrize(
    ("x", "length", "haploid"),
    [
        ("X", 155_270_560, [[0, 60_000], [2_699_520, 154_931_043], [155_260_560, 155_270_560]]),
        ("chrX", 156_040_895, [[0, 10_000], [2_781_479, 155_701_382], [156_030_895, 156_040_895]]),
        ("NC_060947.1", 154_259_566, [[2_394_410, 153_925_834]]),
    ],
)
def test_kind_10_human_assemblies_need_no_par_file(x, length, haploid):
    ploidy = sample_ploidy({"1": 1000, x: length}, 2, "XY", None)
    assert ploidy.haploid_within(x, 0, length).tolist() == haploid and not len(ploidy.haploid_within("1", 0, 1000))


@pytest.mark.parametrize(("copies", "message"), [(2, "--par"), (1, "--ploidy is 1")])
def test_a_sex_that_cannot_be_applied_is_refused(copies, message):
    with pytest.raises(DeluneError, match=message):
        sample_ploidy({"chrX": 171_031_299}, copies, "XY", None)
