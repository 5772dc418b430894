"""Matching by haplotype: which variants of two sets spell the same pair of sequences.

The variants of both sets are visited in order of position. Each is left out, or laid on the two haplotypes one way
round or the other. A path of such choices dies as soon as the two sets' sequences disagree. What a path can still
become depends only on how far each sequence has got and on the bases by which one leads, so paths that agree in
those merge and the best stays. The work therefore grows with the number of variants, not of their phasings.
"""

from typing import NamedTuple

import numpy as np

from delune import ragged
from delune.kernel import kernel
from delune.variants.edits import NO_EDIT, Variants, spans

MAX_PATHS = 2000
LEFT_OUT, AS_GIVEN, SWAPPED = 0, 1, 2

_MAX_LEAD = 2048  # Bases by which one set's haplotype may be ahead of the other's.
_SLOTS = 3 * MAX_PATHS  # A path has three continuations.
_BUCKETS = 1 << 14
# A track compares the two sets on one haplotype. It holds the reference position that the truth and the calls have
# reached, then where the unmatched bases start in its ring buffer, and their number: positive if the truth leads.
_HEAD, _LEAD = 2, 3


class Side(NamedTuple):
    """What became of each variant of one set."""

    choices: np.ndarray  # LEFT_OUT, or which way round its genotype lies on the haplotypes of its block
    blocks: np.ndarray  # Variants of both sets with the same number match only as a whole; -1 if left out.

    @property
    def matched(self) -> np.ndarray:
        return self.choices != LEFT_OUT


class Matching(NamedTuple):
    truth: Side
    calls: Side
    crowded: np.ndarray  # Positions at which only the best MAX_PATHS paths were followed, so a match may be missed.


def match(bases: np.ndarray, truth: Variants, calls: Variants, weights: np.ndarray | None = None) -> Matching:
    """Choose the variants that give both sets the same two haplotypes over `bases`. Phase and order are ignored.

    The choice has as many truth variants as possible, and then the greatest sum of the calls' integer `weights`,
    which are 1 by default.
    """
    size = len(truth.genotypes)
    weights = np.ones(len(calls.genotypes), np.int64) if weights is None else weights
    both = _concatenate(truth, calls)
    starts, ends = spans(both)
    order = np.lexsort((ends, starts))
    horizons = np.append(starts[order], np.int32(len(bases)))
    steps, settled, crowded = _search(bases, both, size, weights.astype(np.int64, copy=False), order, horizons)
    choices, blocks = np.empty(len(order), np.int8), np.empty(len(order), np.int32)
    choices[order], blocks[order] = steps, np.cumsum(settled, dtype=np.int32) - settled
    # Variants that undo each other match nothing in the other set.
    choices[~(_has_block(blocks, choices, slice(size)) & _has_block(blocks, choices, slice(size, None)))] = LEFT_OUT
    blocks[choices == LEFT_OUT] = -1
    return Matching(Side(choices[:size], blocks[:size]), Side(choices[size:], blocks[size:]), horizons[:-1][crowded])


def _concatenate(first: Variants, second: Variants) -> Variants:
    renumbered = np.where(second.genotypes == NO_EDIT, NO_EDIT, second.genotypes + len(first.starts))
    return Variants(
        np.concatenate([first.starts, second.starts]),
        np.concatenate([first.ends, second.ends]),
        ragged.concatenate(first.alleles, second.alleles),
        np.concatenate([first.genotypes, renumbered]),
    )


def _has_block(blocks: np.ndarray, choices: np.ndarray, side: slice) -> np.ndarray:
    present = np.zeros(len(blocks), bool)
    present[blocks[side][choices[side] != LEFT_OUT]] = True
    return present[blocks]


@kernel
def _search(
    bases: np.ndarray, variants: Variants, truths: int, weights: np.ndarray, order: np.ndarray, horizons: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each step of `order`: the best path's choice, whether both sets then agree, and whether paths were dropped.

    The first `truths` variants are the truth. No edit of step `k` or later starts before `horizons[k]`.
    """
    starts, ends, (values, offsets), genotypes = variants
    choices, settled = np.zeros(len(order), np.int8), np.zeros(len(order), np.bool_)
    crowded = np.zeros(len(order), np.bool_)
    # A path's tracks are rows 2 * slot and 2 * slot + 1. Odd and even steps use different halves of the slots.
    tracks, rings = np.zeros((4 * _SLOTS, 4), np.int64), np.empty((4 * _SLOTS, _MAX_LEAD), np.uint8)
    scores, keys = np.zeros(2 * _SLOTS, np.int64), np.zeros(2 * _SLOTS, np.int64)
    # The history is a tree. A node packs its parent, whether the sets agree, and the choice as bits 3 up, 2, and 0-1.
    history, nodes, used = np.empty(4 * _SLOTS, np.int64), np.zeros(2 * _SLOTS, np.int64), 0
    buckets = np.full((_BUCKETS, 2), -1, np.int64)
    paths, count, undecided = np.full(_SLOTS, _SLOTS), 1, 0
    tracks[2 * _SLOTS : 2 * _SLOTS + 2, :2] = horizons[0]
    truth_weight = np.abs(weights).sum() + 1
    for step, variant in enumerate(order):
        side = int(variant >= truths)
        weight = weights[variant - truths] if side else truth_weight
        first = free = step % 2 * _SLOTS
        if used + _SLOTS > len(history):
            history = np.concatenate((history, history))
        for place in range(count):
            path = paths[place]
            symmetric = genotypes[variant, 0] == genotypes[variant, 1] or _blank(tracks, path, horizons[step])
            for choice in range(SWAPPED if symmetric else SWAPPED + 1):
                alive = True
                for haplotype in range(2):
                    track = 2 * free + haplotype
                    _copy(tracks, rings, 2 * path + haplotype, track)
                    edit = NO_EDIT if choice == LEFT_OUT else genotypes[variant, haplotype ^ (choice == SWAPPED)]
                    if alive and edit != NO_EDIT:
                        alive = tracks[track, side] <= starts[edit]
                        alive = alive and _spell(tracks, rings, track, side, bases, tracks[track, side], starts[edit])
                        alive = alive and _spell(tracks, rings, track, side, values, offsets[edit], offsets[edit + 1])
                        tracks[track, side] = ends[edit]
                    alive = alive and _follow_reference(tracks, rings, track, bases, horizons[step + 1])
                if not alive:
                    continue
                score = scores[path] + (0 if choice == LEFT_OUT else weight)
                keys[free] = _key(tracks, rings, free)
                slot = _first_alike(buckets, keys, free, step)
                if slot == free or score > scores[slot]:
                    scores[slot], nodes[slot] = score, used + slot - first
                    history[nodes[slot]] = nodes[path] << 3 | _agrees(tracks, free) << 2 | choice
                    free += slot == free
        count = free - first
        used += count
        for place in range(count):
            paths[place] = first + place
        if count > MAX_PATHS or step == len(order) - 1:
            crowded[step] = count > MAX_PATHS
            _rank(paths[:count], scores, tracks)
            count = 1 if step == len(order) - 1 else MAX_PATHS
        if count == 1:
            node = nodes[paths[0]]
            for back in range(step, undecided - 1, -1):
                choices[back], settled[back], node = history[node] & 3, history[node] & 4, history[node] >> 3
            used, undecided, scores[paths[0]] = 0, step + 1, 0
    return choices, settled, crowded


@kernel
def _copy(tracks: np.ndarray, rings: np.ndarray, source: int, target: int) -> None:
    for field in range(4):
        tracks[target, field] = tracks[source, field]
    for step in range(abs(tracks[source, _LEAD])):
        rings[target, step] = rings[source, (tracks[source, _HEAD] + step) % _MAX_LEAD]
    tracks[target, _HEAD] = 0


@kernel
def _spell(
    tracks: np.ndarray, rings: np.ndarray, track: int, side: int, text: np.ndarray, start: int, end: int
) -> bool:
    """Add `text[start:end]` to one side's haplotype. False if the other side has already spelt something else."""
    head, lead, sign = tracks[track, _HEAD], tracks[track, _LEAD], 1 - 2 * side
    agreed = True
    for at in range(start, end):
        if lead * sign < 0:
            agreed &= rings[track, head] == text[at]
            head = (head + 1) % _MAX_LEAD
        else:
            agreed &= abs(lead) < _MAX_LEAD
            rings[track, (head + abs(lead)) % _MAX_LEAD] = text[at]
        lead += sign
    tracks[track, _HEAD], tracks[track, _LEAD] = head, lead
    return agreed


@kernel
def _follow_reference(tracks: np.ndarray, rings: np.ndarray, track: int, bases: np.ndarray, horizon: int) -> bool:
    """Bring both sides up to `horizon`. False if they disagree on the way."""
    agreed = True
    while agreed and min(tracks[track, 0], tracks[track, 1]) < horizon:
        if tracks[track, _LEAD] == 0 and tracks[track, 0] == tracks[track, 1]:
            tracks[track, 0] = tracks[track, 1] = horizon
        else:
            side = int(tracks[track, 1] < tracks[track, 0])
            agreed = _spell(tracks, rings, track, side, bases, tracks[track, side], tracks[track, side] + 1)
            tracks[track, side] += 1
    return agreed


@kernel
def _agrees(tracks: np.ndarray, slot: int) -> bool:
    """Whether both sets have spelt the same two sequences, up to the same places."""
    one, two = 2 * slot, 2 * slot + 1
    level = (tracks[one, 0] == tracks[one, 1]) & (tracks[two, 0] == tracks[two, 1])
    return level & (tracks[one, _LEAD] == 0) & (tracks[two, _LEAD] == 0)


@kernel
def _blank(tracks: np.ndarray, slot: int, horizon: int) -> bool:
    """Whether nothing before `horizon` tells the two haplotypes apart any more."""
    return _agrees(tracks, slot) & (tracks[2 * slot, 0] <= horizon) & (tracks[2 * slot + 1, 0] <= horizon)


@kernel
def _key(tracks: np.ndarray, rings: np.ndarray, slot: int) -> int:
    """A 64-bit hash of all that decides a path's future."""
    key = 0
    for track in range(2 * slot, 2 * slot + 2):
        key = _mix(_mix(_mix(key, tracks[track, 0]), tracks[track, 1]), tracks[track, _LEAD])
        for step in range(abs(tracks[track, _LEAD])):
            key = _mix(key, rings[track, (tracks[track, _HEAD] + step) % _MAX_LEAD])
    return key


@kernel
def _mix(key: int, value: int) -> int:
    mixed = (np.uint64(key) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return int(np.int64(mixed ^ (mixed >> np.uint64(32))))


@kernel
def _first_alike(buckets: np.ndarray, keys: np.ndarray, slot: int, step: int) -> int:
    """The first slot of this step with the key of `slot`. A bucket holds the step that filled it, and a slot."""
    bucket = keys[slot] % _BUCKETS
    while buckets[bucket, 0] == step and keys[buckets[bucket, 1]] != keys[slot]:
        bucket = (bucket + 1) % _BUCKETS
    if buckets[bucket, 0] != step:
        buckets[bucket, 0], buckets[bucket, 1] = step, slot
    return buckets[bucket, 1]


@kernel
def _rank(paths: np.ndarray, scores: np.ndarray, tracks: np.ndarray) -> None:
    """Sort paths by score, behind the best one on which the sets agree: that one can always reach the end."""
    ranked = paths[np.argsort(-scores[paths], kind="mergesort")]
    safe = 0
    while not _agrees(tracks, ranked[safe]):
        safe += 1
    paths[0] = ranked[safe]
    for place in range(1, len(paths)):
        paths[place] = ranked[place - (place <= safe)]
