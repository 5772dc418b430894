"""Call a simulated trio, join its gVCFs with bcftools and with GATK, and count Mendelian and phasing errors."""

import argparse
import shlex
import shutil
import subprocess
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pysam
from made_samples import PLATFORMS, Made, call, prepare
from speed import Rows, print_table

from delune.genome.reference import Reference
from delune.training.mutation import random_variants
from delune.training.truth import true_variant
from delune.variants.spelling import Edit

# The child is a son. X is another stretch of the same genome, whose start is pseudoautosomal.
SEXES = {"father": "XY", "mother": "XX", "child": "XY"}
_STRETCHES = {"chr20": (1_000_000, 1_600_000), "chrX": (2_000_000, 2_080_000)}
_PAR, _DEPTH, _PIECE, _SURE = 20_000, 30, 20_000, 20
Haplotype = list[list[Edit]]  # what it has at each of a contig's variants


def founders(bases: str, rng: np.random.Generator) -> list[Haplotype]:
    """The father's two haplotypes, then the mother's. The child has the first of each."""
    haplotypes: list[Haplotype] = [[], [], [], []]
    for offset in range(0, len(bases), _PIECE):
        for variant in random_variants(bases[offset : offset + _PIECE - 100], rng):
            for haplotype in haplotypes:
                edits = variant.haplotypes[rng.integers(2)] if rng.random() < 0.6 else []
                haplotype.append([Edit(offset + start, offset + end, new) for start, end, new in edits])
    return haplotypes


def build(person: str, genome: Reference, made: Made) -> None:
    rng = np.random.default_rng(0)  # The same for all three.
    for name, (start, end) in _STRETCHES.items():
        bases = genome.fetch("chr20", start, end)
        haplotypes = founders(bases, rng)
        first, second = (haplotypes[at] for at in {"father": (0, 1), "mother": (2, 3), "child": (2, 0)}[person])
        made.contigs[name] = bases
        made.truth[name] = [true_variant(*pair) for pair in zip(first, second) if any(pair)]
        for haplotype in (first, second):
            end = _PAR if name == "chrX" and SEXES[person] == "XY" and haplotype is second else len(bases)
            edits = [edit for own in haplotype for edit in own if edit.end < end]
            made.molecules += made.read(bases[:end], [edits], _DEPTH / 2)


def mendelian(vcf: Path) -> dict[str, object]:
    """Over the records where all three have a genotype and one has a variant; then where each GQ is 20 or more."""
    counts: Counter[tuple[str, bool]] = Counter()
    for record in pysam.VariantFile(str(vcf)):
        father, mother, child = calls = [record.samples[person]["GT"] for person in SEXES]
        counts["variant", False] += any(map(any, calls))
        if any(None in own for own in calls) or not any(map(any, calls)):
            counts["no-call", False] += any(map(any, calls))
            continue
        father = child if record.contig == "chrX" and record.start >= _PAR else father
        wrong = not any(one in father and other in mother for one, other in (child, child[::-1]))
        lengths = {len((record.alleles or ())[allele]) for own in calls for allele in (0, *own)}
        counts["SNP" if len(lengths) == 1 else "indel", wrong] += 1
        counts["GQ 20", wrong] += all((record.samples[person].get("GQ") or 0) >= _SURE for person in SEXES)
    row: dict[str, object] = {"sites": counts["variant", False], "with a no-call": counts["no-call", False]}
    for kind in ("SNP", "indel", "GQ 20"):
        total = counts[kind, True] + counts[kind, False]
        row[kind] = f"{counts[kind, True]} of {total} ({counts[kind, True] / total:.2%})"
    return row


def phasing(folder: Path) -> dict[str, object]:
    """Switches between neighbours in a phase set, among the heterozygous calls that are spelt as in the truth."""
    truth = {
        (record.contig, record.pos, record.alleles): record.samples[0]["GT"]
        for record in pysam.VariantFile(str(folder / "truth.vcf"))
    }
    heterozygous, phased = 0, []
    for record in pysam.VariantFile(str(folder / "calls.vcf.gz")):
        sample, true = record.samples[0], truth.get((record.contig, record.pos, record.alleles), ())
        if len(set(true)) == 2 and set(true) == set(sample["GT"]):
            heterozygous += 1
            if sample.phased:
                phased.append(((record.contig, sample["PS"]), sample["GT"] == true))
    phased.sort(key=lambda pair: pair[0])
    switches = sum(one[0] == other[0] and one[1] != other[1] for one, other in pairwise(phased))
    return {"phased": f"{len(phased)} of {heterozygous}", "sets": len(dict(phased)), "switches": switches}


def _run(log: Path, *command: object) -> None:
    with log.open("a") as file:
        subprocess.run(list(map(str, command)), stdout=file, stderr=file, check=True)


def joined(folder: Path, gatk: list[str] | None) -> Rows:
    reference, run = folder / "child" / "ref.fa", partial(_run, folder / "joining.log")
    gvcfs = [folder / person / "calls.g.vcf.gz" for person in SEXES]
    run("bcftools", "merge", "--gvcf", reference, "-o", folder / "bcftools.vcf", *gvcfs)
    yield {"joined by": "bcftools merge"} | mendelian(folder / "bcftools.vcf")
    if gatk:
        pysam.dict("-o", str(reference.with_suffix(".dict")), str(reference), catch_stdout=False)
        for gvcf in gvcfs:
            run(*gatk, "ValidateVariants", "-R", reference, "-V", gvcf, "--validate-GVCF", "--fail-gvcf-on-overlap")
        inputs = [word for gvcf in gvcfs for word in ("-V", gvcf)]
        run(*gatk, "CombineGVCFs", "-R", reference, *inputs, "-O", folder / "combined.g.vcf")
        run(*gatk, "GenotypeGVCFs", "-R", reference, "-V", folder / "combined.g.vcf", "-O", folder / "gatk.vcf")
        yield {"joined by": "GATK"} | mendelian(folder / "gatk.vcf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real read sets")
    parser.add_argument("work", type=Path, help="where the simulated reads are kept between runs")
    parser.add_argument("--models", nargs="+", choices=PLATFORMS, default=list(PLATFORMS))
    parser.add_argument("--gatk", type=shlex.split, default=shutil.which("gatk"), help="the command that runs GATK 4")
    arguments = parser.parse_args()
    if not arguments.gatk:
        print("GATK is not on PATH and --gatk is not given, so only bcftools joins the gVCFs.")
    genome, par = Reference(arguments.data / "resources" / "ref.fa.gz"), arguments.work / "par.bed"
    arguments.work.mkdir(parents=True, exist_ok=True)
    par.write_text(f"chrX\t0\t{_PAR}\n")
    for model in arguments.models:
        folder = arguments.work / model
        for seed, (person, sex) in enumerate(SEXES.items()):
            own = folder / person
            prepare(own, arguments.data, model, seed, partial(build, person, genome))
            options = "--model", model, "--sample", person, "--sex", sex, "--par", str(par), "--gvcf", "--phase"
            call(own / "reads.bam", own / "ref.fa", own / "calls.vcf.gz", *options)
        print_table({"model": model} | row for row in joined(folder, arguments.gatk))
        print_table(iter([{"model": model} | phasing(folder / "child")]))


if __name__ == "__main__":
    main()
