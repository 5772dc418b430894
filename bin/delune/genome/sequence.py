"""Kernels over bases, held as ASCII codes in uint8 arrays."""

import numpy as np

from delune.kernel import kernel

BASES = "ACGT"
# The index of a letter in BASES, and 4 for any other.
BASE_INDEX = np.array([BASES.index(chr(code)) if chr(code) in BASES else 4 for code in range(256)], np.uint8)
BASE_LETTER = np.array(list(b"ACGTN"), np.uint8)
MAX_PERIOD = 6
_MAX_REACH = 100  # A tract is followed this far each way, so that satellites cost no more than other sequence.


def encode(bases: str) -> np.ndarray:
    return np.frombuffer(bytearray(bases, "ascii"), np.uint8)


def decode(bases: np.ndarray) -> str:
    return bases.tobytes().decode()


@kernel
def repeat_tract(bases: np.ndarray, position: int) -> tuple[int, int, int]:
    """The start, end and period of the longest perfect tandem repeat over `position`; a lone base has period 1."""
    best = (position, position + 1, 1)
    if position >= len(bases) or BASE_INDEX[bases[position]] == 4:
        return best
    for period in range(1, MAX_PERIOD + 1):
        # The unit that starts at `position`, then the one that ends there: one of them is inside any such repeat.
        for unit in (position, position - period + 1):
            start, end = unit, unit + period
            if start < 0 or end > len(bases):
                continue
            while start > max(0, position - _MAX_REACH) and bases[start - 1] == bases[start - 1 + period]:
                start -= 1
            while end < min(len(bases), position + _MAX_REACH) and bases[end] == bases[end - period]:
                end += 1
            if end - start >= 2 * period + (period > 1) and end - start - period > best[1] - best[0] - best[2]:
                best = (start, end, period)
    return best


@kernel
def run_lengths(bases: np.ndarray) -> np.ndarray:
    """The length of the homopolymer that each base is part of."""
    lengths = np.empty(len(bases), np.int32)
    start = 0
    for end in range(1, len(bases) + 1):
        if end == len(bases) or bases[end] != bases[start]:
            for at in range(start, end):
                lengths[at] = end - start
            start = end
    return lengths


@kernel
def same_bases(first: np.ndarray, first_start: int, second: np.ndarray, second_start: int, length: int) -> bool:
    for step in range(length):  # noqa: SIM110 (Numba has no generators here)
        if first[first_start + step] != second[second_start + step]:
            return False
    return True
