"""Windows, the unit of work, and the chunks that group them into tasks.

Windows are fixed on the reference, and each is called from its own reads alone. That is why no call depends on the
chunk size, the number of threads or the other contigs.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

WINDOW_SIZE = 500_000
# Called on each side of a window and then discarded: it gives sites near the edge their neighbours and their phase.
MARGIN = 10_000
SHORT_READ_MARGIN = 1_000
_LEAST_WORK = 5_000  # A window costs as much as this many bases, however small it is.


class Window(NamedTuple):
    """A 0-based, half-open span. It owns the sites that start in it."""

    contig: str
    start: int
    end: int


def with_margins(window: Window, contig_length: int, margin: int = MARGIN) -> Window:
    return Window(window.contig, max(0, window.start - margin), min(contig_length, window.end + margin))


def windows_over(contig: str, start: int, end: int) -> Iterator[Window]:
    """Cut a span at the multiples of the window size."""
    for edge in range(start - start % WINDOW_SIZE, end, WINDOW_SIZE):
        yield Window(contig, max(start, edge), min(end, edge + WINDOW_SIZE))


def windows_around(contig: str, targets: np.ndarray, margin: int) -> Iterator[Window]:
    """Windows over sorted targets. Those so close that one read of the file serves both share a window."""
    gaps = targets[1:, 0] - targets[:-1, 1] > max(2 * margin, MARGIN)
    for start, end in zip(targets[np.append(True, gaps), 0].tolist(), targets[np.append(gaps, True), 1].tolist()):
        yield from windows_over(contig, start, end)


def chunks_of(windows: Iterable[Window], size: int) -> list[list[Window]]:
    """Group consecutive windows until each group has `size` bases, so that small contigs share a task."""
    chunks: list[list[Window]] = []
    bases = size
    for window in windows:
        if bases >= size:
            chunks.append([])
            bases = 0
        chunks[-1].append(window)
        bases += max(window.end - window.start, _LEAST_WORK)
    return chunks
