"""The pipeline under a real Docker engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import samples
from clair3_files import random_weights, write_v2
from conftest import ROOT
from delune import __version__
from delune.files import cache_folder
from pipelines import (
    BAM,
    REF,
    TRUTH,
    command_records,
    contents,
    copy_project,
    docker_answers,
    environment,
    finished,
    many_contigs,
    needs_nextflow,
    pipeline,
    pipeline_command,
    records,
    serving,
)

pytestmark = [needs_nextflow, pytest.mark.skipif(not docker_answers(), reason="no Docker engine answers")]

LIBRARIES = {
    "plan": {"onnxruntime", "whatshap"},
    "pileup": {"onnxruntime"},
    "phase": {"whatshap"},
    "full_alignment": {"onnxruntime"},
    "merge": set(),
    "report": {"minijinja"},
    "benchmark": set(),
    "call": {"onnxruntime", "whatshap", "minijinja"},
}
SEALED = ["--user", "54321:54321", "--read-only", "--network", "none"]


def image(stage):
    return f"delune.invalid/delune-{stage}:{__version__}"


def test_a_fresh_copy_builds_what_is_missing_and_runs_sealed_as_any_user(tmp_path):
    subprocess.run(["docker", "image", "rm", "--no-prune", image("report")], capture_output=True)
    tmp_path.chmod(0o755)
    project = copy_project(tmp_path / "project")
    options = [name.replace(str(ROOT), str(project)) for name in map(str, TRUTH)]
    config = f"docker.runOptions = '{' '.join(SEALED)}'"
    command = pipeline_command(tmp_path, "-profile", "test,docker", *options, project=project, config=config)
    # Nextflow mounts the folder that holds both the cache and the work, and pytest's own are closed to other users.
    run = finished(tmp_path, command, environment(DELUNE_CACHE=str(tmp_path / "cache")), umask=0)

    assert run.records() == command_records(tmp_path, *TRUTH)
    summary = tmp_path / "results/simulated/simulated.summary.csv"
    assert summary.read_text() == (tmp_path / "command/calls.summary.csv").read_text()
    assert f"Building {image('report')}" in run.console
    assert {task["container"] for task in run.tasks} == set(map(image, LIBRARIES.keys() - {"call"}))


def test_each_image_holds_its_own_libraries_at_their_pins():
    subprocess.run([ROOT / "containers/build", *LIBRARIES], check=True)
    pins = {line.split()[0] for line in (ROOT / "constraints.txt").read_text().splitlines()}
    for stage, wanted in LIBRARIES.items():
        listed = subprocess.check_output(["docker", "run", "--rm", *SEALED, image(stage), "pip", "freeze"], text=True)
        installed = {f"{re.sub('[._]', '-', name).lower()}=={pin}" for name, pin in re.findall("(.+)==(.+)", listed)}
        assert installed <= pins
        names = {each.split("==")[0] for each in installed}
        assert names & {"onnxruntime", "whatshap", "minijinja", "tensorflow"} == wanted


def test_a_published_model_is_fetched_once_and_then_runs_offline_beside_a_clair3_folder(tmp_path, monkeypatch):
    folder = write_v2(tmp_path / "mirror/hifi_revio", random_weights())
    shutil.copytree(folder, tmp_path / "my model")
    bases = samples.random_bases(1000)
    bam, ref = samples.write_sample(tmp_path, bases, [samples.snp(bases, 250), samples.snp(bases, 600)], "hifi")
    options, inputs = ["--fast", "--min_qual", "0", "--gvcf"], {"bam": bam, "ref": ref}
    command_records(tmp_path, "--model", folder, *options, **inputs)  # The kernels are then there to copy.
    shutil.copytree(cache_folder() / "kernels", tmp_path / "cache/kernels")
    monkeypatch.setenv("DELUNE_CACHE", str(tmp_path / "cache"))

    with serving(folder.parent) as mirror:
        named = ["--bam", bam, "--ref", ref, "--model", folder.name, "--sample", "named", *options]
        first = pipeline(tmp_path / "first", *named, env={"DELUNE_MODEL_MIRROR": mirror})
    assert "Its licence" in first.console and (tmp_path / "cache/published/hifi_revio/pileup.pt").is_file()

    (sheet := tmp_path / "samples.csv").write_text(f"sample,bam,model\nnamed,{bam},hifi_revio\nown,{bam},my model\n")
    sealed = "docker.runOptions = '-u $(id -u):$(id -g) --network none'"
    staged = ["-profile", "docker", "--input", sheet, "--ref", ref, "--chunk_size", "1", *options]
    run = pipeline(tmp_path, *staged, config=sealed)
    assert run.records("named") == first.records("named")
    for name, model in (("named", folder.name), ("own", tmp_path / "my model")):
        command_records(tmp_path, "--model", model, "--sample", name, *options, **inputs)
        assert contents(tmp_path / "results" / name, name) == contents(tmp_path / "command", "calls")


@pytest.mark.heavy
def test_a_model_trained_from_a_samplesheet_calls(tmp_path):
    (tmp_path / "samples.csv").write_text(f"sample,bam,ref,truth,confident\none,{BAM},{REF},{TRUTH[1]},{TRUTH[3]}\n")
    sizes = ["--simulated_bases", "80000", "--planted_bases", "20000", "--subsamples", "2", "--epochs", "1"]
    options = ["--workflow", "train", "--input", "samples.csv", "--model_name", "it's mine", *sizes]
    run = pipeline(tmp_path, "-profile", "docker", *options)
    assert run.status == 0, run.console
    assert {task["container"] for task in run.tasks} == {image("report"), image("train")}
    assert json.loads((tmp_path / "results/model/model.json").read_text())["name"] == "it's mine"
    assert (tmp_path / "results/model/report.html").is_file()
    assert len(command_records(tmp_path, "--model", tmp_path / "results/model")) > 80


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["-profile", "docker"],
        ["-profile", "docker", "--chunk_size", "1e6"],
        ["--split_inputs", "--chunk_size", "1e6"],
    ],
    ids=["whole", "docker", "stages", "split"],
)
def test_odd_names_stay_text(tmp_path, options):
    odd, name = """it's "a"; b *""", """-it's "a"; $(touch hit) *"""
    (folder := tmp_path / odd).mkdir()
    contigs = {"HLA-A*01:01": samples.random_bases(5000, 1), """a;b'c"d""": samples.random_bases(5000, 2)}
    reads = [
        read
        for contig, bases in contigs.items()
        for read in samples.make_reads(contig, bases, samples.spread_variants(bases, 0))
    ]
    bam = samples.write_bam(folder / f"{odd}[1].bam", contigs, reads, [{"ID": "1", "SM": name, "PL": "ONT"}])
    ref = samples.write_fasta(folder / f"{odd}.fa", contigs)
    for decoy in (f"{odd[:-1]}1.bam", f"{odd[:-1]}x.fa"):  # What the names would match as patterns.
        (folder / decoy).write_text("another file")
    run = pipeline(tmp_path, *options, "--bam", bam, "--ref", ref, "--outdir", folder / odd)
    assert run.status == 0, run.console
    (vcf,) = (folder / odd).glob("*/*.vcf.gz")
    assert records(vcf) == command_records(tmp_path, bam=bam, ref=ref)
    assert records(vcf)[0].endswith(f"\t{name}\n")
    assert {line.split("\t")[0] for line in records(vcf)[1:]} == set(contigs)
    assert not list(tmp_path.rglob("hit"))


def size(path):
    return sum(each.stat().st_size for each in [path, *path.rglob("*")] if each.is_file())


# Nextflow mounts the parent that its folders share, which can hold the inputs too. This mounts the task's alone.
NARROW_DOCKER = """#!{python}
import os, re, sys
words = sys.argv[1:]
if words[0] == "run":
    while "-v" in words:
        del words[words.index("-v") : words.index("-v") + 2]
    task = re.search(r"(\\S+)/.command.run", words[-1])[1]
    words[1:1] = [f"--volume={{folder}}:{{folder}}" for folder in {{task, os.getcwd(), "{bin}"}}]
os.execv("{docker}", ["docker", *words])
"""


def staged_as_on_batch(folder, bam, ref, chunks):
    """Run with inputs copied, in scratch folders, with nothing else mounted. Return what the tasks copied in."""
    (folder / "scratch").mkdir()
    (docker := folder / "programs/docker").parent.mkdir()
    docker.write_text(NARROW_DOCKER.format(python=sys.executable, bin=ROOT / "bin", docker=shutil.which("docker")))
    docker.chmod(0o755)
    env = {"PATH": f"{docker.parent}{os.pathsep}{os.environ['PATH']}"}
    options = ["-profile", "docker", "--bam", bam, "--ref", ref, "--sample", "x", "--chunk_size", "1", "--split_inputs"]
    assert "no such file" in pipeline(folder / "linked", *options, env=env).console

    config = f"process.stageInMode = 'copy'\nprocess.scratch = '{folder}/scratch'"
    run = pipeline(folder, *options, config=config, env=env)
    assert run.records("x") == command_records(folder, "--sample", "x", bam=bam, ref=ref)
    assert len(run.named("PILEUP")) == chunks
    lines = [line for task in run.tasks for line in Path(task["workdir"], ".command.run").read_text().splitlines()]
    copied = [Path(shlex.split(line)[-2]) for line in lines if "cp -fRL /" in line]
    return [path for path in copied if path != cache_folder()]  # It is not lent to tasks in the cloud.


def test_staging_as_on_batch_gives_the_same_records(tmp_path):
    bam, ref = many_contigs(tmp_path, 3, 20_000)
    copied = staged_as_on_batch(tmp_path, bam, ref, chunks=3)
    assert copied.count(bam) == 1
    assert sum(size(path) for path in copied if path.suffix == ".bam") <= 3 * size(bam)


@pytest.mark.heavy
def test_twenty_chunks_of_real_reads_stage_at_most_three_times_the_bam(tmp_path, shared, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import speed

    speed.lay_end_to_end(shared / "data" / speed.SETS[0], 9_600_000, tmp_path)
    bam = tmp_path / "reads.bam"
    copied = staged_as_on_batch(tmp_path, bam, tmp_path / "ref.fa", chunks=20)
    reads, total = sum(size(path) for path in copied if path.suffix == ".bam"), sum(map(size, copied))
    print(f"The BAM has {size(bam):,} bytes. Tasks staged {reads:,} of reads, and {total:,} in all.")
    assert size(bam) < total <= 3 * size(bam)
