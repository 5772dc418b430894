"""The htslib that pysam carries, for kernels. pysam makes a Python object of each record, which on short reads costs
three times what reading it does. The names and the record's layout are those of htslib's public `sam.h`."""

import ctypes
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding
import numpy as np
import pysam.libchtslib
from numba import carray, int64, intc, intp, types
from numba.extending import intrinsic

from delune import __version__
from delune.genome.windows import Window
from delune.kernel import kernel
from delune.ragged import hash_bytes

_POINTER, _TEXT, _INT, _POSITION = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int, ctypes.c_int64
_LIBRARY = ctypes.CDLL(pysam.libchtslib.__file__)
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


def _for_python(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((name, _LIBRARY))


def for_kernels(name: str, signature: Any) -> Any:
    """A function that kernels call by name, so that they can be cached. Pointers are `intp`."""
    llvmlite.binding.add_symbol(name, ctypes.cast(_LIBRARY[name], _POINTER).value)
    return types.ExternalFunction(name, signature)


_hts_open = _for_python("hts_open", _POINTER, _TEXT, _TEXT)
_hts_close = _for_python("hts_close", _INT, _POINTER)
_hts_opt_add = _for_python("hts_opt_add", _INT, _POINTER, _TEXT)
_hts_opt_apply = _for_python("hts_opt_apply", _INT, _POINTER, _POINTER)
_hts_opt_free = _for_python("hts_opt_free", None, _POINTER)
_hts_get_bgzfp = _for_python("hts_get_bgzfp", _POINTER, _POINTER)
_sam_hdr_read = _for_python("sam_hdr_read", _POINTER, _POINTER)
_sam_hdr_destroy = _for_python("sam_hdr_destroy", None, _POINTER)
_sam_hdr_name2tid = _for_python("sam_hdr_name2tid", _INT, _POINTER, _TEXT)
_sam_index_load2 = _for_python("sam_index_load2", _POINTER, _POINTER, _TEXT, _TEXT)
_hts_idx_destroy = _for_python("hts_idx_destroy", None, _POINTER)
_sam_itr_queryi = _for_python("sam_itr_queryi", _POINTER, _POINTER, _INT, _POSITION, _POSITION)
_hts_itr_destroy = _for_python("hts_itr_destroy", None, _POINTER)
_sam_hdr_pg_id = _for_python("sam_hdr_pg_id", _TEXT, _POINTER, _TEXT)
_sam_hdr_add_lines = _for_python("sam_hdr_add_lines", _INT, _POINTER, _TEXT, ctypes.c_size_t)
_sam_hdr_write = _for_python("sam_hdr_write", _INT, _POINTER, _POINTER)
_sam_idx_init = _for_python("sam_idx_init", _INT, _POINTER, _POINTER, _INT, _TEXT)
_sam_idx_save = _for_python("sam_idx_save", _INT, _POINTER)
_bam_init1 = _for_python("bam_init1", _POINTER)
_bam_destroy1 = _for_python("bam_destroy1", None, _POINTER)
_hts_itr_next = for_kernels("hts_itr_next", intc(intp, intp, intp, intp))
bam_endpos = for_kernels("bam_endpos", int64(intp))


class Query(NamedTuple):
    """Pointers to all that `advance` needs."""

    stream: int
    iterator: int
    record: int
    file: int


class IndexedFile:
    """A BAM or CRAM, open for one query at a time. Every failure is an `OSError`."""

    def __init__(self, path: Path, index: Path, options: Sequence[str]) -> None:
        held = ExitStack()
        weakref.finalize(self, held.close)
        self._file, self._header = open_to_read(held, path, options)
        self._index = _hold(held, _sam_index_load2(self._file, os.fsencode(path), os.fsencode(index)), _hts_idx_destroy)

    @contextmanager
    def query(self, span: Window) -> Iterator[Query]:
        contig = _sam_hdr_name2tid(self._header, span.contig.encode())
        if contig < 0:
            raise OSError(f"no contig {span.contig}")
        with ExitStack() as held:
            iterator = _hold(held, _sam_itr_queryi(self._index, contig, span.start, span.end), _hts_itr_destroy)
            yield Query(_hts_get_bgzfp(self._file) or 0, iterator, new_record(held), self._file)


def open_to_read(held: ExitStack, path: Path, options: Sequence[str]) -> tuple[int, int]:
    """The file and its header."""
    file = _hold(held, _hts_open(os.fsencode(path), b"r"), _hts_close)
    _apply(file, options)
    return file, _hold(held, _sam_hdr_read(file), _sam_hdr_destroy)


@contextmanager
def open_to_write(path: Path, index: Path, header: int, options: Sequence[str]) -> Iterator[int]:
    """The suffixes choose the formats. The header gains a line for this program."""
    file, index_name = _hts_open(os.fsencode(path), b"wc" if path.suffix == ".cram" else b"wb"), os.fsencode(index)
    _check(0 if file else -1)
    try:
        _apply(file, options)
        program = b"@PG\tID:%b\tPN:delune\tVN:%b" % (_sam_hdr_pg_id(header, b"delune"), __version__.encode())
        _check(_sam_hdr_add_lines(header, program, len(program)))
        _check(_sam_hdr_write(file, header))
        _check(_sam_idx_init(file, header, _CSI_SHIFT * (index.suffix == ".csi"), index_name))  # It keeps the pointer.
        yield file
        _check(_sam_idx_save(file))
    finally:
        status = _hts_close(file)
    _check(status)


def new_record(held: ExitStack) -> int:
    return _hold(held, _bam_init1(), _bam_destroy1)


def _apply(file: int, options: Sequence[str]) -> None:
    """Options are spelt as for samtools' `--input-fmt-option`."""
    chain = _POINTER()
    for option in options:
        _hts_opt_add(ctypes.byref(chain), os.fsencode(option))
    status = _hts_opt_apply(file, chain)
    _hts_opt_free(chain)
    _check(status)


def _check(status: int) -> None:
    if status < 0:
        raise OSError("htslib failed")


def _hold(held: ExitStack, pointer: int, free: Any) -> int:
    _check(0 if pointer else -1)
    held.callback(free, pointer)
    return pointer


def _cast(_: Any, address: Any) -> Any:
    return types.voidptr(intp), lambda context, builder, signature, values: builder.inttoptr(
        values[0], context.get_value_type(types.voidptr)
    )


as_pointer: Any = intrinsic(_cast)  # From an address to what `numba.carray` takes.


@kernel
def advance(query: Query) -> int:
    """Read the next record into `query.record`."""
    return _hts_itr_next(query.stream, query.iterator, query.record, query.file)


@kernel
def molecule_of(record: Any, number: int) -> int:
    """The hash of the name. SAM marks a missing one by `*`: those are not one molecule, and go by their `number`."""
    name = carray(as_pointer(record.data), record.l_qname - record.l_extranul - 1, np.uint8)
    if len(name) == 0 or (len(name) == 1 and name[0] == 42):
        return hash_bytes(np.full(1, number).view(np.uint8))
    return hash_bytes(name)
