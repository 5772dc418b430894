"""Time `delune call` on inputs of extreme shape, and check its calls. The reads are made up, with ONT's error rate."""

import argparse
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from speed import DELUNE, Rows, measure, print_table

_LETTERS = np.frombuffer(b"ACGT", np.uint8)
_SUBSTITUTIONS, _DELETIONS, _INSERTIONS = 0.006, 0.004, 0.003
_SNP_SPACING = 3000


class Shape(NamedTuple):
    contigs: int
    length: int
    with_reads: int
    depth: int
    read_length: int
    ploidy: int
    limit: float  # wall seconds on two cores


SHAPES = {
    "small_amplicon": Shape(1, 1000, 1, 500, 1000, 2, 1.5),
    "deep_amplicon": Shape(1, 1000, 1, 400_000, 1000, 2, 30),
    "many_contigs": Shape(100_000, 1000, 50, 30, 1000, 2, 15),
    "bacterium": Shape(1, 5_000_000, 1, 50, 8000, 1, 10),
}


def snps_of(shape: Shape) -> np.ndarray:
    spacing = min(_SNP_SPACING, shape.length // 3)
    return np.arange(spacing // 2, shape.length, spacing)


def noisy_read(template: np.ndarray, rng: np.random.Generator) -> pysam.AlignedSegment:
    """`template` has a number from 0 to 3 for each base."""
    kinds = np.searchsorted(np.cumsum([_SUBSTITUTIONS, _DELETIONS, _INSERTIONS]), rng.random(len(template)))
    kinds[[0, -1]] = 3
    codes = np.where(kinds == 0, (template + rng.integers(1, 4, len(template))) % 4, template)
    copies = np.array([1, 0, 2, 1])[kinds]
    steps = np.insert(np.where(kinds == 1, pysam.CDEL, pysam.CMATCH), np.flatnonzero(kinds == 2), pysam.CINS)
    runs = np.flatnonzero(np.diff(steps, prepend=-1))
    read = pysam.AlignedSegment()
    read.query_sequence = _LETTERS[codes.repeat(copies)].tobytes().decode()
    qualities = np.where(kinds == 3, rng.integers(20, 40, len(kinds)), 7).repeat(copies)
    read.query_qualities = array("B", qualities.astype(np.uint8).tobytes())
    read.cigartuples = list(zip(steps[runs].tolist(), np.diff(runs, append=len(steps)).tolist()))
    return read


def reads_of(shape: Shape, reference: np.ndarray, rng: np.random.Generator) -> Iterator[pysam.AlignedSegment]:
    """Every other read of a diploid has the SNPs, and every read of a haploid."""
    changed = reference.copy()
    changed[snps_of(shape)] ^= 2
    count = shape.depth * shape.length // shape.read_length
    for number, start in enumerate(np.sort(rng.integers(shape.length - shape.read_length + 1, size=count)).tolist()):
        read = noisy_read((reference if number % shape.ploidy else changed)[start : start + shape.read_length], rng)
        read.query_name, read.reference_start, read.flag = f"r{number}", start, 16 * (number // 2 % 2)
        read.mapping_quality = 60
        yield read


def write_sample(shape: Shape, folder: Path) -> None:
    rng = np.random.default_rng(0)
    contigs = rng.integers(4, size=(shape.contigs, shape.length), dtype=np.uint8)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "ref.fa").open("wb") as fasta:
        fasta.writelines(b">c%d\n%b\n" % (number, _LETTERS[bases].tobytes()) for number, bases in enumerate(contigs))
    pysam.faidx(str(folder / "ref.fa"))
    header = {
        "SQ": [{"SN": f"c{n}", "LN": shape.length} for n in range(shape.contigs)],
        "RG": [{"ID": "1", "PL": "ONT"}],
    }
    with pysam.AlignmentFile(str(folder / "reads.bam"), "wb", header=header) as bam:
        for contig in range(0, shape.contigs, shape.contigs // shape.with_reads):
            for read in reads_of(shape, contigs[contig], rng):
                read.reference_id = contig
                bam.write(read)
    pysam.index(str(folder / "reads.bam"))


def timed(work: Path, names: Iterable[str], threads: int, options: list[str]) -> Rows:
    for name in names:
        shape, folder = SHAPES[name], work / name
        if not (folder / "reads.bam.bai").exists():
            write_sample(shape, folder)
        files = ["--bam", folder / "reads.bam", "--ref", folder / "ref.fa", "--output", folder / "calls.vcf.gz"]
        cost = measure(*DELUNE, "call", *files, "--threads", threads, "--ploidy", shape.ploidy, *options)
        passing = [record for record in pysam.VariantFile(str(folder / "calls.vcf.gz")) if "PASS" in record.filter]
        true = set(snps_of(shape).tolist())
        right = [r.samples[0] for r in passing if r.start in true and sum(r.samples[0]["GT"]) == 1]
        yield {
            "input": name,
            "wall s": cost.wall_seconds,
            "limit": f"{shape.limit:g}",
            "core s": cost.core_seconds,
            "peak MB": round(cost.megabytes),
            "SNPs found": f"{len(right)} of {len(true) * shape.with_reads}",
            "false calls": len(passing) - len(right),
            "DP and AD of the middle one": "{DP} {AD}".format_map(right[len(right) // 2]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `delune call`.")
    parser.add_argument("work", type=Path, help="where the inputs are kept between runs")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--threads", type=int, default=2)
    arguments, options = parser.parse_known_args()
    print_table(timed(arguments.work, arguments.shapes, arguments.threads, options))


if __name__ == "__main__":
    main()
