"""Reading a BAM or CRAM file into batches, through the read filters."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.sequence import encode
from delune.genome.windows import Window
from delune.ragged import Ragged
from delune.reads.batch import Reads
from delune.reads.cigars import parse_cigars, spell_out_matches
from delune.reads.decoding import (
    FATES,
    FLAG,
    MAPPING_QUALITY,
    MOLECULE,
    NUMBER,
    POSITION,
    PROGRESS_SIZE,
    START,
    TEMPLATE_LENGTH,
    Decoded,
    Rules,
    catch_up,
    decode_batch,
)
from delune.reads.decoding import FLAG_NAMES as FLAG_NAMES
from delune.reads.htslib import IndexedFile
from delune.reads.mates import keep_better_bases, overlaps
from delune.reads.moves import dwell_times
from delune.reads.primers import Primers

_WITHOUT_TAGS = ["required_fields=0x7ff", "decode_md=0"]  # which spares a CRAM's reader decoding them
BATCH_BASES = 12_000_000
BATCH_READS = 120_000
KEPT_BYTES = 280_000_000  # The rest of a deeper span is read again for each pass, so that memory stays flat.


@dataclass(frozen=True)
class ReadFilter:
    min_mq: int = 5
    dropped_flags: int = 4 | 256 | 512 | 1024
    # Whether overlapping mates, and overlapping alignments of one long read, count once.
    once_per_molecule: bool = True
    # The share of molecules to keep, chosen by name. A smaller share is a subset of a larger one.
    fraction: float = 1.0
    proper_pairs: bool = False  # Whether paired reads are dropped unless the aligner marked them as proper.
    moves: bool = False  # Whether `Reads.dwell` is filled from the move tables.

    def rules(self, tallied: Window) -> Rules:
        return Rules(
            self.dropped_flags,
            self.proper_pairs,
            self.min_mq,
            float(self.fraction),
            int(tallied.start),
            int(tallied.end),
        )


@dataclass(frozen=True)
class Alignments:
    """An indexed BAM or CRAM. It opens on first use, so each worker process needs its own."""

    path: Path
    index: Path
    reference: Path
    primers: Primers | None = None

    @cached_property
    def file(self) -> pysam.AlignmentFile:
        return pysam.AlignmentFile(
            str(self.path), index_filename=str(self.index), reference_filename=str(self.reference)
        )

    @cached_property
    def for_kernels(self) -> IndexedFile:
        with self.path.open("rb") as file:
            is_bam = file.read(4) != b"CRAM"  # Opening it with pysam would load its index a second time.
        return IndexedFile(self.path, self.index, [f"reference={self.reference}", *_WITHOUT_TAGS], is_bam)

    def fetch(self, span: Window) -> Iterator[pysam.AlignedSegment]:
        """Whole records, unfiltered: for a look at a few."""
        with self.reading(span):
            yield from self.file.fetch(span.contig, span.start, span.end)

    @contextmanager
    def reading(self, span: Window) -> Iterator[None]:
        try:
            yield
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


class _Bookmark(NamedTuple):
    progress: np.ndarray
    overhang: np.ndarray  # the molecule, start and end of each earlier read that later ones may still overlap


class SpanReads:
    """The usable reads over a span, in batches. It can be iterated many times, one after another.

    `tally` counts the reads kept, and those dropped for each reason, among the reads that start in `owned`.
    `reference` stands in for the alignments' own FASTA.
    """

    def __init__(
        self,
        alignments: Alignments,
        span: Window,
        filters: ReadFilter,
        owned: Window | None = None,
        reference: Reference | None = None,
    ) -> None:
        self.alignments, self.span, self.filters, self.owned = alignments, span, filters, owned or span
        self.tally: Counter[str] = Counter()
        self._reference = reference or Reference(alignments.reference)
        self._kept: list[Reads] = []
        self._room = KEPT_BYTES
        # Where the kept batches end, or None if nothing follows them.
        self._rest: _Bookmark | None = _Bookmark(np.zeros(PROGRESS_SIZE, np.int64), np.empty((3, 0), np.int64))

    def __iter__(self) -> Iterator[Reads]:
        """At least one batch, which may be empty."""
        yield from self._kept
        for batch, rest in self._read(self._rest) if self._rest else ():
            self._room -= sum(a.nbytes for field in batch for a in (field if isinstance(field, Ragged) else [field]))
            if self._room >= 0:
                self._kept.append(batch)
                self._rest = rest
            yield batch

    def _read(self, start: _Bookmark) -> Iterator[tuple[Reads, _Bookmark | None]]:
        rules, progress, overhang, more = self.filters.rules(self.owned), start.progress.copy(), start.overhang, True
        span = self.span._replace(start=max(self.span.start, int(progress[POSITION])))
        whole_records = enumerate(self.alignments.fetch(self.span), 1)  # Read only for their move tables.
        with self.alignments.reading(span), self.alignments.for_kernels.query(span) as query:
            catch_up(query, progress)
            while more:
                decoded, more = decode_batch(query, rules, BATCH_READS, BATCH_BASES, progress)
                self.tally = +Counter(dict(zip(FATES, progress.tolist())))
                dwell = _dwell(whole_records, decoded.facts[:, NUMBER] if self.filters.moves else ())
                batch, overhang = self._batch(decoded, dwell, overhang)
                yield batch, _Bookmark(progress.copy(), overhang) if more else None

    def _batch(self, decoded: Decoded, dwell: np.ndarray, overhang: np.ndarray) -> tuple[Reads, np.ndarray]:
        facts, origin = decoded.facts.T, self.span.start
        starts = facts[START] - origin
        cigars, lengths, clips = parse_cigars(decoded.cigars)
        reads = Reads(
            starts=starts,
            ends=starts + lengths,
            begins=starts,
            reverse=(facts[FLAG] >> 4 & 1).astype(np.uint8),
            mapping_qualities=facts[MAPPING_QUALITY].astype(np.uint8),
            molecules=facts[MOLECULE].copy(),
            cigars=cigars,
            bases=decoded.bases,
            qualities=decoded.qualities,
            flags=facts[FLAG].astype(np.uint16),
            clips=clips,
            poorly_mapped=decoded.poorly_mapped - origin,
            dwell=dwell,
        )
        if reads.bases.values.min(initial=255) == ord("="):  # It comes before every letter.
            spell_out_matches(reads, encode(self._reference.fetch(*self.span)))
        if self.alignments.primers is not None:
            reads = self.alignments.primers.trim(reads, facts[TEMPLATE_LENGTH], self.span)
        if not self.filters.once_per_molecule:
            return reads, overhang
        earlier, overhang = overhang.shape[1], np.hstack([overhang, [reads.molecules, reads.starts, reads.ends]])
        begins, partners = overlaps(*map(np.ascontiguousarray, overhang))
        reads = reads._replace(begins=begins[earlier:])
        keep_better_bases(reads, partners[earlier:] - earlier)
        return reads, overhang[:, overhang[2] > starts[-1:].sum()]


def _dwell(records: Iterator[tuple[int, pysam.AlignedSegment]], numbers: Iterable[int]) -> np.ndarray:
    kept = (next(read for number, read in records if number == wanted) for wanted in numbers)
    return np.frombuffer(bytearray().join(map(dwell_times, kept)), np.uint8)
