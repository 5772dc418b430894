"""Representation unification: the true variants, spelt the way that the reads' alignments spell them.

The steps are those of the Clair3 paper. Its third compares two Cartesian products, and so takes 15 candidates at most.
Matching by haplotype finds the same equivalents, and needs no such limit.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from delune.genome.regions import union
from delune.genome.sequence import BASES, decode
from delune.models.seam import Pileup
from delune.reads.alleles import top_alleles
from delune.reads.counts import ALIGNED, DELETED, FORWARD, REVERSE, Counts, count_reads, depths
from delune.reads.snps import snp_reads
from delune.stages.phase import phase
from delune.training.truth import TrueVariant, edits_of, true_copies
from delune.variants.spelling import Edit

_CANDIDATE_SHARE, _LOW_SHARE = 0.15, 0.08
_CONFIDENT_SHARE = 0.3  # for each copy
_PARTITION_GAP = 100
_NEAR = 12


class Unified(NamedTuple):
    alleles: dict[int, list[Edit]]  # by the position that is a candidate for them: one for each copy
    unknown: np.ndarray  # intervals around what the reads do not spell: there, a difference may not be an error


def anchor(edit: Edit) -> int:
    """The position at which the pileup counts an edit."""
    return edit.start - (edit.end - edit.start != len(edit.bases))


def edit_at(counts: Counts, position: int, allele: Sequence[int]) -> Edit:
    """One of `top_alleles`."""
    _, _, length, sequence = allele
    if length == 0:
        return Edit(position, position + 1, BASES[sequence])
    return Edit(position + 1, position + 1 + max(0, -length), decode(counts.inserted[sequence:][: max(0, length)]))


def as_written(variants: Sequence[TrueVariant]) -> Unified:
    return _unified(edits_of(variants), [])


def unify(pileup: Pileup, reference: str, variants: Sequence[TrueVariant]) -> Unified:
    """`variants` are sorted."""
    places = np.unique(np.array([max(0, anchor(edit)) for edit in edits_of(variants)], np.int64))
    shares = {edit: share for edit, share, _ in _observed(pileup.counts, places)}
    spelt: list[Edit] = []
    doubtful: list[TrueVariant] = []
    for partition in _partitions(variants):
        edits = edits_of(partition)
        if all(shares.get(edit, 0) >= _CONFIDENT_SHARE * edits.count(edit) for edit in edits):  # step 2
            spelt += edits
        else:
            doubtful += partition
    matched, left = _best_haplotypes(pileup, reference, variants, doubtful) if doubtful else ([], [])
    in_situ = [edit for edit in edits_of(left) if shares.get(edit, 0) >= _LOW_SHARE]  # step 4
    return _unified(spelt + matched + in_situ, list(set(edits_of(left)) - set(in_situ)))  # step 5


def _unified(edits: list[Edit], missed: list[Edit]) -> Unified:
    alleles = defaultdict(list)
    for edit in edits:
        alleles[anchor(edit)].append(edit)
    unknown = union(np.array([(edit.start - _NEAR, edit.end + _NEAR) for edit in missed], np.int64))
    return Unified({position: found[:2] for position, found in alleles.items()}, unknown)


def _partitions(variants: Sequence[TrueVariant]) -> Iterator[Sequence[TrueVariant]]:
    first = 0
    for last in range(1, len(variants) + 1):
        if last == len(variants) or variants[last].start - variants[last - 1].end >= _PARTITION_GAP:
            yield variants[first:last]
            first = last


def _observed(counts: Counts, positions: np.ndarray) -> Iterator[tuple[Edit, float, list[int]]]:
    """The commonest alleles with a share of note, and their reads on each side of `counts`."""
    alleles = top_alleles(counts, positions)
    shares = (alleles[..., FORWARD] + alleles[..., REVERSE]) / depths(counts, positions).clip(1)[:, None]
    for site, rank in np.argwhere(shares >= _LOW_SHARE).tolist():
        allele = alleles[site, rank].tolist()
        yield edit_at(counts, int(positions[site]), allele), shares[site, rank], [allele[FORWARD], allele[REVERSE]]


def _best_haplotypes(
    pileup: Pileup, reference: str, variants: Sequence[TrueVariant], doubtful: list[TrueVariant]
) -> tuple[list[Edit], list[TrueVariant]]:
    """Step 3: the best-supported candidates that give the doubtful variants' haplotypes, and the variants left over."""
    counts, reach = _by_haplotype(pileup, reference, variants), _PARTITION_GAP // 2
    around = union(np.array([(v.start - reach, v.end + reach) for v in doubtful]).clip(0, len(reference)))
    candidates, padded, weights = [], [], []
    for edit, share, reads in _observed(counts, np.concatenate([np.arange(*span) for span in around])):
        if share >= _CANDIDATE_SHARE:
            position = anchor(edit)
            depth = counts.table[position, :, ALIGNED] + counts.table[position, :, DELETED]
            support = np.log((np.array(reads) + 0.5) / (depth + 1))
            candidates.append(edit)
            # With its anchor, an allele excludes the others of its position from its haplotype.
            padded.append(Edit(position, edit.end, reference[position : edit.start] + edit.bases))
            weights.append([round(10 * support.max()) - 1, round(10 * support.sum()) - 1])
    copies, left = true_copies(pileup.counts.reference, doubtful, padded, np.array(weights, np.int64))
    return [edit for edit, count in zip(candidates, copies.tolist()) for _ in range(count)], left


def _by_haplotype(pileup: Pileup, reference: str, variants: Sequence[TrueVariant]) -> Counts:
    """Step 1: phase the reads by the true SNPs, and count them with haplotypes in the place of strands."""
    snps = {
        edit.start: (edit.start, reference[edit.start], edit.bases)
        for variant in variants
        for edit in edits_of([variant])
        if anchor(edit) == edit.start and not all(variant.haplotypes)
    }
    haplotags = phase(snp_reads(pileup.batches, sorted(snps.values()))).haplotags

    def sides(molecules: np.ndarray) -> np.ndarray:
        log_odds = haplotags.at_sites(molecules, np.arange(len(molecules)))
        return np.where(log_odds == 0, molecules >> 8 & 1, log_odds < 0).astype(np.uint8)

    tagged = (reads._replace(reverse=sides(reads.molecules)) for reads in pileup.batches)
    return count_reads(tagged, pileup.counts.reference)
