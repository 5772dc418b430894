"""The flags of `run_clair3.sh`, and what each becomes in a request to Delune."""

import argparse
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from delune import __version__
from delune.cli.options import bounded
from delune.errors import DeluneError

log = logging.getLogger(__name__)

_PLATFORMS = {"ont": "ont", "hifi": "hifi", "ilmn": "illumina"}
_SHARES = ("snp_min_af", "indel_min_af", "var_pct_full", "ref_pct_full", "var_pct_phasing")
_FINAL_PHASING = (
    "enable_phasing",
    "use_whatshap_for_final_output_phasing",
    "use_longphase_for_final_output_phasing",
    "use_whatshap_for_final_output_haplotagging",
)
_SWITCHES = (
    *("include_all_ctgs", "pileup_only", "gvcf", "print_ref_calls", "haploid_precise", "haploid_sensitive"),
    *("fast_mode", "call_snp_only", "no_phasing_for_fa", "enable_long_indel", "enable_dwell_time", "use_gpu"),
    *("keep_iupac_bases", "disable_c_impl", *_FINAL_PHASING),
)
_IDLE_VALUES = dict.fromkeys(("samtools", "python", "pypy", "parallel", "whatshap", "longphase"), "no program is run")
_IDLE_VALUES |= dict.fromkeys(("chunk_size", "chunk_num"), "no call depends on the chunks")
_IDLE_SWITCHES = {
    "remove_intermediate_dir": "no intermediate files are kept",
    "enable_variant_calling_at_sequence_head_and_tail": "the ends are always called",
    "output_all_contigs_in_gvcf_header": "every contig is always listed",
} | dict.fromkeys(
    ("use_whatshap_for_intermediate_phasing", "use_longphase_for_intermediate_phasing", "longphase_for_phasing"),
    "Delune has one phaser, built on WhatsHap's solver",
)
_MAJOR_CONTIGS = {f"{prefix}{name}" for prefix in ("", "chr") for name in (*range(1, 23), "X", "Y")}


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = True
    add = parser.add_argument
    add("-b", "--bam_fn", type=Path, required=True, help="an indexed BAM or CRAM")
    add("-f", "--ref_fn", type=Path, required=True, help="the reference FASTA")
    add("-m", "--model_path", required=True, help="a Clair3 model folder, or whatever `delune call --model` takes")
    add("-p", "--platform", choices=_PLATFORMS, required=True)
    add("-t", "--threads", type=bounded(int, 1), required=True)
    add("-o", "--output", type=Path, required=True, help="a folder")
    add("-v", "--version", action="version", version=f"delune {__version__}")
    add("--delune_fast", action="store_true", help="what --fast is to `delune call`; it changes some calls")
    for name in ("bed_fn", "vcf_fn", "par_regions_bed", "ctg_name", "device"):
        add(f"--{name}", type=lambda text: None if text in ("", "EMPTY") else text, metavar="TEXT")
    add("--gender", type=str.lower, choices=("unknown", "male", "female"), default="unknown")
    for name, text in (
        ("sample_name", "SAMPLE"),
        ("pileup_model_prefix", "pileup"),
        ("fa_model_prefix", "full_alignment"),
    ):
        add(f"--{name}", default=text, metavar="TEXT", help="default: %(default)s")
    for name, number in ("qual", 2), ("min_mq", 5), ("min_coverage", 2), ("min_contig_size", 0), ("gq_bin_size", 5):
        add(f"--{name}", type=bounded(int, 0), default=number, metavar="N", help="default: %(default)s")
    for name in _SHARES:
        add(f"--{name}", type=bounded(float, 0, 1), default=0, metavar="X", help="default, or 0: the model's")
    add("--base_err", type=float, default=0.001, metavar="X", help="default: %(default)s")
    for name in (*_SWITCHES, *_IDLE_SWITCHES):
        add(f"--{name}", type=_truth, nargs="?", const=True, default=False, metavar="BOOL", help=_idle(name))
    for name in _IDLE_VALUES:
        add(f"--{name}", metavar="TEXT", help=_idle(name))


def _idle(name: str) -> str | None:
    reason = (_IDLE_VALUES | _IDLE_SWITCHES).get(name)
    return reason and f"changes nothing: {reason}"


def _truth(text: str) -> bool:
    if text.lower() not in ("yes", "true", "t", "y", "1", "no", "false", "f", "n", "0"):
        raise argparse.ArgumentTypeError(f"must be true or false, not {text}")
    return text.lower()[0] in "yt1"


def check_flags(flags: argparse.Namespace) -> None:
    """Refuse what cannot be honoured, and log what has no effect."""
    gvcf_tuned = flags.gvcf and (flags.base_err, flags.gq_bin_size) != (0.001, 5)
    for refused, message in [
        (flags.bed_fn and flags.vcf_fn, "--bed_fn and --vcf_fn exclude each other. Give one."),
        (flags.gvcf and flags.vcf_fn, "--vcf_fn calls nothing else, and --gvcf has every base. Give one."),
        (flags.haploid_precise and flags.haploid_sensitive, "The two --haploid flags exclude each other. Give one."),
        (
            flags.keep_iupac_bases,
            "--keep_iupac_bases: VCF allows no such letters, so Delune writes a base. Leave it out.",
        ),
        (flags.disable_c_impl, "--disable_c_impl: Delune has one way to count each platform's reads. Leave it out."),
        (gvcf_tuned, "--base_err, --gq_bin_size: Delune's gVCF has its own error rates and bands. Leave them out."),
        (
            flags.print_ref_calls and not flags.vcf_fn,
            "--print_ref_calls: Delune keeps no record of every rejected candidate. Use --gvcf, or --vcf_fn.",
        ),
    ]:
        if refused:
            raise DeluneError(message)
    for name in (*_IDLE_VALUES, *_IDLE_SWITCHES):
        if getattr(flags, name):
            log.info("--%s %s.", name, _idle(name))
    if flags.fast_mode and flags.platform != "ont":
        log.info("--fast_mode changes nothing: it is for ONT reads.")
    if flags.min_mq < 5 or flags.min_coverage < 2:
        log.info("As in Clair3, --min_mq is at least 5 and --min_coverage at least 2.")


def platform_of(flags: argparse.Namespace) -> str:
    return _PLATFORMS[flags.platform]


def is_haploid(flags: argparse.Namespace) -> bool:
    return flags.haploid_precise or flags.haploid_sensitive


def wants_phasing(flags: argparse.Namespace) -> bool:
    return any(getattr(flags, name) for name in _FINAL_PHASING)


def call_options(flags: argparse.Namespace, lengths: Mapping[str, int]) -> dict[str, Any]:
    """By their names in `Request`. `lengths` are the reference's."""
    options = {name: getattr(flags, name) or None for name in _SHARES}
    fast_mode = flags.fast_mode and flags.platform == "ont"
    if fast_mode:
        options["snp_min_af"] = max(flags.snp_min_af, 0.15)
    if flags.no_phasing_for_fa and not wants_phasing(flags):
        options["var_pct_phasing"] = 0
    sex = None if is_haploid(flags) else {"male": "XY", "female": "XX"}.get(flags.gender)
    paths = {"regions": flags.bed_fn, "sites": flags.vcf_fn, "par": flags.par_regions_bed if sex == "XY" else None}
    return {
        **options,
        **{name: Path(path) for name, path in paths.items() if path},
        "platform": platform_of(flags),
        "threads": flags.threads,
        "sample": flags.sample_name,
        "contigs": _contigs(flags, lengths),
        "sex": sex,
        "diploid_mitochondria": True,
        "min_mq": max(flags.min_mq, 5),
        "min_depth": max(flags.min_coverage, 4 if fast_mode else 2),
        "min_qual": max(2, flags.qual + 0.01),  # QUAL has two decimals, and one that equals --qual fails.
        "gvcf": flags.gvcf,
        "phase": wants_phasing(flags),
        "haplotag": flags.use_whatshap_for_final_output_haplotagging,
        "pileup_only": flags.pileup_only,
        "keep_first_stage": True,
        "fast": flags.delune_fast,
    }


def _contigs(flags: argparse.Namespace, lengths: Mapping[str, int]) -> set[str]:
    contigs = set(lengths)
    if flags.ctg_name:
        named = {name.strip() for name in flags.ctg_name.split(",")} - {""}
        if not named & contigs:
            raise DeluneError(f"{flags.ref_fn}: has no contig {flags.ctg_name}. Give --ctg_name the names that it has.")
        for name in sorted(named - contigs):
            log.warning("Warning: %s has no contig %s.", flags.ref_fn, name)
        contigs &= named
    elif not (flags.include_all_ctgs or flags.bed_fn or flags.vcf_fn) and (others := contigs - _MAJOR_CONTIGS):
        if others == contigs:
            log.info("No contig is named 1 to 22, X or Y, so all are called.")
        else:
            log.warning(
                "Warning: %d contigs besides 1 to 22, X and Y are skipped without --include_all_ctgs.", len(others)
            )
            contigs -= others
    return {contig for contig in contigs if lengths[contig] >= flags.min_contig_size}
