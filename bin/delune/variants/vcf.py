"""The text of a VCF and a gVCF: their headers, and a record's lines."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from math import log10

from delune import __version__
from delune.variants.blocks import BANDS
from delune.variants.coverage import MAX_GQ
from delune.variants.filters import FILTERS
from delune.variants.sites import MIN_PROBABILITY, Site, genotype_index, genotypes, phred

_DEFINITIONS = """\
##INFO=<ID=STAGE,Number=1,Type=String,Description="The stage that made the call: pileup or full_alignment">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Phred-scaled probability that the genotype is wrong">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Molecules at the site that passed the read filters">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Molecules that support each allele">
##FORMAT=<ID=AF,Number=A,Type=Float,Description="Share of DP that supports each alternative allele">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred-scaled genotype probabilities, relative to the best">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set: the position of its first record">"""
_GVCF_DEFINITIONS = """\
##ALT=<ID=NON_REF,Description="Any allele that is not listed">
##INFO=<ID=END,Number=1,Type=Integer,Description="Last position of the reference block">
##FORMAT=<ID=MIN_DP,Number=1,Type=Integer,Description="Least DP in the reference block">"""
_VARIANT_PRIOR = 30  # Phred-scaled: one base in a thousand
_TRUSTED = {"LowQual", "RefCall"}  # Any other FILTER puts the probabilities themselves in doubt.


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


def gvcf_header(vcf_header: str) -> str:
    bands = [f"##GVCFBlock{low}-{high}=minGQ={low}(inclusive),maxGQ={high}(exclusive)" for low, high in pairwise(BANDS)]
    return vcf_header.replace(_DEFINITIONS, "\n".join([_DEFINITIONS, _GVCF_DEFINITIONS, *bands]))


def quality_of(record: Site) -> float:
    return round(phred(record.probabilities[0]) if record.quality is None else record.quality, 2)


def genotype_quality(record: Site) -> int:
    """A listed site's probabilities may fall short of 1, by that of the alleles that are not listed."""
    unlisted = 1 - sum(record.probabilities)
    return min(MAX_GQ, int(phred(sum(sorted(record.probabilities)[:-1]) + (unlisted if unlisted > 1e-6 else 0))))


def record_line(
    contig: str, origin: int, record: Site, diploid_gt: bool = False, gvcf: bool = False, name: str = "."
) -> str:
    """`origin` is where the record's position counts from. PS is the window's own number for the set."""
    start, alleles, probabilities, depth, support, _, filters, phase, stage, haploid = record
    most, quality = max(probabilities), genotype_quality(record)
    first, second = genotypes(len(alleles))[probabilities.index(most)]
    scaled = [round(10 * log10(most / (each if each > MIN_PROBABILITY else MIN_PROBABILITY))) for each in probabilities]
    if gvcf:
        # A joint caller applies a prior of its own, and would drop sure variants that one sample has. So ours is taken
        # out, but only as far as leaves a doubtful call doubtful.
        scaled[0] += min(scaled[0], _VARIANT_PRIOR)
        scaled += [max([scaled[index] for index in indices]) for indices in _like_unlisted(len(alleles))]
        alleles, support = [*alleles, "<NON_REF>"], [*support, 0]
        if filters and not _TRUSTED.issuperset(filters):  # Joint callers read PL, and ignore FILTER.
            quality, scaled = 0, [0] * len(scaled)
    keys, call, phase_set = "GT:GQ:DP:AD:AF:PL", f"{first}/{second}", ""
    if haploid and not diploid_gt:
        call, scaled = str(first), [scaled[genotype_index(allele, allele)] for allele in range(len(alleles))]
    elif phase:
        keys, call, phase_set = "GT:GQ:DP:AD:AF:PL:PS", f"{phase[1]}|{phase[2]}", f":{phase[0]}"
    return (
        f"{contig}\t{origin + start + 1}\t{name}\t{alleles[0]}\t{','.join(alleles[1:]) or '.'}\t{quality_of(record)}\t"
        f"{';'.join(filters) or 'PASS'}\tSTAGE={stage}\t{keys}\t{call}:{quality}:{_depths(depth, support)}:"
        f"{','.join(map(str, scaled))}{phase_set}\n"
    )


def no_call_line(contig: str, origin: int, record: Site, call: str, diploid_gt: bool, name: str) -> str:
    """A listed site whose genotype its own alleles cannot give in full."""
    call = "./." if diploid_gt and call == "." else call
    ref, *alts = record.alleles
    return (
        f"{contig}\t{origin + record.start + 1}\t{name}\t{ref}\t{','.join(alts) or '.'}\t.\t"
        f"{';'.join(record.filters)}\t.\tGT:GQ:DP:AD:AF:PL\t{call}:.:{_depths(record.depth, record.support)}:.\n"
    )


def _depths(depth: int, support: Sequence[int]) -> str:
    """DP, AD and AF."""
    shares = ",".join([f"{reads / depth:.3f}" if depth else "." for reads in support[1:]])
    return f"{depth}:{','.join(map(str, support))}:{shares or '.'}"


@cache
def _like_unlisted(alleles: int) -> list[list[int]]:
    """No read shows an unlisted allele, so each genotype with it is as unlikely as the worst of these."""
    with_each = [[genotype_index(allele, other) for other in range(alleles)] for allele in range(alleles)]
    return [*with_each, list(range(len(genotypes(alleles))))]
