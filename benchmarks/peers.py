"""The other callers, each with its maker's settings for the kind of reads, on one thread."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

Caller = Callable[[Path, Path, str, str, Path], None]


def _run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, capture_output=True)


def call_with_bcftools(bam: Path, ref: Path, reads: str, region: str, vcf: Path) -> None:
    profile = {"hifi": ["--config=pacbio-ccs"], "illumina": []}.get(reads, ["--config=ont"])
    prior = ["--prior=0.01"] if reads.startswith("ont") else []
    pileup = vcf.with_suffix(".bcf")
    _run("bcftools", "mpileup", *profile, "-Ou", "-f", ref, "-r", region, "-o", pileup, bam)
    _run("bcftools", "call", "--ploidy=2", *prior, "-mv", "-o", vcf, pileup)
    pileup.unlink()


def call_with_longcalld(bam: Path, ref: Path, reads: str, region: str, vcf: Path) -> None:
    _run("longcallD", "call", "--hifi" if reads == "hifi" else "--ont", "-t1", "-o", vcf, ref, bam, region)


def call_with_freebayes(bam: Path, ref: Path, reads: str, region: str, vcf: Path) -> None:
    plain = vcf.with_suffix(".fa")
    _run("samtools", "faidx", "-o", plain, ref, region.partition(":")[0])
    # Without these it takes hours on long reads.
    options = [] if reads == "illumina" else ["-F0.2", "--haplotype-length=-1", "--use-best-n-alleles=4"]
    _run("freebayes", *options, "-f", plain, "-r", region, "-v", vcf, bam)
    plain.unlink()


_PEERS: dict[str, tuple[Caller, tuple[str, ...]]] = {
    "longcallD": (call_with_longcalld, ("ont_r10", "ont_r9", "hifi")),
    "bcftools": (call_with_bcftools, ("ont_r10", "ont_r9", "hifi", "illumina")),
    "freebayes": (call_with_freebayes, ("ont_r10", "hifi", "illumina")),  # On R9 reads it takes 8 s a kilobase.
}


def installed_peers(reads: str) -> dict[str, Caller]:
    suited = {name: caller for name, (caller, kinds) in _PEERS.items() if reads in kinds}
    for name in [name for name in suited if shutil.which(name) is None]:
        print(f"{name} is not on PATH, so it is left out.")
        del suited[name]
    return suited
