"""`delune benchmark`: its outputs, the inputs that it takes, and those that it refuses."""

import csv
import gzip
import shutil
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pysam
import pytest

from benchmark_cases import BASES, write_fasta, write_vcf
from conftest import ROOT
from delune.benchmark.happy import read_happy
from delune.benchmark.scores import Counts, Score
from delune.benchmark.strata import intersect, low_complexity
from delune.benchmark.tables import read_scores, read_thresholds
from delune.cli.main import main
from delune.errors import DeluneError
from delune.genome.sequence import encode

TRUTH = "3 T C 0/1; 5 G T 0/1; 10 CAA C 0/1; 22 T TCA 1/1; 35 A G 1/1; 40 A C 0/1; 44 G A 0/1"
CALLS = """3 T C 0/1 50; 5 G T 1/1 5; 10 CA C 0/1 40; 14 AA A 0/1 20; 35 A G 1/1 2 LowQual; 40 A T 0/1 10;
           44 G A 0/1 30; 47 C CG 0/1 8; 58 A G 0/1 9"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_fasta(tmp_path)
    write_vcf(tmp_path / "truth.vcf", TRUTH)
    write_vcf(tmp_path / "calls.vcf", CALLS)
    (tmp_path / "confident.bed").write_text("chr1\t0\t55\n")
    return tmp_path


def run(*extra):
    files = ["--vcf", "calls.vcf", "--truth", "truth.vcf", "--confident", "confident.bed", "--ref", "ref.fa"]
    main(["benchmark", *files, "--outdir", "out", *extra])


def overall(folder, sample="sample"):
    scores = read_scores(folder / "out" / f"{sample}.metrics.csv")
    return {row.subset: astuple(row.counts) for row in scores if (row.type, row.filter) == ("Overall", "PASS")}


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_summary_has_the_counts_of_hap_py(folder, capsys):
    run()
    rows = [list(row.values())[:10] for row in table(folder / "out/sample.summary.csv")]
    assert [" ".join(row) for row in rows] == [
        "INDEL ALL 2 1 1 3 1 0 0 0",
        "INDEL PASS 2 1 1 3 1 0 0 0",
        "SNP ALL 5 3 2 6 2 1 1 1",
        "SNP PASS 5 2 3 5 2 1 1 1",
    ]
    snps = list(table(folder / "out/sample.summary.csv")[3].values())[10:]
    assert snps == ["0.4", "0.5", "0.2", "0.444444", "1.5", "1.5", "4.0", "4.0"]
    assert len(table(folder / "out/sample.extended.csv")[0]) == 65
    assert "Deletion 1 1 0 0 1.0000 1.0000 1.0000" in " ".join(capsys.readouterr().out.split())


def test_a_page_shows_the_scores_unless_it_is_turned_off(folder):
    run("--no-report")
    assert not list(folder.glob("out/*.html"))
    run()
    assert "0.4898" in (folder / "out/sample.benchmark.html").read_text()


def test_annotated_vcf_gives_each_decision(folder):
    run()
    with pysam.VariantFile("out/sample.annotated.vcf.gz") as vcf:
        found = [(r.pos, *r.alleles, *(s["BD"] for s in r.samples.values())) for r in vcf.fetch("chr1")]
    assert ["/".join(map(str, each)) for each in found] == [
        *["3/T/C/TP/TP", "5/G/T/FN/FP", "10/CA/C/./TP", "10/CAA/C/TP/.", "13/AA/A/./TP", "22/T/TCA/FN/."],
        *["35/A/G/FN/N", "40/A/C/FN/.", "40/A/T/./FP", "44/G/A/TP/TP", "47/C/CG/./FP", "58/A/G/./UNK"],
    ]


def test_a_match_needs_the_lowest_qual_of_its_calls(folder):
    run()
    rows = read_thresholds(folder / "out/sample.qual.csv")
    assert {row.qual: astuple(row.counts) for row in rows if row.type == "Overall"} == {
        0: (3, 4, 4, 3),
        5: (3, 4, 4, 3),
        8: (3, 4, 4, 2),
        10: (3, 4, 4, 1),
        20: (3, 4, 4, 0),
        30: (2, 5, 2, 0),
        50: (1, 6, 1, 0),
    }


def test_strata_keep_their_names_and_hap_py_tables_agree(folder):
    names = ["007", "NA", "=1+1", "'=x", 'a, "b"', "é"]
    (folder / "beds").mkdir()
    (folder / "beds/left.bed").write_text("chr1\t0\t20\n")
    (folder / "beds/strata.tsv").write_text("".join(f"{name}\tleft.bed\n" for name in names))
    run("--stratification", "beds/strata.tsv", "--low-complexity", "beds/left.bed")
    left, right = (2, 1, 3, 1), (1, 3, 1, 2)
    assert overall(folder) == {"*": (3, 4, 4, 3), "not_low_complexity": right} | dict.fromkeys(
        ["low_complexity", *names], left
    )
    assert "\n=1+1" not in (folder / "out/sample.metrics.csv").read_text()
    assert read_happy(folder / "out/sample.extended.csv") == read_scores(folder / "out/sample.metrics.csv")
    sizes = {
        row["Subset"]: (row["Subset.Size"], row["Subset.IS_CONF.Size"])
        for row in table(folder / "out/sample.extended.csv")
    }
    assert (sizes["*"], sizes["007"], sizes["not_low_complexity"]) == (("60", "55"), ("20", "20"), ("40", "35"))


def test_hap_py_tables_are_read_by_column_name(tmp_path):
    path = tmp_path / "old.summary.csv"
    path.write_text(
        "Filter,Type,QUERY.TOTAL,QUERY.UNK,QUERY.FP,TRUTH.TOTAL,TRUTH.FN,TRUTH.TP\n"
        "PASS,INDEL,20.000000,5,3,12,2,10\nPASS,SNP,100,.,1,99,0,99\n"
    )
    assert read_happy(path) == [
        Score("*", "Overall", "PASS", Counts(109, 2, 111, 4)),
        Score("*", "SNP", "PASS", Counts(99, 0, 99, 1)),
        Score("*", "Indel", "PASS", Counts(10, 2, 12, 3)),
    ]
    path.write_text("Type,Filter\n")
    with pytest.raises(DeluneError, match=r"no column TRUTH\.TOTAL"):
        read_happy(path)


def test_regions_narrow_the_confident_ones(folder):
    (folder / "part.bed").write_text("chr1\t0\t8\nchr1\t56\t60\n")
    run("--regions", "part.bed")
    assert overall(folder)["*"] == (1, 1, 1, 1)


def test_low_complexity_is_repeats_of_over_ten_bases():
    unique = "GCTAGCATGCTTGACCTGAG"
    bases = unique + "A" * 10 + unique + "A" * 11 + unique + "N" * 20 + unique + "CAT" * 4
    assert low_complexity(encode(bases)).tolist() == [[45, 66], [116, 133]]


def test_intersection_of_intervals():
    first, second = np.array([[0, 5], [8, 20], [30, 31]]), np.array([[3, 8], [9, 10], [12, 25]])
    assert intersect(first, second).tolist() == [[3, 5], [9, 10], [12, 20]]


def as_bcf(path):
    with pysam.VariantFile(str(path)) as vcf, pysam.VariantFile("calls.bcf", "wb", header=vcf.header) as bcf:
        for record in vcf:
            bcf.write(record)
    shutil.move("calls.bcf", path)


def as_gvcf(path):
    records = [" ".join([*w[:2], w[2] + ",<NON_REF>", *w[3:]]) for w in map(str.split, CALLS.split(";"))]
    write_vcf(path, ["1 G <*> 0/0 .", *records, "59 T <NON_REF> ./. ."])


FORMS = {
    "gzip": lambda path: path.write_bytes(gzip.compress(path.read_bytes())),
    "windows": lambda path: path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n"),
    "bcf": as_bcf,
    "gvcf": as_gvcf,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_vcf_scores_the_same(folder, form):
    FORMS[form](folder / "calls.vcf")
    (folder / "ref.fa.fai").unlink()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run()
    assert overall(folder)["*"] == (3, 4, 4, 3)
    assert {path: path.read_bytes() for path in folder.iterdir() if path.name != "out"} == before


def test_sample_chooses_a_column_and_names_the_outputs(folder):
    write_vcf(folder / "calls.vcf", "3 T C 0/0,0/1", ["a", "../b"])
    run("--sample", "../b")
    assert overall(folder, "_._b")["*"] == (1, 6, 1, 0)


def test_records_that_cannot_be_compared_are_counted_in_a_warning(folder, caplog):
    write_vcf(folder / "calls.vcf", "3 T C 0/1; 5 G <DEL> 0/1; 6 C C[chr1:9[ 0/1; 7 A T 0/1/1")
    run()
    assert overall(folder)["*"] == (1, 6, 1, 0)
    assert "2 records with a symbolic allele" in caplog.text and "1 records with a ploidy" in caplog.text


def cut_bgzip(path):
    pysam.tabix_compress(str(path), "whole.gz")
    path.write_bytes(path.with_name("whole.gz").read_bytes()[:-28])


REFUSED = {
    "calls.vcf: no such file": lambda f: (f / "calls.vcf").unlink(),
    "calls.vcf: has 2 samples. Name one with --sample": lambda f: write_vcf(f / "calls.vcf", "", ["a", "b"]),
    "truth.vcf: has 2 samples. Name one with --truth-sample": lambda f: write_vcf(f / "truth.vcf", "", ["a", "b"]),
    "calls.vcf: has no sample column": lambda f: write_vcf(f / "calls.vcf", "", []),
    "calls.vcf: has no tab-separated #CHROM": lambda f: (f / "calls.vcf").write_text(BASES),
    "calls.vcf: line 6 ": lambda f: write_vcf(f / "calls.vcf", "3 T C 0/2"),
    "calls.vcf: cannot be read .*cut short": lambda f: cut_bgzip(f / "calls.vcf"),
    "calls.vcf: is on a different reference.*REF is A, but the FASTA has T": lambda f: write_vcf(
        f / "calls.vcf", "3 A C 0/1"
    ),
    "truth.vcf: is on a different reference.*ends at 60": lambda f: write_vcf(f / "truth.vcf", "61 A C 0/1"),
    "calls.vcf: .*no contig 1 .it has chr1": lambda f: write_vcf(f / "calls.vcf", CALLS, contig="1"),
    "truth.vcf: .*no contig 1 .it has chr1": lambda f: write_vcf(f / "truth.vcf", TRUTH, contig="1"),
    "confident.bed: .*lacks 1 .it has chr1": lambda f: (f / "confident.bed").write_text("1\t0\t9\n"),
    "confident.bed: .*nothing to score": lambda f: (f / "confident.bed").write_text("chr1\t70\t90\n"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_is_one_error_and_leaves_no_output(folder, message):
    REFUSED[message](folder)
    with pytest.raises(SystemExit, match=message):
        run()
    assert not list(folder.glob("out/*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [("a confident.bed", "not a stratum"), ("a\tnone.bed", "missing"), ("a\tconfident.bed\n" * 2, "already in use")],
)
def test_bad_stratification(folder, text, message):
    (folder / "strata.tsv").write_text(text)
    with pytest.raises(SystemExit, match=message):
        run("--stratification", "strata.tsv")


def test_an_output_never_replaces_an_input(folder):
    (folder / "out").mkdir()
    pysam.tabix_compress("calls.vcf", "out/sample.annotated.vcf.gz")
    with pytest.raises(SystemExit, match="would replace an input"):
        run("--vcf", "out/sample.annotated.vcf.gz")


def test_multiqc_reads_the_summary(folder):
    if not shutil.which("multiqc"):
        pytest.skip("multiqc is not on PATH")
    run()
    subprocess.run(["multiqc", "--no-version-check", "--quiet", "--module", "happy", "out"], check=True)
    rows = csv.DictReader((folder / "multiqc_data/happy_snp_plot.txt").read_text().splitlines(), delimiter="\t")
    assert {row["Sample"]: float(row["Recall"]) for row in rows} == {"sample_SNP_ALL": 0.6, "sample_SNP_PASS": 0.4}


def test_counts_equal_vcfeval_on_real_calls(shared, tmp_path):
    if not (shutil.which("rtg") and shutil.which("bcftools")):
        pytest.skip("rtg and bcftools are not both on PATH")
    (tmp_path / "hg001_illumina_chr22_16M").symlink_to(shared / "data/hg001_illumina_chr22_16M")
    subprocess.run([sys.executable, ROOT / "benchmarks/against_vcfeval.py", tmp_path], check=True)
