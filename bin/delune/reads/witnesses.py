"""What every alignment shows at one position, whether or not it is counted: the view that a genome browser gives."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from delune.genome.reference import Reference
from delune.genome.sequence import BASE_INDEX, BASES, decode, encode, repeat_tract
from delune.genome.windows import Window
from delune.ragged import Ragged, from_strings, hash_rows
from delune.reads.alignments import Alignments, ReadFilter, SpanReads
from delune.reads.batch import Reads
from delune.reads.counts import ALIGNED, LENGTH, NEXT, SEQUENCE, Counts, count_reads
from delune.reads.decoding import FATES, KEPT, fate

COUNTED, OWN_PRIMER, SAME_MOLECULE = "counted", "own_primer", "same_molecule"
_REACH = 1000  # A deletion is seen from this far inside it.
_EVERY_READ = ReadFilter(min_mq=0, dropped_flags=4, once_per_molecule=False)


class Allele(NamedTuple):
    """As the aligner spelt it. An indel is at its anchor, and the reference's base has `alt` equal to `ref`."""

    position: int  # 0-based, on the contig
    ref: str
    alt: str


class Witnesses:
    """An indel is shown if it touches the position's repeat tract, since aligners place it anywhere there."""

    def __init__(
        self, alignments: Alignments, reference: Reference, filters: ReadFilter, contig: str, position: int
    ) -> None:
        self._alignments, self._filters, self.position = alignments, filters, position
        self._span = Window(contig, max(0, position - _REACH), min(reference.lengths[contig], position + _REACH))
        self._bases = encode(reference.fetch(*self._span))
        start, end, _ = repeat_tract(self._bases, position - self._span.start)
        self.tract = (self._span.start + start, self._span.start + end)
        base = chr(self._bases[position - self._span.start])
        self.reference_allele = Allele(position, base, base)

    def counted(self) -> SpanReads:
        return SpanReads(self._alignments, self._span, self._filters)

    def _trimmed(self) -> SpanReads:
        return SpanReads(self._alignments, self._span, replace(self._filters, once_per_molecule=False))

    def shown(self, reads: Reads, chosen: np.ndarray) -> Counter[tuple[Allele, int]]:
        """The chosen reads with each allele on each strand."""
        if not chosen.any():
            return Counter()
        counts = count_reads([reads._replace(begins=np.where(chosen, reads.begins, reads.ends))], self._bases)
        return +Counter({(allele, strand): int(n[strand]) for allele, n in self._alleles(counts) for strand in (0, 1)})

    def _alleles(self, counts: Counts) -> Iterator[tuple[Allele, np.ndarray]]:
        origin, (position, base, _) = self._span.start, self.reference_allele
        table = counts.table[position - origin]
        yield self.reference_allele, table[:, ALIGNED] - table[:, :4].sum(axis=1)
        for index, letter in enumerate(BASES):
            yield Allele(position, base, "N" if index == BASE_INDEX[ord(base)] & 3 else letter), table[:, index]
        for anchor in np.flatnonzero(counts.first_indel[: self.tract[1] - origin] >= 0).tolist():
            row = counts.first_indel[anchor]
            while row >= 0:
                length, offset, following = counts.indels[row, [LENGTH, SEQUENCE, NEXT]].tolist()
                ref = decode(self._bases[anchor : anchor + 1 + max(0, -length)])
                if origin + anchor + max(1, -length) >= self.tract[0]:
                    alt = ref[0] + decode(counts.inserted[offset : offset + max(0, length)])
                    yield Allele(origin + anchor, ref, alt), counts.indels[row, :2]
                row = following

    def _every_read(self) -> Iterator[tuple[Reads, np.ndarray]]:
        """Batches without any filter, and what the run's filters make of each read."""
        rules = self._filters.rules(self._span)
        for reads in SpanReads(replace(self._alignments, primers=None), self._span, _EVERY_READ):
            pairs = zip(reads.flags.tolist(), reads.mapping_qualities.tolist())
            yield reads, np.array([fate(rules, flag, quality, 1) for flag, quality in pairs], np.int64)

    def by_fate(self) -> dict[str, Counter[tuple[Allele, int]]]:
        """For COUNTED, and for each reason not to count a read here, the alleles on each strand."""
        seen: defaultdict[str, Counter[tuple[Allele, int]]] = defaultdict(Counter)
        for reads, fates in self._every_read():
            for outcome in np.unique(fates).tolist():
                seen[FATES[outcome]] += self.shown(reads, fates == outcome)
        kept = seen.pop(FATES[KEPT], Counter())
        trimmed, counted = (
            sum((self.shown(reads, reads.starts < reads.ends) for reads in batches), Counter[tuple[Allele, int]]())
            for batches in (self._trimmed(), self.counted())
        )
        reasons = seen | {OWN_PRIMER: kept - trimmed, SAME_MOLECULE: trimmed - counted}
        return {COUNTED: counted} | {reason: alleles for reason, alleles in reasons.items() if alleles}

    def clipped(self) -> int:
        """The usable reads whose alignment stops near the position, and whose clipped bases would reach it."""
        at, total = self.position - self._span.start, 0
        for reads in self.counted():
            before, after = reads.starts - at, at + 1 - reads.ends
            total += int(
                ((before > 0) & (before <= reads.clips[:, 0]) | (after > 0) & (after <= reads.clips[:, 1])).sum()
            )
        return total

    def each_read(self) -> Iterator[tuple[str, int, int, str, list[Allele]]]:
        """The name, flags, mapping quality, fate and alleles of each alignment that shows any."""
        names = [read.query_name or "*" for read in self._alignments.fetch(self._span)]
        named = dict(zip(hash_rows(from_strings(names)).tolist(), names))
        usable = zip(_singles(self._trimmed()), _singles(self.counted()))
        for reads, fates in self._every_read():
            for read, outcome in zip(_singles([reads]), fates.tolist()):
                shown, verdict = self._of_one(read), FATES[outcome]
                if outcome == KEPT:
                    trimmed, counted = map(self._of_one, next(usable))
                    verdict = COUNTED if counted else SAME_MOLECULE if trimmed else OWN_PRIMER
                if shown:
                    name = named.get(int(read.molecules[0]), "*")
                    yield name, int(read.flags[0]), int(read.mapping_qualities[0]), verdict, shown

    def _of_one(self, read: Reads) -> list[Allele]:
        near = (read.starts < self.tract[1] - self._span.start) & (read.ends >= self.tract[0] - self._span.start)
        return [allele for allele, _ in self.shown(read, near)]


def _singles(batches: Iterable[Reads]) -> Iterator[Reads]:
    """Each read as a batch of its own, with all that counting needs."""
    columns = ("starts", "ends", "begins", "reverse", "mapping_qualities", "molecules", "flags")
    for reads in batches:
        for at in range(len(reads.starts)):
            yield reads._replace(
                cigars=Ragged(reads.cigars.values, reads.cigars.offsets[at : at + 2]),
                bases=Ragged(reads.bases.values, reads.bases.offsets[at : at + 2]),
                **{name: getattr(reads, name)[at : at + 1] for name in columns},
            )
