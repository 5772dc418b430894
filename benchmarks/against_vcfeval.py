"""Compare `delune benchmark` with RTG vcfeval on a caller's variants, for every set of reads that has a truth."""

import argparse
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import pysam
from vcfeval import DELUNE, Files, add_rtg_option, builtin_counts, run, run_builtin, run_vcfeval, vcfeval_counts

# bcftools' profiles for long reads, by a word in the set's name.
PROFILES = {"ont": "ont", "clr": "ont", "hifi": "pacbio-ccs"}


def call_with_bcftools(folder: Path, vcf: Path) -> None:
    profile = [f"--config={profile}" for word, profile in PROFILES.items() if word in folder.name.split("_")]
    pileup = vcf.with_name("pileup.bcf")
    run("bcftools", "mpileup", *profile, "-Ou", "-f", folder / "ref.fa.gz", "-o", pileup, folder / "reads.bam")
    run("bcftools", "call", "--ploidy=2", "-mv", "-Oz", "-o", vcf, pileup)
    pysam.tabix_index(str(vcf), preset="vcf")


def call_with_delune(folder: Path, vcf: Path, model: str | None) -> None:
    unknown = model and {"clr", "r9"} & set(folder.name.split("_"))
    options = ["--threads=1", *([f"--model={model}"] if unknown else [])]
    run(*DELUNE, "call", "--bam", folder / "reads.bam", "--ref", folder / "ref.fa.gz", "--output", vcf, *options)


def normalised(files: Files, work: Path) -> Files:
    vcf = work / "normalised.vcf.gz"
    run("bcftools", "norm", "-f", files.ref, "-Oz", "-o", vcf, files.vcf)
    pysam.tabix_index(str(vcf), preset="vcf")
    return files._replace(vcf=vcf)


def show_differences(work: Path, side: str) -> None:
    """Print the misses or false calls that only one program reports."""
    name, tag, decision = {"TRUTH": ("baseline", "BASE", "FN"), "QUERY": ("calls", "CALL", "FP")}[side]
    with pysam.VariantFile(str(work / "vcfeval" / f"{name}.vcf.gz")) as records:
        theirs = Counter((r.chrom, r.pos) for r in records if str(r.info.get(tag)).startswith(decision))
    with pysam.VariantFile(str(work / "builtin" / "calls.annotated.vcf.gz")) as records:
        ours = Counter((r.chrom, r.pos) for r in records if r.samples[side]["BD"] == decision)
    for program, places in (("vcfeval", theirs - ours), ("delune", ours - theirs)):
        for contig, position in places.elements():
            print(f"    {decision} only for {program}: {contig}:{position}")


def compare(rtg: str, files: Files, work: Path, name: str, details: bool) -> float:
    """Print a row of counts, and return their largest difference as a share of the variants on its side."""
    run_builtin(files, work / "builtin")
    run_vcfeval(rtg, files, work / "vcfeval")
    ours, theirs = builtin_counts(work / "builtin"), vcfeval_counts(work / "vcfeval")
    totals = [sum(theirs[:2])] * 2 + [sum(theirs[2:])] * 2
    worst = max(abs(a - b) / max(total, 1) for a, b, total in zip(ours, theirs, totals))
    print(f"| {name} | {' | '.join(f'{a} / {b}' for a, b in zip(ours, theirs))} | {worst:.2%} |", flush=True)
    if details and ours != theirs:
        show_differences(work, "TRUTH")
        show_differences(work, "QUERY")
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folders of reads.bam, ref.fa.gz, truth.vcf.gz and confident.bed")
    parser.add_argument("--caller", choices=["bcftools", "delune"], default="bcftools")
    parser.add_argument("--model", help="Delune's model for the CLR and R9 sets, which it may otherwise refuse")
    parser.add_argument("--keep", type=Path, help="keep each set's calls here, and reuse those that are")
    parser.add_argument("--details", action="store_true", help="list the variants that are judged differently")
    parser.add_argument("--normalise", action="store_true", help="trim and left-align the calls with bcftools first")
    add_rtg_option(parser)
    arguments = parser.parse_args()
    if not arguments.rtg:
        sys.exit("RTG Tools is not on PATH. Name its launcher with --rtg.")
    print("| set (delune / vcfeval) | truth TP | FN | query TP | FP | largest difference |\n" + "|---" * 6 + "|")
    pysam.set_verbosity(0)
    call = call_with_bcftools if arguments.caller == "bcftools" else partial(call_with_delune, model=arguments.model)
    differences = []
    for folder in sorted(truth.parent for truth in arguments.data.glob("*/truth.vcf.gz")):
        with tempfile.TemporaryDirectory() as work:
            vcf = (arguments.keep or Path(work)) / arguments.caller / folder.name / "calls.vcf.gz"
            if not vcf.exists():
                vcf.parent.mkdir(parents=True, exist_ok=True)
                call(folder, vcf)
            files = Files(vcf, folder / "truth.vcf.gz", folder / "confident.bed", folder / "ref.fa.gz")
            files = normalised(files, Path(work)) if arguments.normalise else files
            differences.append(compare(arguments.rtg, files, Path(work), folder.name, arguments.details))
    if not differences or max(differences) > 0.01:
        sys.exit("Some counts differ by more than 1%." if differences else f"{arguments.data} has no set with a truth.")


if __name__ == "__main__":
    main()
