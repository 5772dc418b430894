"""The LowMQ safeguard: stretches where most reads, dropped ones included, may belong elsewhere."""

import numpy as np

from delune.genome.regions import intervals_of
from delune.reads.batch import Reads
from delune.reads.counts import Counts, depths

_LOW = 10
_STEP = 50


def doubtfully_mapped(reads: Reads) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) spans of the alignments of low mapping quality that were dropped, and of those that were kept."""
    low = reads.mapping_qualities < _LOW
    return reads.poorly_mapped, np.column_stack([reads.begins[low], np.maximum(reads.begins[low], reads.ends[low])])


def low_mapping_quality(counts: Counts, dropped: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The spans in which most reads are among those of `doubtfully_mapped`."""
    size = len(counts.reference)
    middles = np.arange(0, size if len(dropped) + len(kept) else 0, _STEP) + _STEP // 2
    middles = middles.clip(max=size - 1)
    unused, used = (_spans_over(spans, middles) for spans in (dropped, kept))
    low = unused + used > 0
    low[low] = 2 * (unused + used)[low] > depths(counts, middles[low]) + unused[low]
    return (intervals_of(low) * _STEP).clip(max=size)


def _spans_over(spans: np.ndarray, positions: np.ndarray) -> np.ndarray:
    begun, ended = (np.searchsorted(edges, positions, "right") for edges in np.sort(spans, axis=0).T)
    return begun - ended
