"""`delune call` with the bundled models, on made-up reads whose right answer is known."""

import json

import numpy as np
import pysam
import pytest

from calls import call, check_output, consensus, expected, genotypes, sample_fields, with_variants, written
from delune.benchmark.run import Inputs, benchmark
from delune.genome import windows
from delune.models.read_likelihood import ReadLikelihood
from delune.models.seam import SecondCalls
from delune.reads import alignments
from mixtures import write_contigs, write_mixture
from samples import (
    DATA,
    PLATFORMS,
    Variant,
    deletion,
    insertion,
    make_reads,
    random_bases,
    snp,
    spread_variants,
    write_bam,
    write_fasta,
    write_sample,
)

REFERENCE = random_bases(6000)
SHORT = REFERENCE[:140]
BOTH = (0, 1)
platforms = pytest.mark.parametrize("platform", PLATFORMS)


@platforms
def test_snps_and_indels_are_called_exactly(tmp_path, platform):
    variants = spread_variants(REFERENCE, 1)
    records = call(*write_sample(tmp_path, REFERENCE, variants, platform))
    assert genotypes(records) == expected(variants)
    assert {record[7] for record in records if len(record[3] + record[4]) > 2} == {"STAGE=full_alignment"}
    assert list(sample_fields(records[0])) == ["GT", "GQ", "DP", "AD", "AF", "PL"]


@platforms
def test_variants_at_the_ends_of_a_contig_are_called(tmp_path, platform):
    reference = REFERENCE[:140]
    variants = [snp(reference, position, BOTH) for position in (1, 11, 140)]
    assert genotypes(call(*write_sample(tmp_path, reference, variants, platform, amplicon=True))) == expected(variants)


@platforms
def test_kind_2_dense_variants_are_all_called(tmp_path, platform):
    variants = [snp(REFERENCE, position) for position in (3000, 3001, 3007, 3019, 3026, 3039)]
    assert genotypes(call(*write_sample(tmp_path, REFERENCE, variants, platform))) == expected(variants)


@pytest.mark.parametrize("platform", ["ont", "hifi"])
def test_kind_2_a_distant_reference_loses_no_variant(tmp_path, platform):
    variants = [snp(REFERENCE, position, BOTH) for position in range(100, 5900, 33)]
    assert genotypes(call(*write_sample(tmp_path, REFERENCE, variants, platform))) == expected(variants)


@pytest.mark.parametrize("platform", ["ont", "hifi"])
def test_kind_5_long_indels_have_their_exact_alleles(tmp_path, platform):
    variants = [
        deletion(REFERENCE, position, length, BOTH) for position, length in ((1000, 49), (2000, 50), (3000, 120))
    ]
    variants.append(insertion(REFERENCE, 4000, random_bases(20, 9)))
    assert genotypes(call(*write_sample(tmp_path, REFERENCE, variants, platform))) == expected(variants)


@platforms
def test_kind_1_a_snp_in_a_third_of_the_reads_is_heterozygous(tmp_path, platform):
    reference = REFERENCE[:140]
    variant = snp(reference, 70, BOTH)
    reads = [
        *make_reads("chr1", reference, [variant], platform, 12, seed=1, amplicon=True),
        *make_reads("chr1", reference, [], platform, 25, seed=2, amplicon=True),
    ]
    files = (
        write_bam(tmp_path / "a.bam", {"chr1": reference}, reads),
        write_fasta(tmp_path / "a.fa", {"chr1": reference}),
    )
    assert genotypes(call(*files, "--platform", platform)) == [(*variant[:3], "0/1")]


@platforms
def test_kind_8_two_alternative_alleles_share_a_record(tmp_path, platform):
    first, second = snp(REFERENCE, 3000, (0,), 1), snp(REFERENCE, 3000, (1,), 2)
    (record,) = call(*write_sample(tmp_path, REFERENCE, [first, second], platform, depth=40))
    fields = sample_fields(record)
    assert (set(record[4].split(",")), fields["GT"]) == ({first.alt, second.alt}, "1/2")
    assert [len(fields[name].split(",")) for name in ("AD", "AF", "PL")] == [3, 2, 6]


@platforms
def test_kind_8_two_insertion_lengths_share_a_record(tmp_path, platform):
    reference = REFERENCE[:69] + "C" + REFERENCE[70:140]
    variants = [Variant(70, "C", "CGAT", (0,)), Variant(70, "C", "CGATTAGGA", (1,))]
    (record,) = call(*write_sample(tmp_path, reference, variants, platform, depth=40, amplicon=True))
    fields = sample_fields(record)
    assert (set(record[4].split(",")), fields["GT"]) == ({"CGAT", "CGATTAGGA"}, "1/2")
    assert [len(fields[name].split(",")) for name in ("AD", "AF", "PL")] == [3, 2, 6]


@pytest.mark.parametrize("options", [[], ["--pileup-only"]])
@pytest.mark.parametrize("offset", [0, 2, 4])
def test_kind_6_a_snp_under_a_deletion_or_on_its_anchor_joins_its_record(tmp_path, offset, options):
    gone = deletion(REFERENCE, 3000, 4)
    variants = [gone, snp(REFERENCE, gone.position + offset, (1,))]
    bam, fasta = write_sample(tmp_path, REFERENCE, variants, "hifi")
    call(bam, fasta, *options)
    vcf = written(tmp_path, ".vcf.gz")
    (record,) = check_output(vcf, fasta)
    assert record[9][:3] == "1/2"
    made = {consensus(vcf, fasta, "-H", side)[0] for side in (1, 2)}
    assert made == {with_variants(REFERENCE, variants, side) for side in (0, 1)}
    (tmp_path / "all.bed").write_text("chr1\t0\t6000\n")
    scores = benchmark(Inputs(vcf, vcf, tmp_path / "all.bed", fasta), tmp_path / "scores").scores
    assert {score.counts.f1 for score in scores if score.counts.truth_tp} == {1}
    assert not any(score.counts.fn or score.counts.fp for score in scores)


def test_kind_5_an_indel_that_is_too_long_is_counted_and_logged(tmp_path, caplog):
    variants = [deletion(REFERENCE, 1000, 200, BOTH), deletion(REFERENCE, 2000, 201, BOTH)]
    variants.append(insertion(REFERENCE, 4000, random_bases(300, 9)))
    assert genotypes(call(*write_sample(tmp_path, REFERENCE, variants, "hifi", amplicon=True))) == expected(
        variants[:1]
    )
    places = [f"chr1:{variant.position}" for variant in variants[1:]]
    assert f"2 indels of over 200 bases are not called: {', '.join(places)}" in caplog.text
    assert json.loads(written(tmp_path, ".run.json").read_text())["indels_too_long"] == places


@platforms
def test_kind_1_a_snp_in_nearly_all_of_many_reads_is_homozygous(tmp_path, platform):
    variant = snp(SHORT, 70, BOTH)
    files = write_mixture(tmp_path, SHORT, [(1235, [variant]), (65, [])], platform)
    assert genotypes(call(*files, "--platform", platform)) == expected([variant])


def test_kind_1_a_well_supported_allele_that_is_rejected_stays_visible(tmp_path, monkeypatch):
    def reject_all(self, evidence, haplotags):
        return SecondCalls(evidence.spans, [], np.full(len(evidence.spans), 13.0))

    monkeypatch.setattr(ReadLikelihood, "call", reject_all)
    variant = snp(SHORT, 70)
    files = write_mixture(tmp_path, SHORT, [(12, [variant]), (4, [snp(SHORT, 30)]), (21, [])], "hifi")
    (record,) = call(*files, "--var-pct-full", 1, "--ref-pct-full", 1)
    assert (*record[3:5], *record[6:8]) == (variant.ref, variant.alt, "RefCall", "STAGE=full_alignment")
    assert record[9].startswith("0/0:13:37:25,12:0.324:0,13,")


@pytest.mark.parametrize("platform", ["hifi", "illumina"])
def test_kind_11_genotypes_and_counts_agree(tmp_path, platform):
    even, inserted = snp(SHORT, 70), insertion(SHORT, 70, "GAT")
    for parts, counts in [
        ([(22, []), (20, [even])], ("42", "22,20", "0.476")),
        ([(1, []), (9, [inserted])], ("10", "1,9", "0.9")),
    ]:
        (record,) = call(*write_mixture(tmp_path, SHORT, parts, platform))
        fields = sample_fields(record)
        assert (fields["DP"], fields["AD"], fields["AF"]) == counts and fields["GT"] in (
            "0/1",
            "0/1" if counts[0] == "42" else "1/1",
        )


@platforms
def test_kind_12_a_sure_variant_of_unsure_zygosity_has_high_qual_and_low_gq(tmp_path, platform):
    variant = snp(SHORT, 70)
    qualities = []
    for others in range(5):
        bam, fasta = write_mixture(tmp_path, SHORT, [(12, [variant]), (others, [])], platform)
        call(bam, fasta, "--platform", platform)
        (record,) = check_output(written(tmp_path, ".vcf.gz"), fasta)
        qualities.append((int(sample_fields(record)["GQ"]), float(record[5])))
    genotype_quality, quality = min(qualities)
    assert genotype_quality <= 10 and quality >= genotype_quality + 10


def test_kind_7_a_long_deletion_at_two_offsets_is_one_record(tmp_path):
    unit = random_bases(38, 5)
    reference = REFERENCE[:500] + "CC"[: unit[-1] != "C"] + unit * 2 + REFERENCE[500:1000]
    start = reference.index(unit * 2)
    parts = [(10, [Variant(at, reference[at - 1 : at + 38], reference[at - 1])]) for at in (start + 5, start + 30)]
    bam, fasta = write_mixture(tmp_path, reference, [*parts, (20, [])], "hifi")
    (record,) = call(bam, fasta)
    assert (
        genotypes([record]) == expected([deletion(reference, start + 5, 38)]) and sample_fields(record)["AD"] == "20,20"
    )


def test_kind_7_an_indel_deep_in_a_long_repeat_is_left_aligned_and_fits_the_other_records(tmp_path):
    reference = REFERENCE[:300] + "G" + "CATTC" * 100 + REFERENCE[300:600]
    slipped = Variant(701, reference[700:706], reference[700], (1,))
    bam, fasta = write_sample(tmp_path, reference, [snp(reference, 303), slipped], "hifi", amplicon=True)
    call(bam, fasta)
    (record,) = check_output(written(tmp_path, ".vcf.gz"), fasta)
    assert (record[1], record[3], record[9][:3]) == ("301", "GCATTC", "1/2")


def test_kind_15_a_panel_reads_only_its_targets_and_reports_their_depth(tmp_path):
    reference = random_bases(60_000)
    variants = [snp(reference, position) for position in (5100, 20_000, 40_100)]
    reads = make_reads("chr1", reference, variants, "illumina", 8)
    reads += [r for r in make_reads("chr1", reference, variants, "illumina", 32, 1) if 4800 < r[3] % 35_000 < 5300]
    (tmp_path / "a.bed").write_text("chr1\t5000\t5200\nchr1\t40000\t40200\n")
    records = call(*write_contigs(tmp_path, {"chr1": reference}, reads, "illumina"), "--regions", tmp_path / "a.bed")
    assert genotypes(records) == expected(variants[::2])
    run = json.loads(written(tmp_path, ".run.json").read_text())
    assert 38 <= run["mean_depth"] <= 42 and run["counts"]["reads_kept"] < len(reads) / 8


def test_kind_7_an_indel_placed_differently_in_each_read_is_one_left_aligned_record(tmp_path):
    reference = REFERENCE[:500] + "GC" + "TA" * 6 + "GC" + REFERENCE[500:1000]
    reads = [
        read
        for seed in range(4)
        for read in make_reads(
            "chr1", reference, [Variant(504 + 2 * seed, "A", "ATA")], "hifi", 10, seed, amplicon=True
        )
    ]
    contigs = {"chr1": reference}
    files = write_bam(tmp_path / "a.bam", contigs, reads), write_fasta(tmp_path / "a.fa", contigs)
    (record,) = call(*files, "--platform", "hifi")
    assert genotypes([record]) == [(502, "C", "CTA", "0/1")] and sample_fields(record)["AD"] == "20,20"


@pytest.mark.parametrize("depth", [60, 200, 3000])
def test_deep_reads_keep_the_genotype_and_all_count(tmp_path, monkeypatch, depth):
    monkeypatch.setattr(alignments, "BATCH_READS", 400)
    reference = REFERENCE[:300]
    variants = [snp(reference, 60), deletion(reference, 150, 3, (1,)), snp(reference, 240, BOTH)]
    records = call(*write_sample(tmp_path, reference, variants, depth=depth, amplicon=True))
    assert genotypes(records) == expected(variants)
    for fields in map(sample_fields, records):
        assert int(fields["DP"]) == depth
        assert 0.93 * depth <= sum(map(int, fields["AD"].split(","))) <= depth


def test_overlapping_mates_count_once(tmp_path):
    reference = REFERENCE[:140]
    variants = [snp(reference, 40, BOTH), deletion(reference, 90, 3, BOTH)]
    reads = make_reads("chr1", reference, variants, "illumina", amplicon=True)
    files = (
        write_bam(tmp_path / "a.bam", {"chr1": reference}, reads * 2),
        write_fasta(tmp_path / "a.fa", {"chr1": reference}),
    )
    assert [sample_fields(record)["DP"] for record in call(*files, "--platform", "illumina")] == ["30", "30"]


def test_a_snp_under_one_mates_bad_tail_is_called_from_the_other(tmp_path):
    reference = REFERENCE[:140]
    variant = snp(reference, 120)
    good = make_reads("chr1", reference, [variant], "illumina", 60, amplicon=True)
    bad = [
        [read[0], 0, "chr1", 1, 60, "140M", "*", 0, 0, reference[:100] + "N" * 40, "F" * 100 + "#" * 40]
        for read in good
    ]
    files = (
        write_bam(tmp_path / "a.bam", {"chr1": reference}, bad + good),
        write_fasta(tmp_path / "a.fa", {"chr1": reference}),
    )
    (record,) = call(*files, "--platform", "illumina")
    assert genotypes([record]) == expected([variant]) and sample_fields(record)["DP"] == "60"


def test_reads_without_names_are_separate_molecules(tmp_path):
    variants, contigs = spread_variants(REFERENCE, 3), {"chr1": REFERENCE}
    reads = [["*", *read[1:]] for read in make_reads("chr1", REFERENCE, variants)]
    records = call(write_bam(tmp_path / "a.bam", contigs, reads), write_fasta(tmp_path / "a.fa", contigs))
    assert genotypes(records) == expected(variants)


@pytest.mark.parametrize(("code", "base"), [*zip("RYSWKMBDHVNX", "ACCAGACAAANN"), ("r", "A")])
def test_a_deletion_over_an_ambiguity_code_has_a_legal_ref(tmp_path, code, base):
    reference = REFERENCE[:300] + "TGT" + base + "GC" + REFERENCE[300:600]
    variant = Variant(301, reference[300:306], "T", BOTH)
    bam, fasta = write_sample(tmp_path, reference, [variant], "hifi", amplicon=True)
    write_fasta(fasta, {"chr1": reference[:303] + code + reference[304:]})
    assert genotypes(call(bam, fasta)) == expected([variant])


@platforms
@pytest.mark.parametrize("depth", [30, 300])
@pytest.mark.parametrize("spacing", [5, 10, 20])
def test_kind_2_a_haplotype_dense_with_snps_loses_none(tmp_path, platform, depth, spacing):
    reference = REFERENCE[:400]
    variants = [snp(reference, position) for position in range(20, 380, spacing)]
    records = call(
        *write_sample(tmp_path, reference, variants, platform, depth=depth, amplicon=True), "--platform", platform
    )
    assert genotypes(records) == expected(variants)


def test_snps_in_a_long_satellite_are_called(tmp_path):
    reference = REFERENCE[:300] + "CATTC" * 600 + REFERENCE[300:600]
    snps = [snp(reference, position) for position in range(400, 3200, 150)]
    slips = [Variant(at, reference[at - 1 : at + 5], reference[at - 1]) for at in range(475, 3200, 150)]
    called = genotypes(call(*write_sample(tmp_path, reference, snps + slips, "hifi", amplicon=True)))
    assert [record for record in called if len(record[1]) == len(record[2])] == expected(snps)


def test_kind_16_records_do_not_depend_on_chunks_threads_or_other_contigs(tmp_path):
    files = DATA / "reads.bam", DATA / "ref.fa.gz"
    whole = call(*files, "--chunk-size", 10**9, output=tmp_path / "a.vcf.gz")
    truth = [line.split() for line in (DATA / "truth.vcf").read_text().splitlines() if line[0] != "#"]
    assert genotypes(whole) == genotypes(truth)
    assert call(*files, "--chunk_size", 1, "--threads", 3, output=tmp_path / "b.vcf.gz") == whole
    for name, options in (("d", ["--chunk-size", 10**9]), ("e", ["--chunk-size", 1, "--threads", 8])):
        call(*files, "--gvcf", "--phase", *options, output=tmp_path / f"{name}.vcf.gz")
    assert (tmp_path / "d.g.vcf.gz").read_bytes() == (tmp_path / "e.g.vcf.gz").read_bytes()
    (tmp_path / "chr2.bed").write_text("chr2\t0\t12000\n")
    alone = call(*files, "--regions", tmp_path / "chr2.bed", output=tmp_path / "c.vcf.gz")
    assert alone == [record for record in whole if record[0] == "chr2"]


@pytest.mark.parametrize("edge", range(2996, 3012, 3))
def test_kind_15_variants_across_a_window_edge_are_called_once(tmp_path, monkeypatch, edge):
    monkeypatch.setattr(windows, "WINDOW_SIZE", edge)
    variants = [snp(REFERENCE, 2996), deletion(REFERENCE, 3000, 6, (1,)), snp(REFERENCE, 3010, BOTH)]
    assert genotypes(call(*write_sample(tmp_path, REFERENCE, variants, "hifi"))) == expected(variants)


def test_kind_15_regions_keep_their_first_and_last_base_and_no_more(tmp_path):
    variants = [snp(REFERENCE, position, BOTH) for position in (1000, 1001, 2000, 2001)]
    (tmp_path / "a.bed").write_text("# a panel\nchr1\t1000\t1600\ta\t0\t-\nchr1\t1500\t2000\tb\t0\t+\n")
    records = call(*write_sample(tmp_path, REFERENCE, variants), "--regions", tmp_path / "a.bed")
    assert genotypes(records) == expected(variants[1:3])


def test_pileup_only_stops_after_the_first_stage(tmp_path):
    variants = [snp(REFERENCE, 1000), deletion(REFERENCE, 2000, 3, BOTH), insertion(REFERENCE, 3000, "GATC")]
    records = call(*write_sample(tmp_path, REFERENCE, variants, "hifi"), "--pileup-only")
    assert genotypes(records) == expected(variants) and {record[7] for record in records} == {"STAGE=pileup"}


def test_thresholds_apply(tmp_path):
    files = write_sample(tmp_path, REFERENCE, [snp(REFERENCE, 1000), snp(REFERENCE, 2000, BOTH)])
    assert [record[6] for record in call(*files, "--min-qual", 101)] == ["LowQual", "LowQual"]
    assert call(*files, "--min-mq", 61) == []


@pytest.mark.parametrize("spelling", ["cram", "equals", "masked"])
def test_other_spellings_of_the_same_data_give_the_same_records(tmp_path, spelling):
    bam, fasta = write_sample(tmp_path, REFERENCE, spread_variants(REFERENCE, 2))
    plain, other = call(bam, fasta), tmp_path / "other.bam"
    if spelling == "masked":
        other, fasta = bam, write_fasta(tmp_path / "masked.fa", {"chr1": REFERENCE.lower()})
    elif spelling == "equals":
        other.write_bytes(pysam.calmd("-e", "-b", str(bam), str(fasta)))
    else:
        other = tmp_path / "other.cram"
        pysam.view("-C", "-T", str(fasta), "-o", str(other), str(bam), catch_stdout=False)
        fasta = fasta.rename(tmp_path / "moved.fa")
    pysam.index(str(other))
    assert call(other, fasta) == plain != []


def test_reads_without_qualities_are_called_with_a_warning(tmp_path, caplog):
    variants, contigs = spread_variants(REFERENCE, 3), {"chr1": REFERENCE}
    reads = [[*read[:-1], "*"] for read in make_reads("chr1", REFERENCE, variants)]
    records = call(write_bam(tmp_path / "a.bam", contigs, reads), write_fasta(tmp_path / "a.fa", contigs))
    assert genotypes(records) == expected(variants) and caplog.text.count("no base qualities") == 1


def test_odd_names_stay_text(tmp_path):
    name, variants = "HLA-A*01:01|x/y;z", [snp(REFERENCE, 1000)]
    bam = write_bam(tmp_path / "it's a.bam", {name: REFERENCE}, make_reads(name, REFERENCE, variants))
    records = call(bam, write_fasta(tmp_path / "a;b.fa", {name: REFERENCE}), "--sample=-Zoë $(x) 007")
    assert [record[0] for record in records] == [name]
    assert list(pysam.VariantFile(str(tmp_path / "out" / "calls.vcf.gz")).header.samples) == ["-Zoë $(x) 007"]


def test_kind_20_no_reads_give_an_empty_indexed_vcf(tmp_path):
    contigs = {"chr1": REFERENCE}
    assert call(write_bam(tmp_path / "a.bam", contigs, []), write_fasta(tmp_path / "a.fa", contigs)) == []


def test_kind_20_nothing_to_phase_still_reaches_the_second_stage(tmp_path):
    variants = [deletion(REFERENCE, 3000, 2, BOTH)]
    assert genotypes(call(*write_sample(tmp_path, REFERENCE, variants))) == expected(variants)
