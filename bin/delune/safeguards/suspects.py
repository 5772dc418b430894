"""All the safeguards over one window: from its reads to the suspect spans under each FILTER."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from delune.genome.regions import overlapping, union
from delune.genome.sequence import BASES, decode
from delune.models.seam import Pileup
from delune.reads.alleles import top_alleles
from delune.reads.counts import ALIGNED, FORWARD, LENGTH, REVERSE, SEQUENCE
from delune.reads.sampling import sample_rows
from delune.reads.snps import SnpReads, snp_reads
from delune.safeguards.coverage import (
    clusters,
    doubtfully_mapped,
    even_coverage,
    high_depth,
    low_mapping_quality,
    surplus_alleles,
    surplus_haplotypes,
)
from delune.safeguards.linkage import link
from delune.safeguards.read_ends import at_breakpoints, clip_points, count_stops
from delune.safeguards.strands import one_strand_chances, strand_biased
from delune.variants.sites import Site, called_genotype, spans_of
from delune.variants.spelling import edits_between

_OF_ONE_ALLELE = ("Breakpoint", "StrandBias")
_MIN_SPLIT_READS, _MIN_SPLIT_SHARE = 4, 0.1  # for the rarer allele of a SNP that divides the reads
_MIN_RIVAL_SHARE = 0.25  # for a second haplotype where there should be one
_DOUBTFUL_STRANDS = 0.01
_MAX_STOPPING = 0.45
_MAX_GAP, _MIN_SNPS, _PADDING = 2000, 4, 50


class _Seen(NamedTuple):
    """What one pass over the reads gathers."""

    stops: np.ndarray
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
    depth = table[:, :, ALIGNED]
    carriers, matches = alleles[:, FORWARD] + alleles[:, REVERSE], depth.sum(axis=1) - table[:, :, :4].sum(axis=(1, 2))
    needed = np.maximum(_MIN_SPLIT_READS, _MIN_SPLIT_SHARE * (carriers + matches))
    # Errors of one strand would look linked to one another.
    split = (alleles[:, LENGTH] == 0) & (np.minimum(carriers, matches) >= needed)
    split &= one_strand_chances(counts.reference, positions, alleles, depth) > _DOUBTFUL_STRANDS
    seen = _look(pileup, alleles, split)

    # A read that stops beside a site may show a primer there, so its lack of the allele is no evidence.
    lacking = seen.stops[..., 0]
    running_on = np.maximum(depth - lacking.sum(axis=1), alleles[:, [FORWARD, REVERSE]]).astype(depth.dtype)
    biased = strand_biased(counts, positions, alleles, running_on)
    broken = at_breakpoints(positions, alleles, depth.sum(axis=1), seen.stops, seen.clips)
    usable = (lacking.sum(axis=2).max(axis=1) <= _MAX_STOPPING * matches)[split]
    rows = usable[seen.snps.snps]
    linked, extra = link(SnpReads(seen.snps.positions, *(c[rows] for c in seen.snps[1:])), int(seen.read_length / 10))

    places = seen.snps.positions[extra]
    extras = places[clusters(places, _MAX_GAP, _MIN_SNPS)] + np.array([0, 1])
    suspects = {
        "LowMQ": low_mapping_quality(counts, seen.dropped, seen.kept),
        "Breakpoint": _single(positions[broken]),
        "StrandBias": _single(positions[biased]),
    }
    if even := even_coverage(counts, seen.read_length):
        surplus = surplus_haplotypes(
            even, positions[split], np.column_stack([matches, carriers])[split], linked, seen.clips
        )
        extras = union(np.concatenate([extras, surplus]))
        deep = _single(positions[surplus_alleles(even, matches, carriers)])
        suspects["HighDepth"] = union(np.concatenate([deep, high_depth(even, seen.clips, extras)]))
    rival = (np.minimum(carriers, matches) >= _MIN_RIVAL_SHARE * (carriers + matches))[split]
    second = _single(positions[split][linked & rival])
    extras = (extras + np.array([-_PADDING, _PADDING])).clip(0, len(counts.reference))
    suspects["ExtraHaplotype"] = union(np.concatenate([extras, second[overlapping(haploid, *second.T)]]))
    return {reason: spans for reason, spans in suspects.items() if len(spans)}


def still_suspect(suspects: dict[str, np.ndarray], variants: Sequence[Site]) -> dict[str, np.ndarray]:
    """Doubt about an allele ends when no variant is called at its position. Doubt about a stretch does not."""
    single = union(
        np.concatenate([np.empty((0, 2), np.int64), *(suspects[r] for r in _OF_ONE_ALLELE if r in suspects)])
    )
    if not len(single):
        return suspects
    called = [
        edit.start - (edit.end - edit.start != len(edit.bases))  # An indel's position is its anchor's.
        for site in compress(variants, overlapping(single, *spans_of(variants).T))
        for allele in set(called_genotype(site))
        for edit in edits_between(site.alleles[0], site.alleles[allele], site.start)
    ]
    return {
        reason: spans[np.isin(spans[:, 0], called)] if reason in _OF_ONE_ALLELE else spans
        for reason, spans in suspects.items()
    }


def _single(positions: np.ndarray) -> np.ndarray:
    return np.column_stack([positions, positions + 1])


def _look(pileup: Pileup, alleles: np.ndarray, split: np.ndarray) -> _Seen:
    positions = pileup.candidates[split]
    letters = (BASES[base] for base in alleles[split, SEQUENCE].tolist())
    snps = list(zip(positions.tolist(), decode(pileup.counts.reference[positions]), letters))
    stops, found, rows = np.zeros((len(alleles), 2, 2, 2), np.int64), [], np.empty((4, 0), np.int64)
    alignments = bases = 0
    for reads in pileup.batches:
        count_stops(reads, pileup.candidates, alleles, stops)
        found.append((*clip_points(reads), *doubtfully_mapped(reads)))
        rows = np.hstack([rows, snp_reads([reads], snps)[1:]])
        rows = rows[:, sample_rows(rows[0], rows[1], rows[2])[0]]
        alignments, bases = alignments + len(reads.starts), bases + int((reads.ends - reads.starts).sum())
    left, right, dropped, kept = map(np.concatenate, zip(*found))
    clips = [np.sort(left), np.sort(right)]
    return _Seen(stops, clips, dropped, kept, SnpReads(positions, *rows), bases / max(1, alignments))
