"""An error profile, fitted to real reads where the sample is known to match the reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from delune.genome.regions import contained
from delune.kernel import kernel
from delune.models.loci import Loci
from delune.models.segments import CORE_END, CORE_START, LOCUS, OPEN, REVERSED, cut_segments
from delune.ragged import Ragged, from_lengths, row
from delune.reads.batch import (
    DELETION,
    INSERTION,
    MATCH,
    NO_QUALITY,
    QUALITY_OFFSET,
    Reads,
    read_length,
    reference_length,
)
from delune.reads.counts import ALIGNED, DELETED, DELETIONS, INSERTIONS
from delune.training.mutation import repeat_tracts
from delune.training.survey import Survey, intervals_of, mask_of

SUBSTITUTION = 0  # With INSERTION and DELETION, the kinds of error.
SLIP_RATE, SHORTER, FURTHER = range(3)
_MAX_TRACES, _MAX_SNIPPETS = 4000, 400
SNIPPET_LENGTHS = np.array([4, 5, 6, 8, 11, 15, 20])


class ErrorProfile(NamedTuple):
    """Qualities are ASCII, and everything runs in the reference's direction, whichever strand the read is on."""

    traces: Ragged  # whole reads' qualities, which carry their lengths, bad reads and bursts
    trace_strands: np.ndarray
    rates: np.ndarray  # (quality letter, kind), outside repeats
    longer: np.ndarray  # (kind): the chance that such an indel goes on for another base
    error_qualities: np.ndarray  # drawn as at real errors
    # (period 1, 2 or more; SLIP_RATE, SHORTER or FURTHER; intercept and slope): log odds against the log length
    # that a repeat is misread, that it then comes out shorter, and that it is off by another unit.
    slippage: np.ndarray
    snippets: Ragged  # qualities over repeats; those of `snippet_class` c are rows `first_snippet[c]` onwards
    first_snippet: np.ndarray
    hot_spots: np.ndarray  # (n, 3): the kind, and the rate on each strand, at positions where many reads err alike
    hot_spot_rate: float
    paired: bool


@kernel
def snippet_class(length: int, period: int, strand: int, slipped: bool) -> int:
    size = max(0, np.searchsorted(SNIPPET_LENGTHS, length if period == 1 else 4, "right") - 1)
    return (2 * slipped + strand) * len(SNIPPET_LENGTHS) + size


def fit_errors(surveys: Sequence[Survey], rng: np.random.Generator) -> ErrorProfile:
    tally, lengths = np.zeros((256, 4)), np.zeros(3)
    traces, slips, hot_spots, positions, paired = [], [], [], 0, False
    snippets: list[list[np.ndarray]] = [[] for _ in range(4 * len(SNIPPET_LENGTHS))]
    for seen in surveys:
        reference = seen.pileup.counts.reference
        tracts = repeat_tracts(reference)
        ordinary = seen.plain & ~mask_of(tracts[:, :2] + np.array([-1, 0]), len(reference))
        tracts = tracts[contained(intervals_of(seen.plain), tracts[:, 0] - 1, tracts[:, 1])]
        for reads in seen.pileup.batches:
            _tally_errors(reads, reference, ordinary, tally, lengths)
            chosen = rng.permutation(len(reads.starts))[: _MAX_TRACES // len(surveys) + 1]
            traces += [
                (row(Ragged(reads.qualities, reads.bases.offsets), at).copy(), reads.reverse[at]) for at in chosen
            ]
            slips.append(_observe_tracts(reads, reference, tracts, snippets, rng))
            paired |= len(np.unique(reads.molecules)) < 0.65 * len(reads.molecules)
        hot_spots.append(_hot_spots(seen.pileup.counts.table[ordinary]))
        positions += int(ordinary.sum())

    errors = tally[:, :3].sum(axis=1)
    # Few bases have some qualities, so their rates are shrunk towards what the quality itself claims.
    claimed = 10 ** (-(np.arange(256) - QUALITY_OFFSET).clip(3, 60) / 10)[:, None] / 3
    filled = _fill_snippets(snippets)
    return ErrorProfile(
        traces=_ragged([trace for trace, _ in traces]),
        trace_strands=np.array([strand for _, strand in traces], np.int64),
        rates=(tally[:, :3] + 100 * claimed) / (tally[:, 3:] + 100),
        longer=1 - (tally[:, :3].sum(axis=0) + 1) / (lengths + 1),
        error_qualities=rng.choice(256, 1000, p=errors / errors.sum()).astype(np.uint8),
        slippage=_fit_slippage(np.concatenate(slips)),
        snippets=_ragged([snippet for group in filled for snippet in group]),
        first_snippet=np.cumsum([0, *map(len, filled)]),
        hot_spots=np.concatenate(hot_spots),
        hot_spot_rate=sum(map(len, hot_spots)) / positions,
        paired=paired,
    )


def _ragged(rows: list[np.ndarray]) -> Ragged:
    return from_lengths(np.concatenate(rows), np.array([len(values) for values in rows]))


@kernel
def _tally_errors(
    reads: Reads, reference: np.ndarray, usable: np.ndarray, tally: np.ndarray, lengths: np.ndarray
) -> None:
    """For each quality, count each kind of error and, in the last column, the bases."""
    operations, bounds = reads.cigars
    bases, qualities = reads.bases.values, reads.qualities
    for read in range(len(reads.starts)):
        position, offset = reads.starts[read], reads.bases.offsets[read]
        for at in range(bounds[read], bounds[read + 1]):
            kind, length = operations[at] & 7, operations[at] >> 3
            if kind == MATCH:
                for place in range(max(0, position), min(len(usable), position + length)):
                    if usable[place]:
                        wrong = bases[offset + place - position] != reference[place]
                        tally[qualities[offset + place - position], 3] += 1
                        tally[qualities[offset + place - position], SUBSTITUTION] += wrong
                        lengths[SUBSTITUTION] += wrong
            elif kind in (INSERTION, DELETION) and 0 < position < len(usable) and usable[position] and length < 20:
                tally[qualities[min(offset, len(qualities) - 1)], kind] += 1
                lengths[kind] += length
            position, offset = position + reference_length(operations[at]), offset + read_length(operations[at])


def _observe_tracts(
    reads: Reads, reference: np.ndarray, tracts: np.ndarray, snippets: list[list[np.ndarray]], rng: np.random.Generator
) -> np.ndarray:
    """(n, 3): a repeat's length and period, and the units that one read adds to it. Also gather their qualities."""
    spans = tracts[:, :2] + np.array([-1, 0])
    segments = cut_segments(reads, reference, Loci(spans, np.zeros(len(reference), np.uint8)))
    rows = np.flatnonzero(segments.facts[:, OPEN] == 0)
    facts = segments.facts[rows]
    start, end, period = tracts[facts[:, LOCUS]].T
    change = facts[:, CORE_END] - facts[:, CORE_START] - (end - start + 1)
    units = np.where(change % period == 0, change // period, 0)
    # Long repeats and misread ones are rare, so they go first.
    for at in np.argsort(-rng.random(len(rows)) * (end - start) ** 2 * np.where(units, 20, 1))[:20_000]:
        group = snippets[snippet_class(end[at] - start[at], period[at], facts[at, REVERSED], units[at] != 0)]
        first = segments.bases.offsets[rows[at]]
        qualities = segments.qualities[first + facts[at, CORE_START] + 1 : first + facts[at, CORE_END]]
        if len(qualities) > 1 and qualities[0] != NO_QUALITY and (len(group) < _MAX_SNIPPETS or rng.random() < 0.1):
            group.append(qualities.copy())
    return np.column_stack([end - start, period, units])


def _fill_snippets(snippets: list[list[np.ndarray]]) -> list[list[np.ndarray]]:
    """A class with few snippets borrows those of shorter repeats."""
    filled: list[list[np.ndarray]] = []
    for index, group in enumerate(snippets):
        filled.append(group + filled[-1] if len(group) < 20 and index % len(SNIPPET_LENGTHS) else group)
    return filled


def _fit_slippage(slips: np.ndarray) -> np.ndarray:
    curves = np.zeros((3, 3, 2))
    for period in (1, 2, 3):
        length, _, units = slips[slips[:, 1].clip(max=3) == period].T
        size = np.abs(units).clip(max=6)
        curves[period - 1, SLIP_RATE] = _logit_line(length, size > 0, np.ones(len(size)), (-4, 2))
        curves[period - 1, SHORTER] = _logit_line(length, units < 0, size > 0, (0.5, 0))
        curves[period - 1, FURTHER] = _logit_line(length, (size - 1).clip(0), size, (-2, 1))
    return curves


def _logit_line(lengths: np.ndarray, hits: np.ndarray, trials: np.ndarray, prior: tuple[float, float]) -> np.ndarray:
    """Log odds as a line in `log(length / 10)`. Lengths weigh nearly alike, or the short ones would decide it all."""
    hits, trials = (np.bincount(lengths.clip(max=60), counts, 61)[4:] for counts in (hits, trials))
    design = np.column_stack([np.ones(len(hits)), np.log(np.arange(4, 61) / 10)])
    weights = np.sqrt(np.minimum(hits * (trials - hits) / trials.clip(1), 30) + (trials > 100))
    odds = np.log((hits + 0.5) / (trials - hits + 0.5))
    system = np.vstack([design * weights[:, None], np.eye(2)])
    return np.linalg.lstsq(system, np.concatenate([odds * weights, prior]))[0]


def _hot_spots(table: np.ndarray) -> np.ndarray:
    reads = np.stack([table[:, :, :4].max(axis=2), table[:, :, INSERTIONS], table[:, :, DELETIONS]], axis=1)
    shares = reads / (table[:, None, :, ALIGNED] + table[:, None, :, DELETED] + 1)
    position, kind = np.nonzero(((reads >= 3) & (shares >= 0.15)).any(axis=2))
    return np.column_stack([kind, shares[position, kind]])
