"""The options that `delune call` and the pipeline's first task share."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from delune.cli.options import add_option, bounded

if TYPE_CHECKING:
    from delune.calling.plan import Request

PLATFORMS = ("ont", "hifi", "illumina")


def add_call_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bam", type=Path, required=True, help="aligned reads: a sorted, indexed BAM or CRAM")
    parser.add_argument("--ref", type=Path, required=True, help="the reference FASTA, plain or bgzipped")
    parser.add_argument("--sample", help="the name in the VCF (default: the header's SM, else the file's name)")
    parser.add_argument(
        "--platform", type=str.lower, choices=PLATFORMS, help="default: from the header, else the reads"
    )
    parser.add_argument(
        "--model",
        help="a bundled or published Clair3 model's name, `published`, or a model folder "
        "(default: the bundled one that fits)",
    )
    parser.add_argument("--regions", type=Path, metavar="BED", help="call only in these intervals")
    parser.add_argument("--sites", type=Path, metavar="VCF", help="genotype these alleles, and call nothing else")
    parser.add_argument("--primers", type=Path, metavar="BED", help="ignore each read's own amplicon primers")
    parser.add_argument("--ploidy", type=int, choices=(1, 2), help="1 also writes a mask BED (default: 2)")
    parser.add_argument("--sex", type=str.upper, choices=("XX", "XY"), help="sets the ploidy of X and Y")
    parser.add_argument("--par", type=Path, metavar="BED", help="pseudoautosomal regions (default: the human ones)")
    add_option(parser, "diploid_gt", action="store_true", help="write haploid calls as 1/1, not 1")
    parser.add_argument("--gvcf", action="store_true", help="also write a gVCF")
    parser.add_argument("--phase", action="store_true", help="phase the heterozygous calls")
    parser.add_argument("--haplotag", action="store_true", help="also write the reads with HP and PS tags, and phase")
    add_option(parser, "min_mq", type=bounded(int, 0, 255), metavar="N", help="least mapping quality (default: 5)")
    add_option(
        parser,
        "min_af",
        type=bounded(float, 0, 1),
        metavar="X",
        help="least share of reads for a candidate allele (default: the model's)",
    )
    add_option(parser, "min_qual", type=bounded(float, 0), metavar="X", help="least QUAL to pass (default: 2)")
    for name, text in [
        ("var_pct_full", "share of the variant calls, least sure first, to call again"),
        ("ref_pct_full", "share of the reference calls, least sure first, to call again"),
        ("var_pct_phasing", "share of the heterozygous SNPs, surest first, that phase the reads"),
    ]:
        add_option(parser, name, type=bounded(float, 0, 1), metavar="X", help=f"{text} (default: the model's rule)")
    parser.add_argument(
        "--fast",
        action="store_true",
        help="run a Clair3 model in 8 bits, and only on doubtful sites; changes some calls",
    )
    add_option(parser, "no_safeguards", action="store_true", help="do not look for or filter suspect sites")
    add_option(parser, "pileup_only", action="store_true", help="stop after the first stage")
    add_option(
        parser,
        "chunk_size",
        type=bounded(int, 1),
        default=500_000,
        metavar="N",
        help="bases in a task, rounded up to whole windows; it changes no call",
    )


def add_truth_options(parser: argparse.ArgumentParser) -> None:
    """What the pipeline's first task takes when the calls are to be benchmarked."""
    add_option(parser, "keep_first_stage", action="store_true", help="have the merge write NAME.pileup.vcf.gz too")
    parser.add_argument(
        "--coverage",
        type=depth,
        metavar="DEPTH",
        help="subsample to this depth, and write OUTDIR/DEPTHx.depth.json for the report; "
        "if the reads are less deep than that, plan/ and chunks/ stay empty and the exit status is 0",
    )
    parser.add_argument("--confident", type=Path, metavar="BED", help="where --coverage measures the reads' depth")


def depth(text: str) -> float:
    """A depth such as 10, 7.5 or 30x."""
    return bounded(float, 0.1, 1_000_000)(text.strip().lower().removesuffix("x"))


def depths(text: str) -> list[float]:
    return sorted({depth(each) for each in text.split(",")})


def request_from(arguments: argparse.Namespace) -> "Request":
    from delune.calling.plan import Request

    given = {field.name: getattr(arguments, field.name, None) for field in fields(Request)}
    return Request(**{name: value for name, value in given.items() if value is not None})
