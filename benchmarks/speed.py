"""Lay real reads end to end to any size, and time `delune call` beside `samtools view -c`."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pysam

SETS = ["hg002_ont_r10_chr20_5M", "hg002_hifi_revio_chr20_9M", "hg001_illumina_chr21_16M"]


class Cost(NamedTuple):
    core_seconds: float
    wall_seconds: float
    megabytes: float  # the peak of the largest process


def lay_end_to_end(source: Path, size: int, folder: Path) -> None:
    """Write `reads.bam` and `ref.fa`: copies of the reads and their stretch of reference, on one contig."""
    with pysam.AlignmentFile(str(source / "reads.bam")) as bam:
        header, reads = bam.header.to_dict(), [read for read in bam if not read.is_unmapped]
    start, end = reads[0].reference_start, max(read.reference_end or 0 for read in reads)
    bases = pysam.FastaFile(str(source / "ref.fa.gz")).fetch(str(reads[0].reference_name), start, end)
    copies = -(-size // len(bases))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ref.fa").write_text(f">laid\n{bases * copies}\n")
    pysam.faidx(str(folder / "ref.fa"))
    header["SQ"] = [{"SN": "laid", "LN": len(bases) * copies}]
    originals = [
        (read, read.query_name, read.reference_start - start, read.next_reference_start - start) for read in reads
    ]
    with pysam.AlignmentFile(str(folder / "reads.bam"), "wb", header=header) as bam:
        for copy in range(copies):
            for read, name, position, mate in originals:
                read.query_name, read.reference_start = f"{name}.{copy}", position + copy * len(bases)
                if read.next_reference_id == 0:
                    read.next_reference_start = max(0, mate + copy * len(bases))
                bam.write(read)
    pysam.index(str(folder / "reads.bam"))


def measure(*command: object) -> Cost:
    started = time.monotonic()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stderr is not None
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed:\n{messages}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path, help="where the laid-out reads are kept between runs")
    parser.add_argument("--megabases", type=float, default=20)
    parser.add_argument("--sets", nargs="+", default=SETS, help="subfolders of DATA")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3, help="the least core time of these is reported")
    arguments = parser.parse_args()
    if shutil.which("samtools") is None:
        sys.exit("samtools is not on PATH, and it is the yardstick.")
    print("| set | Mb | samtools view -c, core s | delune call, core s | ratio | wall s | peak MB |")
    print("|---" * 7 + "|")
    for name in arguments.sets:
        folder = arguments.work / f"{name}_{arguments.megabases:g}"
        if not (folder / "reads.bam.bai").exists():
            lay_end_to_end(arguments.data / name, int(arguments.megabases * 1e6), folder)
        files = ["--bam", folder / "reads.bam", "--ref", folder / "ref.fa", "--output", folder / "calls.vcf.gz"]
        counts, calls = [], []
        for _ in range(arguments.repeats):
            counts.append(measure("samtools", "view", "-c", folder / "reads.bam"))
            calls.append(measure(sys.executable, "-m", "delune", "call", *files, "--threads", arguments.threads))
        count, call = min(counts).core_seconds, min(calls)
        print(
            f"| {name} | {arguments.megabases:g} | {count:.2f} | {call.core_seconds:.2f} "
            f"| {call.core_seconds / count:.1f} | {call.wall_seconds:.1f} | {call.megabytes:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
