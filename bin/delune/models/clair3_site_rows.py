"""Gathering each site's rows and allele list for the full-alignment network, as the batches of reads go by."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASES
from delune.models.alignment_rows import (
    ABSENT,
    REFERENCE,
    ROW_CHANNELS,
    SUPPORT,
    UNKNOWN_BASE,
    draw_rows,
    rows_per_site,
)
from delune.models.clair3_alleles import AlleleList, inserted_sequence, list_alleles
from delune.models.pileup_tensor import WIDTH
from delune.reads.batch import Reads

DRAWN_ROWS = 50_000  # About this many are drawn at a time, so that memory does not grow with depth.

# What a read shows at a site: its base as `draw_rows` gives it, the length deleted after it, and the bases inserted.
_Event = tuple[int, int, str]


class RowRules(NamedTuple):
    limit: int
    dwell: bool
    mpileup: bool  # Clair3 builds Illumina's tensors from `samtools mpileup`, by slightly different rules.
    longest_indel: int


class SiteRows(NamedTuple):
    """The reads at one site, in BAM order. `alleles` counts every read, and not only those that have a row."""

    position: int
    alleles: AlleleList
    molecules: np.ndarray
    cells: np.ndarray  # int8 (read, 33, 8 or 9), lacking only the haplotype


def gather_rows(
    batches: Iterable[Reads], reference: np.ndarray, positions: np.ndarray, rules: RowRules
) -> list[SiteRows]:
    totals = np.zeros(len(positions), np.int64)
    for reads in batches if rules.mpileup else ():
        totals += rows_per_site(reads, positions)
    tallies = [_Tally(rules, total) for total in totals.tolist()]
    for reads in batches:
        offsets = np.append(0, np.cumsum(rows_per_site(reads, positions)))
        cuts = [0, *(np.flatnonzero(np.diff(offsets[:-1] // DRAWN_ROWS)) + 1), len(positions)]
        for first, last in pairwise(cuts):
            bounds = offsets[first : last + 1] - offsets[first]
            molecules, cells, centres = draw_rows(
                reads, reference, positions[first:last], bounds, rules.dwell, rules.mpileup
            )
            events = [
                (base, deleted, inserted_sequence(reads.bases.values, offset, length) if length else "")
                for base, deleted, length, offset in zip(*centres.T.tolist())
            ]
            for tally, (start, end) in zip(tallies[first:last], pairwise(bounds.tolist())):
                if start < end:
                    tally.add(molecules[start:end], cells[start:end], events[start:end])
    return [tally.finish(reference, position) for tally, position in zip(tallies, positions.tolist())]


def fill_rows(cells: np.ndarray, channel: int, values: np.ndarray) -> None:
    cells[:, :, channel] = values[:, None] * (cells[:, :, REFERENCE] != 0)


class _Tally:
    """One site: counts of all reads, and the rows of at most `rules.limit`. `mpileup` needs their `total` ahead."""

    def __init__(self, rules: RowRules, total: int) -> None:
        self.rules, self.total, self.seen = rules, total, 0
        self.counts: Counter[_Event] = Counter()
        self.events: list[_Event] = []
        self.molecules = np.empty(0, np.int64)
        self.cells = np.empty((0, WIDTH, ROW_CHANNELS + rules.dwell), np.int8)

    def add(self, molecules: np.ndarray, cells: np.ndarray, events: list[_Event]) -> None:
        held, limit = len(self.events), self.rules.limit
        self.counts.update(events)
        self.molecules, self.cells = np.concatenate([self.molecules, molecules]), np.concatenate([self.cells, cells])
        self.events += events
        if self.total > limit:
            new = _seeded_sample(self.total, limit) - self.seen
            self._keep(np.append(np.arange(held), held + new[(new >= 0) & (new < len(events))]))
        elif len(self.events) > limit:
            # The lowest hashes are a fair sample that depends on neither the batches nor the other sites.
            self._keep(np.sort(np.argsort(self.molecules, kind="stable")[:limit]))
        self.seen += len(events)

    def _keep(self, rows: np.ndarray) -> None:
        self.molecules, self.cells = self.molecules[rows], self.cells[rows]
        self.events = [self.events[row] for row in rows.tolist()]

    def finish(self, reference: np.ndarray, position: int) -> SiteRows:
        mpileup, own = self.rules.mpileup, chr(reference[position])
        bases: Counter[str] = Counter()
        insertions: Counter[str] = Counter()
        anchored: Counter[str] = Counter()
        deletions: Counter[int] = Counter()
        counted_in: dict[_Event, tuple[Counter, str | int]] = {}  # where an event's supporting reads are counted
        depth = 0
        for event, reads in self.counts.items():
            base, deleted, inserted = event
            letter = BASES[base] if 0 <= base < len(BASES) else ""
            depth += reads * (base not in (ABSENT, UNKNOWN_BASE))
            counters: list[tuple[Counter, str | int]] = []
            if inserted:
                counters.append(
                    (anchored, letter + inserted) if mpileup and letter not in own else (insertions, inserted)
                )
            if deleted:
                counters.append((deletions, deleted))
            if letter and not (mpileup and counters):
                counters.append((bases, letter))
            for counter, key in counters:
                counter[key] += reads
            if letter and (letter != own or inserted or deleted):
                counted_in[event] = counters[0]
        alleles = list_alleles(reference, position, depth, bases, insertions, deletions, self.rules.longest_indel)
        if mpileup:
            alleles = alleles._replace(reference_reads=bases[own], anchored_insertions=dict(sorted(anchored.items())))
        supports = {
            event: int(100 * (counter[key] / depth)) if mpileup else 100 * counter[key] // depth
            for event, (counter, key) in counted_in.items()
        }
        fill_rows(self.cells, SUPPORT, np.array([supports.get(event, 0) for event in self.events], np.int8))
        return SiteRows(position, alleles, self.molecules, self.cells)


@lru_cache(1024)
def _seeded_sample(total: int, size: int) -> np.ndarray:
    """The reads that Clair3 keeps of too many Illumina reads."""
    return np.sort(Random(0).sample(range(total), size))
