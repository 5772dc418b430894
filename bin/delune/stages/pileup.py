"""The first stage: call every candidate from counts, and keep what the later stages need from the reads."""

from collections import Counter
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from delune.genome.reference import Reference
from delune.genome.regions import NOTHING, holding, union
from delune.genome.sequence import encode
from delune.genome.windows import Window, with_margins
from delune.models.folder import Model
from delune.models.seam import FirstCalls, Pileup
from delune.reads.alignments import Alignments, SpanReads
from delune.reads.candidates import find_candidates
from delune.reads.counts import Counts, count_reads, depths
from delune.reads.snps import SnpReads, snp_reads
from delune.safeguards.suspects import find_suspects
from delune.stages.orientation import shown_alleles
from delune.stages.routing import route
from delune.stages.settings import DISCOVERY, Settings
from delune.stages.window_calls import WindowCalls
from delune.variants.counted import ERROR_RATES, overlong_indels, rejected_alleles
from delune.variants.coverage import Verdicts, coverage_of
from delune.variants.genotyping import question
from delune.variants.sites import Site, called_genotype

DEPTH_STEP = 100  # Depth is sampled for the summary, not summed.
_NEAR_TARGET = 1000  # No locus reaches further.
_PHASING_SHARE = 0.2


class PileupResult(NamedTuple):
    calls: WindowCalls
    snps: SnpReads  # for the phase stage
    evidence: Any  # for the full-alignment stage; None if there is none


def read_window(
    alignments: Alignments, reference: Reference, model: Model, window: Window, settings: Settings = DISCOVERY
) -> tuple[Pileup, WindowCalls]:
    """Count a window and its margins, and find the candidates. The calls have no variants yet."""
    span = with_margins(window, reference.lengths[window.contig], settings.margin)
    reads = SpanReads(alignments, span, model.read_filter, _tallied(window, settings), reference)
    batches = iter(reads)
    first = next(batches)
    while not len(first.starts) and (following := next(batches, None)):
        first = following
    bases = reference.fetch(*span) if len(first.starts) else ""
    counts = count_reads(chain([first], batches), encode(bases))
    tally = Counter({f"reads_{reason}": count for reason, count in reads.tally.items()})
    candidates = find_candidates(counts, model.candidates)
    if bases:
        targets = settings.targets(*window) - span.start
        tally.update(_sampled_depth(counts, targets))
        if settings.regions is not None:  # Further off, only SNPs are of use, to phase the reads.
            substituted = counts.table[candidates, :, :4].sum(axis=1).max(axis=1)
            phasing = substituted >= _PHASING_SHARE * depths(counts, candidates)
            candidates = candidates[phasing | _near(targets, candidates)]
    calls = WindowCalls(window, span.start, bases, [], tally, ERROR_RATES[model.platform], suspects={})
    return Pileup(reads, counts, candidates), calls


def _tallied(window: Window, settings: Settings) -> Window:
    """Where the reads start that count as this window's. A target's reads may start well before it."""
    if settings.regions is None:
        return window
    return window._replace(start=settings.regions.end_before(window.contig, window.start))


def _sampled_depth(counts: Counts, targets: np.ndarray) -> dict[str, int]:
    totals = np.cumsum(targets[:, 1] - targets[:, 0])
    steps = np.arange(min(size := totals[-1:].sum(), DEPTH_STEP) // 2, size, DEPTH_STEP)
    sampled = depths(counts, steps + (targets[:, 1] - totals)[np.searchsorted(totals, steps, "right")])
    return {"depth_samples": int(np.count_nonzero(sampled)), "depth_sum": int(sampled.sum())}


def _near(targets: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return holding(union(targets + np.array([-_NEAR_TARGET, _NEAR_TARGET])), positions)


def call_pileup(pileup: Pileup, calls: WindowCalls, model: Model, settings: Settings = DISCOVERY) -> PileupResult:
    if settings.safeguards and calls.reference:
        calls = calls._replace(suspects=find_suspects(pileup, calls.haploid_spans(settings)))
    first, candidates = model.pileup.call(pileup), pileup.candidates
    routed, variant, seeds = _route(first, candidates, calls, model, settings)
    owned = holding(settings.targets(*calls.window) - calls.origin, candidates)
    calls.tally.update(candidates=int(owned.sum()), candidates_called_again=int((owned & routed).sum()))
    rejectable = routed | ~variant
    doubtful = settings.gvcf or len(calls.haploid_spans(settings)) > 0
    calls = calls._replace(
        variants=list(first.variants.values()),
        routed=candidates[routed],
        verdicts=Verdicts(np.column_stack([candidates, candidates + 1]), first.confidence.astype(float)),
        rejected=rejected_alleles(pileup.counts, candidates[rejectable], first.confidence[rejectable], doubtful),
        overlong=overlong_indels(pileup.counts, candidates[owned], settings.longest_indel),
    )
    if calls.reference and (settings.gvcf or settings.writes_mask):
        calls = calls._replace(coverage=coverage_of(pileup.counts, calls.error_rate))
    if settings.keeps_phase:
        calls = calls._replace(shown=shown_alleles(pileup.batches, candidates[routed | variant]))
    if settings.sites is not None:
        counts, listed = pileup.counts if calls.reference else None, settings.sites.within(*calls.window)
        questions = [question(site, calls.origin, calls.reference, counts, settings.longest_indel) for site in listed]
        calls = calls._replace(questions=questions)
    return PileupResult(
        calls,
        snp_reads(pileup.batches, [(site.start, *site.alleles) for site in seeds]),
        None if settings.pileup_only else model.full_alignment.gather(pileup, routed, variant),
    )


def _route(
    first: FirstCalls, candidates: np.ndarray, calls: WindowCalls, model: Model, settings: Settings
) -> tuple[np.ndarray, np.ndarray, list[Site]]:
    """The model's own routing, with what the safeguards, the ploidy and the regions add to it."""
    routed, variant, seeds = route(first, model.routing)
    suspect, haploid = union(np.concatenate([NOTHING, *calls.suspects.values()])), calls.haploid_spans(settings)
    routed |= holding(suspect, candidates)
    for index in np.flatnonzero(variant & holding(haploid, candidates)).tolist():
        routed[index] |= len(set(called_genotype(first.variants[index]))) > 1
    if settings.regions is not None:
        routed &= _near(settings.targets(*calls.window) - calls.origin, candidates)
    if settings.pileup_only:
        routed[:] = False
    if settings.one_stage:
        return routed, variant, []
    barred = holding(union(np.concatenate([suspect, haploid])), np.array([site.start for site in seeds], np.int64))
    return routed, variant, list(compress(seeds, ~barred))
