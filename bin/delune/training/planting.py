"""Variants planted in real reads. They supply the errors that no simulator gets quite right."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from delune.genome.regions import contained, intervals_of
from delune.genome.sequence import decode
from delune.ragged import Ragged, row
from delune.reads.batch import DELETION, INSERTION, MATCH, SKIP, SOFT_CLIP, Reads
from delune.training.mapping import MadeRead, mapped_sample
from delune.training.mutation import random_variants
from delune.training.survey import Survey
from delune.training.truth import Sample, shifted
from delune.variants.spelling import Edit

_STRETCH = 30_000  # Each has its own density of variants.


def plant(folder: Path, seen: Survey, platform: str, rng: np.random.Generator) -> Sample:
    """Write random variants into the reads of each haplotype, away from the real ones, and map the reads again."""
    reference, plain = seen.reference, intervals_of(seen.plain)
    drawn = [
        shifted(variant, start)
        for start in range(0, len(reference), _STRETCH)
        for variant in random_variants(reference[start : start + _STRETCH], rng)
    ]
    haplotypes: list[list[Edit]] = [[], []]
    planted, free = [], 0
    for variant in drawn:
        centred = [[_centred(edit, reference) for edit in edits] for edits in variant.haplotypes]
        end = max(2 * edit.end - variant.start for edits in centred for edit in edits)
        if variant.start >= free and contained(plain, np.array([variant.start - 1]), np.array([end + 1]))[0]:
            planted.append(variant)
            for side in (0, 1):
                haplotypes[side].extend(centred[side])
            free = end + 1 if any(len(e.bases) != e.end - e.start for edits in centred for e in edits) else variant.end
    real = [shifted(variant, -seen.origin) for variant in seen.sample.variants.get(seen.window.contig, [])]
    variants = sorted(planted + [variant for variant in real if 0 <= variant.start < len(reference)])
    reads = (read for batch in seen.pileup.batches for read in _edited_reads(batch, seen, haplotypes))
    suffix = f"_{rng.integers(2**32)}"  # Reads are subsampled by name, and each planting should lose other ones.
    reads = (read._replace(name=read.name + suffix) for read in reads)
    return mapped_sample(folder, reference, reads, platform, variants, intervals_of(seen.known).tolist())


def _centred(edit: Edit, reference: str) -> Edit:
    """Slide an indel to the middle of its repeat. Each read then keeps its own error, which lies at the left end."""
    start, end, bases = edit
    unit, room = bases or reference[start:end], 0
    while end - start != len(bases) and end + room < len(reference) and reference[end + room] == unit[room % len(unit)]:
        room += 1
    turn = room // 2 % len(unit)
    return Edit(start + room // 2, end + room // 2, bases[turn:] + bases[:turn])


def _edited_reads(reads: Reads, seen: Survey, haplotypes: Sequence[list[Edit]]) -> Iterator[MadeRead]:
    log_odds = seen.haplotags.at_sites(reads.molecules, np.arange(len(reads.molecules)))
    sides = np.where(log_odds == 0, reads.molecules >> 8 & 1, log_odds < 0)
    for read, (start, end, side) in enumerate(zip(reads.starts.tolist(), reads.ends.tolist(), sides.tolist())):
        bases = list(decode(row(reads.bases, read)))
        qualities = list(decode(row(Ragged(reads.qualities, reads.bases.offsets), read)))
        first, last = (bisect_left(haplotypes[side], (position,)) for position in (start, end))
        if first and haplotypes[side][first - 1].end > start:
            continue  # It starts in bases that its haplotype now lacks.
        if first < last:
            offsets = _offsets(row(reads.cigars, read))
            for edit in reversed(haplotypes[side][first:last]):
                at, aligned = offsets[edit.start - start], offsets[edit.start - start + 1] > offsets[edit.start - start]
                _edit_read(bases, qualities, at, edit, seen.reference[edit.start] if aligned else "")
        if bases:
            name, mapping_quality = str(reads.molecules[read]), int(reads.mapping_qualities[read])
            ends = row(reads.cigars, read)[[0, -1]]
            before, after = (reads.clips[read] - np.where(ends & 7 == SOFT_CLIP, ends >> 3, 0)).tolist()
            reverse = bool(reads.reverse[read])
            yield MadeRead(name, "".join(bases), "".join(qualities), reverse, mapping_quality, (before, after))


def _offsets(operations: np.ndarray) -> list[int]:
    """For each reference position of an alignment, and its end, the offset of the next read base."""
    kinds = np.repeat(operations & 7, operations >> 3)
    in_read, in_reference = np.isin(kinds, (MATCH, INSERTION, SOFT_CLIP)), np.isin(kinds, (MATCH, DELETION, SKIP))
    return np.append((np.cumsum(in_read) - in_read)[in_reference], in_read.sum()).tolist()


def _edit_read(bases: list[str], qualities: list[str], at: int, edit: Edit, original: str) -> None:
    """`original` is the reference's base, or empty where the read has deleted it."""
    if edit.end - edit.start != len(edit.bases):
        nearby = qualities[max(0, at - len(edit.bases)) : at + 1] or qualities[-1:]
        bases[at : at + edit.end - edit.start] = edit.bases
        qualities[at : at + edit.end - edit.start] = (nearby[::-1] * len(edit.bases))[: len(edit.bases)]
    elif original and at < len(bases):
        # A read that was wrong here stays wrong.
        bases[at] = {original: edit.bases, edit.bases: original}.get(bases[at], bases[at])
