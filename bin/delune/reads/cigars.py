"""CIGARs, from SAM's form to that of `Reads`."""

import numpy as np

from delune.kernel import kernel
from delune.ragged import Ragged
from delune.reads.batch import DELETION, INSERTION, MATCH, SKIP, SOFT_CLIP, reference_length

_KINDS = np.full(256, -1, np.int8)
_KINDS[list(b"M=XIDNS")] = [MATCH, MATCH, MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP]


@kernel
def parse_cigars(texts: Ragged) -> tuple[Ragged, np.ndarray, np.ndarray]:
    """CIGAR strings as operations, the reference length of each, and its clips."""
    text, text_offsets = texts
    operations = np.empty(len(text) // 2, np.int64)
    offsets = np.zeros(len(text_offsets), np.int64)
    spans = np.zeros(len(text_offsets) - 1, np.int64)
    clips = np.zeros((len(spans), 2), np.int64)
    used = 0
    for read in range(len(spans)):
        length = 0
        for at in range(text_offsets[read], text_offsets[read + 1]):
            if 48 <= text[at] <= 57:
                length = 10 * length + text[at] - 48
                continue
            kind = _KINDS[text[at]]
            if kind == SOFT_CLIP or text[at] == 72:
                clips[read, int(spans[read] > 0)] += length
            if kind >= 0 and length > 0:
                if used > offsets[read] and operations[used - 1] & 7 == kind:
                    operations[used - 1] += length << 3
                else:
                    operations[used] = length << 3 | kind
                    used += 1
                spans[read] += reference_length(length << 3 | kind)
            length = 0
        offsets[read + 1] = used
    return Ragged(operations[:used], offsets), spans, clips
