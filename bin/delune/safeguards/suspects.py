"""All the safeguards over one window: from its reads to the suspect spans under each FILTER."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from delune.genome.regions import NOTHING, holding, overlapping, union
from delune.genome.sequence import BASES, decode
from delune.models.seam import Pileup
from delune.reads.alleles import top_alleles
from delune.reads.counts import ALIGNED, FORWARD, LENGTH, REVERSE, SEQUENCE
from delune.reads.sampling import sample_rows
from delune.reads.snps import SnpReads, snp_reads
from delune.safeguards.coverage import (
    Coverage,
    even_coverage,
    high_depth,
    surplus_alleles,
    surplus_haplotypes,
)
from delune.safeguards.linkage import link
from delune.safeguards.mapping_quality import doubtfully_mapped, low_mapping_quality
from delune.safeguards.read_ends import (
    NEAR,
    at_breakpoints,
    clip_points,
    clusters,
    count_stops,
    overrun_reach,
    overruns,
)
from delune.safeguards.strands import one_strand_chances, strand_biased
from delune.variants.sites import Site, called_genotype, spans_of
from delune.variants.spelling import edits_between

_OF_ONE_ALLELE = ("Breakpoint", "StrandBias")
_MIN_SPLIT_READS, _MIN_SPLIT_SHARE = 4, 0.1  # for the rarer allele of a SNP that divides the reads
_MIN_THIRD_SHARE = 0.15  # A rarer haplotype, as from slight contamination, changes no call.
_MIN_RIVAL_SHARE = 0.25  # for a second haplotype where there should be one
_DOUBTFUL_STRANDS = 0.01
_MAX_STOPPING = 0.45
_MAX_GAP, _MIN_SNPS, _PADDING = 2000, 4, 50


class _Seen(NamedTuple):
    """What one pass over the reads gathers."""

    stops: np.ndarray
    tails: np.ndarray
    clips: list[np.ndarray]  # sorted, for each side
    dropped: np.ndarray
    kept: np.ndarray
    snps: SnpReads
    read_length: float


def find_suspects(pileup: Pileup, haploid: np.ndarray) -> dict[str, np.ndarray]:
    """For each FILTER that applies, sorted and disjoint (n, 2) spans. `haploid` are such spans too."""
    counts, positions = pileup.counts, pileup.candidates
    alleles = np.ascontiguousarray(top_alleles(counts, positions)[:, 0])
    table = counts.table[positions]
    depth, carriers = table[:, :, ALIGNED], alleles[:, [FORWARD, REVERSE]]
    reads = np.column_stack([depth.sum(axis=1) - table[:, :, :4].sum(axis=(1, 2)), carriers.sum(axis=1)])
    is_snp = alleles[:, LENGTH] == 0
    split = is_snp & (reads.min(axis=1) >= np.maximum(_MIN_SPLIT_READS, _MIN_SPLIT_SHARE * reads.sum(axis=1)))
    # Errors of one strand would look linked to one another.
    split &= one_strand_chances(counts.reference, positions, alleles, depth) > _DOUBTFUL_STRANDS
    seen = _look(pileup, alleles, split)

    # A read that stops beside a site may show a primer there, so its lack of the allele is no evidence.
    lacking = seen.stops[..., 0]
    running_on = np.maximum(depth - lacking.sum(axis=1), carriers).astype(depth.dtype)
    trusted = lacking.sum(axis=2).max(axis=1) <= _MAX_STOPPING * reads[:, 0]
    coverage = even_coverage(counts, seen.read_length)
    extra = _extra_haplotypes(seen, reads[split], trusted[split], coverage, haploid)
    suspects = {
        "LowMQ": low_mapping_quality(counts, seen.dropped, seen.kept),
        "ExtraHaplotype": extra,
        "Breakpoint": _breakpoints(seen, positions, alleles, depth.sum(axis=1)),
        "StrandBias": _single(positions[strand_biased(counts, positions, alleles, running_on)]),
    }
    if coverage is not None:
        deep = _single(positions[is_snp & surplus_alleles(coverage, *reads.T)])
        suspects["HighDepth"] = union(np.concatenate([deep, high_depth(coverage, seen.clips, extra)]))
    return {reason: spans.clip(0, len(counts.reference)) for reason, spans in suspects.items() if len(spans)}


def _breakpoints(seen: _Seen, positions: np.ndarray, alleles: np.ndarray, depth: np.ndarray) -> np.ndarray:
    stretches = overruns(positions, alleles, depth, seen.tails)
    alone = at_breakpoints(positions, alleles, depth, seen.stops, seen.clips) & ~holding(stretches, positions)
    return np.sort(np.concatenate([stretches, _single(positions[alone])]), axis=0)


def _extra_haplotypes(
    seen: _Seen, reads: np.ndarray, trusted: np.ndarray, coverage: Coverage | None, haploid: np.ndarray
) -> np.ndarray:
    """A third haplotype spoils the genotypes between its SNPs too. A second leaves a haploid's other calls right."""
    positions, rows = seen.snps.positions, trusted[seen.snps.snps]
    linked, third = link(SnpReads(positions, *(column[rows] for column in seen.snps[1:])), int(seen.read_length / 10))
    third &= reads[:, 1] >= _MIN_THIRD_SHARE * reads.sum(axis=1)
    spans = positions[third][clusters(positions[third], _MAX_GAP, _MIN_SNPS)]
    if coverage is not None:
        spans = np.concatenate([spans, surplus_haplotypes(coverage, positions, reads, linked, seen.clips)])
    second = linked & (reads.min(axis=1) >= _MIN_RIVAL_SHARE * reads.sum(axis=1)) & holding(haploid, positions)
    return union(np.concatenate([spans + np.array([-_PADDING, _PADDING]), _single(positions[second])]))


def still_suspect(suspects: dict[str, np.ndarray], variants: Sequence[Site]) -> dict[str, np.ndarray]:
    """Doubt about an allele ends when no variant is called at its position. Doubt about a stretch does not."""
    single = union(np.concatenate([suspects.get(reason, NOTHING) for reason in _OF_ONE_ALLELE]))
    if not len(single):
        return suspects
    called = [
        edit.start - (edit.end - edit.start != len(edit.bases))  # An indel's position is its anchor's.
        for site in compress(variants, overlapping(single, *spans_of(variants).T))
        for allele in set(called_genotype(site))
        for edit in edits_between(site.alleles[0], site.alleles[allele], site.start)
    ]
    return {
        reason: spans[np.isin(spans[:, 0], called) | (np.diff(spans)[:, 0] > 1)] if reason in _OF_ONE_ALLELE else spans
        for reason, spans in suspects.items()
    }


def _single(positions: np.ndarray) -> np.ndarray:
    return np.column_stack([positions, positions + 1])


def _look(pileup: Pileup, alleles: np.ndarray, split: np.ndarray) -> _Seen:
    positions = pileup.candidates[split]
    letters = (BASES[base] for base in alleles[split, SEQUENCE].tolist())
    snps = list(zip(positions.tolist(), decode(pileup.counts.reference[positions]), letters))
    (stops, tails), found, rows = np.zeros((2, len(alleles), 2, 2, 2), np.int64), [], np.empty((4, 0), np.int64)
    alignments = bases = 0
    for reads in pileup.batches:
        count_stops(reads, np.full(reads.clips.shape, NEAR, np.int16), pileup.candidates, alleles, stops)
        if (reach := overrun_reach(reads)).any():
            count_stops(reads, reach, pileup.candidates, alleles, tails)
        found.append((*clip_points(reads), *doubtfully_mapped(reads)))
        rows = np.hstack([rows, snp_reads([reads], snps)[1:]])
        rows = rows[:, sample_rows(rows[0], rows[1], rows[2])[0]]
        alignments, bases = alignments + len(reads.starts), bases + int((reads.ends - reads.starts).sum())
    left, right, dropped, kept = map(np.concatenate, zip(*found))
    clips = [np.sort(left), np.sort(right)]
    return _Seen(stops, tails, clips, dropped, kept, SnpReads(positions, *rows), bases / max(1, alignments))
