"""Many samples from a samplesheet."""

import json
import os
import shlex
import shutil
import signal

import pytest

from conftest import ROOT
from delune.cli import call_small
from delune.cli.main import launch
from pipelines import BAM, REF, STRICT, command_records, needs_nextflow, pipeline, records, serving
from samples import DATA


@pytest.fixture
def sheet(tmp_path):
    """A sheet's path, in a folder with reads, and with reads that are damaged in the middle."""
    (folder := tmp_path / "run 1").mkdir()
    whole = BAM.read_bytes()
    middle = len(whole) * 4 // 5
    for name, content in (("good", whole), ("damaged", whole[:middle] + bytes(50) + whole[middle + 50 :])):
        (folder / f"{name}.bam").write_bytes(content)
        shutil.copy(f"{BAM}.bai", folder / f"{name}.bam.bai")
    return folder / "samples.csv"


@pytest.fixture
def address():
    """The test data over HTTP, which Nextflow stages as it does object storage."""
    with serving(DATA) as address:
        yield address


@needs_nextflow
def test_each_row_gets_its_own_settings_and_bad_samples_cost_only_themselves(tmp_path, sheet, address):
    model = shutil.copytree(ROOT / "models/hifi", sheet.parent / "my model")
    (bed := sheet.parent / "some.bed").write_text("chr2\t0\t9000\n")
    sheet.write_text(
        "\ufeffSample;BAM;Model;Regions;Ploidy\r\n007;good.bam\r\ntorn;damaged.bam\r\nlost;absent.bam\r\n"
        f"it's $odd;{address}/reads.bam;;;1\r\nown;{BAM};my model;some.bed\r\n",
        encoding="utf-8",
    )
    run = pipeline(tmp_path, "--input", sheet, "--ref", REF, "--min_qual", "30", env=STRICT)
    assert run.status == 1
    assert run.published == {"007", "it_s__odd", "own"}
    for folder, options in [
        ("007", ["--sample", "007"]),
        ("it_s__odd", ["--sample", "it's $odd", "--ploidy", "1"]),
        ("own", ["--sample", "own", "--model", model, "--regions", bed]),
    ]:
        expected = command_records(tmp_path, "--min_qual", "30", *options)
        assert records(tmp_path / f"results/{folder}/{folder}.vcf.gz") == expected
    last = run.console.split("ERROR")[-1]
    assert "(torn" in last and "damaged.bam: " in last and "(lost)" in last and "absent.bam: no such file" in last
    assert len(run.named("CALL_SMALL")) == 2 and [task["tag"] for task in run.named("PLAN")] == ["torn"]
    versions = json.loads((tmp_path / "results/pipeline_info/versions.json").read_text())
    assert {sample["sample"]: sample["model"]["name"] for sample in versions["samples"]}["own"] == "hifi"

    (sheet.parent / "damaged.bam").write_bytes(BAM.read_bytes())
    sheet.write_text(sheet.read_text(encoding="utf-8").replace("lost;absent.bam", ""), encoding="utf-8")
    mended = pipeline(tmp_path, "--input", sheet, "--ref", REF, "--min_qual", "30", "-resume", env=STRICT)
    assert mended.status == 0 and mended.published == {"007", "it_s__odd", "own", "torn"}
    assert {task["tag"]: task["status"] for task in mended.named("CALL_SMALL")}["own"] == "CACHED"
    assert not mended.named("PLAN")


@needs_nextflow
def test_a_sample_is_released_while_another_waits_and_then_fails(tmp_path, sheet):
    sheet.write_text("sample,bam\nslow,good.bam\nquick,good.bam\n")
    report = tmp_path / "results/quick/quick.report.html"
    wait = f"for _ in {{1..600}}; do [ -f {report} ] && exit 3; sleep 0.2; done; exit 4"
    script = f"meta.name == 'slow' && meta.chunk == '000001' ? '{wait}' : ''"
    config = f"executor.cpus = 3\nprocess {{ withName: PILEUP {{ beforeScript = {{ {script} }} }} }}\n"
    run = pipeline(tmp_path, "--input", sheet, "--ref", REF, "--chunk_size", "500000", "--pileup_only", config=config)
    assert run.status == 1 and run.published == {"quick"}
    assert [task["exit"] for task in run.tasks if task["status"] == "FAILED"] == ["3"]
    assert "PILEUP (slow 000001) failed" in run.console


@needs_nextflow
def test_a_faulty_sheet_stops_the_run_before_any_calling(tmp_path, sheet):
    sheet.write_text("sample,bam\na,good.bam\na,good.bam\n")
    run = pipeline(tmp_path, "--input", sheet, "--ref", REF)
    assert run.status == 1 and len(run.tasks) == 1
    assert "line 3: the sample a is on line 2 too" in run.console


def test_a_killed_worker_costs_a_batch_one_sample(tmp_path, monkeypatch):
    real = call_small.call.run

    def run(arguments):
        real(arguments)
        if arguments.sample == "b":
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(call_small.call, "run", run)
    samples = [shlex.join([f"--bam={BAM}", f"--sample={name}"]) for name in "abc"]
    launch("call_small", [f"--ref={REF}", f"--bundled={ROOT / 'models'}", f"--outdir={tmp_path}", "--", *samples])
    assert [each and each["id"] for each in json.loads((tmp_path / "records.json").read_text())] == ["a", None, "c"]
    assert sorted(path.name for path in (tmp_path / "called").iterdir()) == ["a", "c"]
