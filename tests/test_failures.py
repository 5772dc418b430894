"""Kind 19: a run that fails says so, and leaves nothing that looks complete."""

import gzip
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pysam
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


def test_kind_19_a_disk_that_has_no_room_for_the_tagged_reads(tmp_path):
    call(*FILES, "--haplotag", output=tmp_path / "calls.vcf.gz")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "calls.haplotagged.bam").stat().st_size // 2, usual[1]))
    try:
        fails(tmp_path, "calls.vcf.gz: cannot be written .*tagged reads", FILES[0], "--haplotag")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize(("cut", "message"), [(True, "is truncated"), (False, "crai: not an index of")])
def test_kind_19_a_cram_or_its_index_that_lacks_the_last_container(tmp_path, cut, message):
    cram, index = tmp_path / "reads.cram", tmp_path / "reads.cram.crai"
    options = ["-C", "--write-index", "--output-fmt-option=seqs_per_slice=50", "-T", str(FILES[1])]
    pysam.view(*options, "-o", str(cram), str(FILES[0]), catch_stdout=False)
    assert call(cram, FILES[1], output=tmp_path / "a.vcf.gz") == call(*FILES, output=tmp_path / "b.vcf.gz")
    rows = gzip.decompress(index.read_bytes()).splitlines(keepends=True)
    last = int(rows[-1].split()[3])
    index.write_bytes(gzip.compress(b"".join(row for row in rows if int(row.split()[3]) < last)))
    cram.write_bytes(cram.read_bytes()[: last if cut else None])
    fails(tmp_path, message, cram)


def test_an_earlier_run_s_files_go_and_no_others(tmp_path):
    def names():
        return {path.name.removeprefix("s") for path in tmp_path.iterdir()} - {".report.html", ".run.json"}

    output, tagged = tmp_path / "s.vcf.gz", {".haplotagged.bam", ".haplotagged.bam.bai"}
    call(*FILES, *EVERYTHING, "--haplotag", output=output)
    call(*FILES, output=output)
    assert names() == {".vcf.gz", ".vcf.gz.tbi"}
    call(*FILES, "--haplotag", output=output)
    for reads in (tmp_path / "s.haplotagged.bam", FILES[0]):  # It is an input, and then no longer the last run's.
        call(reads, FILES[1], output=output)
        assert names() == {".vcf.gz", ".vcf.gz.tbi", *tagged}
    before = output.stat().st_mtime_ns
    with pytest.raises(SystemExit, match="would replace an input"):
        call(tmp_path / "s.haplotagged.bam", FILES[1], "--haplotag", output=output)
    assert output.stat().st_mtime_ns == before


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
