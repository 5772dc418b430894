"""htslib, for kernels. pysam makes a Python object of each record, which on short reads costs three times what reading
it does. The names and the record's layout are those of htslib's public `sam.h`.

Two wheels carry the library. Only cyvcf2's has libdeflate, which reads a BAM twice as fast. pysam's is the newer, and
does all else: the older one may ask a public server for a CRAM's reference.
"""

import ctypes
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cyvcf2.cyvcf2
import llvmlite.binding
import numpy as np
import pysam.libchtslib
from numba import carray, int64, intp, types

from delune import __version__
from delune.genome.windows import Window
from delune.kernel import kernel
from delune.pointers import as_pointer, call_at
from delune.ragged import hash_bytes

_POINTER, _TEXT, _INT, _POSITION = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int, ctypes.c_int64
# Each function's result, and then its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "hts_set_log_level": (None, _INT),
    "hts_open": (_POINTER, _TEXT, _TEXT),
    "hts_close": (_INT, _POINTER),
    "hts_opt_add": (_INT, _POINTER, _TEXT),
    "hts_opt_apply": (_INT, _POINTER, _POINTER),
    "hts_opt_free": (None, _POINTER),
    "hts_get_bgzfp": (_POINTER, _POINTER),
    "sam_hdr_read": (_POINTER, _POINTER),
    "sam_hdr_destroy": (None, _POINTER),
    "sam_hdr_name2tid": (_INT, _POINTER, _TEXT),
    "sam_index_load2": (_POINTER, _POINTER, _TEXT, _TEXT),
    "hts_idx_destroy": (None, _POINTER),
    "sam_itr_queryi": (_POINTER, _POINTER, _INT, _POSITION, _POSITION),
    "hts_itr_destroy": (None, _POINTER),
    "sam_hdr_pg_id": (_TEXT, _POINTER, _TEXT),
    "sam_hdr_add_lines": (_INT, _POINTER, _TEXT, ctypes.c_size_t),
    "sam_hdr_write": (_INT, _POINTER, _POINTER),
    "sam_idx_init": (_INT, _POINTER, _POINTER, _INT, _TEXT),
    "sam_idx_save": (_INT, _POINTER),
    "bam_init1": (_POINTER,),
    "bam_destroy1": (None, _POINTER),
}
# `bam1_t`. Its `data` points to the name, the CIGAR, the bases and the qualities, in that order.
RECORD = np.dtype(
    [
        *[("pos", "i8"), ("tid", "i4"), ("bin", "u2"), ("qual", "u1"), ("l_extranul", "u1"), ("flag", "u2")],
        *[("l_qname", "u2"), ("n_cigar", "u4"), ("l_qseq", "i4"), ("mtid", "i4"), ("mpos", "i8"), ("isize", "i8")],
        *[("id", "u8"), ("data", "i8"), ("l_data", "i4"), ("m_data", "u4"), ("mempolicy", "u4")],
    ],
    align=True,
)
_CSI_SHIFT = 14
END = -1  # What reading returns after the last record. Anything lower is an error.


class _Library:
    """One copy of htslib, for Python. What one copy has made, only it may use."""

    def __init__(self, path: str) -> None:
        self._shared = ctypes.CDLL(path)

    def __getattr__(self, name: str) -> Any:
        return ctypes.CFUNCTYPE(*_SIGNATURES[name])((name, self._shared))

    def address(self, name: str) -> int:
        return ctypes.cast(self._shared[name], _POINTER).value or 0


_USUAL, _FOR_BAM = _Library(pysam.libchtslib.__file__), _Library(cyvcf2.cyvcf2.__file__)


def for_kernels(name: str, signature: Any) -> Any:
    """A function that kernels call by name, so that they can be cached. Pointers are `intp`."""
    llvmlite.binding.add_symbol(name, _USUAL.address(name))
    return types.ExternalFunction(name, signature)


bam_endpos = for_kernels("bam_endpos", int64(intp))  # It only looks at the record.


class Query(NamedTuple):
    """Pointers to `hts_itr_next` and to its arguments."""

    next: int
    stream: int
    iterator: int
    record: int
    file: int


class IndexedFile:
    """A BAM or CRAM, open for one query at a time. Every failure is an `OSError`."""

    def __init__(self, path: Path, index: Path, options: Sequence[str], is_bam: bool) -> None:
        held, hts = ExitStack(), _FOR_BAM if is_bam else _USUAL
        weakref.finalize(self, held.close)
        hts.hts_set_log_level(pysam.get_verbosity())
        self._hts, (self._file, self._header) = hts, open_to_read(held, path, options, hts)
        loaded = hts.sam_index_load2(self._file, os.fsencode(path), os.fsencode(index))
        self._index = _hold(held, loaded, hts.hts_idx_destroy)

    @contextmanager
    def query(self, span: Window) -> Iterator[Query]:
        hts, file = self._hts, self._file
        contig = hts.sam_hdr_name2tid(self._header, span.contig.encode())
        if contig < 0:
            raise OSError(f"no contig {span.contig}")
        with ExitStack() as held:
            iterator = _hold(held, hts.sam_itr_queryi(self._index, contig, span.start, span.end), hts.hts_itr_destroy)
            stream = hts.hts_get_bgzfp(file) or 0
            yield Query(hts.address("hts_itr_next"), stream, iterator, new_record(held, hts), file)


def open_to_read(held: ExitStack, path: Path, options: Sequence[str], hts: _Library = _USUAL) -> tuple[int, int]:
    """The file and its header."""
    file = _hold(held, hts.hts_open(os.fsencode(path), b"r"), hts.hts_close)
    _apply(file, options, hts)
    return file, _hold(held, hts.sam_hdr_read(file), hts.sam_hdr_destroy)


@contextmanager
def open_to_write(path: Path, index: Path, header: int, options: Sequence[str]) -> Iterator[int]:
    """The suffixes choose the formats. The header gains a line for this program."""
    hts, index_name = _USUAL, os.fsencode(index)  # htslib keeps the pointer to the name.
    file = hts.hts_open(os.fsencode(path), b"wc" if path.suffix == ".cram" else b"wb")
    _check(0 if file else -1)
    try:
        _apply(file, options, hts)
        program = b"@PG\tID:%b\tPN:delune\tVN:%b" % (hts.sam_hdr_pg_id(header, b"delune"), __version__.encode())
        _check(hts.sam_hdr_add_lines(header, program, len(program)))
        _check(hts.sam_hdr_write(file, header))
        _check(hts.sam_idx_init(file, header, _CSI_SHIFT * (index.suffix == ".csi"), index_name))
        yield file
        _check(hts.sam_idx_save(file))
    finally:
        status = hts.hts_close(file)
    _check(status)


def new_record(held: ExitStack, hts: _Library = _USUAL) -> int:
    return _hold(held, hts.bam_init1(), hts.bam_destroy1)


def _apply(file: int, options: Sequence[str], hts: _Library) -> None:
    """Options are spelt as for samtools' `--input-fmt-option`."""
    chain = _POINTER()
    for option in options:
        hts.hts_opt_add(ctypes.byref(chain), os.fsencode(option))
    status = hts.hts_opt_apply(file, chain)
    hts.hts_opt_free(chain)
    _check(status)


def _check(status: int) -> None:
    if status < 0:
        raise OSError("htslib failed")


def _hold(held: ExitStack, pointer: int, free: Any) -> int:
    _check(0 if pointer else -1)
    held.callback(free, pointer)
    return pointer


@kernel
def advance(query: Query) -> int:
    """Read the next record into `query.record`."""
    return call_at(query.next, query.stream, query.iterator, query.record, query.file)


@kernel
def molecule_of(record: Any, number: int) -> int:
    """The hash of the name. SAM marks a missing one by `*`: those are not one molecule, and go by their `number`."""
    name = carray(as_pointer(record.data), record.l_qname - record.l_extranul - 1, np.uint8)
    if len(name) == 0 or (len(name) == 1 and name[0] == 42):
        return hash_bytes(np.full(1, number).view(np.uint8))
    return hash_bytes(name)
