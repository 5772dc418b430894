"""Time `delune benchmark` beside RTG vcfeval on 100 heterozygous variants four bases apart."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pysam
from benchmark_scale import HEADER, record, report
from vcfeval import Files, add_rtg_option


def write_cluster(folder: Path, bases: bytes, changes: np.ndarray) -> Files:
    """The calls lack every tenth variant of the truth."""
    records = [record("chr1", bases, 100 + 4 * n, change, "0/1", 30, True) for n, change in enumerate(changes)]
    for name, lines in (("truth.vcf", records), ("calls.vcf", [line for n, line in enumerate(records) if n % 10])):
        (folder / name).write_text(HEADER + "".join(lines))
        pysam.tabix_index(str(folder / name), preset="vcf")
    (folder / "ref.fa").write_text(f">chr1\n{bases.decode()}\n")
    (folder / "confident.bed").write_text(f"chr1\t0\t{len(bases)}\n")
    return Files(*(folder / name for name in ("calls.vcf.gz", "truth.vcf.gz", "confident.bed", "ref.fa")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_rtg_option(parser)
    rtg = parser.parse_args().rtg
    rng = np.random.default_rng(0)
    unique = "".join(rng.choice(list("ACGT"), 600))
    for title, bases in (("Random sequence", unique), ("A homopolymer", unique[:90] + "A" * 420 + unique[-90:])):
        print(f"\n{title}")
        with tempfile.TemporaryDirectory() as work:
            report(write_cluster(Path(work), bases.encode(), rng.integers(-2, 3, 100)), Path(work), rtg)


if __name__ == "__main__":
    main()
