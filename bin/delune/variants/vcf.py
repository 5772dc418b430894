"""Writing VCF: the header, a variant's line, and the finished file."""

from collections.abc import Iterable
from pathlib import Path

import pysam
import pysam.bcftools

from delune import __version__
from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.variants.filters import FILTERS
from delune.variants.sites import Site, genotypes, phred

_TBI_LIMIT = 2**29
_DEFINITIONS = """\
##INFO=<ID=STAGE,Number=1,Type=String,Description="The stage that made the call: pileup or full_alignment">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Phred-scaled probability that the genotype is wrong">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Molecules at the site that passed the read filters">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Molecules that support each allele">
##FORMAT=<ID=AF,Number=A,Type=Float,Description="Share of DP that supports each alternative allele">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred-scaled genotype probabilities, relative to the best">"""


def header(sample: str, lengths: dict[str, int], min_qual: float, notes: dict[str, str]) -> str:
    lines = [
        "##fileformat=VCFv4.2",
        f"##source=Delune {__version__}",
        *(f"##delune_{key}={' '.join(text.split())}" for key, text in notes.items()),
        *(f'##FILTER=<ID={name},Description="{text.format(min_qual=min_qual)}">' for name, text in FILTERS.items()),
        _DEFINITIONS,
        *(f"##contig=<ID={contig},length={length}>" for contig, length in lengths.items()),
        f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{sample}",
    ]
    return "\n".join(lines) + "\n"


def quality_of(variant: Site) -> float:
    return round(phred(variant.probabilities[0]) if variant.quality is None else variant.quality, 2)


def record_line(contig: str, origin: int, variant: Site, stage: str, verdict: str) -> str:
    """`origin` is where the variant's position counts from, and `verdict` is its FILTER."""
    start, alleles, probabilities, depth, support = variant[:5]
    best = probabilities.index(max(probabilities))
    first, second = genotypes(len(alleles))[best]
    genotype_quality = min(99, int(phred(sum(probabilities[:best]) + sum(probabilities[best + 1 :]))))
    scaled = [phred(probability) for probability in probabilities]
    return (
        f"{contig}\t{origin + start + 1}\t.\t{alleles[0]}\t{','.join(alleles[1:])}\t{quality_of(variant)}\t{verdict}\t"
        f"STAGE={stage}\tGT:GQ:DP:AD:AF:PL\t{first}/{second}:{genotype_quality}:{depth}:{','.join(map(str, support))}:"
        f"{','.join([f'{reads / depth:.3f}' for reads in support[1:]])}:"
        f"{','.join([str(round(value - scaled[best])) for value in scaled])}\n"
    )


def write_vcf(text: Iterable[str], reference: Reference, scratch: Path, output: Path) -> None:
    """Normalise, compress and index nearly sorted VCF text in `scratch`, and only then give it the name `output`."""
    raw, finished = scratch / "raw.vcf", scratch / "finished.vcf.gz"
    with raw.open("w", encoding="utf-8") as file:
        file.writelines(text)
    suffix = ".csi" if max(reference.lengths.values()) >= _TBI_LIMIT else ".tbi"
    try:
        # `norm` puts back in order the records that it moves, within --site-win bases. REF comes from this same
        # FASTA, so it differs only where N stands for a letter that VCF forbids, such as a masking X.
        pysam.bcftools.norm(
            *("--no-version", "--check-ref", "w", "--site-win", "1000000", "-f", str(reference.path)),
            *("-Oz", "-o", str(finished), str(raw)),
            catch_stdout=False,
        )
        pysam.bcftools.index(f"--{suffix[1:]}", str(finished), catch_stdout=False)
    except pysam.SamtoolsError as error:
        cause = " ".join(error.value.rpartition("stderr=")[2].split())
        remedy = "Check the free space there, and that the FASTA's index is its own"
        raise DeluneError(f"{output}: bcftools could not write it ({cause}). {remedy}.") from error
    for stale in (output, Path(f"{output}.tbi"), Path(f"{output}.csi")):
        stale.unlink(missing_ok=True)
    Path(f"{finished}{suffix}").replace(f"{output}{suffix}")
    finished.replace(output)
