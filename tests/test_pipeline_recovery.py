"""Tasks and runs that are killed."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from pipelines import Run, command_records, environment, many_contigs, needs_nextflow, pipeline, pipeline_command

pytestmark = [needs_nextflow, pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="there is no /proc")]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    bam, ref = many_contigs(folder, 3, 8000)
    return ["--bam", bam, "--ref", ref, "--chunk_size", "1"], command_records(folder, bam=bam, ref=ref)


@pytest.fixture
def started(tmp_path, sample):
    with (tmp_path / "console.txt").open("w") as console:
        command = pipeline_command(tmp_path, *sample[0])
        process = subprocess.Popen(command, cwd=tmp_path, env=environment(), stdout=console, stderr=console)
    yield process
    process.kill()


def processes_in(folder):
    """The id, working folder and command of each process that works below a run's own folder."""
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (cwd := (entry / "cwd").readlink()).is_relative_to(folder):
                yield int(entry.name), cwd, (entry / "cmdline").read_text()


def task_that_has_begun(run, folder, launcher, output):
    while run.poll() is None:
        for pid, cwd, command in processes_in(folder / "work"):
            if launcher in command and (cwd / output).exists():
                return pid
        time.sleep(0.005)
    pytest.fail((folder / "console.txt").read_text())


def test_a_killed_task_is_retried_with_more_memory(tmp_path, sample, started):
    os.kill(task_that_has_begun(started, tmp_path, "delune_phase.py", "phasing.pickle"), signal.SIGKILL)
    run = Run(tmp_path, started.wait(), (tmp_path / "console.txt").read_text())
    assert run.records("sample") == sample[1]
    (killed,) = [task for task in run.tasks if task["status"] == "FAILED"]
    (retried,) = [task for task in run.tasks if task["attempt"] == "2"]
    assert (killed["exit"], killed["memory"]) == ("137", "1 GB")
    assert (retried["tag"], retried["status"], retried["memory"]) == (killed["tag"], "COMPLETED", "2 GB")


def test_a_killed_run_resumes_and_repeats_no_finished_task(tmp_path, sample, started):
    task_that_has_begun(started, tmp_path, "delune_full_alignment.py", "records.pickle")
    started.kill()
    started.wait()
    for pid, _, _ in processes_in(tmp_path / "work"):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    done = {task["hash"] for task in Run(tmp_path, 1, "").tasks if task["status"] == "COMPLETED"}
    assert len(done) >= 3
    assert not list(tmp_path.glob("results/**/*.vcf.gz"))

    resumed = pipeline(tmp_path, *sample[0], "-resume")
    assert resumed.records("sample") == sample[1]
    assert done <= {task["hash"] for task in resumed.tasks if task["status"] == "CACHED"}
