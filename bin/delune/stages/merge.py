"""The last stage: the windows' parts become whole files, contig by contig, as they arrive."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from delune.genome.reference import Reference
from delune.genome.regions import complement, holding, union
from delune.stages.haplotags import WindowTags
from delune.stages.phase_sets import PhaseJoiner, final_tags, renamed
from delune.stages.settings import Settings
from delune.stages.window_records import WindowRecords
from delune.variants.blocks import uncovered_line
from delune.variants.genotyping import question, unanswered
from delune.variants.vcf import no_call_line

Write = Callable[[bytes], object]


class Outputs(NamedTuple):
    """Where each output goes, if it is wanted."""

    vcf: Write
    first_stage: Write | None = None
    gvcf: Write | None = None
    mask: Write | None = None
    haplotags: Callable[[WindowTags], object] | None = None


def merge(parts: Iterable[WindowRecords], reference: Reference, settings: Settings, outputs: Outputs) -> None:
    """`parts` are in the reference's order. A contig without any is still in the gVCF, the mask and the sites."""
    groups = groupby(parts, lambda part: part.window.contig)
    following, own = next(groups, (None, iter(())))
    for contig in reference.lengths:
        if contig == following:
            _merge_contig(contig, own, reference, settings, outputs)
            following, own = next(groups, (None, iter(())))
        elif outputs.gvcf or outputs.mask or settings.sites:
            _merge_contig(contig, (), reference, settings, outputs)
            outputs.vcf("".join(_unread_sites(contig, reference.lengths[contig], settings)).encode())


def _merge_contig(
    contig: str, parts: Iterable[WindowRecords], reference: Reference, settings: Settings, outputs: Outputs
) -> None:
    joiner, length, called = PhaseJoiner(), reference.lengths[contig], []
    vcf, first_stage = _Records(outputs.vcf, overlapping=settings.sites is not None), _Records(outputs.first_stage)
    gvcf = _Blocks(outputs.gvcf, contig, reference, settings) if outputs.gvcf else None
    for part in parts:
        if (phase := part.phase) is not None:
            names = joiner.names(phase)
            part = part._replace(text=renamed(part.text, names), gvcf=renamed(part.gvcf, names))
            if outputs.haplotags:
                outputs.haplotags(final_tags(part.window, phase.haplotags, names))
        vcf.add(part.text)
        first_stage.add(part.first_stage)
        called.append(part.called)
        if gvcf:
            gvcf.add(part.gvcf)
    if gvcf:
        gvcf.fill_to(length)
    if outputs.mask:
        masked = complement(union(np.concatenate(called)), 0, length).tolist() if called else [(0, length)]
        outputs.mask("".join([f"{contig}\t{start}\t{end}\n" for start, end in masked]).encode())


def _unread_sites(contig: str, length: int, settings: Settings) -> Iterator[str]:
    for listed in settings.sites.within(contig, 0, length) if settings.sites else ():
        haploid = holding(settings.ploidy.haploid_within(contig, 0, length), np.array([listed.start]))[0]
        site, call = unanswered(question(listed, 0, "", None, settings.longest_indel).site, haploid)
        yield no_call_line(contig, 0, site, call, settings.diploid_gt, listed.name)


def _span(line: bytes) -> tuple[int, int]:
    _, position, _, ref, _, _, _, info, _ = line.split(b"\t", 8)
    start = int(position) - 1
    return start, int(info[4:]) if info.startswith(b"END=") else start + len(ref)


def _first_line(lines: bytes) -> bytes:
    return lines[: lines.find(b"\n") + 1]


def _last_line(lines: bytes) -> bytes:
    return lines[lines.rfind(b"\n", 0, -1) + 1 :]


class _Records:
    """Two windows may call a locus across their edge differently. The earlier one's record then stands."""

    def __init__(self, write: Write | None, overlapping: bool = False) -> None:
        self.write, self.overlapping, self.done = write, overlapping, 0

    def add(self, lines: bytes) -> None:
        while lines and not self.overlapping and _span(_first_line(lines))[0] < self.done:
            lines = lines[len(_first_line(lines)) :]
        if lines and self.write:
            self.write(lines)
            self.done = _span(_last_line(lines))[1]


class _Blocks:
    """A contig's gVCF, with each base once: it trims what a record from the window before covers, and fills gaps."""

    def __init__(self, write: Write, contig: str, reference: Reference, settings: Settings) -> None:
        self.write, self.contig, self.reference, self.settings, self.done = write, contig, reference, settings, 0

    def add(self, lines: bytes) -> None:
        while lines and (span := _span(line := _first_line(lines)))[0] < self.done:
            lines = lines[len(line) :]
            if span[1] > self.done and b"\tEND=" in line:
                start = b"%d\t.\t%b" % (self.done + 1, self._base(self.done).encode())
                lines = b"\t".join([self.contig.encode(), start, line.split(b"\t", 4)[4]]) + lines
        if lines:
            self.fill_to(_span(_first_line(lines))[0])
            self.write(lines)
            self.done = _span(_last_line(lines))[1]

    def fill_to(self, end: int) -> None:
        for start, stop in self.settings.targets(self.contig, self.done, end).tolist() if self.done < end else ():
            self.write(uncovered_line(self.contig, start, stop, self._base(start), self.settings.haploid_gvcf))

    def _base(self, position: int) -> str:
        return self.reference.fetch(self.contig, position, position + 1)
