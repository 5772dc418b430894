"""The first stage: call every candidate from counts, and keep what the later stages need from the reads."""

from collections import Counter
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from delune.genome.reference import Reference
from delune.genome.regions import overlapping, union
from delune.genome.sequence import encode
from delune.genome.windows import Window, with_margins
from delune.models.folder import Model
from delune.models.seam import Pileup
from delune.reads.alignments import Alignments, SpanReads
from delune.reads.candidates import find_candidates
from delune.reads.counts import count_reads, depths
from delune.reads.snps import SnpReads, snp_reads
from delune.stages.routing import route
from delune.variants.sites import Site

DEPTH_STEP = 100  # Depth is sampled for the summary, not summed.


class WindowCalls(NamedTuple):
    window: Window
    origin: int  # where the margin starts: all positions count from here
    reference: str
    variants: list[Site]
    tally: Counter[str]
    # For each FILTER reason, sorted and disjoint (n, 2) spans. Their candidates are called again and never seed
    # phasing. Those still here after the second stage give their reason to each record in them, and GQ 0 to the gVCF.
    suspects: dict[str, np.ndarray]
    routed: np.ndarray  # the positions that the second stage calls again


class PileupResult(NamedTuple):
    calls: WindowCalls
    snps: SnpReads  # for the phase stage
    evidence: Any  # for the full-alignment stage


def read_window(
    alignments: Alignments, reference: Reference, model: Model, window: Window
) -> tuple[Pileup, WindowCalls]:
    """Count a window and its margins, and find the candidates. The calls have no variants yet."""
    span = with_margins(window, reference.lengths[window.contig])
    reads = SpanReads(alignments, span, model.read_filter, window)
    batches = iter(reads)
    first = next(batches)
    bases = reference.fetch(*span) if len(first.starts) else ""
    counts = count_reads(chain([first], batches), encode(bases))
    tally = Counter({f"reads_{reason}": count for reason, count in reads.tally.items()})
    sampled = depths(counts, np.arange(window.start - span.start, min(len(bases), window.end - span.start), DEPTH_STEP))
    tally.update(depth_samples=int(np.count_nonzero(sampled)), depth_sum=int(sampled.sum()))
    pileup = Pileup(reads, counts, find_candidates(counts, model.candidates))
    return pileup, WindowCalls(window, span.start, bases, [], tally, {}, np.empty(0, np.int64))


def call_pileup(pileup: Pileup, calls: WindowCalls, model: Model, pileup_only: bool = False) -> PileupResult:
    first = model.pileup.call(pileup)
    routed, variant, phasing = route(first, model.routing)
    suspect = union(np.concatenate([np.empty((0, 2), np.int64), *calls.suspects.values()]))
    routed |= overlapping(suspect, pileup.candidates, pileup.candidates + 1)
    seeds = np.array([site.start for site in phasing], np.int64)
    phasing = list(compress(phasing, ~overlapping(suspect, seeds, seeds + 1)))
    if pileup_only:
        routed[:], phasing = False, []
    positions = pileup.candidates + calls.origin
    owned = (positions >= calls.window.start) & (positions < calls.window.end)
    calls.tally.update(candidates=int(owned.sum()), candidates_called_again=int((owned & routed).sum()))
    return PileupResult(
        calls._replace(variants=list(first.variants.values()), routed=pileup.candidates[routed]),
        snp_reads(pileup.batches, [(site.start, *site.alleles) for site in phasing]),
        None if pileup_only else model.full_alignment.gather(pileup, routed, variant),
    )
