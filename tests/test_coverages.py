"""The estimate of depth, and calls on subsamples."""

import json
from statistics import mean

import pysam
import pytest

import samples
from delune.benchmark import depth
from delune.calling.plan import Request, prepare
from delune.genome.regions import Regions, read_bed
from test_report import DATA, READS, TRUTH, records, rows, run


def estimate(folder, length, spans, confident=None, regions=None):
    """`spans` are the start, length and number of reads, with any flag and name."""
    reads = [
        [f"{name}{copy}", flag, "chr1", start + 1, 60, f"{size}M", "*", 0, 0, "A" * size, "I" * size]
        for number, (start, size, copies, *rest) in enumerate(spans)
        for flag, name in [rest or (0, f"r{number}_")]
        for copy in range(copies)
    ]
    contigs = {"chr1": "A" * length}
    bam, fasta = samples.write_bam(folder / "in.bam", contigs, reads), samples.write_fasta(folder / "in.fa", contigs)
    if regions:
        (folder / "regions.bed").write_text(regions)
    request = Request(bam, fasta, model="illumina", regions=regions and folder / "regions.bed")
    return depth.estimate_depth(prepare(request, folder), confident and Regions.of([("chr1", *confident)]))


PANEL = [(1000, 200, 100), (1_519_900, 200, 300), *((start, 100, 1) for start in range(5000, 1_500_000, 10_000))]


def test_off_target_reads_do_not_lower_a_panels_depth(tmp_path):
    assert estimate(tmp_path, 2_000_000, PANEL) == 200


def test_depth_is_measured_where_calls_are_scored(tmp_path):
    assert estimate(tmp_path, 2_000_000, PANEL, confident=(0, 2000)) == 100


def test_every_covered_base_of_the_regions_counts(tmp_path):
    assert estimate(tmp_path, 2_000_000, PANEL, regions="chr1\t1000\t1100\nchr1\t5000\t5100\n") == 50.5


def test_duplicates_and_overlapping_mates_add_no_depth(tmp_path):
    assert estimate(tmp_path, 1000, [(100, 100, 8, 1, "m"), (150, 100, 8, 1, "m"), (100, 150, 5, 1024, "d")]) == 8


def test_a_sample_of_tiles_stands_for_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(depth, "_ENOUGH_BASES", 0)
    spans = [(start, 20, 10 + start // 400_000) for start in range(0, 8_000_000, 20_000)]
    assert estimate(tmp_path, 8_000_000, spans) == pytest.approx(19.5, rel=0.04)


@pytest.mark.parametrize("name", ["hg002_ont_r10_chr20_5M", "hg002_hifi_revio_chr20_9M", "hg001_illumina_chr22_16M"])
def test_depth_agrees_with_samtools_on_real_reads(shared, tmp_path, name):
    bam, fasta, bed = (shared / "data" / name / file for file in ("reads.bam", "ref.fa.gz", "confident.bed"))
    lines = pysam.depth("-J", "-s", "-Q", "5", "-b", str(bed), str(bam)).splitlines()
    expected = mean(int(line.split()[2]) for line in lines)
    found = depth.estimate_depth(prepare(Request(bam, fasta), tmp_path), read_bed(bed))
    assert found == pytest.approx(expected, rel=0.02)


@pytest.fixture(scope="module")
def called(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coverages")
    run("call", *READS, *TRUTH, "--threads", 2, "--coverages", "100,12x,6", "--output", folder / "calls.vcf.gz")
    return folder


@pytest.mark.parametrize("wanted", [6, 12])
def test_each_depth_is_called_from_that_many_reads(called, wanted):
    calls = records(called / "calls.coverages" / f"{wanted}x.vcf.gz")
    assert mean(call.samples[0]["DP"] for call in calls) == pytest.approx(wanted, rel=0.2)
    assert "##delune_subsample=" in str(calls[0].header)


def test_a_depth_beyond_the_reads_is_reported(called):
    page = called / "calls.report.html"
    assert "Not called at 100x: the reads have only 24." in page.read_text()
    assert [row.split("x")[0][:2] for row in rows(page) if row[0].isdigit()] == ["6", "12", "24"]
    assert not list(called.glob("calls.coverages/100x*"))


def test_the_plan_takes_one_depth(tmp_path, called):
    inputs = [*READS[:4], "--confident", DATA / "confident.bed"]
    for wanted in (12, 100):
        run("plan", *inputs, "--coverage", wanted, "--outdir", tmp_path / str(wanted))
    fraction = json.loads((tmp_path / "12/plan/model/model.json").read_text())["read_filter"]["fraction"]
    assert f"{fraction:.2%}" in json.loads((called / "calls.coverages/12x.run.json").read_text())["notes"]["subsample"]
    assert not list((tmp_path / "100/chunks").iterdir())
    arguments = ["--benchmark", *called.glob("calls.*.csv"), "--coverage", tmp_path / "100/100x.depth.json"]
    arguments += ["--coverage", tmp_path / "12/12x.depth.json", *called.glob("calls.coverages/12x.*")]
    run("report", *arguments, "--output", tmp_path / "report.html")
    by_depth = [row for row in rows(tmp_path / "report.html") if row[0].isdigit()]
    assert by_depth == [row for row in rows(called / "calls.report.html") if row[0].isdigit()][1:]
