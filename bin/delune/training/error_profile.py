"""An error profile, fitted to real reads where the sample is known to match the reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from delune.genome.regions import contained, intervals_of, mask_of
from delune.genome.sequence import BASE_INDEX
from delune.kernel import kernel
from delune.models.loci import Loci
from delune.models.segments import CORE_END, CORE_START, LOCUS, MOLECULE, OPEN, REVERSED, cut_segments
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
from delune.reads.counts import ALIGNED, DELETED, DELETIONS, INSERTIONS, Counts
from delune.training.mutation import repeat_tracts
from delune.training.survey import Survey

SUBSTITUTION = 0  # With INSERTION and DELETION, the kinds of error.
SLIP_RATE, SHORTER, FURTHER = range(3)
_MAX_TRACES, _MAX_SNIPPETS = 4000, 400
MAX_READ = 15_000  # Longer reads are cut into traces of about equal length.
# A read without qualities gets stand-ins, so that its trace has its bursts: this plus the errors around each base.
UNSCORED = 128
_AROUND = 15
BURST = 5
SNIPPET_LENGTHS = np.array([4, 5, 6, 8, 11, 15, 20])


class ErrorProfile(NamedTuple):
    """Qualities are ASCII, and everything runs in the reference's direction, whichever strand the read is on."""

    traces: Ragged  # reads' qualities, which carry their lengths, bad reads and bursts
    trace_strands: np.ndarray
    rates: np.ndarray  # (quality letter, kind), outside repeats
    burst_rates: np.ndarray  # the same, within BURST bases after an error
    # (base as read, 2): how often it is substituted, against the mean of all four, and the share of transitions
    substitutions: np.ndarray
    longer: np.ndarray  # (kind): the chance that such an indel goes on for another base
    error_qualities: np.ndarray  # drawn as at real errors
    # (period 1, 2 or more; SLIP_RATE, SHORTER or FURTHER; coefficients of `slip_terms`): the log odds
    # that a repeat is misread, that it then comes out shorter, and that it is off by another unit.
    slippage: np.ndarray
    snippets: Ragged  # qualities over repeats; those of `snippet_class` c are rows `first_snippet[c]` onwards
    first_snippet: np.ndarray
    # (n, 5), for positions where many reads err alike: the kind, the rate on each strand, the base, and the wrong one
    hot_spots: np.ndarray
    hot_spot_rate: float
    paired: bool


@kernel
def snippet_class(length: int, period: int, strand: int, slipped: bool) -> int:
    size = max(0, int(np.searchsorted(SNIPPET_LENGTHS, length if period == 1 else 4, "right")) - 1)
    return (2 * slipped + strand) * len(SNIPPET_LENGTHS) + size


@kernel
def slip_terms(length: int, period: int, letter: int, strand: int) -> tuple[float, float, float, float]:
    """What slippage depends on: the length, and whether the read sees a run of C or G, or one of T rather than A."""
    base = BASE_INDEX[letter] if period == 1 else 4
    reads_t = 0.5 if (base == 3) ^ strand else -0.5
    return 1.0, np.log(min(length, 45) / 10), 1.0 if base in (1, 2) else 0.0, reads_t if base in (0, 3) else 0.0


def fit_errors(surveys: Sequence[Survey], paired: bool, rng: np.random.Generator) -> ErrorProfile:
    tally, lengths = np.zeros((2, 256, 4)), np.zeros(3)
    traces, slips, hot_spots, positions, confusions = [], [], [], 0, np.ones((4, 4))
    snippets: list[list[np.ndarray]] = [[] for _ in range(4 * len(SNIPPET_LENGTHS))]
    for seen in surveys:
        reference = seen.pileup.counts.reference
        tracts = repeat_tracts(reference)
        ordinary = seen.plain & ~mask_of(tracts[:, :2] + np.array([-1, 0]), len(reference))
        tracts = tracts[contained(seen.surveyed, tracts[:, 0] - 1, tracts[:, 1])]
        hot, spots = _hot_spots(seen.pileup.counts, np.flatnonzero(ordinary))
        hot_spots.append(spots)
        positions += int(ordinary.sum())
        ordinary[hot[hot < len(ordinary)]] = False  # Their errors would be simulated twice.
        confusions += _confusions(seen.pileup.counts, ordinary)
        for reads in seen.pileup.batches:
            slips.append(_observe_tracts(reads, seen, tracts, snippets, rng))
            reads = reads._replace(qualities=_with_stand_ins(reads, reference))
            _tally_errors(reads, reference, ordinary, tally, lengths)
            for at in rng.permutation(len(reads.starts))[: _MAX_TRACES // len(surveys) + 1]:
                whole = row(Ragged(reads.qualities, reads.bases.offsets), at)
                traces += [(piece, reads.reverse[at]) for piece in np.array_split(whole, -(-len(whole) // MAX_READ))]

    errors = tally[:, :UNSCORED, :3].sum(axis=(0, 2)) + 1e-9 * (np.arange(UNSCORED) == QUALITY_OFFSET + 10)
    # Few bases have some qualities, so their rates are shrunk towards what the quality itself claims.
    claimed = 10 ** (-(np.arange(256) - QUALITY_OFFSET).clip(3, 60) / 10)[:, None] / 3
    rates = (tally[0, :, :3] + 100 * claimed) / (tally[0, :, 3:] + 100)
    filled = _fill_snippets(snippets)
    return ErrorProfile(
        traces=_ragged([trace for trace, _ in traces]),
        trace_strands=np.array([strand for _, strand in traces], np.int64),
        rates=rates,
        burst_rates=(tally[1, :, :3] + 20 * rates) / (tally[1, :, 3:] + 20),
        substitutions=_substitutions(confusions),
        longer=1 - (tally[:, :, :3].sum(axis=(0, 1)) + 1) / (lengths + 1),
        error_qualities=rng.choice(UNSCORED, 1000, p=errors / errors.sum()).astype(np.uint8),
        slippage=_fit_slippage(np.concatenate(slips)),
        snippets=_ragged([snippet for group in filled for snippet in group]),
        first_snippet=np.cumsum([0, *map(len, filled)]),
        hot_spots=np.concatenate(hot_spots),
        hot_spot_rate=sum(map(len, hot_spots)) / positions,
        paired=paired,
    )


def _ragged(rows: list[np.ndarray]) -> Ragged:
    return from_lengths(
        np.concatenate([np.empty(0, np.uint8), *rows]), np.array([len(each) for each in rows], np.int64)
    )


@kernel
def _with_stand_ins(reads: Reads, reference: np.ndarray) -> np.ndarray:
    qualities, (bases, offsets) = reads.qualities.copy(), reads.bases
    for read in range(len(reads.starts)):
        if qualities[offsets[read]] != NO_QUALITY:
            continue
        wrong = np.zeros(offsets[read + 1] - offsets[read] + 1, np.int64)
        position, offset = reads.starts[read], 0
        for operation in row(reads.cigars, read):
            wrong[offset] |= operation & 7 in (INSERTION, DELETION)
            if operation & 7 == MATCH:
                for step in range(max(0, -position), min(operation >> 3, len(reference) - position)):
                    wrong[offset + step] |= bases[offsets[read] + offset + step] != reference[position + step]
            position, offset = position + reference_length(operation), offset + read_length(operation)
        for at in range(len(wrong) - 1):
            qualities[offsets[read] + at] = UNSCORED + wrong[max(0, at - _AROUND) : at + _AROUND + 1].sum() - wrong[at]
    return qualities


@kernel
def _tally_errors(
    reads: Reads, reference: np.ndarray, usable: np.ndarray, tally: np.ndarray, lengths: np.ndarray
) -> None:
    """Outside and inside bursts, for each quality, count each kind of error and, in the last column, the bases."""
    operations, bounds = reads.cigars
    bases, qualities = reads.bases.values, reads.qualities
    for read in range(len(reads.starts)):
        position, offset, calm_from = reads.starts[read], reads.bases.offsets[read], 0
        for at in range(bounds[read], bounds[read + 1]):
            kind, length = operations[at] & 7, operations[at] >> 3
            if kind == MATCH:
                for place in range(max(0, position), min(len(usable), position + length)):
                    if usable[place]:
                        own = offset + place - position
                        wrong, burst = bases[own] != reference[place], int(place < calm_from)
                        tally[burst, qualities[own], 3] += 1
                        tally[burst, qualities[own], SUBSTITUTION] += wrong
                        lengths[SUBSTITUTION] += wrong
                        calm_from = place + 1 + BURST if wrong else calm_from
            elif kind in (INSERTION, DELETION) and 0 < position < len(usable) and usable[position] and length < 20:
                burst = int(position < calm_from)
                tally[burst, qualities[min(offset, len(qualities) - 1)], kind] += 1
                lengths[kind] += length
                for step in range(read_length(operations[at])):
                    tally[burst, qualities[offset + step], 3] += 1
                calm_from = position + reference_length(operations[at]) + 1 + BURST
            position, offset = position + reference_length(operations[at]), offset + read_length(operations[at])


def _observe_tracts(
    reads: Reads, seen: Survey, tracts: np.ndarray, snippets: list[list[np.ndarray]], rng: np.random.Generator
) -> np.ndarray:
    """(n, 5): the arguments of `slip_terms`, and the units by which one read is wrong. Also gather the qualities.

    Most long repeats differ from the reference, so there the truth is taken to be each haplotype's median.
    """
    reference, spans = seen.pileup.counts.reference, tracts[:, :2] + np.array([-1, 0])
    segments = cut_segments(reads, reference, Loci(spans, np.zeros(len(reference), np.uint8)))
    loci = segments.facts[:, LOCUS]
    lengths = segments.facts[:, CORE_END] - segments.facts[:, CORE_START] - 1
    log_odds = seen.haplotags.at_sites(segments.facts[:, MOLECULE], loci)
    groups = np.where((np.abs(log_odds) > 2) & (segments.facts[:, OPEN] == 0), 2 * loci + (log_odds > 0), -1)
    order = np.lexsort((lengths + rng.random(len(lengths)), groups))
    first, last = np.searchsorted(groups[order], groups), np.searchsorted(groups[order], groups, "right")
    plain = contained(intervals_of(seen.plain), *spans.T)[loci]
    true = np.where(plain, np.diff(tracts[:, :2])[loci, 0], lengths[order][(first + last) // 2])
    rows = np.flatnonzero(
        ((plain & (segments.facts[:, OPEN] == 0)) | ((groups >= 0) & (last - first >= 7))) & (true >= 4)
    )
    facts, true, change = segments.facts[rows], true[rows], (lengths - true)[rows]
    start, _, period = tracts[facts[:, LOCUS]].T
    units = np.where(change % period == 0, change // period, 0)
    # Long repeats and misread ones are rare, so they go first.
    for at in np.argsort(-rng.random(len(rows)) * true**2 * np.where(units, 20, 1))[:20_000]:
        group = snippets[snippet_class(true[at], period[at], facts[at, REVERSED], units[at] != 0)]
        first = segments.bases.offsets[rows[at]]
        qualities = segments.qualities[first + facts[at, CORE_START] + 1 : first + facts[at, CORE_END]]
        if len(qualities) > 1 and qualities[0] != NO_QUALITY and (len(group) < _MAX_SNIPPETS or rng.random() < 0.1):
            group.append(qualities.copy())
    return np.column_stack([true, period, reference[start], facts[:, REVERSED], units])


def _fill_snippets(snippets: list[list[np.ndarray]]) -> list[list[np.ndarray]]:
    """A class with few snippets borrows those of shorter repeats."""
    filled: list[list[np.ndarray]] = []
    for index, group in enumerate(snippets):
        filled.append(group + filled[-1] if len(group) < 20 and index % len(SNIPPET_LENGTHS) else group)
    return filled


def _fit_slippage(slips: np.ndarray) -> np.ndarray:
    cells, cell = np.unique(slips[:, :4], axis=0, return_inverse=True)
    terms = np.array([slip_terms(*arguments) for arguments in cells.tolist()])
    size = np.abs(slips[:, 4]).clip(max=6)
    events = {
        SLIP_RATE: (size > 0, size >= 0, (-4, 2.5, 0.5, 0)),
        SHORTER: (slips[:, 4] < 0, size > 0, (0.3, 0, 0.5, 0)),
        FURTHER: ((size - 1).clip(0), size, (-2, 1, 0, 0)),
    }
    curves = np.zeros((3, 3, terms.shape[1]))
    for kind, (hits, trials, prior) in events.items():
        counts = np.array([np.bincount(cell, hits), np.bincount(cell, trials)])
        for period in (1, 2, 3):
            own = cells[:, 1].clip(max=3) == period
            curves[period - 1, kind] = _logistic_fit(terms[own], counts[0, own], counts[1, own], np.array(prior, float))
    return curves


def _logistic_fit(terms: np.ndarray, hits: np.ndarray, trials: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Newton's method, with a weak prior. No cell has much weight, or the many short repeats would decide it all."""
    shrink = np.minimum(1, 15 / hits.clip(1))
    coefficients = prior
    for _ in range(40):
        expected = 1 / (1 + np.exp(-terms @ coefficients))
        slope = terms.T @ (shrink * (hits - trials * expected)) - (coefficients - prior)
        curvature = terms.T * (shrink * trials * expected * (1 - expected)) @ terms + np.eye(len(prior))
        coefficients = coefficients + np.linalg.solve(curvature, slope).clip(-0.5, 0.5)
    return coefficients


def _confusions(counts: Counts, usable: np.ndarray) -> np.ndarray:
    """(true base, base read), both as the sequencer met them, in errors for each base of the reference."""
    own = (BASE_INDEX[counts.reference] == np.arange(4)[:, None]) & usable
    by_strand = np.array([counts.table[mask, :, :4].sum(axis=0) * usable.sum() / (mask.sum() + 1) for mask in own])
    return by_strand[:, 0] + by_strand[::-1, 1, ::-1]


def _substitutions(confusions: np.ndarray) -> np.ndarray:
    errors = confusions.sum(axis=1) - confusions.diagonal()
    return np.column_stack([errors / errors.mean(), confusions[np.arange(4), np.arange(4) ^ 2] / errors])


def _hot_spots(counts: Counts, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those among `positions`: where their errors lie, and their rows of `ErrorProfile.hot_spots`."""
    table = counts.table[positions]
    reads = np.stack([table[:, :, :4].max(axis=2), table[:, :, INSERTIONS], table[:, :, DELETIONS]], axis=1)
    shares = reads / (table[:, None, :, ALIGNED] + table[:, None, :, DELETED] + 1)
    rows, kind = np.nonzero(((reads >= 3) & (shares >= 0.15)).any(axis=2))
    bases = BASE_INDEX[counts.reference[positions[rows]]], table[rows, :, :4].sum(axis=1).argmax(axis=1)
    return positions[rows] + (kind != SUBSTITUTION), np.column_stack([kind, shares[rows, kind], *bases])
