"""Reads whose variants are known, and the labels that follow from them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pysam

from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.regions import Regions
from delune.genome.windows import Window
from delune.reads.alignments import Alignments
from delune.variants.spelling import Edit, apply_edits, edits_between

_MAX_UNPHASED = 6
_NEAR = 6  # An indel this close to a locus might be spelt inside it.


class TrueVariant(NamedTuple):
    start: int
    end: int
    haplotypes: tuple[Sequence[Edit], Sequence[Edit]]  # in either order


@dataclass(frozen=True)
class Sample:
    """Real, planted or simulated reads. `variants` are sorted, and inside `confident` there are no others."""

    alignments: Alignments
    reference: Reference
    windows: list[Window]
    variants: dict[str, list[TrueVariant]]
    confident: Regions


def true_variant(first: Sequence[Edit], second: Sequence[Edit]) -> TrueVariant:
    edits = [*first, *second]
    return TrueVariant(min(edit.start for edit in edits), max(edit.end for edit in edits), (first, second))


def shifted(variant: TrueVariant, by: int) -> TrueVariant:
    first, second = ([Edit(start + by, end + by, bases) for start, end, bases in edits] for edits in variant.haplotypes)
    return true_variant(first, second)


def left_aligned(edit: Edit, reference: str) -> Edit:
    start, end, bases = edit
    while start > 1 and end - start != len(bases) and reference[start - 1] == (bases or reference[start:end])[-1]:
        start, end, bases = start - 1, end - 1, bases and reference[start - 1] + bases[:-1]
    return Edit(start, end, bases)


def read_truth(path: Path, reference: Reference, confident: Regions) -> dict[str, list[TrueVariant]]:
    """The first sample's variants on the contigs of `confident`."""
    variants: dict[str, list[TrueVariant]] = {contig: [] for contig in confident.intervals}
    try:
        with pysam.VariantFile(str(path)) as file:
            if len(file.header.samples) != 1:
                raise DeluneError(f"{path}: truth needs one sample. Pick it out with `bcftools view -s`.")
            for record in file:
                if len(confident.within(record.contig, record.start - 1, record.stop + 1)):
                    variants[record.contig] += _from_record(path, record, reference)
    except (OSError, ValueError) as error:
        raise DeluneError(f"{path}: cannot be read as a VCF ({error}). Check it with `bcftools view`.") from error
    return {contig: sorted(found) for contig, found in variants.items()}


def _from_record(path: Path, record: pysam.VariantRecord, reference: Reference) -> list[TrueVariant]:
    original = str(record.ref).upper()
    if reference.fetch(record.contig, record.start, record.start + len(original)) != original:
        raise DeluneError(f"{path}: REF at {record.contig}:{record.pos} is not the reference's. Give its own truth.")
    called = [(allele or "").upper() for allele in record.samples[0].alleles or ()]
    edits = [edits_between(original, allele, record.start) if allele.isalpha() else [] for allele in called]
    return [true_variant(edits[0], edits[-1])] if any(edits) else []


def copies_of_edits(variants: Sequence[TrueVariant], reference: str) -> Counter[Edit]:
    return Counter(left_aligned(edit, reference) for v in variants for edits in v.haplotypes for edit in edits)


def true_alleles(
    variants: Sequence[TrueVariant], reference: str, start: int, alleles: list[str]
) -> tuple[int, int] | None:
    """Which two of a locus's alleles are true, comparing whole sequences, or None if no two of them are."""
    end = start + len(alleles[0])
    inside = []
    for variant in variants[max(0, bisect_left(variants, (start,)) - 3) : bisect_left(variants, (end + _NEAR + 1,))]:
        indel = any(edit.end - edit.start != len(edit.bases) for edits in variant.haplotypes for edit in edits)
        if start + indel <= variant.start and variant.end <= end:
            inside.append(variant.haplotypes)
        elif variant.start < end + _NEAR * indel and variant.end > start - _NEAR * indel:
            return None
    if sum(first != second for first, second in inside) > _MAX_UNPHASED:
        return None
    for phases in product(*([pair] if pair[0] == pair[1] else [pair, pair[::-1]] for pair in inside)):
        first, second = (
            apply_edits(reference, start, end, [edit for pair in phases for edit in pair[side]]) for side in (0, 1)
        )
        if first in alleles and second in alleles:
            return alleles.index(first), alleles.index(second)
    return None
