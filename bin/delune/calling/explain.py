"""Why a position was or was not called, in words."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from delune.calling.plan import Job
from delune.calling.trace import Trace, trace_window
from delune.errors import DeluneError
from delune.genome.reference import Reference, name_hint
from delune.genome.windows import MARGIN
from delune.models.seam import Haplotags
from delune.reads.counts import depths
from delune.reads.witnesses import COUNTED, OWN_PRIMER, SAME_MOLECULE, Allele, Witnesses
from delune.variants.filters import FILTERS
from delune.variants.sites import Site, called_genotype

_MAX_ROWS = 8
_MAX_BASES = 24  # A longer allele is shortened.
_REASONS = {
    "low_mapping_quality": "have a mapping quality below {min_mq} (see --min-mq)",
    "duplicate": "are flagged as duplicates (amplicon reads should not be marked so)",
    "secondary": "are secondary alignments",
    "supplementary": "are supplementary alignments",
    "failed_qc": "are flagged as failing quality control",
    "improper_pair": "are not flagged as properly paired",
    OWN_PRIMER: "have it in their own primer",
    SAME_MOLECULE: "overlap a mate, or another alignment of their molecule, that speaks for them",
}


class Finding(NamedTuple):
    stage: str
    text: str
    final: bool = False  # Whether the allele got no further.


def parse_position(text: str, reference: Reference) -> tuple[str, int]:
    """From `contig:position`, counted from 1 as IGV and VCF do, to the contig and a position counted from 0."""
    contig, _, digits = text.strip().rpartition(":")
    if not contig or not re.fullmatch(r"\d[\d,]*", digits):
        raise DeluneError(f"{text}: not a position. Give a contig and one base, such as chr1:1,234,567.")
    if contig not in reference.lengths:
        hint = name_hint(contig, reference.lengths)
        raise DeluneError(f"{text}: contig {contig} is not in {reference.path.name} ({hint}). Give one that is.")
    position, length = int(digits.replace(",", "")), reference.lengths[contig]
    if not 1 <= position <= length:
        raise DeluneError(f"{text}: not on the contig. Give a position from 1 to {length:,}.")
    return contig, position - 1


class Explanation:
    """It follows one allele: the most conspicuous one at the position, other than the reference's."""

    def __init__(self, job: Job, contig: str, position: int) -> None:
        self.job, self.contig, self.position = job, contig, position
        self.witnesses = Witnesses(job.alignments, job.reference, job.model.read_filter, contig, position)
        self.aligned_to = job.alignments.file.get_tid(contig) >= 0
        self.seen = self.witnesses.by_fate() if self.aligned_to else {COUNTED: Counter()}
        totals = Counter[Allele]()
        for (allele, _), reads in sum(self.seen.values(), Counter[tuple[Allele, int]]()).items():
            totals[allele] += reads
        self.totals = totals
        self.alleles = [allele for allele, _ in totals.most_common() if allele.alt not in (allele.ref, "N")]
        # Indels near the position are mostly noise, and it was more likely a substitution that drew the user's eye.
        self.alleles.sort(key=lambda allele: -totals[allele] * (1 + (len(allele.ref) == len(allele.alt))))
        self.anchor = self.alleles[0].position if self.alleles else position
        # A record may belong to the window before, where its site starts.
        near = [
            w for w in job.plan.windows if w.contig == contig and w.start <= position and self.anchor - MARGIN < w.end
        ]
        traces = {window: trace_window(job, window) for window in near}
        self.trace = next((trace for w, trace in traces.items() if w.start <= self.anchor < w.end), None)
        self.records = [line.split("\t") for trace in traces.values() for line in trace.records.splitlines()]

    def lines(self, list_reads: bool) -> Iterator[str]:
        findings, records = list(self._findings()), self._records_here()
        yield f"{self.contig}:{self.position + 1:,} in {self.job.plan.sample}"
        yield from ("", self._verdict(findings, records), "")
        yield from _table(self._allele_rows())
        yield ""
        yield from _table([[finding.stage, finding.text] for finding in findings])
        if records:
            yield from ("", *map("\t".join, records))
        if list_reads and self.aligned_to:
            yield from ("", "read\tflags\tmapping_quality\tfate\talleles")
            for *fields, alleles in self.witnesses.each_read():
                yield "\t".join([*map(str, fields), ", ".join(map(_name, alleles))])

    def _reads(self, fate: str, allele: Allele) -> int:
        return self.seen[fate][allele, 0] + self.seen[fate][allele, 1]

    def _allele_rows(self) -> list[list[str]]:
        haplotags, sides = (
            self.trace.haplotags if self.trace else Haplotags.none(),
            [Counter[tuple[Allele, int]]() for _ in range(2)],
        )
        for reads in self.witnesses.counted() if len(haplotags.molecules) else ():
            log_odds = haplotags.at_sites(reads.molecules, np.zeros(len(reads.molecules), np.int64))
            sides[0] += self.witnesses.shown(reads, log_odds > 0)
            sides[1] += self.witnesses.shown(reads, log_odds < 0)
        rows = [["allele", "counted", "forward", "reverse", "haplotype A", "haplotype B", "not counted"]]
        for allele in [self.witnesses.reference_allele, *self.alleles[:_MAX_ROWS]]:
            strands = [self.seen[COUNTED][allele, strand] for strand in (0, 1)]
            numbers = [sum(strands), *strands, *(side[allele, 0] + side[allele, 1] for side in sides)]
            dropped = [(self._reads(fate, allele), fate.replace("_", " ")) for fate in self.seen if fate != COUNTED]
            reasons = ", ".join(f"{reads:,} {reason}" for reads, reason in dropped if reads)
            rows.append([_name(allele), *(f"{number:,}" for number in numbers), reasons or "0"])
        return rows

    def _findings(self) -> Iterator[Finding]:
        regions, trace = self.job.plan.regions, self.trace
        if regions is not None and not len(regions.within(self.contig, self.anchor, self.anchor + 1)):
            text = f"A record would start at {self.anchor + 1:,}, outside the regions or sites that were asked for."
            yield Finding("Regions", text, True)
            return
        if self.job.plan.ploidy.lacks(self.contig):
            yield Finding("Ploidy", f"By --sex, the sample has no {self.contig}.", True)
            return
        yield from self._read_findings()
        if trace is None or trace.pileup is None or not self.alleles or not self._reads(COUNTED, self.alleles[0]):
            return
        yield from self._first_stage(trace)
        yield from self._second_stage(trace)

    def _read_findings(self) -> Iterator[Finding]:
        if self.witnesses.reference_allele.ref == "N":
            yield Finding("Reference", "The reference has N here, where nothing is called.", True)
        if self.aligned_to and (clipped := self.witnesses.clipped()):
            text = f"{clipped:,} reads are clipped short of it. Clipped bases never make a candidate."
            yield Finding("Clips", text, not self.alleles)
        if not self.alleles:
            text = "No read differs from the reference here." if self.totals else "No read has a base aligned here."
            yield Finding("Reads", text, True)
            return
        allele, filters = self.alleles[0], self.job.model.read_filter
        counted, total = self._reads(COUNTED, allele), self.totals[allele]
        reasons = [
            f" {reads:,} {_REASONS[fate].format(min_mq=filters.min_mq)}."
            for fate in self.seen
            if fate != COUNTED and (reads := self._reads(fate, allele))
        ]
        text = f"{_name(allele)} is counted in {counted:,} of the {total:,} reads that show it.{''.join(reasons)}"
        yield Finding("Reads", text, 2 * counted < total)
        if abs(len(allele.alt) - len(allele.ref)) > (longest := self.job.model.longest_indel):
            yield Finding("Length", f"Indels of over {longest} bases are beyond this model.", True)

    def _first_stage(self, trace: Trace) -> Iterator[Finding]:
        assert trace.pileup is not None and trace.first is not None
        allele, at, rule = self.alleles[0], self.anchor - trace.origin, self.job.model.candidates
        depth = int(depths(trace.pileup.counts, np.array([at]))[0])
        share = f"{self._reads(COUNTED, allele) / max(1, depth):.1%} of a depth of {depth:,}"
        if at not in trace.pileup.candidates:
            least = rule.snp_min_af if len(allele.ref) == len(allele.alt) else rule.indel_min_af
            needs = f"{least:.1%} (see --min-af)"
            if self._reads(COUNTED, allele) >= least * depth:
                needs = f"{rule.min_reads} or more reads and a depth of {rule.min_depth}"
            yield Finding("Candidate", f"It is no candidate: it has {share}, and needs {needs}.", True)
            return
        yield Finding("Candidate", f"It is a candidate, with {share}.")
        index = int(np.searchsorted(trace.pileup.candidates, at))
        site, again = trace.first.variants.get(index), trace.routed is not None and trace.routed[index]
        called = f"The first stage called {_genotype(site)}, with confidence {trace.first.confidence[index]:.0f}"
        then = "and passed it on" if again else "and was sure enough not to pass it on"
        text = f"{called}." if self.job.plan.pileup_only else f"{called}, {then}."
        yield Finding("Pileup", text + self._minor(depth) * (site is None and not again), site is None and not again)

    def _second_stage(self, trace: Trace) -> Iterator[Finding]:
        second, origin = trace.second, trace.origin
        for index in self._loci() if second else ():
            assert second is not None
            start, end = second.spans[index].tolist()
            site = next((site for site in second.variants if start <= site.start < end), None)
            text = f"Over {origin + start + 1:,}-{origin + end:,}, the second stage called {_genotype(site)}"
            text += "." if second.confidence is None else f", with confidence {second.confidence[index]:.0f}."
            if site:
                support = zip(_spellings(site), site.support)
                text += f" Reads that fit each allele best: {', '.join(f'{a} {n:,}' for a, n in support)}."
            yield Finding("Full alignment", text, site is None)

    def _minor(self, depth: int) -> str:
        minor = self._reads(COUNTED, self.alleles[0]) < 0.2 * depth
        return " Delune calls germline genotypes, and so no allele that only a small share of reads has." * minor

    def _loci(self) -> list[int]:
        if self.trace is None or self.trace.second is None:
            return []
        spans = self.trace.second.spans + self.trace.origin
        return np.flatnonzero((spans[:, 0] <= self.anchor) & (self.anchor < spans[:, 1])).tolist()

    def _records_here(self) -> list[list[str]]:
        """Those over the position or the allele, and those that may spell the same change in another way."""
        spans = [(self.anchor, self.anchor + 1), (self.position, self.position + 1)]
        if self.trace and self.trace.second:
            spans += (self.trace.second.spans[self._loci()] + self.trace.origin).tolist()
        return [record for record in self.records if any(_overlaps(record, *span) for span in spans)]

    def _verdict(self, findings: list[Finding], records: list[list[str]]) -> str:
        here = [record for record in records if _overlaps(record, min(self.anchor, self.position), self.position + 1)]
        cause = next((finding.text for finding in findings if finding.final), None)
        if not here and (cause or not records):
            return f"Not in the VCF. {cause or findings[-1].text}"
        calls = " and ".join(map(self._record_in_words, here or records))
        return f"In the VCF as {calls}." if here else f"Not in the VCF at this position, but judged along with {calls}."

    def _record_in_words(self, record: list[str]) -> str:
        call = f"{int(record[1]):,} {_short(record[3])}>{','.join(map(_short, record[4].split(',')))}"
        reasons = [name if name == "PASS" else f"{name}: {FILTERS.get(name, '')}" for name in record[6].split(";")]
        return f"{call}, {record[9].split(':')[0]} ({'; '.join(reasons).format(min_qual=self.job.plan.min_qual)})"


def _overlaps(record: list[str], start: int, end: int) -> bool:
    return int(record[1]) - 1 < end and start < int(record[1]) - 1 + len(record[3])


def _short(bases: str) -> str:
    return bases if len(bases) <= _MAX_BASES else f"{bases[:10]}...({len(bases)} bases)"


def _name(allele: Allele) -> str:
    change = f"{allele.ref} (reference)" if allele.ref == allele.alt else f"{_short(allele.ref)}>{_short(allele.alt)}"
    return f"{allele.position + 1:,} {change}"


def _spellings(site: Site) -> list[str]:
    """The alleles, without the ending that they share."""
    alleles = list(site.alleles)
    while min(map(len, alleles)) > 1 and len({allele[-1] for allele in alleles}) == 1:
        alleles = [allele[:-1] for allele in alleles]
    return list(map(_short, alleles))


def _genotype(site: Site | None) -> str:
    if site is None or called_genotype(site) == (0, 0):
        return "the reference"
    spelt = _spellings(site)
    return f"{'/'.join(spelt[allele] for allele in called_genotype(site))} where the reference has {spelt[0]}"


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
