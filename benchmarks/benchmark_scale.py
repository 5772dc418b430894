"""Time `delune benchmark` beside RTG vcfeval on a synthetic genome with as many variants as a human one."""

import argparse
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import numpy as np
import pysam
from vcfeval import Cost, Files, add_rtg_option, builtin_counts, run_builtin, run_vcfeval, vcfeval_counts

HEADER = (
    '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsample\n"
)
TRACT = 12


def plant(rng: np.random.Generator, length: int, count: int) -> tuple[bytes, np.ndarray, np.ndarray]:
    """Random bases, the variants' positions, and which are indels: those lie at the start of a homopolymer."""
    bases = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=length, dtype=np.uint8)]
    gaps = rng.multinomial(length - (count + 2) * (TRACT + 2), rng.dirichlet(np.ones(count + 1)))
    positions, indels = np.cumsum(gaps[:-1] + TRACT + 2), rng.random(count) < 0.15
    for step in range(2, TRACT):
        bases[positions[indels] + step] = bases[positions[indels] + 1]
    return bases.tobytes(), positions, indels


def record(contig: str, bases: bytes, position: int, change: int, genotype: str, qual: float, passed: bool) -> str:
    """A SNP if `change` is 0, else an insertion or deletion of that many bases."""
    ref = bases[position : position + 1 + max(0, -change)].decode()
    alt = ref[0] + chr(bases[position + 1]) * change if change else "CGTA"["ACGT".index(ref)]
    return (
        f"{contig}\t{position + 1}\t.\t{ref}\t{alt}\t{qual:.2f}\t{'PASS' if passed else 'LowQual'}\t.\tGT\t{genotype}\n"
    )


def pairs(
    rng: np.random.Generator, contig: str, bases: bytes, positions: np.ndarray, indels: np.ndarray
) -> Iterator[tuple[str, str]]:
    """True and called records. Called indels are shifted; 1% each have a wrong place, a wrong genotype, or a filter."""
    count = len(positions)
    changes = rng.choice([-3, -2, -1, 1, 2, 3], count) * indels
    draws = changes, rng.random(count) < 0.6, rng.integers(100, size=count), rng.integers(5, size=count) * indels
    for position, change, het, fate, shift, qual in zip(positions, *draws, rng.uniform(0, 60, count)):
        true = record(contig, bases, position, change, "0/1" if het else "1/1", 50, True)
        position, change = (position + TRACT, 0) if fate == 0 else (position + shift, change)
        yield true, record(contig, bases, position, change, "0/1" if het != (fate == 1) else "1/1", qual, fate != 2)


def write_contig(name: str, length: int, count: int, seed: int, files: list[TextIO]) -> None:
    rng = np.random.default_rng(seed)
    calls, truth, bed, fasta = files
    bases, positions, indels = plant(rng, length, count)
    fasta.write(f">{name}\n")
    fasta.writelines(f"{bases[start : start + 1000].decode()}\n" for start in range(0, length, 1000))
    bed.writelines(f"{name}\t{start}\t{min(start + 5800, length)}\n" for start in range(0, length, 6000))
    for true, called in pairs(rng, name, bases, positions, indels):
        truth.write(true)
        calls.write(called)


def synthesize(folder: Path, variants: int, contigs: int, spacing: int) -> None:
    with ExitStack() as stack:
        names = "calls.vcf", "truth.vcf", "confident.bed", "ref.fa"
        files: list[TextIO] = [stack.enter_context((folder / name).open("w")) for name in names]
        for vcf in files[:2]:
            vcf.write(HEADER)
        count = variants // contigs
        for number in range(contigs):
            write_contig(f"chr{number + 1}", (count + 2) * spacing, count, number, files)
    pysam.faidx(str(folder / "ref.fa"))
    for name in names[:2]:
        pysam.tabix_index(str(folder / name), preset="vcf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", type=int, default=5_000_000, help="on each side")
    parser.add_argument("--contigs", type=int, default=12, help="the default makes each as long as human chr1")
    parser.add_argument("--spacing", type=int, default=600, help=f"bases for each variant; over {TRACT + 2}")
    parser.add_argument("--keep", type=Path, help="keep the inputs in this folder, and reuse them if they are there")
    add_rtg_option(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        folder = arguments.keep or work
        files = Files(*(folder / name for name in ("calls.vcf.gz", "truth.vcf.gz", "confident.bed", "ref.fa")))
        if not files.truth.exists():
            folder.mkdir(parents=True, exist_ok=True)
            # A child's peak memory starts from its parent's, so this process has to stay small.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(synthesize, folder, arguments.variants, arguments.contigs, arguments.spacing).result()
        report(files, work, arguments.rtg)


def report(files: Files, work: Path, rtg: str | None) -> None:
    print("| program | core-seconds | peak MB | truth TP | FN | query TP | FP |\n" + "|---" * 7 + "|")
    show("delune benchmark", run_builtin(files, work / "builtin"), builtin_counts(work / "builtin"))
    if rtg:
        show("vcfeval", run_vcfeval(rtg, files, work / "vcfeval"), vcfeval_counts(work / "vcfeval"))
    else:
        print("vcfeval was not timed: RTG Tools is not on PATH, and --rtg was not given.")


def show(program: str, cost: Cost, counts: list[int]) -> None:
    print(f"| {program} | {' | '.join(f'{number:,.0f}' for number in (*cost, *counts))} |", flush=True)


if __name__ == "__main__":
    main()
