"""A benchmark's inputs, checked and written as hap.py needs them.

hap.py reads only a plain FASTA, scores the first of several samples, and passes names to a shell unescaped.
"""

import re
import shutil
from pathlib import Path

import numpy as np
import pysam
import pysam.bcftools
from xopen import xopen

from delune.benchmark.comparing import read_both
from delune.benchmark.run import Inputs
from delune.benchmark.strata import intersect, read_stratification
from delune.errors import DeluneError
from delune.files import scratch_in
from delune.genome.reference import Reference, indexed_reference
from delune.genome.regions import read_bed
from delune.variants.reading import CallSet


def write_happy_inputs(inputs: Inputs, outdir: Path, sample: str | None, truth_sample: str | None) -> None:
    """Write ref.fa, truth.vcf.gz and calls.vcf.gz with their indexes, confident.bed, and strata.tsv with its BEDs."""
    with scratch_in(outdir) as scratch:
        reference = indexed_reference(inputs.ref, scratch)
        truth, calls = read_both(inputs.vcf, inputs.truth, reference, sample, truth_sample)
        if not _write_shared(outdir / "confident.bed", reference, inputs.confident, inputs.regions):
            raise DeluneError(
                f"{inputs.confident}: none of its regions lies within {inputs.regions or inputs.ref}. "
                "Give files for one assembly, with the same contig names."
            )
        _write_sample(truth, outdir / "truth.vcf.gz", scratch)
        _write_sample(calls, outdir / "calls.vcf.gz", scratch)
        strata = read_stratification(inputs.stratification) if inputs.stratification else {}
        with (outdir / "strata.tsv").open("w") as table:
            for number, (name, bed) in enumerate(strata.items()):
                _write_shared(outdir / f"stratum{number}.bed", reference, bed)
                print(re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII), f"stratum{number}.bed", sep="\t", file=table)
    with xopen(inputs.ref, "rb", threads=0) as source, (outdir / "ref.fa").open("wb") as plain:
        shutil.copyfileobj(source, plain)
    pysam.faidx(str(outdir / "ref.fa"))


def _write_shared(output: Path, reference: Reference, *beds: Path | None) -> bool:
    """Write what the reference and all the BED files share. Return whether there is any."""
    parts = [read_bed(bed) for bed in beds if bed]
    with output.open("w", encoding="utf-8") as file:
        for contig, length in reference.lengths.items():
            shared = np.array([[0, length]])
            for regions in parts:
                shared = intersect(shared, regions.within(contig, 0, length))
            file.writelines(f"{contig}\t{start}\t{end}\n" for start, end in shared.tolist())
    return output.stat().st_size > 0


def _write_sample(variants: CallSet, output: Path, scratch: Path) -> None:
    for contig in variants.contigs:
        if re.search(r"""['"`$;&|<>()\\\s]""", contig):
            raise DeluneError(
                f"{variants.path}: hap.py cannot take the contig {contig}. Use --benchmark_engine builtin."
            )
    names, own = scratch / "names.txt", scratch / "own.vcf.gz"
    names.write_text(f"{variants.sample}\n", encoding="utf-8")
    try:
        pysam.bcftools.view(f"-S{names}", "--no-update", f"-o{own}", str(variants.path), catch_stdout=False)
        pysam.bcftools.sort(f"-T{scratch}/", "--write-index=tbi", f"-o{output}", str(own), catch_stdout=False)
    except pysam.SamtoolsError as error:
        raise DeluneError(
            f"{variants.path}: htslib, which hap.py reads with, rejects this VCF. Check that its header defines "
            "every contig and field, or use --benchmark_engine builtin."
        ) from error
