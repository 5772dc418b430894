"""Which model suits the reads, and why."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pysam

from delune.errors import DeluneError
from delune.genome.windows import Window
from delune.models.folder import Model, load_model
from delune.reads.alignments import Alignments, header_lines

_HEADER_PLATFORMS = {
    "ont": "ont|nanopore|oxford.*",
    "hifi": "pacbio.*|hifi",
    "illumina": "illumina",
}
_READ_NAMES = {
    "ont": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*",
    "hifi": r"m\d+\w+/\d+/ccs.*",
}
_MAKERS = {"ont": "Oxford Nanopore", "hifi": "PacBio"}
_SHORT_READ = 400
_HIFI_GAP_RATE = 0.003
_PLACES, _READS_A_PLACE = 6, 40


class Choice(NamedTuple):
    model: Model
    reason: str


class _Sample(NamedTuple):
    """Medians over a few reads from across the genome."""

    name: str
    paired: bool
    length: float
    gap_rate: float  # indels a base, which, unlike mismatches, hardly depends on how far off the reference is


def choose_model(
    alignments: Alignments,
    windows: Sequence[Window],
    bundled: Path,
    named: str | None,
    platform: str | None,
    fast: bool = False,
) -> Choice:
    models = sorted((load_model(path.parent) for path in bundled.glob("*/model.json")), key=lambda m: m.max_gap_rate)
    if named is not None:
        return Choice(_named_model(named, models), "given by --model")
    groups = header_lines(alignments.file, "RG")
    descriptions = " ".join(group.get("DS", "") for group in groups)
    for pattern, kind in (("basecall_model=rna", "RNA reads"), ("READTYPE=SUBREAD", "PacBio subreads (CLR)")):
        if pattern in descriptions:
            raise _no_model(alignments, f"the header says that these are {kind}")
    sample = _sample_reads(alignments, windows)
    platform, reason = (platform, "given by --platform") if platform else _platform(alignments, groups, sample)
    suited = [model for model in models if model.platform == platform]
    if "basecall_model=dna_r9" in descriptions:
        suited, reason = [model for model in suited if "r9" in model.name], f"{reason}, and names an R9 basecaller"
    for model in suited:
        if sample is None:
            return Choice(model, reason)
        # In a short amplicon every read may carry a true indel or two.
        if sample.gap_rate - 2 / sample.length <= model.max_gap_rate:
            return Choice(model, f"{reason}; the reads have {100 * sample.gap_rate:.2f} indels in 100 bases")
    rate = f" with {100 * sample.gap_rate:.1f} indels in 100 bases" if sample else ""
    raise _no_model(alignments, f"these are {platform} reads ({reason}){rate}")


def read_platform(alignments: Alignments, windows: Sequence[Window]) -> str:
    """From the header, else from the reads."""
    return _platform(alignments, header_lines(alignments.file, "RG"), _sample_reads(alignments, windows))[0]


def _no_model(alignments: Alignments, cause: str) -> DeluneError:
    return DeluneError(
        f"{alignments.path}: {cause}, which no bundled model knows. "
        "Check --platform, train a model with `delune train`, or name one with --model to use it all the same."
    )


def _named_model(name: str, models: list[Model]) -> Model:
    for model in models:
        if model.name == name:
            return model
    if not Path(name).is_dir():
        known = ", ".join(sorted(model.name for model in models))
        raise DeluneError(f"{name}: neither a folder nor a bundled model. Give --model a folder, or one of {known}.")
    return load_model(Path(name))


def _platform(alignments: Alignments, groups: list[dict[str, str]], sample: _Sample | None) -> tuple[str, str]:
    stated = {
        platform: group["PL"]
        for group in groups
        for platform, pattern in _HEADER_PLATFORMS.items()
        if re.fullmatch(pattern, group.get("PL", ""), re.IGNORECASE)
    }
    if len(stated) > 1:
        raise DeluneError(
            f"{alignments.path}: its read groups are from {' and '.join(stated.values())}. "
            "Call each platform's reads on their own, or give --platform."
        )
    for platform, value in stated.items():
        # Pipelines often write PL:ILLUMINA whatever the reads are.
        if platform != "illumina" or sample is None or sample.length <= 2 * _SHORT_READ:
            return platform, f"the header says PL:{value}"
    if sample is None:
        return "ont", "there are no reads to judge by"
    for platform, pattern in _READ_NAMES.items():
        if re.fullmatch(pattern, sample.name):
            return platform, f"the read names are {_MAKERS[platform]}'s"
    if sample.paired or (sample.length <= _SHORT_READ and sample.gap_rate <= _HIFI_GAP_RATE):
        return "illumina", "the reads are paired" if sample.paired else "the reads are short and accurate"
    if sample.gap_rate <= _HIFI_GAP_RATE:
        return "hifi", "the reads are long and have few indels"
    return "ont", "the reads are unpaired and have many indels"


def _sample_reads(alignments: Alignments, windows: Sequence[Window]) -> _Sample | None:
    reads: list[pysam.AlignedSegment] = []
    for window in windows[:: max(1, -(-len(windows) // _PLACES))]:
        onwards = window._replace(end=alignments.file.get_reference_length(window.contig))
        primary = (read for read in alignments.fetch(onwards) if not read.flag & 0x904 and read.reference_length)
        reads += islice(primary, _READS_A_PLACE)
    if not reads:
        return None
    gaps = [len(re.findall("[ID]", read.cigarstring or "")) / (read.reference_length or 1) for read in reads]
    length = median(read.infer_read_length() or 1 for read in reads)
    return _Sample(reads[0].query_name or "", reads[0].is_paired, length, median(gaps))
