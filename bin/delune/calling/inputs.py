"""Checks on the alignments, made before any work starts."""

import gzip
from collections.abc import Collection
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

import pysam

from delune.errors import DeluneError
from delune.files import require_file
from delune.genome.reference import Reference, name_hint
from delune.genome.regions import NOTHING, Regions, bed_rows, read_bed
from delune.genome.windows import Window
from delune.reads.alignments import Alignments, close_damaged, header_lines
from delune.reads.primers import read_primers

_READS_CHECKED = 200
# What a CRAM's index leaves uncounted at the end: the last container's header, at its longest, and the end marker.
_CRAM_END, _FOR_EACH_SLICE = 56 + 38, 5


def checked_alignments(path: Path, index: Path | None, reference: Reference) -> Alignments:
    """A whole, aligned, sorted and indexed file, whose contigs have the reference's lengths."""
    require_file(path, "--bam")
    with _open(path, reference) as file:
        _check_lengths(path, dict(zip(file.references, file.lengths)), reference)
        try:
            reads = [read for read in islice(file, _READS_CHECKED) if read.reference_id >= 0]
        except OSError as error:
            cause = "is damaged, or was compressed against another reference" if file.is_cram else "is damaged"
            lacking = [contig for contig in file.references if file.is_cram and contig not in reference.lengths]
            close_damaged(file)
            if lacking:
                raise _missing_contig(path, lacking[0], reference) from error
            raise DeluneError(f"{path}: the file {cause}. Copy or make it again.") from error
        suffixes = (".crai",) if file.is_cram else (".csi", ".bai")
        by_name = any(line.get("SO") == "queryname" for line in header_lines(file, "HD"))
    if by_name or any(a > b for a, b in pairwise((read.reference_id, read.reference_start) for read in reads)):
        raise DeluneError(f"{path}: not sorted by position. Sort it with `samtools sort`, then `samtools index` it.")
    alignments = Alignments(path, index or _find_index(path, suffixes), reference.path)
    _check_index(alignments, reads)
    return alignments


def _open(path: Path, reference: Reference) -> pysam.AlignmentFile:
    try:
        file = pysam.AlignmentFile(str(path), check_sq=False, reference_filename=str(reference.path))
    except (OSError, ValueError) as error:
        if "truncated" in str(error):
            raise DeluneError(f"{path}: the file is truncated. Copy or make it again.") from error
        raise DeluneError(f"{path}: cannot be read as BAM or CRAM ({error}). Give aligned reads.") from error
    if not (file.is_bam or file.is_cram):
        raise DeluneError(f"{path}: not a BAM or CRAM file. Align the reads if need be, and run `samtools sort`.")
    if not file.references:
        raise DeluneError(f"{path}: the reads are not aligned. Align them to the reference, then sort and index.")
    try:
        if file.is_cram:  # pysam looks only for a BAM's end marker.
            pysam.quickcheck(str(path.absolute()))
        file.get_tid(file.references[0])
    except pysam.SamtoolsError as error:
        raise DeluneError(f"{path}: the file is truncated. Copy or make it again.") from error
    except ValueError as error:
        raise DeluneError(f"{path}: a line of its header is malformed. Mend it with `samtools reheader`.") from error
    return file


def _find_index(path: Path, suffixes: tuple[str, ...]) -> Path:
    """Beside the path as given, or else beside the file that it links to. The newest, if there are several."""
    for place in (path, path.resolve()):
        names = [name for suffix in suffixes for name in (Path(f"{place}{suffix}"), place.with_suffix(suffix))]
        if found := [name for name in names if name.is_file()]:
            return max(found, key=lambda index: index.stat().st_mtime)
    raise DeluneError(f"{path}: has no index beside it. Make one with `samtools index`.")


def _check_index(alignments: Alignments, first_reads: list[pysam.AlignedSegment]) -> None:
    """An index left over from an older file would lose reads without a word."""
    stale = DeluneError(f"{alignments.index}: not an index of {alignments.path}. Make it again with `samtools index`.")
    try:
        for read in first_reads[:1] + first_reads[-1:]:
            place = Window(str(read.reference_name), read.reference_start, read.reference_start + 1)
            if not any(found.query_name == read.query_name for found in alignments.fetch(place)):
                raise stale
        alignments.file.check_index()
        if not (_crai_reaches_the_end if alignments.file.is_cram else _index_reaches_the_end)(alignments):
            raise stale
        # The counts are optional in a BAM's index, and the contigs to call are taken from them.
        if first_reads and alignments.file.is_bam and not alignments.file.mapped + alignments.file.unmapped:
            raise stale
    except (OSError, EOFError, ValueError, DeluneError) as error:
        raise stale from error


def _index_reaches_the_end(alignments: Alignments) -> bool:
    """Whether no placed read follows the last one that the index knows, which is where a query for `*` starts."""
    with alignments.reading(Window("*", 0, 1)):
        return all(read.reference_id < 0 for read in islice(alignments.file.fetch("*"), 1))


def _crai_reaches_the_end(alignments: Alignments) -> bool:
    slices = [row[3:] for row in _crai_rows(alignments.index)]
    if not slices:
        return True
    container, offset, size = max(slices)
    beyond = alignments.path.stat().st_size - container - offset - size
    return 0 < beyond <= _CRAM_END + _FOR_EACH_SLICE * len({each for each in slices if each[0] == container})


def _crai_rows(index: Path) -> list[tuple[int, ...]]:
    """A slice's contig number, start and span, then its container's offset, its own within that, and its size."""
    with gzip.open(index) as lines:
        return [tuple(map(int, line.split())) for line in lines]


def _check_lengths(path: Path, lengths: dict[str, int], reference: Reference) -> None:
    for contig, length in lengths.items():
        if "," in contig and contig in reference.lengths:
            raise DeluneError(
                f"{path}: VCF cannot hold the comma in the contig name {contig}. Rename it in both files."
            )
        if reference.lengths.get(contig, length) != length:
            raise DeluneError(
                f"{path}: contig {contig} is {length:,} bases long here, but {reference.lengths[contig]:,} in "
                f"{reference.path.name}. Give the reference that the reads were aligned to."
            )
    if lengths.keys().isdisjoint(reference.lengths):
        raise _missing_contig(path, next(iter(lengths)), reference)


def _missing_contig(path: Path, contig: str, reference: Reference) -> DeluneError:
    return DeluneError(
        f"{path}: contig {contig} is not in {reference.path.name} ({name_hint(contig, reference.lengths)}). "
        "Use the reference that the reads were aligned to, and its contig names."
    )


def check_regions(path: Path, regions: Regions, reference: Reference) -> None:
    for contig, intervals in regions.intervals.items():
        if contig not in reference.lengths:
            raise _missing_contig(path, contig, reference)
        if len(intervals) and intervals[-1, 0] >= reference.lengths[contig]:
            raise DeluneError(
                f"{path}: an interval starts at {intervals[-1, 0]:,}, beyond the end of {contig} in "
                f"{reference.path.name}. Give regions on that reference."
            )


def checked_regions(path: Path | None, reference: Reference) -> Regions | None:
    if path is None:
        return None
    require_file(path, "--regions")
    rows = bed_rows(path)
    for contig, start, *_ in (row for row in rows if row[1] == row[2]):
        raise DeluneError(
            f"{path}: the interval {contig} {start} {start} holds no base. BED counts from 0 and leaves out the end, "
            f"so position {start} is `{contig} {max(0, start - 1)} {max(1, start)}`."
        )
    check_regions(path, regions := Regions.of(row[:3] for row in rows), reference)
    return regions


def checked_par(path: Path | None, reference: Reference) -> Regions | None:
    """An empty interval names a contig that has no such regions."""
    if path is None:
        return None
    require_file(path, "--par")
    rows = [row[:3] for row in bed_rows(path)]
    check_regions(path, par := Regions({row[0]: NOTHING for row in rows} | Regions.of(rows).intervals), reference)
    return par


def with_primers(alignments: Alignments, path: Path | None, reference: Reference) -> Alignments:
    if path is None:
        return alignments
    require_file(path, "--primers")
    check_regions(path, read_bed(path), reference)
    return replace(alignments, primers=read_primers(path))


def contigs_with_reads(alignments: Alignments, reference: Reference, wanted: Collection[str] | None) -> list[str]:
    """In the reference's order. Reads on a wanted contig that the reference lacks are an error."""
    file = alignments.file
    if file.is_cram:
        used = {file.get_reference_name(number) for number in {row[0] for row in _crai_rows(alignments.index)} - {-1}}
    else:
        used = {counts.contig for counts in file.get_index_statistics() if counts.total}
    used = used if wanted is None else used.intersection(wanted)
    for contig in sorted(used.difference(reference.lengths)):
        raise _missing_contig(alignments.path, contig, reference)
    return [contig for contig in reference.lengths if contig in used]


def sample_name(alignments: Alignments, given: str | None) -> str:
    named = sorted({group["SM"] for group in header_lines(alignments.file, "RG") if group.get("SM")})
    if given is None and len(named) > 1:
        raise DeluneError(
            f"{alignments.path}: its read groups name {len(named)} samples ({', '.join(named[:3])}). "
            "Split the file by sample, or give --sample if they are one individual."
        )
    name = given if given is not None else named[0] if named else alignments.path.stem
    if not name.strip() or not name.isprintable():
        raise DeluneError(f"{alignments.path}: {name!r} cannot name a sample in a VCF. Give another with --sample.")
    return name
