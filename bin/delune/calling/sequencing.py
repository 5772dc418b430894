"""What made the reads, judged from the header and from a few reads across the genome."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import median

import pysam

from delune.calling.basecallers import Basecaller, header_basecallers
from delune.errors import DeluneError
from delune.genome.windows import Window
from delune.reads.alignments import Alignments, header_lines
from delune.reads.moves import dwell_times

_HEADER_PLATFORMS = {
    "ont": "ont|nanopore|oxford.*",
    "hifi": "pacbio.*|hifi",
    "illumina": "illumina",
}
_READ_NAMES = {
    "ont": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*",
    "hifi": r"m\d+\w+/\d+/ccs.*",
}
_INSTRUMENTS = {"Revio": r"revio|vega|m(84|21)\d+.*", "Sequel II": r"sequel.*|m(64|54)\d+.*"}
_MAKERS = {"ont": "Oxford Nanopore", "hifi": "PacBio"}
_SHORT_READ = 400
_HIFI_GAP_RATE = 0.003
_PLACES, _READS_A_PLACE = 6, 40


@dataclass(frozen=True)
class Sequencing:
    alignments: Alignments
    windows: Sequence[Window]

    @cached_property
    def groups(self) -> list[dict[str, str]]:
        return header_lines(self.alignments.file, "RG")

    @cached_property
    def basecallers(self) -> list[Basecaller]:
        return header_basecallers(self.groups)

    @cached_property
    def reads(self) -> list[pysam.AlignedSegment]:
        reads: list[pysam.AlignedSegment] = []
        for window in self.windows[:: max(1, -(-len(self.windows) // _PLACES))]:
            onwards = window._replace(end=self.alignments.file.get_reference_length(window.contig))
            found = self.alignments.fetch(onwards)
            reads += islice((read for read in found if not read.flag & 0x904 and read.reference_length), _READS_A_PLACE)
        return reads

    @cached_property
    def length(self) -> float:
        return median([read.infer_read_length() or 1 for read in self.reads] or [1])

    @cached_property
    def gap_rate(self) -> float:
        """Indels a base, which, unlike mismatches, hardly depends on how far off the reference is."""
        rates = [len(re.findall("[ID]", read.cigarstring or "")) / (read.reference_length or 1) for read in self.reads]
        return median(rates or [0])

    def within(self, max_gap_rate: float) -> bool:
        return self.gap_rate - 2 / self.length <= max_gap_rate  # In a short amplicon every read may have a true indel.

    def without_moves(self) -> int:
        """How many of `reads` have no move table that fits them."""
        return sum(not any(dwell_times(read)) for read in self.reads)

    def unknown_kind(self) -> str | None:
        """What the header says the reads are, if no model is for such reads."""
        if any(each.name.startswith("rna") for each in self.basecallers):
            return "RNA reads"
        subreads = any("READTYPE=SUBREAD" in group.get("DS", "") for group in self.groups)
        return "PacBio subreads (CLR)" if subreads else None

    def instruments(self) -> list[str]:
        """PacBio's, by their model or by the names of their movies."""
        clues = [group.get(key, "") for group in self.groups for key in ("PM", "PU")]
        clues += [read.query_name or "" for read in self.reads]
        return [name for name, clue in _INSTRUMENTS.items() if any(re.fullmatch(clue, each, re.I) for each in clues)]

    def stated_platforms(self) -> dict[str, str]:
        """Each platform that the header names, and its word for it."""
        stated = {
            platform: group["PL"]
            for group in self.groups
            for platform, pattern in _HEADER_PLATFORMS.items()
            if re.fullmatch(pattern, group.get("PL", ""), re.IGNORECASE)
        }
        # Pipelines often write PL:ILLUMINA whatever the reads are.
        return {} if list(stated) == ["illumina"] and self.length > 2 * _SHORT_READ else stated

    def platform(self) -> tuple[str, str]:
        """And the reason for it."""
        stated = self.stated_platforms()
        if len(stated) > 1:
            raise DeluneError(
                f"{self.alignments.path}: its read groups are from {' and '.join(stated.values())}. "
                "Call each platform's reads on their own, or give --platform."
            )
        for platform, value in stated.items():
            return platform, f"the header says PL:{value}"
        if self.basecallers:
            return "ont", "the header names an Oxford Nanopore basecaller"
        if not self.reads:
            return "ont", "there are no reads to judge by"
        first = self.reads[0]
        for platform, pattern in _READ_NAMES.items():
            if re.fullmatch(pattern, first.query_name or ""):
                return platform, f"the read names are {_MAKERS[platform]}'s"
        if first.is_paired or (self.length <= _SHORT_READ and self.gap_rate <= _HIFI_GAP_RATE):
            return "illumina", "the reads are paired" if first.is_paired else "the reads are short and accurate"
        if self.gap_rate <= _HIFI_GAP_RATE:
            return "hifi", "the reads are long and have few indels"
        return "ont", "the reads are unpaired and have many indels"
