"""The report's figures, against the VCF and the benchmark that it describes."""

import json
import re
import shutil
from collections import Counter
from html import unescape

import pysam
import pysam.bcftools
import pytest

import samples
from benchmark_cases import write_fasta, write_vcf
from delune.benchmark import charts
from delune.benchmark.run import Inputs, benchmark
from delune.cli.main import launch

DATA = samples.DATA
READS = ["--bam", DATA / "reads.bam", "--ref", DATA / "ref.fa.gz", "--threads", 1]
TRUTH = ["--truth", DATA / "truth.vcf", "--confident", DATA / "confident.bed"]


def run(command, *arguments):
    launch(command, list(map(str, arguments)))


def rows(page):
    """Every table row of the page, as its cells' text joined by bars."""
    cells = (re.findall(r"<t[hd].*?>(.*?)</t[hd]>", row, re.S) for row in page.read_text().split("<tr>")[1:])
    return ["|".join(unescape(re.sub("<.*?>", "", cell)) for cell in row).rstrip("|") for row in cells]


def records(path):
    with pysam.VariantFile(str(path)) as vcf:
        return list(vcf)


def scored(folder, name, truth, calls):
    (folder / "all.bed").write_text("chr1\t0\t60\n")
    vcfs = write_vcf(folder / "calls.vcf", calls), write_vcf(folder / "truth.vcf", truth)
    return benchmark(Inputs(*vcfs, folder / "all.bed", write_fasta(folder)), folder / name).files


@pytest.fixture(scope="module")
def with_truth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("truth")
    (folder / "strata.tsv").write_text(f"<i>two</i>\t{folder}/two.bed\n")
    (folder / "two.bed").write_text("chr2\t0\t12000\n")
    run("call", *READS, *TRUTH, "--stratification", folder / "strata.tsv", "--output", folder / "calls.vcf.gz")
    return folder


def check_counts(folder):
    calls, summary = records(folder / "calls.vcf.gz"), json.loads((folder / "calls.run.json").read_text())
    passing = [call for call in calls if "PASS" in call.filter]
    expected = {
        "qual": Counter(int(call.qual) for call in calls),
        "variant_depth": Counter(call.samples[0]["DP"] for call in passing),
        "indel_length": Counter(len(alt) - len(c.ref) for c in passing for alt in c.alts if len(alt) != len(c.ref)),
    }
    assert summary["histograms"] == {name: {str(k): n for k, n in bins.items()} for name, bins in expected.items()}
    stats = pysam.bcftools.stats("-f", "PASS", str(folder / "calls.vcf.gz"))
    ti, tv, ratio = re.search(r"^TSTV\t0\t(\d+)\t(\d+)\t([\d.]+)", stats, re.M).groups()
    hets = sum(len(set(call.samples[0]["GT"])) == 2 for call in passing)
    second = sum(call.info["STAGE"] == "full_alignment" for call in calls)
    table = rows(folder / "calls.report.html")
    assert f"Transitions / transversions|{ti} / {tv}|{ratio if int(tv) else '-'}" in table
    assert f"Heterozygous / homozygous|{hets} / {len(passing) - hets}|{hets / (len(passing) - hets):.2f}" in table
    assert f"Records from full alignment|{second}|{second / len(calls):.1%}" in table


def test_counts_are_those_of_the_vcf(with_truth):
    check_counts(with_truth)


def test_counts_are_those_of_the_vcf_on_real_reads(shared, tmp_path):
    data = shared / "data" / "hg002_ont_r10_chr20_5M"
    inputs = ["--bam", data / "reads.bam", "--ref", data / "ref.fa.gz"]
    run("call", *inputs, "--threads", 1, "--min-qual", 12, "--output", tmp_path / "calls.vcf.gz")
    check_counts(tmp_path)
    assert not list(tmp_path.glob("*pileup*"))


def test_phasing_counts_blocks_and_their_lengths(tmp_path):
    reference = samples.random_bases(16_000)
    variants = [samples.snp(reference, position) for position in (1000, 1500, 2000, 7000, 12_000, 12_400)]
    bam, fasta = samples.write_sample(tmp_path, reference, variants, "hifi")
    run("call", "--bam", bam, "--ref", fasta, "--output", tmp_path / "calls.vcf.gz")
    expected = ["Sure heterozygous SNPs|6", "Linked to another by reads|5|83.3%", "Blocks|2"]
    assert {*expected, "Mean block length (bases)|700"} <= set(rows(tmp_path / "calls.report.html"))


def test_a_run_scores_as_the_benchmark_does(with_truth, tmp_path):
    files = [with_truth / "calls.vcf.gz", DATA / "truth.vcf", DATA / "confident.bed", DATA / "ref.fa.gz"]
    result = benchmark(Inputs(*files, stratification=with_truth / "strata.tsv"), tmp_path)
    assert (with_truth / "calls.metrics.csv").read_text() == result.files["metrics.csv"].read_text()
    on_two = sum(each.contig == "chr2" and each.alleles_variant_types[1] == "SNP" for each in records(files[1]))
    assert any(row.startswith(f"<i>two</i>|SNP|{on_two}|") for row in rows(with_truth / "calls.report.html"))


def test_the_kept_first_stage_is_a_pileup_only_run(with_truth, tmp_path):
    run("call", *READS, *TRUTH, "--pileup-only", "--output", tmp_path / "calls.vcf.gz")
    kept = list(map(str, records(with_truth / "calls.pileup.vcf.gz")))
    assert kept == list(map(str, records(tmp_path / "calls.vcf.gz")))
    assert kept != list(map(str, records(with_truth / "calls.vcf.gz")))
    assert "mended" in (with_truth / "calls.report.html").read_text()
    assert "mended" not in (tmp_path / "calls.report.html").read_text()


def test_mended_and_broken_calls(tmp_path):
    truth = "2 C T 0/1; 5 G A 0/1; 8 T C 1/1; 35 A G 0/1; 42 CG C 0/1"
    first = scored(tmp_path, "first", truth, "8 T C 0/1; 35 A G 0/1; 50 A G 0/1; 55 G C 0/1")
    final = scored(tmp_path, "final", truth, "2 C T 0/1; 5 G A 0/1; 8 T C 0/1; 42 CG C 0/1; 55 G C 0/1; 57 CA C 0/1")
    page = tmp_path / "report.html"
    run("report", "--benchmark", *final.values(), "--first-stage", *first.values(), "--output", page)
    changes = ["Missed SNPs|3|2|1|2", "False SNPs|3|1|0|2", "Missed indels|1|1|0|0", "False indels|0|0|1|1"]
    assert {*changes, "SNP|4|2|2|2|0.5000|0.5000|0.5000"} <= set(rows(page))
    run("report", "--benchmark", final["extended.csv"], "--first-stage", first["summary.csv"], "--output", page)
    assert "Missed SNPs|3|2" in rows(page)


def test_the_best_threshold(tmp_path):
    files = scored(tmp_path, "out", "2 C T 0/1; 5 G A 0/1", "2 C T 0/1 20; 5 G A 0/1 30; 50 A G 0/1 8")
    run("report", "--benchmark", *files.values(), "--output", tmp_path / "report.html")
    assert "SNP|20|1.0000|1.0000|1.0000" in rows(tmp_path / "report.html")


def test_a_happy_summary_alone(tmp_path):
    (tmp_path / "HG002.v1.summary.csv").write_text(
        "Type,Filter,TRUTH.TOTAL,TRUTH.TP,TRUTH.FN,QUERY.TOTAL,QUERY.FP,QUERY.UNK\n"
        "INDEL,ALL,10,9,1,20,5,6\nINDEL,PASS,10,8,2,15,2,5\nSNP,ALL,2000,1990,10,2100,20,90\n"
        "SNP,PASS,2000,1980,20,2050,0,70\n"
    )
    run("report", "--benchmark", tmp_path / "HG002.v1.summary.csv", "--output", tmp_path / "report.html")
    assert {"SNP|2,000|1,980|20|0|1.0000|0.9900|0.9950", "Indel|10|8|2|2|0.8000|0.8000|0.8000"} <= set(
        rows(tmp_path / "report.html")
    )
    assert "<h1>HG002.v1</h1>" in (tmp_path / "report.html").read_text()


def test_text_stays_text_and_nothing_is_loaded(with_truth, tmp_path):
    name, page = "<script>{{ 7 * 7 }}</script> & é", tmp_path / "report.html"
    tables = with_truth.glob("calls.*.csv")
    arguments = ["--sample", name, "--input", name, name, "--output", page]
    run("report", "--run", with_truth / "calls.run.json", "--benchmark", *tables, *arguments)
    text = page.read_text()
    assert unescape(text).count(name) == 4
    assert not re.search(r"<script|<i>two|src=|href=|url\(|@import", text)


def test_no_reads(tmp_path):
    contigs = {"chr1": samples.random_bases(60)}
    bam, fasta = samples.write_bam(tmp_path / "in.bam", contigs, []), samples.write_fasta(tmp_path / "in.fa", contigs)
    variant = samples.snp(contigs["chr1"], 20)
    (tmp_path / "all.bed").write_text("chr1\t0\t60\n")
    truth = ["--truth", write_vcf(tmp_path / "t.vcf", f"20 {variant.ref} {variant.alt} 0/1")]
    truth += ["--confident", tmp_path / "all.bed", "--coverages", 10]
    run("call", "--bam", bam, "--ref", fasta, *truth, "--output", tmp_path / "calls.vcf.gz")
    page = tmp_path / "calls.report.html"
    assert "there were no usable reads" in page.read_text()
    assert {"Used|0|-", "SNP|1|0|1|0|-|0.0000|0.0000"} <= set(rows(page))


def test_a_histogram_keeps_every_record_in_its_columns():
    svg = charts.distribution({0: 100, 5: 300, 10: 599, 9000: 1}, "Depth")
    heights = [float(height) for height in re.findall(r'<rect [^>]*height="([\d.]+)"', svg)]
    assert [round(1000 * each / sum(heights)) for each in heights] == [100, 0, 0, 0, 0, 300, 0, 0, 0, 0, 600]
    assert "≥10<" in svg


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (TRUTH[:2], "needs its confident regions"),
        (["--coverages", "10"], "Give a truth set with --truth"),
        ([*TRUTH[:3], "missing.bed"], "missing.bed: no such file"),
        (["--truth", "other.vcf", *TRUTH[2:]], "other.vcf: is on a different reference"),
        ([*TRUTH, "--stratification", "strata.tsv"], "bad.bed: line 1"),
        (["--truth", "calls.pileup.vcf.gz", *TRUTH[2:]], "would replace an input"),
    ],
)
def test_bad_truth_is_refused_before_calling(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write_vcf(tmp_path / "other.vcf", "5 GGGG G 0/1", contig="chr2")
    shutil.copy(DATA / "truth.vcf", "calls.pileup.vcf.gz")
    (tmp_path / "strata.tsv").write_text("bad\tbad.bed\n")
    (tmp_path / "bad.bed").write_text("chr1\t9\t3\n")
    before = sorted(tmp_path.iterdir())
    with pytest.raises(SystemExit, match=message):
        run("call", *READS, *options, "--output", "calls.vcf.gz")
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "nothing to report on"),
        (["--run", DATA / "truth.vcf"], "not a run's summary"),
        (["--benchmark", DATA / "truth.vcf"], "has no table of scores"),
    ],
)
def test_bad_input_leaves_no_report(tmp_path, options, message):
    with pytest.raises(SystemExit, match=message):
        run("report", *options, "--output", tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("highest", [0, 1, 41, 79, 81, 201, 399, 801, 5000, 123_456])
def test_a_histogram_ends_at_its_highest_value(highest):
    svg = charts.distribution({highest: 1}, "Depth")
    heights = [float(height) for height in re.findall(r'<rect [^>]*height="([\d.]+)"', svg)]
    assert heights.index(max(heights)) == (highest if highest < 10 else len(heights) - 1)
