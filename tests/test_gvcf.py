"""`--gvcf`. The kinds of failure are those that users report of other callers."""

import random
from collections import Counter

import numpy as np
import pysam.bcftools
import pytest

import samples
from calls import call, check_output, covered, gvcf, header_of, record_over, sample_fields, span, written
from delune.genome import windows
from delune.genome.reference import Reference
from delune.genome.windows import Window
from delune.stages.merge import Outputs, merge
from delune.stages.settings import Settings
from delune.stages.window_records import WindowRecords
from delune.variants.blocks import BANDS, block_lines
from delune.variants.coverage import Coverage
from delune.variants.sites import Site
from delune.variants.vcf import record_line
from mixtures import write_contigs, write_mixture
from samples import PLATFORMS, deletion, make_reads, random_bases, snp, spread_variants, write_fasta, write_sample

REFERENCE = random_bases(6000)


@pytest.mark.parametrize("seed", range(12))
def test_blocks_match_banding_base_by_base(seed):
    rng = np.random.default_rng(seed)
    size, haploid = 30 * seed, seed % 3 == 0
    depth, one, two = (np.repeat(rng.choice([0, 5, 15, 25, 60, 99], size), 3)[:size] for _ in range(3))
    depth, two, wanted = depth * 5000, two * (depth > 0), rng.random(size) < 0.9
    runs = []
    for at in np.flatnonzero(wanted):
        band = (depth[at] > 0, sum(min(one[at], two[at]) >= edge for edge in BANDS))
        if runs and runs[-1][0] == band and runs[-1][1][-1] == at - 1:
            runs[-1][1].append(at)
        else:
            runs.append((band, [at]))
    lines = []
    for _, run in runs:
        quality = min(one[run].min(), two[run].min())
        scaled = [0, *[one[run].min()] * (not haploid), two[run].min()]
        lines.append(
            f"é\t{10**9 + run[0] + 1}\t.\t{REFERENCE[run[0]]}\t<NON_REF>\t.\t.\tEND={10**9 + run[-1] + 1}\t"
            f"GT:GQ:DP:MIN_DP:PL\t{'/'.join(('0' if quality else '.') * (2 - haploid))}:{quality}:"
            f"{round(depth[run].mean())}:{depth[run].min()}:{','.join(str(n * (quality > 0)) for n in scaled)}\n"
        )
    coverage = Coverage(depth.astype(np.int32), one.astype(np.uint8), two.astype(np.uint8))
    _, text = block_lines("é", 10**9, REFERENCE[:size], coverage, wanted, haploid)
    assert text.values.tobytes().decode() == "".join(lines)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_kind_28_the_gvcf_has_the_vcfs_records_and_valid_fields(tmp_path, platform):
    variants = [*spread_variants(REFERENCE, 1), snp(REFERENCE, 100, (0,), 1), snp(REFERENCE, 100, (1,), 2)]
    bam, fasta = write_sample(tmp_path, REFERENCE, variants, platform)
    records = call(bam, fasta, "--gvcf", "--sample", "a sample, with ##contig=<ID=x> " + "y" * 5000)
    assert records == call(bam, fasta, output=tmp_path / "plain.vcf.gz")
    passing = [record for record in check_output(written(tmp_path, ".g.vcf.gz"), fasta) if record[6] == "PASS"]
    assert [[*r[:4], r[4].removesuffix(",<NON_REF>"), *r[5:9], r[9].split(":")[:3]] for r in passing] == [
        [*record[:9], record[9].split(":")[:3]] for record in records
    ]
    assert len(sample_fields(passing[0])["PL"].split(",")) == 10


@pytest.mark.parametrize("edge", [2999, 3001, 3003, 3006, 3007])
def test_kind_29_each_base_is_covered_once(tmp_path, monkeypatch, edge):
    monkeypatch.setattr(windows, "WINDOW_SIZE", edge)
    contigs = {"unread": REFERENCE[:50], "chr1": REFERENCE, "chr2": "N" * 7000 + REFERENCE[:900], "last": "ACGT"}
    reads = make_reads("chr1", REFERENCE, [deletion(REFERENCE, 3000, 6), snp(REFERENCE, 6000, (0, 1))], "illumina")
    reads = [read for read in reads if not 850 < read[3] < 1500]
    bam, fasta = write_contigs(
        tmp_path, contigs, reads + make_reads("chr2", contigs["chr2"], [], "illumina"), "illumina"
    )
    assert len(call(bam, fasta, "--gvcf")) == 2
    records = check_output(written(tmp_path, ".g.vcf.gz"), fasta)
    assert covered(records) == [(name, [(0, len(bases))]) for name, bases in contigs.items()]
    chr1 = [record for record in records if record[0] == "chr1"]
    assert [record_over(chr1, at)[9] for at in (1100, 1499)] == ["./.:0:0:0:0,0,0"] * 2
    assert {record_over(chr1, at)[9][:3] for at in (500, 2990, 3015, 5999)} == {"0/0"}
    assert records[0][9] == records[-1][9] == "./.:0:0:0:0,0,0"


def test_kind_29_windows_that_disagree_at_their_edge_still_cover_each_base_once(tmp_path):
    reference = Reference(write_fasta(tmp_path / "ref.fa", {"c": REFERENCE[:30]}))

    def part(start, end, first, last):
        record = record_line("c", 0, Site(first, [REFERENCE[first:last], "A"], [0, 1, 0], 9, [4, 5])).encode()
        return WindowRecords(Window("c", start, end), record, Counter(), [], record)

    vcf, blocks = [], []
    parts = [part(0, 10, 8, 13), part(10, 20, 11, 16), part(20, 30, 22, 24)]
    merge(parts, reference, Settings(gvcf=True), Outputs(vcf.append, gvcf=blocks.append))
    assert [[span(line.decode().split()) for line in lines] for lines in (vcf, blocks)] == [
        [(8, 13), (22, 24)],
        [(0, 8), (8, 13), (13, 22), (22, 24), (24, 30)],
    ]


def test_kind_29_a_gvcf_of_regions_covers_them_and_no_more(tmp_path):
    gone = deletion(REFERENCE, 2000, 8, (0, 1))
    contigs = {"chr1": REFERENCE, "unread": REFERENCE[:500]}
    files = write_contigs(tmp_path, contigs, make_reads("chr1", REFERENCE, [gone]))
    start = gone.position + 3
    (tmp_path / "a.bed").write_text(f"chr1\t10\t20\nchr1\t{start}\t2500\nchr1\t5000\t9999\nunread\t7\t9\n")
    assert call(*files, "--gvcf", "--regions", tmp_path / "a.bed") == []
    assert covered(gvcf(tmp_path)) == [("chr1", [(10, 20), (start, 2500), (5000, 6000)]), ("unread", [(7, 9)])]
    assert record_over(gvcf(tmp_path), start + 1)[9].startswith("./.")  # The sample lacks this base.


def test_kind_30_noisy_reads_give_long_blocks_and_a_doubtful_site_its_own_record(tmp_path, monkeypatch):
    monkeypatch.setitem(samples.PLATFORMS, "ont", (4000, 0.05, 20, "ONT"))
    minor = snp(REFERENCE, 3000)
    files = write_mixture(tmp_path, REFERENCE, [(51, []), (9, [minor])])
    assert call(*files, "--gvcf", "--model", "ont_r10") == []
    records = gvcf(tmp_path)
    doubtful = record_over(records, 3000)
    fields = sample_fields(doubtful)
    assert (doubtful[4], doubtful[6], fields["GT"]) == (f"{minor.alt},<NON_REF>", "RefCall", "0/0")
    assert 9 <= int(fields["AD"].split(",")[1]) <= 11
    assert len(records) <= 12 and all(record[9].startswith("0/0") for record in records[:-1])
    assert all(int(sample_fields(record)["GQ"]) >= 20 for record in records if np.ptp(span(record)) > 20)


def test_kind_30_a_blocks_quality_follows_its_depth(tmp_path):
    reference = REFERENCE[:140]
    for depth, scaled in ((1, "0,2,19"), (5, "0,14,99"), (40, "0,99,99")):
        reads = [[f"r{n}", 0, "chr1", 1, 60, "140M", "*", 0, 0, reference, "F" * 140] for n in range(depth)]
        call(*write_contigs(tmp_path, {"chr1": reference}, reads, "illumina"), "--gvcf")
        assert [record[9] for record in gvcf(tmp_path)] == [f"0/0:{scaled.split(',')[1]}:{depth}:{depth}:{scaled}"]


def test_kind_30_no_reference_is_claimed_under_a_deletion_that_is_too_long(tmp_path):
    gone = deletion(REFERENCE, 2000, 400, (0, 1))
    call(*write_sample(tmp_path, REFERENCE, [gone], "hifi", amplicon=True), "--gvcf")
    assert {record_over(gvcf(tmp_path), gone.position + step)[9][:3] for step in range(401)} == {"./."}


def test_kind_31_samples_on_different_contigs_have_one_header_and_merge(tmp_path):
    contigs = {"z": REFERENCE[:900], "a": REFERENCE[900:1800], "m": REFERENCE[:10]}
    paths = []
    for name in "za":
        reads = make_reads(name, contigs[name], [snp(contigs[name], 400)], "hifi")
        bam, fasta = write_contigs(tmp_path / name, contigs, reads, "hifi", f"has_{name}")
        call(bam, fasta, "--gvcf")
        paths.append(written(tmp_path / name, ".g.vcf.gz"))
    first, second = ([line for line in header_of(path) if "##delune_model=" not in line] for path in paths)
    assert first[:-1] == second[:-1] and (first[-1].split()[-1], second[-1].split()[-1]) == ("has_z", "has_a")
    assert [line for line in first if "##contig" in line] == [
        f"##contig=<ID={name},length={len(bases)}>" for name, bases in contigs.items()
    ]
    merged = [line.split("\t") for line in pysam.bcftools.merge("-g", str(fasta), *map(str, paths)).splitlines()]
    assert [(line[0], line[9][:2], line[10][:2]) for line in merged if line[1:2] == ["400"]] == [
        ("z", "0/", "./"),
        ("a", "./", "0/"),
    ]


@pytest.mark.parametrize("variants", [None, [], [snp(REFERENCE, 3000, (0, 1))]])
def test_kind_20_nothing_to_call_or_phase_gives_whole_files(tmp_path, variants):
    reads = [] if variants is None else make_reads("chr1", REFERENCE, variants)
    bam, fasta = write_contigs(tmp_path, {"chr1": REFERENCE}, reads)
    assert len(call(bam, fasta, "--gvcf", "--phase", "--haplotag")) == len(variants or [])
    assert covered(check_output(written(tmp_path, ".g.vcf.gz"), fasta)) == [("chr1", [(0, 6000)])]


def test_a_suspect_record_tells_a_joint_caller_nothing(tmp_path):
    variant = snp(REFERENCE, 3000, (0, 1))
    reads = make_reads("chr1", REFERENCE, [variant], depth=40)
    for read in random.Random(0).sample(reads, len(reads) * 3 // 4):
        read[4] = 0
    (record,) = call(*write_contigs(tmp_path, {"chr1": REFERENCE}, reads), "--gvcf")
    assert record[6] == "LowMQ" and sample_fields(record)["GQ"] != "0"
    fields = sample_fields(record_over(gvcf(tmp_path), 3000))
    assert (fields["GQ"], fields["PL"]) == ("0", "0,0,0,0,0,0")
    assert record_over(gvcf(tmp_path), 2900)[9].startswith("./.:0:")
