"""Rows of unequal length in one flat array."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from delune.kernel import kernel


class Ragged(NamedTuple):
    """Row `i` is `values[offsets[i]:offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray  # int64


def from_lengths(values: np.ndarray, lengths: np.ndarray) -> Ragged:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return Ragged(values, offsets)


def from_strings(rows: Sequence[str]) -> Ragged:
    """ASCII codes, as uint8."""
    values = np.frombuffer(bytearray("".join(rows), "ascii"), np.uint8)
    return from_lengths(values, np.fromiter(map(len, rows), np.int64, len(rows)))


def concatenate(first: Ragged, second: Ragged) -> Ragged:
    offsets = np.concatenate([first.offsets[:-1], second.offsets + len(first.values)])
    return Ragged(np.concatenate([first.values, second.values]), offsets)


def take(rows: Ragged, indices: np.ndarray) -> Ragged:
    lengths = np.diff(rows.offsets)[indices]
    taken = from_lengths(np.empty(lengths.sum(), rows.values.dtype), lengths)
    _copy_rows(rows, indices, taken)
    return taken


@kernel
def row(rows: Ragged, index: int) -> np.ndarray:
    return rows.values[rows.offsets[index] : rows.offsets[index + 1]]


@kernel
def _copy_rows(rows: Ragged, indices: np.ndarray, taken: Ragged) -> None:
    source, target = rows.values, taken.values
    for place in range(len(indices)):
        shift = rows.offsets[indices[place]] - taken.offsets[place]
        for at in range(taken.offsets[place], taken.offsets[place + 1]):
            target[at] = source[at + shift]


@kernel
def hash_bytes(values: np.ndarray) -> int:
    """A well-mixed, non-negative int64: FNV-1a, then a finishing mix."""
    state = np.uint64(0xCBF29CE484222325)
    for value in values:
        state = (state ^ np.uint64(value)) * np.uint64(0x100000001B3)
    state = (state ^ (state >> np.uint64(32))) * np.uint64(0xFF51AFD7ED558CCD)
    return int(np.int64((state ^ (state >> np.uint64(29))) >> np.uint64(1)))


@kernel
def hash_rows(rows: Ragged) -> np.ndarray:
    values, offsets = rows
    hashes = np.empty(len(offsets) - 1, np.int64)
    for index in range(len(hashes)):
        hashes[index] = hash_bytes(values[offsets[index] : offsets[index + 1]])
    return hashes
