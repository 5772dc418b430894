"""The Clair3 paper's full-alignment network, a residual network over one row for each read, behind the seam."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASES
from delune.models.alignment_rows import (
    ABSENT,
    DELETED_BASE,
    HAPLOTYPE,
    REFERENCE,
    ROW_CHANNELS,
    SUPPORT,
    draw_rows,
    rows_per_site,
)
from delune.models.clair3_alleles import AlleleList, inserted_sequence, list_alleles
from delune.models.clair3_decoder import HEAD_SIZES, decode_sites
from delune.models.pileup_tensor import WIDTH
from delune.models.runtime import Predictor
from delune.models.seam import Haplotags, Pileup, SecondCalls
from delune.reads.batch import Reads

ALIGNMENT_INPUT = "alignment"
BATCH_SITES = 16
DRAWN_ROWS = 50_000  # About this many are drawn at a time, so that memory does not grow with depth.
_HAPLOTYPE_CODES = np.array([60, 30, 90], np.int8)  # untagged, 1 and 2


class SiteRows(NamedTuple):
    """The reads at one site, in BAM order. `alleles` counts every read, and not only those that have a row."""

    position: int
    alleles: AlleleList
    molecules: np.ndarray
    cells: np.ndarray  # int8 (read, 33, 8), lacking only the haplotype


class Clair3FullAlignment:
    def __init__(self, predict: Predictor, rows: int = 89) -> None:
        self.predict, self.rows = predict, rows

    def gather(self, pileup: Pileup, routed: np.ndarray, variant: np.ndarray) -> list[SiteRows]:
        reference, positions = pileup.counts.reference, pileup.candidates[routed]
        tallies = [_Tally(self.rows) for _ in positions]
        for reads in pileup.batches:
            _add_batch(reads, reference, positions, tallies)
        return [tally.finish(reference, position) for tally, position in zip(tallies, positions.tolist())]

    def call(self, evidence: list[SiteRows], haplotags: Haplotags) -> SecondCalls:
        heads = np.empty((len(evidence), sum(HEAD_SIZES)), np.float32)
        for start in range(0, len(evidence), BATCH_SITES):
            tensors = alignment_tensors(evidence[start : start + BATCH_SITES], haplotags, self.rows)
            heads[start : start + BATCH_SITES] = self.predict({ALIGNMENT_INPUT: tensors.astype(np.float32)})
        positions = np.array([site.position for site in evidence], np.int64)
        bases = np.array([ord(site.alleles.base) for site in evidence], np.uint8)
        _, variants = decode_sites(heads, bases, positions, lambda index: evidence[index].alleles)
        # The network judges one position. A deletion says nothing of what the other haplotype has beneath it.
        return SecondCalls(np.column_stack([positions, positions + 1]), list(variants.values()))


def alignment_tensors(sites: Sequence[SiteRows], haplotags: Haplotags, rows: int) -> np.ndarray:
    """int8 (site, rows, 33, 8). The reads are in the middle: the untagged, then haplotype 1, then haplotype 2."""
    tensors = np.zeros((len(sites), rows, WIDTH, ROW_CHANNELS), np.int8)
    for tensor, site in zip(tensors, sites):
        log_odds = haplotags.at_sites(site.molecules, np.zeros_like(site.molecules))
        haplotypes = (log_odds > 0) + 2 * (log_odds < 0)
        order = np.argsort(haplotypes, kind="stable")
        cells = tensor[(rows - len(order)) // 2 :][: len(order)]
        cells[:] = site.cells[order]
        _fill_rows(cells, HAPLOTYPE, _HAPLOTYPE_CODES[haplotypes[order]])
    return tensors


def _fill_rows(cells: np.ndarray, channel: int, values: np.ndarray) -> None:
    cells[:, :, channel] = values[:, None] * (cells[:, :, REFERENCE] != 0)


class _Event(NamedTuple):
    """What a read shows at a site."""

    base: int  # an index into BASES, ABSENT or DELETED_BASE
    deleted: int
    inserted: str


class _Tally:
    """One site while the batches go by: counts of all reads, and the rows of at most `limit`."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.counts: Counter[_Event] = Counter()
        self.events: list[_Event] = []
        self.molecules = np.empty(0, np.int64)
        self.cells = np.empty((0, WIDTH, ROW_CHANNELS), np.int8)

    def add(self, molecules: np.ndarray, cells: np.ndarray, events: list[_Event]) -> None:
        self.counts.update(events)
        molecules, events = np.concatenate([self.molecules, molecules]), self.events + events
        # The lowest hashes are a fair sample that depends on neither the batches nor the other sites.
        kept = np.sort(np.argsort(molecules, kind="stable")[: self.limit])
        self.molecules, self.cells = molecules[kept], np.concatenate([self.cells, cells])[kept]
        self.events = [events[row] for row in kept.tolist()]

    def finish(self, reference: np.ndarray, position: int) -> SiteRows:
        bases: Counter[str] = Counter()
        insertions: Counter[str] = Counter()
        deletions: Counter[int] = Counter()
        for event, reads in self.counts.items():
            if event.base not in (ABSENT, DELETED_BASE):
                bases[BASES[event.base]] += reads
            if event.inserted:
                insertions[event.inserted] += reads
            if event.deleted:
                deletions[event.deleted] += reads
        depth = sum(reads for event, reads in self.counts.items() if event.base != ABSENT)
        alleles = list_alleles(reference, position, depth, bases, insertions, deletions)

        def sharing(event: _Event) -> int:
            if event.base in (ABSENT, DELETED_BASE):
                return 0
            if event.inserted:
                return insertions[event.inserted]
            return deletions[event.deleted] if event.deleted else alleles.substitutions.get(BASES[event.base], 0)

        shared = np.array([sharing(event) for event in self.events], np.int64)
        _fill_rows(self.cells, SUPPORT, 100 * shared // max(depth, 1))
        return SiteRows(position, alleles, self.molecules, self.cells)


def _add_batch(reads: Reads, reference: np.ndarray, positions: np.ndarray, tallies: list[_Tally]) -> None:
    offsets = np.append(0, np.cumsum(rows_per_site(reads, positions)))
    cuts = [0, *(np.flatnonzero(np.diff(offsets[:-1] // DRAWN_ROWS)) + 1), len(positions)]
    for first, last in pairwise(cuts):
        bounds = offsets[first : last + 1] - offsets[first]
        molecules, cells, centres = draw_rows(reads, reference, positions[first:last], bounds)
        events = [
            _Event(base, deleted, inserted_sequence(reads.bases.values, offset, length) if length else "")
            for base, deleted, length, offset in centres.tolist()
        ]
        for tally, (start, end) in zip(tallies[first:last], pairwise(bounds.tolist())):
            if start < end:
                tally.add(molecules[start:end], cells[start:end], events[start:end])
