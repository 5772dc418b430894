"""Which passing calls differ between Clair3 and Delune, and why. docs/clair3.md describes each cause."""

import sys
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import pysam

from delune.calling.plan import Job
from delune.models.seam import Haplotags
from delune.stages.full_alignment import call_again
from delune.stages.phase import phase
from delune.stages.pileup import call_pileup, read_window
from delune.variants.sites import Site, called_genotype

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from clair3_golden import clair3_haplotags

PASSING = 2.01
_Edit = tuple[str, int, str, str]


class Call(NamedTuple):
    contig: str
    start: int
    alleles: tuple[str, ...]
    genotype: tuple[int, ...]
    quality: float
    depth: int
    support: tuple[int, ...]

    @property
    def end(self) -> int:
        return self.start + len(self.alleles[0])

    @property
    def passes(self) -> bool:
        return any(self.genotype) and self.quality >= PASSING

    @property
    def outcome(self) -> list[str] | None:
        return [self.alleles[0], *sorted(self.alleles[allele] for allele in self.genotype)] if self.passes else None


def read_calls(path: Path) -> list[Call]:
    with pysam.VariantFile(str(path)) as vcf:
        records: list[Any] = list(vcf)
    return [
        Call(
            *(record.contig, record.start, tuple(allele.upper() for allele in record.alleles), record.samples[0]["GT"]),
            *(round(record.qual, 2), record.samples[0]["DP"], record.samples[0]["AD"]),
        )
        for record in records
    ]


def differing(theirs: list[Call], ours: list[Call], fasta: Path) -> tuple[int, list[Call]]:
    """How many calls pass in either, and those whose alleles the other lacks or has in another number."""
    with pysam.FastaFile(str(fasta)) as reference:
        sides = [[(call, _edits(call, reference)) for call in calls if call.passes] for calls in (theirs, ours)]
    totals: list[Counter[_Edit]] = [Counter(edit for _, edits in side for edit in edits) for side in sides]
    lost, gained = (
        [call for call, edits in side if any(totals[0][edit] != totals[1][edit] for edit in edits)] for side in sides
    )
    covered = {(call.contig, at) for call in lost for at in range(call.start, call.end)}
    gained = [call for call in gained if all((call.contig, at) not in covered for at in range(call.start, call.end))]
    return len(sides[0]) + len(gained), lost + gained


def _edits(call: Call, reference: pysam.FastaFile) -> list[_Edit]:
    """Each copy of each SNP and left-aligned indel, however the record spells them."""
    edits = []
    for allele in filter(None, call.genotype):
        start, ref, alt = call.start, call.alleles[0], call.alleles[allele]
        while ref and alt and ref[-1] == alt[-1]:
            ref, alt = ref[:-1], alt[:-1]
        while ref and alt:
            edits += [(call.contig, start, ref[0], alt[0])] * (ref[0] != alt[0])
            start, ref, alt = start + 1, ref[1:], alt[1:]
        while start and (before := reference.fetch(call.contig, start - 1, start).upper()) == (ref + alt)[-1:]:
            start, ref, alt = start - 1, (before + ref)[:-1], (before + alt)[:-1]
        edits += [(call.contig, start, ref, alt)] * bool(ref + alt)
    return edits


@dataclass(frozen=True)
class Tracer:
    """Compares each stage's calls, position by position, as they were before any became a record."""

    job: Job
    clair3: Path  # its output folder

    @cached_property
    def _theirs(self) -> list[dict[tuple[str, int], Call]]:
        paths = (self.clair3 / f"{stage}.vcf.gz" for stage in ("pileup", "full_alignment"))
        return [{call[:2]: call for call in read_calls(path)} if path.exists() else {} for path in paths]

    @cached_property
    def _ours(self) -> tuple[dict[tuple[str, int], Call], dict[tuple[str, int], Any]]:
        """The variants, and the origin and rows of each site that was called again."""
        job, variants, rows = self.job, {}, {}
        for window in job.plan.windows:
            first = read_window(job.alignments, job.reference, job.model, window, job.plan)
            calls, snps, evidence = call_pileup(*first, job.model, job.plan)
            owned = range(window.start - calls.origin, window.end - calls.origin)
            for site in call_again(calls, evidence, phase(snps), job.model).variants:
                if site.start in owned:
                    variants[window.contig, calls.origin + site.start] = _call(window.contig, calls.origin, site)
            for each in (each for each in evidence if each.position in owned):
                rows[window.contig, calls.origin + each.position] = calls.origin, each
        return variants, rows

    def cause(self, call: Call) -> str:
        """That of the first position in the record whose call differs."""
        causes = (self._cause_at((call.contig, at)) for at in range(call.start, call.end))
        return next(filter(None, causes), "overlaps")

    def _cause_at(self, place: tuple[str, int]) -> str | None:
        (first, second), (variants, rows) = self._theirs, self._ours
        theirs, ours = second.get(place) or first.get(place), variants.get(place)
        if self.job.model.platform == "illumina" and second:
            return "realignment" if any((place[0], place[1] + step) in second for step in range(-999, 1000)) else None
        if (theirs and theirs.outcome) == (ours and ours.outcome):
            return None
        if theirs is None:
            return "edges" if self._near_edge(*place) else "untraced"
        if (place in second) != (place in rows):
            return "cut-offs"
        if cause := _decoder_cause(theirs, ours):
            return cause
        if place not in rows:
            return "untraced"
        origin, site = rows[place]
        if site.alleles.depth != theirs.depth:
            return "other reads"
        retagged = self._with_their_phasing(place[0], origin, site)
        if (retagged and retagged.outcome) == theirs.outcome or _decoder_cause(theirs, retagged):
            return "phasing"
        return "rows" if len(site.molecules) == self.job.model.stages["full_alignment"]["rows"] else "untraced"

    def _near_edge(self, contig: str, position: int) -> bool:
        reads = self.job.alignments.file.fetch(contig, max(0, position - 17), position + 19)
        spans = [(read.reference_start, read.reference_end or 0) for read in reads if not read.flag & 3844]
        return not all(any(start <= at < end for start, end in spans) for at in range(position - 17, position + 19))

    @cached_property
    def _their_tags(self) -> dict[str, Haplotags]:
        """For each contig: Clair3's phased SNPs, through its own rule for tagging reads."""
        tags = {}
        for path in self.clair3.glob("tmp/phase_output/phase_vcf/phased_*.vcf.gz"):
            contig = path.name.removeprefix("phased_").removesuffix(".vcf.gz")
            with pysam.VariantFile(str(path)) as vcf, pysam.FastaFile(str(self.job.reference.path)) as fasta:
                calls: list[Any] = [(record, record.samples[0]) for record in vcf if record.samples[0].phased]
                snps = [(snp.start, snp.alts[0], call["GT"] == (0, 1), call["PS"]) for snp, call in calls]
                reads = [read for read in self.job.alignments.file.fetch(contig) if not read.flag & 3844]
                tags[contig] = clair3_haplotags(reads, snps, partial(fasta.fetch, contig))
        return tags

    def _with_their_phasing(self, contig: str, origin: int, site: Any) -> Call | None:
        found = self.job.model.full_alignment.call([site], self._their_tags.get(contig, Haplotags.none())).variants
        return _call(contig, origin, found[0]) if found else None


def _call(contig: str, origin: int, site: Site) -> Call:
    fields = tuple(site.alleles), called_genotype(site), site.quality or 0, site.depth, tuple(site.support)
    return Call(contig, origin + site.start, *fields)


def _decoder_cause(theirs: Call, ours: Call | None) -> str | None:
    """Where both scored the same outcome, and only spelt it with other alleles."""
    if ours and any(len(allele) - len(ours.alleles[0]) == 50 for allele in ours.alleles):
        return "insertion of 50"
    if ours is None or abs(ours.quality - theirs.quality) > 0.05:
        return None
    if list(map(len, theirs.alleles[1:])) == [1, len(theirs.alleles[0])] and theirs.support[1] == 0:
        return "unseen base"
    return "ties" if sorted(ours.support) == sorted(theirs.support) else None
