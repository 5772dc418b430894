"""A query's records, through the read filters and into flat arrays."""

from typing import Any, NamedTuple

import numpy as np
from numba import carray

from delune.kernel import kernel
from delune.pointers import as_pointer
from delune.ragged import Ragged
from delune.reads.batch import NO_QUALITY, QUALITY_OFFSET, SUPPLEMENTARY
from delune.reads.htslib import END, RECORD, Query, advance, bam_endpos, molecule_of

FLAG_NAMES = {4: "unmapped", 256: "secondary", 512: "failed_qc", 1024: "duplicate", 2048: "supplementary"}
# What becomes of an alignment. The first that applies is its fate.
FATES = (*FLAG_NAMES.values(), "improper_pair", "low_mapping_quality", "no_sequence", "kept_without_qualities", "kept")
IMPROPER_PAIR, LOW_MAPPING_QUALITY, NO_SEQUENCE, KEPT_WITHOUT_QUALITIES, KEPT = range(len(FLAG_NAMES), len(FATES))
# A query's progress is a count for each of FATES, and then these: all its records so far, the start of the last one,
# and how many have had that start.
RECORDS, POSITION, AT_POSITION, PROGRESS_SIZE = range(len(FATES), len(FATES) + 4)
_FLAG_BITS = np.array(list(FLAG_NAMES))
# The columns of `Decoded.facts`. NUMBER counts all the records of the query, from 1.
START, FLAG, MAPPING_QUALITY, MOLECULE, TEMPLATE_LENGTH, NUMBER = range(6)
_CODES = b"=ACMGRSVTWYHKDBN"
_LETTER_PAIRS = np.array([[first, second] for first in _CODES for second in _CODES], np.uint8).view(np.uint16).ravel()


class Rules(NamedTuple):
    dropped_flags: int
    proper_pairs: bool
    min_mq: int
    fraction: float
    tallied_start: int
    tallied_end: int


class Decoded(NamedTuple):
    """Positions count from the start of the contig."""

    facts: np.ndarray  # int64 (read, 6)
    cigars: Ragged  # uint32, in htslib's form
    bases: Ragged
    qualities: np.ndarray
    poorly_mapped: np.ndarray


def decode_batch(query: Query, rules: Rules, reads: int, bases: int, progress: np.ndarray) -> tuple[Decoded, bool]:
    """Read on until that many reads or bases are kept, and say whether more may follow."""
    # NumPy asks for huge pages and Numba does not. Pages that are never written cost nothing.
    letters, scores = (np.empty(bases + bases // 4, np.uint8) for _ in range(2))
    decoded, status = _decode(query, rules, reads, bases, progress, letters, scores, np.empty(bases // 4, np.uint32))
    if status < END:
        raise OSError("htslib could not read a record")
    return decoded, status != END


@kernel
def catch_up(query: Query, progress: np.ndarray) -> None:
    """Pass the records that an earlier query has given. This one may start anywhere up to the last of them."""
    record = carray(as_pointer(query.record), 1, RECORD)[0]
    passed = 0
    while passed < progress[AT_POSITION]:
        if advance(query) < 0:
            raise OSError("htslib could not read a record again")
        passed += record.pos == progress[POSITION]


@kernel
def fate(rules: Rules, flag: int, mapping_quality: int, length: int) -> int:
    if flag & rules.dropped_flags:
        for index in range(len(_FLAG_BITS)):
            if flag & rules.dropped_flags & _FLAG_BITS[index]:
                return index
    if rules.proper_pairs and flag & 3 == 1:
        return IMPROPER_PAIR
    return LOW_MAPPING_QUALITY if mapping_quality < rules.min_mq else KEPT if length else NO_SEQUENCE


@kernel
def _decode(
    query: Query,
    rules: Rules,
    max_reads: int,
    max_bases: int,
    progress: np.ndarray,
    bases: np.ndarray,
    qualities: np.ndarray,
    cigars: np.ndarray,
) -> tuple[Decoded, int]:
    record = carray(as_pointer(query.record), 1, RECORD)[0]
    facts, poor = np.empty((max_reads, 6), np.int64), np.empty(2, np.int64)
    offsets, cigar_offsets = np.empty(max_reads + 1, np.int64), np.empty(max_reads + 1, np.int64)
    offsets[0] = cigar_offsets[0] = reads = used = operations = poor_used = status = 0
    while reads < max_reads and used < max_bases:
        status = advance(query)
        if status < 0:
            break
        progress[RECORDS] += 1
        progress[AT_POSITION] = 1 + progress[AT_POSITION] * (record.pos == progress[POSITION])
        progress[POSITION] = record.pos
        molecule, length = molecule_of(record, progress[RECORDS]), int(record.l_qseq)
        # Other choices go by the hash's first and last bits. A product's upper half is unrelated to both.
        if molecule * 0x2545F4914F6CDD1D >> 32 & 0xFFFFFFFF >= rules.fraction * 2**32:
            continue
        outcome = fate(rules, record.flag, record.qual, length)
        tallied = rules.tallied_start <= record.pos < rules.tallied_end
        progress[outcome] += tallied
        if outcome == LOW_MAPPING_QUALITY and not record.flag & SUPPLEMENTARY:
            if poor_used == len(poor):
                poor = _longer(poor, 2 * poor_used)
            poor[poor_used], poor[poor_used + 1], poor_used = record.pos, bam_endpos(query.record), poor_used + 2
        if outcome != KEPT:
            continue
        if used + length >= len(bases):
            bases, qualities = _longer(bases, used + length + max_bases), _longer(qualities, used + length + max_bases)
        if operations + record.n_cigar > len(cigars):
            cigars = _longer(cigars, 2 * (operations + record.n_cigar))
        _unpack(record, cigars[operations:], bases[used:], qualities[used:])
        progress[KEPT_WITHOUT_QUALITIES] += tallied and qualities[used] == NO_QUALITY
        facts[reads, START], facts[reads, FLAG], facts[reads, MAPPING_QUALITY] = record.pos, record.flag, record.qual
        facts[reads, MOLECULE], facts[reads, TEMPLATE_LENGTH] = molecule, record.isize
        facts[reads, NUMBER] = progress[RECORDS]
        reads, used, operations = reads + 1, used + length, operations + record.n_cigar
        offsets[reads], cigar_offsets[reads] = used, operations
    rows = Ragged(cigars[:operations], cigar_offsets[: reads + 1]), Ragged(bases[:used], offsets[: reads + 1])
    return Decoded(facts[:reads], rows[0], rows[1], qualities[:used], poor[:poor_used].reshape(-1, 2)), status


@kernel
def _unpack(record: Any, cigar: np.ndarray, bases: np.ndarray, qualities: np.ndarray) -> None:
    """`bases` needs room for one more, since they are written in pairs."""
    pairs, address = (record.l_qseq + 1) // 2, record.data + record.l_qname
    operations = carray(as_pointer(address), record.n_cigar, np.uint32)
    packed = carray(as_pointer(address + 4 * record.n_cigar), pairs, np.uint8)
    scores = carray(as_pointer(address + 4 * record.n_cigar + pairs), record.l_qseq, np.uint8)
    letters = carray(as_pointer(bases.ctypes.data), pairs, np.uint16)
    for at in range(len(operations)):
        cigar[at] = operations[at]
    for at in range(pairs):
        letters[at] = _LETTER_PAIRS[packed[at]]
    for at in range(len(scores)):
        qualities[at] = scores[at] + QUALITY_OFFSET  # A missing quality is 255, which wraps round to NO_QUALITY.


@kernel
def _longer(values: np.ndarray, size: int) -> np.ndarray:
    longer = np.empty(size, values.dtype)
    for at in range(len(values)):
        longer[at] = values[at]
    return longer
