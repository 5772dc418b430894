"""Copying alignments with new HP and PS tags."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba import carray, int64, intc, intp

from delune.errors import DeluneError
from delune.genome.windows import WINDOW_SIZE
from delune.kernel import kernel
from delune.pointers import as_pointer
from delune.reads.htslib import (
    END,
    RECORD,
    for_kernels,
    molecule_of,
    new_record,
    open_to_read,
    open_to_write,
)

_sam_read1 = for_kernels("sam_read1", intc(intp, intp, intp))
_sam_write1 = for_kernels("sam_write1", intc(intp, intp, intp))
_bam_aux_get = for_kernels("bam_aux_get", intp(intp, intp))
_bam_aux_del = for_kernels("bam_aux_del", intc(intp, intp))
_bam_aux_update_int = for_kernels("bam_aux_update_int", intc(intp, intp, int64))

# PC is WhatsHap's confidence in the old HP, and would be wrong beside the new one.
_NAMES = np.array(list(b"HPPSPC"), np.uint8)
_NEVER_TAGGED = 4 | 256  # unmapped or secondary
_PAUSED, _WRITE_FAILED, _DAMAGED = 0, 1, 2
_RECORDS_AT_ONCE = 10_000  # Python must get its turn, to answer signals.


class Tags(NamedTuple):
    molecules: np.ndarray  # sorted
    haplotypes: np.ndarray
    phase_sets: np.ndarray


class _Copy(NamedTuple):
    source: int
    header: int
    record: int  # read, and not yet written
    target: int


def copy_with_tags(
    source: Path,
    target: Path,
    index: Path,
    options: Sequence[str],
    tags_for: Callable[[int, int], Tags],
    reference: Path,
) -> None:
    """`tags_for` takes a contig's number, or -1, and a multiple of the window size. Its tags go to the alignments that
    start from there to the next multiple. `options` are the target's. A failure to write is an `OSError`."""
    with ExitStack() as held:
        file, header = open_to_read(held, source, [f"reference={reference}", "decode_md=0"])
        writer = held.enter_context(open_to_write(target, index, header, [f"reference={reference}", *options]))
        copy, place = _Copy(file, header, new_record(held), writer), np.zeros(2, np.int64)
        status = _read(copy, place)
        while status == _PAUSED:
            status = _copy_window(copy, place, tags_for(*place.tolist()))
        if status == _WRITE_FAILED:
            raise OSError("htslib could not write a record")
        if status != END:
            raise DeluneError(
                f"{source}: cannot read all the alignments. The file is damaged, or it is a CRAM with reads on contigs "
                f"that {reference.name} lacks. Copy it again, or give the reference that it was made with."
            )


@kernel
def _read(copy: _Copy, place: np.ndarray) -> int:
    """Read a record, and put its contig and the start of its window in `place`."""
    status = _sam_read1(copy.source, copy.header, copy.record)
    record = carray(as_pointer(copy.record), 1, RECORD)[0]
    place[0], place[1] = record.tid, record.pos - record.pos % WINDOW_SIZE
    return min(status, _PAUSED)


@kernel
def _copy_window(copy: _Copy, place: np.ndarray, tags: Tags) -> int:
    record = carray(as_pointer(copy.record), 1, RECORD)[0]
    contig, start, status = place[0], place[1], _PAUSED
    for _ in range(_RECORDS_AT_ONCE):
        molecule = molecule_of(record, 0)
        at = np.searchsorted(tags.molecules, molecule)
        tagged = at < len(tags.molecules) and tags.molecules[at] == molecule and not record.flag & _NEVER_TAGGED
        if not _retag(copy.record, tags.haplotypes[at] if tagged else 0, tags.phase_sets[at] if tagged else 0):
            return _DAMAGED
        if _sam_write1(copy.target, copy.header, copy.record) < 0:
            return _WRITE_FAILED
        status = _read(copy, place)
        if status != _PAUSED or place[0] != contig or place[1] != start:
            break
    return status


@kernel
def _retag(record: int, haplotype: int, phase_set: int) -> bool:
    """Say whether it could be done. A haplotype of 0 only removes the old tags."""
    names = np.intp(_NAMES.ctypes.data)
    for name in range(names, names + len(_NAMES), 2):
        stale = _bam_aux_get(record, name)
        if stale and _bam_aux_del(record, stale) < 0:
            return False
    return haplotype == 0 or (
        _bam_aux_update_int(record, names, haplotype) == 0 and _bam_aux_update_int(record, names + 2, phase_set) == 0
    )
