"""Dwell times, from the move table that ONT's basecallers write in the `mv` tag."""

import numpy as np
import pysam

MAX_DWELL = 127
_HARD_CLIP = pysam.CIGAR_OPS.CHARD_CLIP


def dwell_times(read: pysam.AlignedSegment) -> bytes:
    """For each stored base, the steps of signal that it lasted. They are 0 if there is no table that fits the read."""
    length = read.query_length
    moves = read.get_tag("mv") if read.has_tag("mv") else ()
    if np.ndim(moves) != 1:
        return bytes(length)
    steps = np.asarray(moves)[1:]  # The first value is the stride.
    dwell = np.diff(np.flatnonzero(steps), append=len(steps)).clip(max=MAX_DWELL).astype(np.uint8)
    dwell = dwell[::-1] if read.is_reverse else dwell
    if len(dwell) != length and len(dwell) == read.infer_read_length():  # The table also covers hard-clipped bases.
        kind, clipped = (read.cigartuples or [(0, 0)])[0]
        dwell = dwell[clipped if kind == _HARD_CLIP else 0 :][:length]
    return dwell.tobytes() if len(dwell) == length else bytes(length)
