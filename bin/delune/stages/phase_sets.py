"""Phase sets across windows. Each window is phased alone, and joins the one before it by the records that both saw."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from delune.genome.windows import Window
from delune.models.seam import Haplotags
from delune.stages.haplotags import WindowTags
from delune.variants.sites import Site

_MIN_LOG_ODDS = 2  # for a read to be tagged: about one SNP with a base quality of 10
_LEAD = 3  # Sets join if this many more shared records agree on the way round, for each that does not.
_PHASED = re.compile(rb"PS\t(\d+)\|(\d+)(:[^\n]*:)(\d+)\n")

Names = dict[int, tuple[int, bool]]  # For each of a window's sets: its PS, and whether its haplotypes swap.


class WindowPhase(NamedTuple):
    shared: dict[int, tuple[int, str, str]]  # near the edges, by position: the set and each haplotype's allele
    firsts: dict[int, int]  # for each set, the POS of its first record that the window writes
    haplotags: Haplotags


def without_lone_phases(records: Sequence[Site]) -> list[Site]:
    """A filtered record has no phase, and neither has one that is linked to no other."""
    sizes = Counter([record.phase[0] for record in records if record.phase and not record.filters])
    return [
        record._replace(phase=None) if record.phase and (record.filters or sizes[record.phase[0]] < 2) else record
        for record in records
    ]


def window_phase(
    records: Iterable[Site], written: Sequence[Site], window: Window, origin: int, margin: int, haplotags: Haplotags
) -> WindowPhase:
    left, right = window.start + margin - origin, window.end - margin - origin
    shared = {
        origin + record.start: (record.phase[0], record.alleles[record.phase[1]], record.alleles[record.phase[2]])
        for record in records
        if record.phase and not left <= record.start < right
    }
    firsts = {record.phase[0]: origin + record.start + 1 for record in reversed(written) if record.phase}
    return WindowPhase(shared, firsts, haplotags)


class PhaseJoiner:
    """Names the sets of one contig's windows, which it must be given in order."""

    def __init__(self) -> None:
        self._earlier: dict[int, tuple[int, str, str]] = {}

    def names(self, phase: WindowPhase) -> Names:
        votes: defaultdict[int, Counter[tuple[int, bool]]] = defaultdict(Counter)
        for position in sorted(phase.shared.keys() & self._earlier.keys()):
            (own, *alleles), (name, *known) = phase.shared[position], self._earlier[position]
            if known in (alleles, alleles[::-1]):
                votes[own][name, known != alleles] += 1
        names = {own: (first, False) for own, first in phase.firsts.items()}
        for own, counts in votes.items():
            (name, swapped), agreeing = counts.most_common(1)[0]
            if agreeing >= _LEAD * counts[name, not swapped]:
                names[own] = name, swapped
        self._earlier = {
            position: (names[own][0], second, first) if names[own][1] else (names[own][0], first, second)
            for position, (own, first, second) in phase.shared.items()
            if own in names
        }
        return names


def renamed(lines: bytes, names: Names) -> bytes:
    def final(found: re.Match[bytes]) -> bytes:
        name, swapped = names[int(found[4])]
        return b"PS\t%b|%b%b%d\n" % (found[1 + swapped], found[2 - swapped], found[3], name)

    return _PHASED.sub(final, lines)


def final_tags(window: Window, haplotags: Haplotags, names: Names) -> WindowTags:
    """Each molecule's surest tag, among those of the sets that the VCF has."""
    rows = np.flatnonzero(np.isin(haplotags.phase_sets, list(names)) & (np.abs(haplotags.log_odds) >= _MIN_LOG_ODDS))
    rows = rows[np.lexsort((-np.abs(haplotags.log_odds[rows]), haplotags.molecules[rows]))]
    rows = rows[np.diff(haplotags.molecules[rows], prepend=-1) != 0]
    table = np.array([(own, *names[own]) for own in sorted(names)], np.int64).reshape(-1, 3)
    _, phase_sets, swapped = table[np.searchsorted(table[:, 0], haplotags.phase_sets[rows])].T
    log_odds = haplotags.log_odds[rows]
    return WindowTags(window, haplotags.molecules[rows], 1 + ((log_odds < 0) ^ swapped), phase_sets, np.abs(log_odds))
