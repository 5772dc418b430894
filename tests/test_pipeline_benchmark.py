"""Benchmarks in the pipeline, by both engines."""

import gzip
import json
import os
import shutil
from fnmatch import fnmatch

import pytest
import yaml

from conftest import ROOT
from delune.benchmark.happy import read_happy
from delune.cli.main import launch
from pipelines import BAM, REF, STRICT, TRUTH, command_records, needs_nextflow, pipeline
from samples import DATA

pytestmark = needs_nextflow

# It notes its arguments and its inputs, and writes one small table in hap.py's format.
STAND_IN = """#!/usr/bin/env python3
import json, pathlib, sys
prefix = sys.argv[sys.argv.index("--report-prefix") + 1]
files = {word: pathlib.Path(word).read_bytes()[:5].hex() for word in sys.argv if pathlib.Path(word).is_file()}
pathlib.Path(prefix + ".runinfo.json").write_text(json.dumps([sys.argv[1:], files]))
pathlib.Path(prefix + ".summary.csv").write_text(
    "Type,Filter,TRUTH.TOTAL,TRUTH.TP,TRUTH.FN,QUERY.TOTAL,QUERY.FP,QUERY.UNK\\n"
    "INDEL,PASS,500,437,63,450,13,0\\nSNP,PASS,1000,981,19,990,9,0\\n"
)
"""


@pytest.fixture
def strata(tmp_path):
    (tmp_path / "beds").mkdir()
    (tmp_path / "beds/it's a; *.bed").write_text("chr2\t0\t6000\r\n")
    (tmp_path / "strata.tsv").write_text("\ufeffit's; half\tbeds/it's a; *.bed\r\n\n", encoding="utf-8")
    return ["--stratification", tmp_path / "strata.tsv"]


@pytest.fixture
def family(tmp_path):
    """The second sample has the truth less its first three records. The first has nothing."""
    lines = (DATA / "truth.vcf").read_text().splitlines()
    first = next(number for number, line in enumerate(lines) if not line.startswith("#"))
    columns = lines[first - 1].replace("simulated", "mother\tthe child")
    rows = [line.replace("\tGT\t", "\tGT\t0/0\t") for line in lines[first + 3 :]]
    (tmp_path / "family.vcf").write_text("\n".join([*lines[: first - 1], columns, *rows, ""]))
    return ["--workflow", "benchmark", "--vcf", tmp_path / "family.vcf", "--ref", REF, *TRUTH]


def overall(table):
    (counts,) = [score.counts for score in read_happy(table) if score[:3] == ("*", "Overall", "PASS")]
    return counts.truth_tp, counts.fn, counts.fp


def test_a_scored_run_gives_the_commands_tables_and_report(tmp_path, strata):
    options = [*TRUTH, *strata, "--coverages", "7.5,100"]
    run = pipeline(tmp_path, "--bam", BAM, "--ref", REF, *options, env=STRICT)
    assert run.records() == command_records(tmp_path, *options)
    for name in ("extended.csv", "qual.csv", "coverages/7.5x.metrics.csv", "report.html"):
        own, commands = tmp_path / f"results/simulated/simulated.{name}", tmp_path / f"command/calls.{name}"
        assert own.read_text() == commands.read_text()
    assert "100x is not called" in run.console and "Confident regions" in run.console
    published = [path.name for path in (tmp_path / "results").rglob("*")]
    for pattern in yaml.safe_load((ROOT / "tower.yml").read_text())["reports"]:
        assert any(fnmatch(name, pattern) for name in published)


def test_a_faulty_truth_stops_the_run_before_any_calling(tmp_path):
    (tmp_path / "truth.vcf").write_text((DATA / "truth.vcf").read_text().replace("chr", "").replace("plasmid", "p"))
    run = pipeline(tmp_path, "--bam", BAM, "--ref", REF, "--truth", "truth.vcf", *TRUTH[2:])
    assert run.status == 1 and run.tasks == run.named("PLAN")
    assert "truth.vcf: is on a different reference" in run.console


def test_the_benchmark_workflow_scores_the_named_sample(tmp_path, family):
    run = pipeline(tmp_path, *family, "--sample", "the child")
    assert run.status == 0, run.console
    assert overall(tmp_path / "results/the_child/the_child.summary.csv") == (87, 3, 0)
    assert "family.vcf" in (tmp_path / "results/the_child/the_child.report.html").read_text()


def test_happy_gets_its_command_line_and_its_table_reaches_the_report(tmp_path, family, strata):
    (program := tmp_path / "programs/hap.py").parent.mkdir()
    program.write_text(STAND_IN)
    program.chmod(0o755)
    options = [*family, *strata, "--sample", "the child", "--benchmark_engine", "happy", "--max_cpus", "1"]
    run = pipeline(tmp_path, *options, env={"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"})
    assert run.status == 0, run.console
    words, files = json.loads((tmp_path / "results/the_child/the_child.happy.runinfo.json").read_text())
    given = dict(zip(words[2::2], words[3::2]))
    assert words[:2] == ["ready/truth.vcf.gz", "ready/calls.vcf.gz"]
    assert (given["--engine"], given["--threads"]) == ("vcfeval", "1")
    assert bytes.fromhex(files[given["--reference"]]) == b">chr1"
    assert bytes.fromhex(files[given["--false-positives"]]) == b"chr1\t"
    assert bytes.fromhex(files[given["--stratification"]]) == b"it_s_"
    page = (tmp_path / "results/the_child/the_child.report.html").read_text()
    assert "hap.py" in page and ">981<" in page and ">437<" in page


@pytest.mark.skipif(not shutil.which("hap.py"), reason="hap.py is not on PATH")
@pytest.mark.parametrize("stratified", [False, True])
def test_real_happy_counts_the_same(tmp_path, family, strata, stratified):
    run = pipeline(tmp_path, *family, *strata * stratified, "--sample", "the child", "--benchmark_engine", "happy")
    assert run.status == 0, run.console
    table = tmp_path / "results/the_child/the_child.happy.extended.csv"
    assert overall(table) == (87, 3, 0)
    assert any(score.subset == "it_s__half" for score in read_happy(table)) == stratified


def test_happy_is_given_one_named_sample_within_the_regions(tmp_path, family):
    (tmp_path / "some.bed").write_text("chr2\t100\t99999\n")
    arguments = list(map(str, [*family[2:], "--regions", tmp_path / "some.bed", "--outdir", tmp_path / "ready"]))
    with pytest.raises(SystemExit, match="has 2 samples"):
        launch("happy_inputs", arguments)
    launch("happy_inputs", [*arguments, "--sample", "the child"])
    assert "\tFORMAT\tthe child\n" in gzip.decompress((tmp_path / "ready/calls.vcf.gz").read_bytes()).decode()
    assert (tmp_path / "ready/confident.bed").read_text() == "chr2\t100\t12000\n"
