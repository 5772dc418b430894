"""Running the pipeline and the command from tests."""

import csv
import gzip
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pysam
import pytest

import samples
from conftest import ROOT
from samples import DATA

BAM, REF = DATA / "reads.bam", DATA / "ref.fa.gz"
TRUTH = ["--truth", DATA / "truth.vcf", "--confident", DATA / "confident.bed"]
# On 25.04 the strict parser loses -profile when -c is given too, as `pipeline` does.
STRICT = {"NXF_SYNTAX_PARSER": "v2", "NXF_DISABLE_PARAMS_TYPE_DETECTION": "true"}
PROJECT = ["bin", "conf", "containers", "models", "modules", "scripts", "tests/data", "workflows"]

needs_nextflow = pytest.mark.skipif(not shutil.which("nextflow"), reason="nextflow is not on PATH; use tests/run")


def docker_answers():
    return bool(shutil.which("docker")) and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


class Run(NamedTuple):
    folder: Path
    status: int
    console: str

    @property
    def tasks(self):
        trace = self.folder / "trace.tsv"
        return list(csv.DictReader(trace.read_text().splitlines(), delimiter="\t")) if trace.exists() else []

    def named(self, process):
        return [task for task in self.tasks if task["process"].endswith(f":{process}")]

    @property
    def published(self):
        assert (self.folder / "results").is_dir(), self.console
        return {path.name for path in (self.folder / "results").iterdir()} - {"pipeline_info"}

    def records(self, name="simulated"):
        assert self.status == 0, self.console
        return records(self.folder / "results" / name / f"{name}.vcf.gz")


def records(vcf):
    with gzip.open(vcf, "rt") as lines:
        return [line for line in lines if not line.startswith("##")]


def environment(**more):
    """Tasks find this Python first, and cannot reach the published models' addresses."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    quiet = {"NXF_ANSI_LOG": "false", "NXF_DISABLE_CHECK_LATEST": "true"}
    return os.environ | quiet | {"PATH": path, "DELUNE_MODEL_MIRROR": "file:///nonexistent"} | more


@contextmanager
def serving(folder):
    """The address of a folder, over HTTP on this machine."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def pipeline_command(folder, *arguments, project=ROOT, config=""):
    folder.mkdir(parents=True, exist_ok=True)
    fields = "process,tag,status,exit,attempt,workdir,container,native_id,memory,hash,peak_rss,realtime"
    trace = f"trace {{\n enabled = true\n overwrite = true\n file = 'trace.tsv'\n fields = '{fields}'\n}}\n"
    (folder / "test.config").write_text(trace + config)
    return ["nextflow", "run", str(project), "-c", "test.config", *map(str, arguments)]


def finished(folder, command, env, **settings):
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=1500, **settings)
    return Run(folder, done.returncode, done.stdout + done.stderr)


def pipeline(folder, *arguments, env=None, **settings):
    return finished(folder, pipeline_command(folder, *arguments, **settings), environment(**env or {}))


def command_records(folder, *arguments, bam=BAM, ref=REF):
    """What `delune call` gives."""
    output = folder / "command" / "calls.vcf.gz"
    command = [sys.executable, "-m", "delune", "call", "--bam", bam, "--ref", ref, "--output", output, *arguments]
    subprocess.run(command, env=environment(PYTHONPATH=str(ROOT / "bin")), check=True)
    return records(output)


def contents(folder, name):
    """What each of a sample's outputs holds, by its suffix. Indexes depend on how the files were compressed."""

    def content(path):
        if path.suffix in (".bam", ".cram"):
            with pysam.AlignmentFile(path) as reads:
                return [read.to_string() for read in reads]
        if path.suffix in (".tbi", ".bai", ".csi", ".crai"):
            return None
        if path.name.endswith(".run.json"):  # In the pipeline, a later task writes the tagged reads.
            return json.loads(path.read_bytes()) | {"also_written": None}
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    return {path.name.removeprefix(name): content(path) for path in folder.iterdir()}


def many_contigs(folder, count, length):
    """A sample that gives one chunk for each contig under `--chunk_size 1`. Returns the BAM and the FASTA."""
    contigs = {f"contig{number}": samples.random_bases(length, number) for number in range(count)}
    reads = [
        read
        for seed, (name, bases) in enumerate(contigs.items())
        for read in samples.make_reads(name, bases, samples.spread_variants(bases, seed), depth=20, seed=seed)
    ]
    return samples.write_bam(folder / "reads.bam", contigs, reads), samples.write_fasta(folder / "ref.fa", contigs)


def copy_project(destination):
    """The working tree, without what a run or an installation has left in it."""
    for name in PROJECT:
        shutil.copytree(ROOT / name, destination / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in ROOT.iterdir():
        if path.is_file() and not path.name.startswith("."):
            shutil.copy(path, destination)
    return destination
