"""The verdict on each truth variant and each call of one contig."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from delune.benchmark.kinds import kinds_of, places_of
from delune.genome.regions import contained, overlapping, union
from delune.variants.edits import Variants, carried, select
from delune.variants.matching import match
from delune.variants.reading import Records

FILTERS = ("ALL", "PASS")


class Verdict(IntEnum):
    FILTERED = 0
    OUTSIDE = 1
    TRUE = 2
    WRONG_GENOTYPE = 3  # The other set has one of its alleles.
    WRONG_ALLELE = 4  # The other set has something else at its place.
    ABSENT = 5


WRONG = [Verdict.WRONG_GENOTYPE, Verdict.WRONG_ALLELE, Verdict.ABSENT]


class Judged(NamedTuple):
    """One set's variants."""

    starts: np.ndarray
    ends: np.ndarray
    kinds: np.ndarray
    verdicts: np.ndarray  # A row for each of FILTERS.
    quals: np.ndarray  # For a variant matched by passing calls, the lowest QUAL among the calls that the match needs.


class Judgement(NamedTuple):
    truth: Judged
    calls: Judged
    crowded: np.ndarray  # Positions at which the search was cut short.


def judge(bases: np.ndarray, truth: Records, calls: Records, confident: np.ndarray) -> Judgement:
    """Match once with all calls and once with those that pass. Truth that fails a filter takes no part."""
    sides = [_unjudged(bases, records) for records in (truth, calls)]
    crowded = np.empty(0, np.int32)
    if not calls.passed.all():
        crowded = _judge_row(bases, truth, calls, np.ones_like(calls.passed), confident, sides, 0)
    crowded = np.union1d(crowded, _judge_row(bases, truth, calls, calls.passed, confident, sides, 1))
    if calls.passed.all():
        for side in sides:
            side.verdicts[0] = side.verdicts[1]
    return Judgement(sides[0], sides[1], crowded)


def _unjudged(bases: np.ndarray, records: Records) -> Judged:
    verdicts = np.full((len(FILTERS), len(records.quals)), Verdict.FILTERED, np.uint8)
    return Judged(
        *places_of(bases, records.variants), kinds_of(bases, records.variants), verdicts, records.quals.copy()
    )


def _judge_row(
    bases: np.ndarray,
    truth: Records,
    calls: Records,
    used: np.ndarray,
    confident: np.ndarray,
    sides: list[Judged],
    row: int,
) -> np.ndarray:
    """Fill in one row of both sides' verdicts, from the calls that are `used`."""
    members = np.flatnonzero(truth.passed), np.flatnonzero(used)
    matching = match(bases, select(truth.variants, members[0]), select(calls.variants, members[1]))
    true = [rows[side.matched] for rows, side in zip(members, matching[:2])]
    wrong = [rows[~side.matched] for rows, side in zip(members, matching[:2])]
    blocks = [side.blocks[side.matched] for side in matching[:2]]
    inside = [contained(confident, side.starts, side.ends) for side in sides]
    # A true call counts if its truth does, so that its spelling cannot carry it over a region's edge.
    inside[1][true[1]] = np.isin(blocks[1], blocks[0][inside[0][true[0]]])
    shares = _share_an_allele(bases, select(truth.variants, wrong[0]), select(calls.variants, wrong[1]))
    for this, other in ((0, 1), (1, 0)):
        side, rows = sides[this], wrong[this]
        rivals = union(np.column_stack([sides[other].starts[wrong[other]], sides[other].ends[wrong[other]]]))
        near = overlapping(rivals, side.starts[rows], side.ends[rows])
        side.verdicts[row, rows] = np.select([shares[this], near], WRONG[:2], Verdict.ABSENT)
        side.verdicts[row, true[this]] = Verdict.TRUE
        side.verdicts[row, members[this][~inside[this][members[this]]]] = Verdict.OUTSIDE
    if FILTERS[row] == "PASS":
        lowest = np.full(blocks[1].max(initial=0) + 1, np.inf)
        np.minimum.at(lowest, blocks[1], calls.quals[true[1]])
        sides[0].quals[true[0]], sides[1].quals[true[1]] = lowest[blocks[0]], lowest[blocks[1]]
    return matching.crowded


def _share_an_allele(bases: np.ndarray, truth: Variants, calls: Variants) -> list[np.ndarray]:
    """For both sets, whether an allele of each variant matches once zygosity is ignored."""
    owners, alleles = [], []
    for variants in (truth, calls):
        first, second = carried(variants)
        owners.append(np.append(np.arange(len(first)), np.flatnonzero(first != second)))
        edits = np.append(first, second[first != second])
        alleles.append(variants._replace(genotypes=np.column_stack([edits, edits])))
    matching = match(bases, alleles[0], alleles[1])
    return [
        np.isin(np.arange(len(variants.genotypes)), owner[side.matched])
        for variants, owner, side in zip((truth, calls), owners, matching[:2])
    ]
