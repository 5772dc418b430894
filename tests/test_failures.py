"""Kind 19: a run that fails says so, and leaves nothing that looks complete."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from calls import call
from delune.calling import workers
from samples import DATA

FILES = DATA / "reads.bam", DATA / "ref.fa.gz"
EVERYTHING = "--gvcf", "--ploidy", 1


def fails(tmp_path, message, bam, *options):
    with pytest.raises(SystemExit, match=message):
        call(bam, FILES[1], *EVERYTHING, *options, output=tmp_path / "out" / "calls.vcf.gz")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("marker", [b"", FILES[0].read_bytes()[-28:]], ids=["cut", "cut, with the end marker"])
def test_kind_19_a_truncated_bam(tmp_path, marker):
    whole = FILES[0].read_bytes()
    (tmp_path / "cut.bam").write_bytes(whole[: len(whole) * 2 // 3] + marker)
    (tmp_path / "cut.bam.bai").write_bytes((DATA / "reads.bam.bai").read_bytes())
    fails(tmp_path, "cut.bam", tmp_path / "cut.bam")


def test_kind_19_a_full_disk(tmp_path):
    """A limit on the size of files fails a write as a full disk does. It is set short of each file's end in turn."""
    call(*FILES, *EVERYTHING, output=tmp_path / "calls.vcf.gz")
    sizes = [(tmp_path / f"calls{suffix}").stat().st_size for suffix in (".vcf.gz", ".g.vcf.gz")]
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for limit in (10, sizes[0] - 1, sizes[1] - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
        try:
            fails(tmp_path, "calls.vcf.gz: cannot be written .* free space", FILES[0])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_kind_19_a_killed_worker(tmp_path, monkeypatch):
    call_window = workers.call_window

    def die_at_the_end(job, window):
        if window.contig == "plasmid":
            os.kill(os.getpid(), signal.SIGKILL)
        return call_window(job, window)

    monkeypatch.setattr(workers, "call_window", die_at_the_end)
    fails(tmp_path, "a worker was killed", FILES[0], "--threads", 2, "--chunk-size", 1)


STALLING = """
import os, sys, time
from delune.calling import warm_up, workers
from delune.cli.main import main
workers.call_window = lambda job, window: os.write(1, b"%d\\n" % os.getpid()) and time.sleep(60)
main(sys.argv[1:])
"""


def test_kind_19_workers_end_with_a_killed_parent(tmp_path):
    options = ["--bam", FILES[0], "--ref", FILES[1], "--output", tmp_path / "a.vcf.gz", "--threads=2", "--chunk-size=1"]
    environment = os.environ | {"PYTHONPATH": str(Path(workers.__file__).parents[2])}
    with subprocess.Popen(
        [sys.executable, "-c", STALLING, "call", *options], stdout=subprocess.PIPE, env=environment
    ) as run:
        assert len({run.stdout.readline() for _ in range(2)} - {b""}) == 2
        run.kill()
        started = time.monotonic()
        run.stdout.read()  # It ends when no worker holds the pipe.
    assert time.monotonic() - started < 30 and not list(tmp_path.glob("a.*"))
