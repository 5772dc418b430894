"""The read-likelihood network's inputs: each read against each allele, then the reads and the alleles themselves."""

from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASE_INDEX, repeat_tract, run_lengths
from delune.kernel import kernel
from delune.models.homopolymers import DRIFT, MISREAD, SHORTEST, TRUST
from delune.models.realignment import BAND, gap_ceiling, realign
from delune.models.segments import (
    CORE_END,
    CORE_START,
    FLANK,
    GAP_RATE,
    MAPPING_QUALITY,
    NEARBY,
    OPEN,
    OPEN_LEFT,
    REVERSED,
    TO_CLIP,
    Segments,
)
from delune.ragged import Ragged, row
from delune.reads.batch import NO_QUALITY, QUALITY_OFFSET

PAIR_FEATURES, READ_FEATURES, ALLELE_FEATURES = 16, 19, 30
# The columns of the `sides` input. They are zero in the rows that only pad a batch.
ON_FORWARD, ON_REVERSE, HAPLOTYPE_LEAN = range(3)
EXCESS_COST = 0  # The column of `pairs` with a read's cost beyond that of its best allele, in units of 20.
_ASSUMED_QUALITY = 15
_LOG = (np.log1p(np.arange(256)) / 2).astype(np.float32)


class Problem(NamedTuple):
    """One window's loci, with their reads and alleles. Those of locus `i` run from index `[i]` to `[i + 1]`."""

    reference: np.ndarray
    spans: np.ndarray
    segments: Segments
    first_segment: np.ndarray
    alleles: Ragged  # each locus has the reference's first
    first_allele: np.ndarray
    votes: np.ndarray  # the segments that spell each allele exactly
    lean: np.ndarray  # for each segment, the probability of haplotype 1, less a half
    homopolymers: np.ndarray


def encode(problem: Problem, loci: np.ndarray, rows: int, alleles: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The inputs for `loci`, which all have `alleles` alleles and at most `rows` reads, and each allele's reads."""
    shapes = {
        "pairs": (rows, alleles, PAIR_FEATURES),
        "reads": (rows, READ_FEATURES),
        "sides": (rows, 3),
        "alleles": (alleles, ALLELE_FEATURES),
    }
    inputs = {name: np.zeros((len(loci), *shape), np.float32) for name, shape in shapes.items()}
    support = np.zeros((len(loci), alleles), np.int64)
    _fill(problem, loci, inputs["pairs"], inputs["reads"], inputs["sides"], inputs["alleles"], support)
    return inputs, support


@kernel
def _fill(
    problem: Problem,
    loci: np.ndarray,
    pairs: np.ndarray,
    reads: np.ndarray,
    sides: np.ndarray,
    alleles: np.ndarray,
    support: np.ndarray,
) -> None:
    facts, offsets = problem.segments.facts, problem.segments.bases.offsets
    for site in range(len(loci)):
        locus = loci[site]
        first, last = problem.first_segment[locus], problem.first_segment[locus + 1]
        letters = problem.segments.qualities[offsets[first] : offsets[last]]
        qualities = np.empty(len(letters), np.int64)
        for at in range(len(letters)):
            qualities[at] = _ASSUMED_QUALITY if letters[at] == NO_QUALITY else min(letters[at] - QUALITY_OFFSET, 50)
        outcomes = np.empty((last - first, pairs.shape[2], 5), np.int64)
        for allele in range(pairs.shape[2]):
            _realign_all(problem, locus, allele, qualities, outcomes)
        period, run_base = _describe_alleles(problem, locus, alleles[site])
        transition = _transition(problem, locus)
        for read in range(last - first):
            segment = first + read
            best = _describe_pairs(outcomes, read, period, pairs, support, site)
            start, end = offsets[segment] - offsets[first], offsets[segment + 1] - offsets[first]
            # The bases on both sides stand in for a locus that the read has deleted.
            pad = facts[segment, CORE_END] - facts[segment, CORE_START] != 1
            core_start = max(start, start + facts[segment, CORE_START] - pad)
            core_end = min(end, start + facts[segment, CORE_END] + pad)
            reads[site, read, 0], reads[site, read, 1] = _least_and_mean(qualities, core_start, core_end)
            reads[site, read, 2], reads[site, read, 3] = _least_and_mean(qualities, start, end)
            reads[site, read, 4] = end > start and letters[start] == NO_QUALITY
            reads[site, read, 5] = min(facts[segment, MAPPING_QUALITY], 60) / 60
            reads[site, read, 6] = _log(facts[segment, GAP_RATE] // 25)
            reads[site, read, 7] = facts[segment, OPEN] != 0
            reads[site, read, 8] = _log(outcomes[read, best, 0] // 4)
            reads[site, read, 9] = _log(outcomes[read, best, 1])
            reads[site, read, 10] = _log(outcomes[read, best, 2])
            reads[site, read, 11] = 2 * _log(facts[segment, NEARBY])
            reads[site, read, 14] = 800 / (400 + facts[segment, TO_CLIP])
            if run_base in (0, 3):  # A pore reads a run of T worse than the run of A on the other strand.
                reads[site, read, 12 + ((run_base == 3) ^ facts[segment, REVERSED])] = 1
            if transition < 4:  # A pore confuses A and G far more than C and T, so one strand is the better witness.
                reads[site, read, 15 + (3 - transition if facts[segment, REVERSED] else transition)] = 1
            sides[site, read, facts[segment, REVERSED]] = 1
            sides[site, read, HAPLOTYPE_LEAN] = problem.lean[segment]


@kernel
def _transition(problem: Problem, locus: int) -> int:
    """If the commonest alternative differs by one transition, the index of the reference's base there. Else 4."""
    first = problem.first_allele[locus]
    original, allele = row(problem.alleles, first), row(problem.alleles, first + 1)
    if len(original) != len(allele) or _substitutions(original, allele) != (1, 1):
        return 4
    return BASE_INDEX[original[np.argmax(original != allele)]]


@kernel
def _log(count: int) -> float:
    return _LOG[min(count, 255)] if count >= 0 else -_LOG[min(-count, 255)]


@kernel
def _least_and_mean(qualities: np.ndarray, start: int, end: int) -> tuple[float, float]:
    if end <= start:
        return 0.0, 0.0
    least, total = 50, 0
    for at in range(start, end):
        least, total = min(least, qualities[at]), total + qualities[at]
    return least / 20, total / (end - start) / 20


@kernel
def _realign_all(problem: Problem, locus: int, allele: int, qualities: np.ndarray, outcomes: np.ndarray) -> None:
    """Align each of a locus's segments to one allele. A segment that is open on the left is aligned backwards."""
    reference, (bases, offsets), facts = problem.reference, problem.segments.bases, problem.segments.facts
    first, last = problem.first_segment[locus], problem.first_segment[locus + 1]
    start, end = problem.spans[locus, 0], problem.spans[locus, 1]
    reach = FLANK  # An open segment may run on past the flank.
    for segment in range(first, last):
        if facts[segment, OPEN]:
            reach = max(reach, offsets[segment + 1] - offsets[segment] + BAND)
    before, after = reference[max(0, start - reach) : start], reference[end : end + reach]
    whole = np.concatenate((before, row(problem.alleles, problem.first_allele[locus] + allele), after))
    runs, scratch = run_lengths(whole), np.empty((2, len(whole) + 1), np.int64)
    left, right = max(0, len(before) - FLANK), len(whole) - max(0, len(after) - FLANK)
    for segment in range(first, last):
        read = bases[offsets[segment] : offsets[segment + 1]]
        own = qualities[offsets[segment] - offsets[first] : offsets[segment + 1] - offsets[first]]
        is_open, ceiling = facts[segment, OPEN] != 0, gap_ceiling(facts[segment, GAP_RATE])
        if facts[segment, OPEN] == OPEN_LEFT:
            outcome = realign(
                read[::-1].copy(),
                own[::-1].copy(),
                whole[:right][::-1].copy(),
                runs[:right][::-1].copy(),
                ceiling,
                is_open,
                scratch,
            )
        else:
            stop = len(whole) if is_open else right
            outcome = realign(read, own, whole[left:stop], runs[left:stop], ceiling, is_open, scratch)
        for field in range(5):
            outcomes[segment - first, allele, field] = outcome[field]


@kernel
def _describe_pairs(
    outcomes: np.ndarray, read: int, period: int, pairs: np.ndarray, support: np.ndarray, site: int
) -> int:
    """Describe one read against each allele, count it for the allele that alone fits it best, and return that one."""
    best, tied = 0, False
    for allele in range(1, outcomes.shape[1]):
        if outcomes[read, allele, 0] < outcomes[read, best, 0]:
            best, tied = allele, False
        elif outcomes[read, allele, 0] == outcomes[read, best, 0]:
            tied = True
    support[site, best] += not tied
    for allele in range(outcomes.shape[1]):
        excess = outcomes[read, allele, 0] - outcomes[read, best, 0]
        inserted, deleted = outcomes[read, allele, 3], outcomes[read, allele, 4]
        pairs[site, read, allele, EXCESS_COST] = min(excess, 60) / 20
        pairs[site, read, allele, 1] = _log(excess // 4)
        pairs[site, read, allele, 2] = excess == 0
        for field in range(1, 5):
            pairs[site, read, allele, 2 + field] = 2 * _log(outcomes[read, allele, field] - outcomes[read, best, field])
        pairs[site, read, allele, 7], pairs[site, read, allele, 8] = _log(inserted), _log(deleted)
        if abs(inserted - deleted) <= 1:
            pairs[site, read, allele, 10 + inserted - deleted] = 1
        pairs[site, read, allele, 12] = inserted != deleted and (inserted - deleted) % period == 0
        pairs[site, read, allele, 13] = outcomes[read, allele, 0] == 0
        pairs[site, read, allele, 14] = min(max(inserted - deleted, 0), 6) / 2
        pairs[site, read, allele, 15] = min(max(deleted - inserted, 0), 6) / 2
    return best


@kernel
def _describe_alleles(problem: Problem, locus: int, out: np.ndarray) -> tuple[int, int]:
    """Describe a locus's alleles. Return the period of its longest repeat and, for a homopolymer, its base's index."""
    reference, first = problem.reference, problem.first_allele[locus]
    start, end = problem.spans[locus, 0], problem.spans[locus, 1]
    tract, period, position, run_base = 0, 1, start, 4
    while position < end:
        tract_start, tract_end, its_period = repeat_tract(reference, position)
        if tract_end - tract_start - its_period >= tract - period:
            tract, period = tract_end - tract_start, its_period
            run_base = BASE_INDEX[reference[tract_start]] if period == 1 and tract > 3 else 4
        position = max(position + 1, tract_end - its_period)
    errors, size = problem.homopolymers, max(0, int(np.searchsorted(SHORTEST, tract, "right")) - 1)
    depth = problem.first_segment[locus + 1] - problem.first_segment[locus]
    before, after = reference[max(0, start - FLANK) : start], reference[end : end + FLANK]
    for allele in range(len(out)):
        sequence = row(problem.alleles, first + allele)
        change = len(sequence) - (end - start)
        in_context = np.concatenate((before, sequence, after))
        runs = run_lengths(in_context)
        longest = len(before) + np.argmax(runs[len(before) : len(before) + len(sequence)])
        differing, transitions = _substitutions(reference[start:end], sequence)
        out[allele, 0] = allele == 0
        out[allele, 1], out[allele, 2] = _log(max(change, 0)), _log(max(-change, 0))
        out[allele, 3] = abs(change) == 1
        out[allele, 4] = change != 0 and change % period == 0
        out[allele, 5] = change == 0 and differing == 1
        out[allele, 6] = _log(differing)
        out[allele, 7] = change == 0 and transitions == differing > 0
        out[allele, 8] = _log(runs[longest])
        out[allele, 9] = min(runs[longest], 30) / 10
        out[allele, 10] = runs[longest] > 3 and BASE_INDEX[in_context[longest]] in (1, 2)
        out[allele, 11] = 2 * problem.votes[first + allele] / depth
        out[allele, 12] = _log(problem.votes[first + allele])
        out[allele, 13] = 2 - 2 * problem.votes[first : first + len(out)].sum() / depth
        out[allele, 14], out[allele, 15] = _log(tract), _log(tract // period)
        out[allele, 15 + min(period, 4)] = 1
        out[allele, 20] = _log(end - start)
        out[allele, 21] = end - start == 1
        out[allele, 22] = _log(depth)
        out[allele, 23] = len(out) / 3
        out[allele, 24] = 4 * errors[size, DRIFT]
        out[allele, 25] = 4 * errors[size, DRIFT] * np.sign(change)
        out[allele, 26] = 6 * errors[1, DRIFT]
        out[allele, 27] = errors[size, TRUST]
        out[allele, 28] = 2 * np.sqrt(errors[1, MISREAD] / (errors[1, TRUST] + 0.01))
        out[allele, 29] = 3 * np.sqrt(errors[0, MISREAD] / (errors[0, TRUST] + 0.01))
    return period, run_base


@kernel
def _substitutions(original: np.ndarray, allele: np.ndarray) -> tuple[int, int]:
    """The fewest bases that differ once one gap has evened the lengths, and the transitions with no gap."""
    shorter = min(len(original), len(allele))
    differing = transitions = 0
    for at in range(1, shorter + 1):
        differing += original[-at] != allele[-at]
        transitions += BASE_INDEX[original[-at]] ^ BASE_INDEX[allele[-at]] == 2
    fewest = differing
    for gap in range(shorter):
        differing += int(original[gap] != allele[gap]) - int(original[gap - shorter] != allele[gap - shorter])
        fewest = min(fewest, differing)
    return fewest, transitions
