"""Amplicon primers, and cutting each read's own primer bases from it.

A primer's bases are the oligo's, not the sample's. A primer is a read's own if the read's molecule ends in it, on the
primer's side. So reads of a neighbouring amplicon, which pass through it, keep their bases there.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from delune.errors import DeluneError
from delune.genome.regions import bed_rows
from delune.genome.windows import Window
from delune.kernel import kernel
from delune.ragged import Ragged, take
from delune.reads.batch import MATCH, SUPPLEMENTARY, Reads, read_length, reference_length

_MAX_LENGTH = 80
# A few bases of an adapter often align by chance, so that a read starts before its primer does.
_SLACK = 3  # The read is taken to start in any primer this near.
_REACH = 20  # If it starts in none, it is given the next one this near.
_UNBOUNDED = -(2**62)
_LEFT, _RIGHT = 1, -1
_NAMED_SIDE = re.compile(r"(?<![a-z])(?:(left|fwd|forward)|right|rev|reverse)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Primers:
    """For each contig and side, an (n, 2) array of where primers start and end, read inwards and sorted.

    Right primers have their positions negated, which makes them left ones.
    """

    spans: dict[tuple[str, int], np.ndarray]

    def trim(self, reads: Reads, template_lengths: np.ndarray, span: Window) -> Reads:
        """A pair's molecule ends where its two mates begin. Its other two ends lie anywhere, in other primers too."""
        lengths = np.where(reads.flags & (1 | SUPPLEMENTARY) == 1, template_lengths, 0)
        lefts = np.where((lengths < 0) & (reads.reverse == 1), reads.ends + lengths, reads.starts)
        rights = np.where((lengths > 0) & (reads.reverse == 0), reads.starts + lengths, reads.ends)
        lows, highs = (
            side * self._inner_ends(span.contig, side, side * (ends + span.start)) - span.start
            for side, ends in ((_LEFT, lefts), (_RIGHT, rights))
        )
        starts, ends, cigars, kept = _cut(reads, lows, highs)

        def cut(values: np.ndarray) -> Ragged:
            return take(Ragged(values, kept.ravel()), 2 * np.arange(len(kept)))

        return reads._replace(
            starts=starts,
            ends=ends,
            begins=starts,
            cigars=cigars,
            bases=cut(reads.bases.values),
            qualities=cut(reads.qualities).values,
            dwell=cut(reads.dwell).values if len(reads.dwell) else reads.dwell,
            clips=reads.clips * np.column_stack([lows < reads.starts, highs > reads.ends]),
        )

    def _inner_ends(self, contig: str, side: int, starts: np.ndarray) -> np.ndarray:
        """Where the primer that each molecule starts in ends. Of several, such as alternatives, the last."""
        spans = self.spans.get((contig, side), np.empty((0, 2), np.int64))
        ends = np.maximum.accumulate(np.append(_UNBOUNDED, spans[:, 1]))
        near, far = (ends[np.searchsorted(spans[:, 0], starts + reach, "right")] for reach in (_SLACK, _REACH))
        # A read that starts just where a primer ends has been trimmed already, but may hold the primer as a clip.
        return np.where(near >= starts, near, np.where(far >= starts, far, _UNBOUNDED))


def read_primers(path: Path) -> Primers:
    """A primer's side is in its name, as in `scheme_1_LEFT`, or else in its strand. With neither it is on both."""
    spans = defaultdict(list)
    for contig, start, end, rest in bed_rows(path):
        if end - start > _MAX_LENGTH:
            raise DeluneError(
                f"{path}: {contig}:{start + 1}-{end} has {end - start:,} bases, which is too long for a primer. "
                "Give --primers the scheme's primers, not its amplicons or inserts."
            )
        for side in _sides(rest):
            spans[contig, side].append(sorted((side * start, side * end)))
    return Primers({key: np.array(sorted(pairs), np.int64) for key, pairs in spans.items()})


def _sides(columns: str) -> list[int]:
    if named := list(_NAMED_SIDE.finditer(columns)):
        return [_LEFT if named[-1][1] else _RIGHT]
    strands = [side for sign, side in (("+", _LEFT), ("-", _RIGHT)) if sign in re.split(r"""[\s",;']+""", columns)]
    return strands or [_LEFT, _RIGHT]


@kernel
def _cut(reads: Reads, lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray, Ragged, np.ndarray]:
    """The starts, ends and CIGARs of the alignments cut to their spans, and the span of `reads.bases` that each keeps.

    A cut end has an aligned base and no clip. A primer dimer is left empty. `reads.cigars` is overwritten.
    """
    operations, bounds = reads.cigars
    kept_bounds, kept = np.zeros_like(bounds), np.empty((len(lows), 2), np.int64)
    starts, ends = reads.starts.copy(), reads.ends.copy()
    for read in range(len(starts)):
        low, high, position, offset = lows[read], highs[read], starts[read], reads.bases.offsets[read]
        cut_left, cut_right = low >= starts[read], high <= ends[read]
        used = whole = kept_bounds[read]  # `whole` and `stop` follow the last operation that may end the alignment.
        first = stop = offset
        ends[read] = starts[read]
        for at in range(bounds[read], bounds[read + 1]):
            operation, skipped = operations[at], 0
            start, end = position, position + reference_length(operation)
            position, offset, source = end, offset + read_length(operation), offset
            if operation & 7 == MATCH:
                skipped, start, end = max(0, low - start), max(start, low), min(end, high)
                operation = (end - start) << 3 | MATCH
                if start >= end:
                    continue
            elif (cut_left and used == kept_bounds[read]) or start > high:
                continue
            if used == kept_bounds[read]:
                starts[read], ends[read], first, stop = start, start, source + skipped, source + skipped
            operations[used], used = operation, used + 1
            if operation & 7 == MATCH or not cut_right:
                whole, ends[read], stop = used, end, source + skipped + read_length(operation)
        kept_bounds[read + 1], kept[read, 0], kept[read, 1] = whole, first, stop
    return starts, ends, Ragged(operations[: kept_bounds[-1]], kept_bounds), kept
