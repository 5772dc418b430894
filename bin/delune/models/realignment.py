"""The cheapest alignment of a read's segment to a haplotype, by base quality and homopolymer length."""

import numpy as np

from delune.kernel import kernel

# A score packs its cost, in rough Phred units, above four counts. One minimum then carries them all along the path.
_COST, _MISMATCH, _GAP, _INSERTED, _DELETED = 1 << 48, 1 << 36, 1 << 24, 1 << 12, 1
_NEVER = 1 << 62
BAND = 5


@kernel
def mismatch_cost(quality: int) -> int:
    return min(max(quality, 2), 35) + 5


@kernel
def gap_costs(run: int, ceiling: int) -> tuple[int, int]:
    """To open a gap with its first base, and to extend it, beside a homopolymer of `run` bases."""
    return min(max(8, 33 - 3 * run), ceiling), 5


@kernel
def gap_ceiling(gap_rate: int) -> int:
    """The most that opening a gap costs in a read that has `gap_rate` of them in 100,000 bases."""
    return max(12, int(54 - 10 * np.log10(gap_rate + 1)))


@kernel
def realign(
    read: np.ndarray,
    qualities: np.ndarray,
    haplotype: np.ndarray,
    runs: np.ndarray,
    ceiling: int,
    open_end: bool,
    scratch: np.ndarray,
) -> tuple[int, int, int, int, int]:
    """The cost, mismatches, gaps, inserted bases and deleted bases.

    Both sequences start together. With `open_end` the read may stop anywhere; otherwise they end together too.
    `runs` are the haplotype's homopolymer lengths, and `scratch` is int64 (2, more than the haplotype's length).
    """
    # What matches at either end needs no search, and that is usually nearly all.
    skip, read_end, haplotype_end = 0, len(read), len(haplotype)
    while skip < min(read_end, haplotype_end) and read[skip] == haplotype[skip]:
        skip += 1
    if open_end:
        haplotype_end = min(haplotype_end, read_end + BAND)
    else:
        while skip < min(read_end, haplotype_end) and read[read_end - 1] == haplotype[haplotype_end - 1]:
            read_end, haplotype_end = read_end - 1, haplotype_end - 1
    rows, columns = read_end - skip, haplotype_end - skip
    below, above = max(0, rows - columns) + BAND, BAND if open_end else max(0, columns - rows) + BAND

    for column in range(columns + 1):
        scratch[0, column] = scratch[1, column] = _NEVER  # the best path to a cell, and the best that ends inserting
    for row in range(rows + 1):
        first = max(0, row - below)
        diagonal = scratch[0, first - 1] if first else _NEVER
        left = deleting = _NEVER
        for column in range(first, min(columns, row + above) + 1):
            best, at = (0 if row == column == 0 else _NEVER), skip + column
            if row:
                base, quality = read[skip + row - 1], qualities[skip + row - 1]
                run = runs[at - 1] if at > 0 and haplotype[at - 1] == base else 1
                if at < len(haplotype) and haplotype[at] == base:
                    run = runs[at]
                opening, extending = gap_costs(run, ceiling)
                opened = scratch[0, column] + min(opening, quality + 10) * _COST + _GAP
                best = scratch[1, column] = min(opened, scratch[1, column] + extending * _COST, _NEVER) + _INSERTED
                if column:
                    differs = base != haplotype[at - 1]
                    best = min(best, diagonal + differs * (mismatch_cost(quality) * _COST + _MISMATCH))
            if column:
                opening, extending = gap_costs(runs[at - 1], ceiling)
                deleting = min(left + opening * _COST + _GAP, deleting + extending * _COST, _NEVER) + _DELETED
                best = min(best, deleting)
            diagonal = scratch[0, column]
            left = scratch[0, column] = best
    score = scratch[0, columns]
    if open_end:
        for column in range(max(0, rows - below), columns):
            score = min(score, scratch[0, column])
    return score >> 48, score >> 36 & 4095, score >> 24 & 4095, score >> 12 & 4095, score & 4095
