"""A contig's bases, and the check that a VCF was written against them."""

import numpy as np

from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.sequence import BASE_INDEX, decode, encode
from delune.kernel import kernel
from delune.ragged import Ragged, row
from delune.variants.reading import CallSet

_PIECE = 1 << 22


def contig_bases(reference: Reference, contig: str) -> np.ndarray:
    """Read in pieces, so that a chromosome is in memory only once."""
    bases = np.empty(reference.lengths[contig], np.uint8)
    for start in range(0, len(bases), _PIECE):
        bases[start : start + _PIECE] = encode(reference.fetch(contig, start, start + _PIECE))
    return bases


def require_same_reference(calls: CallSet, contig: str, bases: np.ndarray, reference: Reference) -> None:
    if contig not in calls.contigs:
        return
    records = calls.contigs[contig]
    wrong = np.flatnonzero(_differ(bases, records.positions, records.refs))
    if len(wrong):
        position, ref = records.positions[wrong[0]], decode(row(records.refs, wrong[0]))
        found = decode(bases[position : position + len(ref)])
        there = f"has {found[:20]}" if len(found) == len(ref) else f"ends at {len(bases)}"
        raise DeluneError(
            f"{calls.path}: is on a different reference from {reference.path.name}. {len(wrong):,} of its "
            f"{len(records.positions):,} variants on {contig} disagree: at {contig}:{position + 1} REF is {ref[:20]}, "
            f"but the FASTA {there}. Give truth, calls and --ref of the same assembly."
        )


@kernel
def _differ(bases: np.ndarray, positions: np.ndarray, refs: Ragged) -> np.ndarray:
    """Whether each REF disagrees with `bases`. N agrees with anything, since references are masked in many ways."""
    values, offsets = refs
    wrong = np.zeros(len(positions), np.bool_)
    for record, position in enumerate(positions):
        length = offsets[record + 1] - offsets[record]
        wrong[record] = position + length > len(bases)
        for step in range(0 if wrong[record] else length):
            stated, real = BASE_INDEX[values[offsets[record] + step]], BASE_INDEX[bases[position + step]]
            wrong[record] |= stated != real and max(stated, real) < 4
    return wrong
