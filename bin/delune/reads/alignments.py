"""Reading a BAM or CRAM file into batches, through the read filters."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zlib import crc32

import numpy as np
import pysam

from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.windows import Window
from delune.ragged import from_lengths, from_strings, hash_rows
from delune.reads.batch import NO_QUALITY, QUALITY_OFFSET, SUPPLEMENTARY, Reads
from delune.reads.cigars import parse_cigars
from delune.reads.mates import keep_better_bases, overlaps

FLAG_NAMES = {4: "unmapped", 256: "secondary", 512: "failed_qc", 1024: "duplicate", 2048: "supplementary"}
_ABSENT = bytes([(NO_QUALITY - QUALITY_OFFSET) % 256])
_FIELDS = 6
BATCH_BASES = 12_000_000
BATCH_READS = 120_000
KEPT_BATCHES = 10  # A deeper span is read again for each pass, so that memory does not grow with depth.


@dataclass(frozen=True)
class ReadFilter:
    min_mq: int = 5
    dropped_flags: int = 4 | 256 | 512 | 1024
    # Whether overlapping mates, and overlapping alignments of one long read, count once.
    once_per_molecule: bool = True
    # The share of molecules to keep, chosen by name. A smaller share is a subset of a larger one.
    fraction: float = 1.0


@dataclass(frozen=True)
class Alignments:
    """An indexed BAM or CRAM. It opens on first use, so each worker process needs its own."""

    path: Path
    index: Path
    reference: Path

    @cached_property
    def file(self) -> pysam.AlignmentFile:
        return pysam.AlignmentFile(
            str(self.path), index_filename=str(self.index), reference_filename=str(self.reference)
        )

    def fetch(self, span: Window) -> Iterator[pysam.AlignedSegment]:
        try:
            yield from self.file.fetch(span.contig, span.start, span.end)
        except (OSError, ValueError) as error:
            if "file" in vars(self):
                close_damaged(vars(self).pop("file"))
            raise DeluneError(
                f"{self.path}: cannot read the alignments in {span.contig}:{span.start + 1}-{span.end}. The file is "
                "damaged, its index is stale, or it is a CRAM of another reference. Copy and index it again."
            ) from error


def header_lines(file: pysam.AlignmentFile, kind: str) -> list[dict[str, str]]:
    """The fields of each header line of a kind, such as RG. pysam's own parser rejects headers that samtools takes."""
    previous = pysam.set_encoding_error_handler("replace")
    lines = [line.split("\t") for line in str(file.header).split("\n")]
    pysam.set_encoding_error_handler(previous)
    return [
        {field[:2]: field[3:] for field in line[1:] if field[2:3] == ":"} for line in lines if line[0] == f"@{kind}"
    ]


def close_damaged(file: pysam.AlignmentFile) -> None:
    """After a failed read, closing fails too. Left to the garbage collector, that would print a second error."""
    with suppress(OSError):
        file.close()


class SpanReads:
    """The usable reads over a span, in batches. It can be iterated many times.

    `tally` counts the reads kept, and those dropped for each reason, among the reads that start in `owned`.
    """

    def __init__(self, alignments: Alignments, span: Window, filters: ReadFilter, owned: Window | None = None) -> None:
        self.alignments, self.span, self.filters, self.owned = alignments, span, filters, owned or span
        self.tally: Counter[str] = Counter()
        self._kept: list[Reads] | None = None
        self._reference = Reference(alignments.reference)

    def __iter__(self) -> Iterator[Reads]:
        if self._kept is not None:
            yield from self._kept
            return
        self.tally.clear()
        kept: list[Reads] | None = []
        for batch in self._read():
            kept = [*kept, batch] if kept is not None and len(kept) < KEPT_BATCHES else None
            yield batch
        self._kept = kept

    def _read(self) -> Iterator[Reads]:
        """At least one batch, which may be empty."""
        dropped_flags, min_mq, fraction = self.filters.dropped_flags, self.filters.min_mq, self.filters.fraction
        overhang = np.empty((3, 0), np.int64)
        # Flat buffers: an object for each read would keep the garbage collector busy, and be copied again to be joined.
        fields: list = []
        poor: list = []
        bases, qualities = bytearray(), bytearray()
        for number, read in enumerate(self.alignments.fetch(self.span)):
            name = read.query_name or "*"
            if name == "*":  # SAM's mark for a missing name: these are not one molecule.
                name = f"*{number}"
            if fraction < 1 and crc32(name.encode()) >= fraction * 2**32:
                continue
            flag, quality, sequence = read.flag, read.mapping_quality, read.query_sequence
            if flag & dropped_flags or quality < min_mq or not sequence:
                if self.owned.start <= read.reference_start < self.owned.end:
                    self.tally[self._reason(flag, quality)] += 1
                if quality < min_mq and not flag & (dropped_flags | SUPPLEMENTARY):
                    poor += (read.reference_start, read.reference_end or read.reference_start)
                continue
            if "=" in sequence:
                sequence = self._spelt_out(read, sequence)
            # Not `query_qualities_str`: in pysam 0.24 it gives wrong values, or fails, on reads of one base.
            qualities += read.query_qualities or _ABSENT * len(sequence)
            bases += sequence.encode()
            fields += (read.reference_start, flag, quality, name, read.cigarstring or "", len(sequence))
            if len(bases) >= BATCH_BASES or len(fields) >= _FIELDS * BATCH_READS:
                batch, overhang = self._batch(fields, bases, qualities, poor, overhang)
                fields, poor, bases, qualities = [], [], bytearray(), bytearray()
                yield batch
        yield self._batch(fields, bases, qualities, poor, overhang)[0]

    def _spelt_out(self, read: pysam.AlignedSegment, sequence: str) -> str:
        """SAM may write `=` for a base that matches the reference, as `samtools calmd -e` does."""
        start, bases = read.reference_start, list(sequence)
        reference = self._reference.fetch(self.span.contig, start, read.reference_end or start)
        for offset, position in read.get_aligned_pairs(matches_only=True):
            if bases[offset] == "=" and position - start < len(reference):
                bases[offset] = reference[position - start]
        return "".join(bases)

    def _reason(self, flag: int, mapping_quality: int) -> str:
        for bit, name in FLAG_NAMES.items():
            if flag & self.filters.dropped_flags & bit:
                return name
        return "low_mapping_quality" if mapping_quality < self.filters.min_mq else "no_sequence"

    def _batch(
        self, fields: list, letters: bytearray, scores: bytearray, poor: list, overhang: np.ndarray
    ) -> tuple[Reads, np.ndarray]:
        """`overhang` is the molecule, start and end of each earlier read that later ones may still overlap."""
        positions, flags, mapping, names, cigar_texts, sizes = (fields[field::_FIELDS] for field in range(_FIELDS))
        starts = np.array(positions, np.int64) - self.span.start
        molecules = hash_rows(from_strings(names))
        cigars, lengths, clips = parse_cigars(from_strings(cigar_texts))
        ends, begins, partners = starts + lengths, starts, np.full(len(starts), -1)
        if self.filters.once_per_molecule:
            earlier, overhang = overhang.shape[1], np.hstack([overhang, [molecules, starts, ends]])
            begins, partners = overlaps(*map(np.ascontiguousarray, overhang))
            begins, partners = begins[earlier:], partners[earlier:] - earlier
            overhang = overhang[:, overhang[2] > starts[-1:].sum()]
        reverse = (np.array(flags, np.int64) >> 4 & 1).astype(np.uint8)
        bases = from_lengths(np.frombuffer(letters, np.uint8), np.array(sizes, np.int64))
        qualities = np.frombuffer(scores, np.uint8)
        qualities += QUALITY_OFFSET
        owned = (starts >= self.owned.start - self.span.start) & (starts < self.owned.end - self.span.start)
        self.tally["kept"] += int(owned.sum())
        self.tally["kept_without_qualities"] += int((qualities[bases.offsets[:-1][owned]] == NO_QUALITY).sum())
        mapping_qualities = np.array(mapping, np.uint8)
        rest = np.array(flags, np.uint16), clips, np.array(poor, np.int64).reshape(-1, 2) - self.span.start
        reads = Reads(starts, ends, begins, reverse, mapping_qualities, molecules, cigars, bases, qualities, *rest)
        keep_better_bases(reads, partners)
        return reads, overhang
