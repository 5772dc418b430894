"""CIGARs, from htslib's form to that of `Reads`."""

import numpy as np

from delune.kernel import kernel
from delune.ragged import Ragged
from delune.reads.batch import DELETION, INSERTION, MATCH, SKIP, SOFT_CLIP, Reads, read_length, reference_length

# htslib's operation is `length << 4 | code`, with the codes in the order MIDNSHP=X.
_HARD_CLIP = 5
_KINDS = np.array([MATCH, INSERTION, DELETION, SKIP, SOFT_CLIP, -1, -1, MATCH, MATCH, *[-1] * 7], np.int8)


@kernel
def parse_cigars(raw: Ragged) -> tuple[Ragged, np.ndarray, np.ndarray]:
    """The operations, the reference length of each CIGAR, and its clips."""
    codes, bounds = raw
    operations, offsets = np.empty(len(codes), np.int64), np.zeros(len(bounds), np.int64)
    spans, clips = np.zeros(len(bounds) - 1, np.int64), np.zeros((len(bounds) - 1, 2), np.int64)
    used = 0
    for read in range(len(spans)):
        previous = -1
        for at in range(bounds[read], bounds[read + 1]):
            kind, length = _KINDS[codes[at] & 15], np.int64(codes[at] >> 4)
            if kind == SOFT_CLIP or codes[at] & 15 == _HARD_CLIP:
                clips[read, int(spans[read] > 0)] += length
            if kind >= 0 and length > 0:
                if kind == previous:
                    operations[used - 1] += length << 3
                else:
                    operations[used], used, previous = length << 3 | kind, used + 1, kind
                spans[read] += reference_length(length << 3 | kind)
        offsets[read + 1] = used
    return Ragged(operations[:used], offsets), spans, clips


@kernel
def spell_out_matches(reads: Reads, reference: np.ndarray) -> None:
    """SAM may write `=` for a base that matches the reference, as `samtools calmd -e` does."""
    operations, bounds = reads.cigars
    bases = reads.bases.values
    for read in range(len(reads.starts)):
        position, offset = reads.starts[read], reads.bases.offsets[read]
        for operation in operations[bounds[read] : bounds[read + 1]]:
            following = position + reference_length(operation)
            if operation & 7 == MATCH:
                for place in range(max(position, 0), min(following, len(reference))):
                    if bases[offset + place - position] == 61:
                        bases[offset + place - position] = reference[place]
            position, offset = following, offset + read_length(operation)
