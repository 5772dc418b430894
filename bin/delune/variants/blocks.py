"""A gVCF's reference blocks: runs of bases whose GQ is in one band."""

import numpy as np

from delune.genome.sequence import encode
from delune.kernel import kernel
from delune.ragged import Ragged, from_strings
from delune.variants.coverage import MAX_GQ, Coverage

BANDS = (0, 1, 10, 20, MAX_GQ + 1)  # Their edges. Bases without reads are a band of their own.
_BAND = np.searchsorted(BANDS, np.arange(MAX_GQ + 1), "right")
_START, _END, _GQ, _DEPTH, _LEAST_DEPTH, _ONE_COPY, _TWO_COPIES = range(7)
_ALT, _KEYS = "\t<NON_REF>\t.\t.\tEND=", "\tGT:GQ:DP:MIN_DP:PL\t"
_LONGEST_LINE = 130  # without the contig's name


def block_lines(
    contig: str, origin: int, reference: str, coverage: Coverage, wanted: np.ndarray, haploid_gt: bool
) -> tuple[np.ndarray, Ragged]:
    """The start and the line of each block over the bases where `wanted` is true."""
    blocks = _blocks(coverage, wanted)
    words = from_strings([_ALT, _KEYS, *((".:", "0:") if haploid_gt else ("./.:", "0/0:"))])
    name = np.frombuffer(bytearray(f"{contig}\t", "utf-8"), np.uint8)
    return blocks[:, _START], _lines(blocks, name, origin, encode(reference), words, haploid_gt)


def uncovered_line(contig: str, start: int, end: int, base: str, haploid_gt: bool) -> bytes:
    sample = ".:0:0:0:0,0" if haploid_gt else "./.:0:0:0:0,0,0"
    return f"{contig}\t{start + 1}\t.\t{base}{_ALT}{end}{_KEYS}{sample}\n".encode()


@kernel
def _blocks(coverage: Coverage, wanted: np.ndarray) -> np.ndarray:
    """A block has its bases' mean depth, and the least of their other values."""
    depth, one_copy, two_copies = coverage
    blocks = np.empty((len(depth), 7), np.int64)  # Pages that are never written cost nothing.
    used = end = 0
    while end < len(depth):
        start, end = end, end + 1
        if not wanted[start]:
            continue
        total, least, one, two = np.int64(depth[start]), depth[start], one_copy[start], two_copies[start]
        band = _BAND[min(one, two)] * (least > 0)
        while (
            end < len(depth) and wanted[end] and _BAND[min(one_copy[end], two_copies[end])] * (depth[end] > 0) == band
        ):
            total, least = total + depth[end], min(least, depth[end])
            one, two, end = min(one, one_copy[end]), min(two, two_copies[end]), end + 1
        quality = min(one, two)
        blocks[used, _START], blocks[used, _END], blocks[used, _GQ] = start, end, quality
        blocks[used, _DEPTH], blocks[used, _LEAST_DEPTH] = round(total / (end - start)), least
        blocks[used, _ONE_COPY], blocks[used, _TWO_COPIES] = one * (quality > 0), two * (quality > 0)
        used += 1
    return blocks[:used]


@kernel
def _lines(
    blocks: np.ndarray, name: np.ndarray, origin: int, reference: np.ndarray, words: Ragged, haploid_gt: bool
) -> Ragged:
    text = np.empty(len(blocks) * (len(name) + _LONGEST_LINE), np.uint8)
    offsets = np.zeros(len(blocks) + 1, np.int64)
    letters, bounds = words
    at = 0
    for block in range(len(blocks)):
        at = _put(text, at, name, 0, len(name))
        at = _put_number(text, at, origin + blocks[block, _START] + 1, ord("\t"))
        text[at], text[at + 1], text[at + 2] = ord("."), ord("\t"), reference[blocks[block, _START]]
        at = _put(text, at + 3, letters, bounds[0], bounds[1])
        at = _put_number(text, at, origin + blocks[block, _END], ord("\t"))
        at = _put(text, at, letters, bounds[1] + 1, bounds[2])
        called = blocks[block, _GQ] > 0
        at = _put(text, at, letters, bounds[2 + called], bounds[3 + called])
        for column in range(_GQ, _ONE_COPY):
            at = _put_number(text, at, blocks[block, column], ord(":"))
        at = _put_number(text, at, 0, ord(","))
        if not haploid_gt:
            at = _put_number(text, at, blocks[block, _ONE_COPY], ord(","))
        at = offsets[block + 1] = _put_number(text, at, blocks[block, _TWO_COPIES], ord("\n"))
    return Ragged(text[:at], offsets)


@kernel
def _put(text: np.ndarray, at: int, letters: np.ndarray, start: int, end: int) -> int:
    for step in range(end - start):
        text[at + step] = letters[start + step]
    return at + end - start


@kernel
def _put_number(text: np.ndarray, at: int, number: int, following: int) -> int:
    end, rest = at + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        text[place], number = ord("0") + number % 10, number // 10
    text[end] = following
    return end + 1
