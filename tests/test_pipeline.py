"""The pipeline on this machine's own Python."""

import json
import shutil
import subprocess
from hashlib import sha256
from zipfile import ZipFile

import pysam
import pytest

import samples
from conftest import ROOT
from delune import __version__
from pipelines import BAM, REF, STRICT, command_records, contents, copy_project, environment, needs_nextflow, pipeline
from samples import DATA

pytestmark = needs_nextflow


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    lines = command_records(tmp_path_factory.mktemp("expected"))
    assert len(lines) > 80
    return lines


@pytest.mark.parametrize(
    ("options", "env", "chunks"),
    [
        ([], {}, 0),
        (["--chunk_size", "1", "--pileup_only", "false"], STRICT, 4),
        (["--chunk_size", "2e4", "--split_inputs"], {}, 3),
    ],
)
def test_records_equal_the_commands_whatever_the_chunks(tmp_path, expected, options, env, chunks):
    run = pipeline(tmp_path, "--bam", BAM, "--ref", REF, *options, env=env)
    assert run.records() == expected
    assert len(run.named("PILEUP")) == len(run.named("PHASE")) == len(run.named("FULL_ALIGNMENT")) == chunks
    assert len(run.tasks) == (3 * chunks + 3 if chunks else 1)
    assert "Model ont_r10: the header says PL:ONT" in run.console
    assert "Sample    simulated" in run.console
    assert (tmp_path / "results/simulated/simulated.vcf.gz.tbi").is_file()
    assert "ont_r10" in (tmp_path / "results/simulated/simulated.report.html").read_text()
    versions = json.loads((tmp_path / "results/pipeline_info/versions.json").read_text())
    (sample,) = versions["samples"]
    assert versions["delune"]["version"] == __version__ and sample["software"]["pysam"] == pysam.__version__
    assert (
        sample["model"]["sha256"]["pileup.onnx"]
        == sha256((ROOT / "models/ont_r10/pileup.onnx").read_bytes()).hexdigest()
    )


def test_options_reach_the_stages(tmp_path, expected):
    (bed := tmp_path / "some.bed").write_text("chr1\t495000\t505000\nplasmid\t0\t3000\n")
    model = shutil.copytree(ROOT / "models/hifi", tmp_path / "my model")
    options = ["--pileup_only", "--regions", bed, "--min_qual", "30", "--min_af", "1e-1", "--min_mq", "0"]
    options += ["--model", model, "--sample", "007"]
    run = pipeline(tmp_path, "-profile", "test", *options)
    assert run.records("007") == command_records(tmp_path, *options)
    assert 10 < len(run.records("007")) < len(expected)
    assert not run.named("PHASE") and not run.named("FULL_ALIGNMENT")


def sex_chromosome(folder):
    """A CRAM with a chrX, and the options that make its far end haploid."""
    contigs = {"chr1": samples.random_bases(6000, 1), "chrX": samples.random_bases(6000, 2)}
    reads = [
        read
        for seed, (name, bases) in enumerate(contigs.items())
        for read in samples.make_reads(name, bases, samples.spread_variants(bases, seed), seed=seed)
    ]
    ref, cram = samples.write_fasta(folder / "ref.fa", contigs), folder / "reads.cram"
    bam = samples.write_bam(folder / "unpacked.bam", contigs, reads)
    pysam.view("--cram", "--write-index", f"--reference={ref}", f"-o{cram}", str(bam), catch_stdout=False)
    (folder / "par.bed").write_text("chrX\t0\t3000\n")
    return cram, ref, ["--sex", "xy", "--par", folder / "par.bed", "--diploid_gt"]


def test_every_output_equals_the_commands(tmp_path):
    cram, ref, options = sex_chromosome(tmp_path)
    (tmp_path / "primers.bed").write_text("chr1\t0\t30\ta_LEFT\nchr1\t5970\t6000\ta_RIGHT\n")
    options += ["--gvcf", "--haplotag", "--primers", tmp_path / "primers.bed", "--sample", "x", "--no_safeguards"]
    options += ["--var_pct_full", "0.5", "--ref_pct_full", "0", "--var_pct_phasing", "0.9"]
    run = pipeline(tmp_path, "--bam", cram, "--ref", ref, *options, "--chunk_size", "1", "--split_inputs")
    assert run.records("x") == command_records(tmp_path, *options, bam=cram, ref=ref)
    own = contents(tmp_path / "results/x", "x")
    assert own == contents(tmp_path / "command", "calls")
    assert b"|" in own[".g.vcf.gz"] and any("HP:i:2" in read for read in own[".haplotagged.cram"])


@pytest.mark.parametrize(
    ("options", "chunks", "suffix"),
    [
        (["--ploidy", "1", "--gvcf"], ["--chunk_size", "1e6"], ".mask.bed"),
        (["--sites", DATA / "truth.vcf", "--haplotag"], [], ".haplotagged.bam.bai"),
    ],
)
def test_a_mask_and_a_small_samples_outputs_are_published(tmp_path, options, chunks, suffix):
    run = pipeline(tmp_path, "--bam", BAM, "--ref", REF, *options, *chunks)
    assert run.records() == command_records(tmp_path, *options)
    own = contents(tmp_path / "results/simulated", "simulated")
    assert suffix in own and own == contents(tmp_path / "command", "calls")


@pytest.mark.parametrize("stages", [[], ["--chunk_size", "1e6"]], ids=["whole", "stages"])
def test_resume_sees_a_value_move_to_another_option(tmp_path, stages):
    assert pipeline(tmp_path, "-profile", "test", *stages, "--var_pct_full", "0.3").status == 0
    again = pipeline(tmp_path, "-profile", "test", *stages, "--ref_pct_full", "0.3", "-resume")
    assert again.records() == command_records(tmp_path, "--ref_pct_full", "0.3")
    assert "CACHED" not in {task["status"] for task in again.tasks}


def test_an_earlier_run_s_gvcf_is_set_aside(tmp_path):
    (folder := tmp_path / "results" / "simulated").mkdir(parents=True)
    for name in ("simulated.g.vcf.gz", "simulated.g.vcf.gz.tbi", "notes.txt"):
        (folder / name).write_text("old")
    assert pipeline(tmp_path, "-profile", "test").status == 0
    assert {path.name for path in (folder / "earlier").iterdir()} == {"simulated.g.vcf.gz", "simulated.g.vcf.gz.tbi"}
    assert (folder / "notes.txt").exists() and not list(folder.glob("*.g.vcf.gz*"))


def test_resume_reuses_every_task_until_the_code_changes(tmp_path, expected):
    project = copy_project(tmp_path / "project")
    first = pipeline(tmp_path, "-profile", "test", project=project)
    assert first.records() == expected
    count = len(first.tasks)

    shutil.rmtree(tmp_path / "results")
    again = pipeline(tmp_path, "-profile", "test", "-resume", project=project)
    assert [task["status"] for task in again.tasks] == ["CACHED"] * count
    assert again.records() == expected
    assert "Sample    simulated" in again.console

    source = project / "bin/delune/cli/merge.py"
    source.write_text(source.read_text().replace("print(", 'print("Edited", '))
    edited = pipeline(tmp_path, "-profile", "test", "-resume", project=project)
    assert edited.records() == expected and "Edited Sample" in edited.console


def test_a_missing_fasta_index_is_built_in_the_work_folder(tmp_path, expected):
    (inputs := tmp_path / "inputs").mkdir()
    run = pipeline(tmp_path, "--bam", BAM, "--ref", shutil.copy(REF, inputs), "--chunk_size", "9000000")
    assert run.records() == expected
    assert [path.name for path in inputs.iterdir()] == [REF.name]


@pytest.mark.parametrize("split", ["false", "true"])
def test_no_reads_give_an_empty_vcf_named_after_the_file(tmp_path, split):
    contigs = {"chr1": samples.random_bases(1000)}
    bam, ref = (
        samples.write_bam(tmp_path / "blank.bam", contigs, [], ()),
        samples.write_fasta(tmp_path / "r.fa", contigs),
    )
    run = pipeline(tmp_path, "--bam", bam, "--ref", ref, "--split_inputs", split, "--chunk_size", "1")
    (header,) = run.records("blank")
    assert header.endswith("\tblank\n")
    assert "there were no usable reads" in run.console


def test_bad_input_ends_the_run_with_its_message_and_no_retry(tmp_path):
    run = pipeline(tmp_path, "--bam", shutil.copy(BAM, tmp_path), "--ref", REF)
    assert run.status == 1
    last = [line for line in run.console.splitlines() if line.startswith("ERROR")][-1]
    assert last.endswith("reads.bam: has no index beside it. Make one with `samtools index`.")
    assert "Traceback" not in run.console
    assert [task["status"] for task in run.tasks] == ["FAILED"]
    assert not list(tmp_path.glob("results/**/*.vcf.gz"))


def test_a_moved_read_only_bin_compiles_no_kernel(tmp_path):
    moved = shutil.copytree(ROOT / "bin", tmp_path / "elsewhere", ignore=shutil.ignore_patterns("__pycache__"))
    plan = [ROOT / "bin/delune_plan.py", "--bam", BAM, "--ref", REF, "--chunk_size", "9000000", "--outdir", "."]
    (tmp_path / "primers.bed").write_text("chr2\t0\t30\ta_LEFT\nchr2\t5970\t6000\ta_RIGHT\n")
    plan += ["--gvcf", "--haplotag", "--primers", "primers.bed"]
    subprocess.run(plan, cwd=tmp_path, env=environment(), check=True)
    subprocess.run(["chmod", "-R", "a-w", moved], check=True)
    before = sorted(moved.rglob("*"))
    # Not even root can make a folder below /dev/null.
    env = environment(HOME="/dev/null", XDG_CACHE_HOME="/dev/null", DELUNE_CACHE="/dev/null")
    env |= {"PYTHONDONTWRITEBYTECODE": "1", "NUMBA_CHROME_TRACE": str(tmp_path / "passes.json")}

    def compiler_passes(stage, *arguments):
        (tmp_path / "passes.json").write_text("[]")
        subprocess.run([moved / f"delune_{stage}.py", "--plan", "plan", *arguments], cwd=tmp_path, env=env, check=True)
        return len(json.loads((tmp_path / "passes.json").read_text()))

    inputs = ["--chunk", "chunks/000000/windows.pickle", "--bam", BAM, "--index", f"{BAM}.bai", "--ref", REF]
    phase = ["phase", "--snps", "snps.pickle", "--output", "phasing"]
    assert not compiler_passes("pileup", *inputs, "--outdir", ".")
    assert not compiler_passes(*phase)
    assert not compiler_passes(
        "full_alignment", "--evidence", "evidence.pickle", "--phasing", "phasing", "--output", "r"
    )
    assert not compiler_passes("merge", "--ref", REF, "--output", "calls.vcf.gz", "r")
    assert not compiler_passes("haplotag", *inputs[2:], "--tags", "calls.haplotags.pickle", "--output", "tagged.bam")
    assert sorted(moved.rglob("*")) == before

    ZipFile(tmp_path / "plan/kernels.zip", "w").close()
    assert compiler_passes(*phase)
