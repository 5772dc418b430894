"""One sample's variants from any caller's VCF, gVCF or BCF: compressed or not, indexed or not, in any order."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from xopen import xopen

from delune.errors import DeluneError
from delune.ragged import Ragged, from_lengths
from delune.variants.edits import NO_EDIT, Variants
from delune.variants.splitting import Edit, genotypes_of

MAX_ALLELE = 1000


class Records(NamedTuple):
    """One contig of a VCF."""

    variants: Variants
    quals: np.ndarray  # For each variant; 0 if missing.
    passed: np.ndarray  # For each variant: FILTER is PASS or missing.
    phased: np.ndarray  # For each variant.
    room: np.ndarray  # For each edit, the bases of its record's REF that follow it.
    positions: np.ndarray  # For each record, 0-based.
    refs: Ragged  # For each record.


@dataclass(frozen=True)
class CallSet:
    path: Path
    sample: str
    contigs: dict[str, Records]
    skipped: Counter[str]  # Records with a variant that cannot be compared, by the reason.


class _Skip(Exception):
    pass


class _Columns:
    """`Records` in the making, a few bytes a variant."""

    def __init__(self) -> None:
        self.starts, self.ends, self.lengths, self.genotypes = array("i"), array("i"), array("i"), array("i")
        self.room, self.positions, self.ref_lengths, self.quals = array("H"), array("i"), array("H"), array("d")
        self.alleles, self.refs, self.passed, self.phased = bytearray(), bytearray(), bytearray(), bytearray()

    def add_edit(self, position: int, edit: Edit | None) -> int:
        if edit is None:
            return NO_EDIT
        self.starts.append(position + edit[0])
        self.ends.append(position + edit[1])
        self.lengths.append(len(edit[2]))
        self.room.append(self.ref_lengths[-1] - edit[1])
        self.alleles += edit[2]
        return len(self.starts) - 1

    def add(self, fields: list[bytes], genotype: tuple[int, int, bool], split: bool) -> None:
        position, qual = int(fields[1]) - 1, 0.0 if fields[5] == b"." else float(fields[5])
        ref, first, second = _alleles(fields[3], fields[4], genotype[0], genotype[1])
        if position < 0:
            raise ValueError
        self.positions.append(position)
        self.ref_lengths.append(len(ref))
        self.refs += ref
        for one, two in genotypes_of(ref, first, second, split):
            edit = self.add_edit(position, one)
            self.genotypes.append(edit)
            self.genotypes.append(edit if one == two else self.add_edit(position, two))
            self.quals.append(qual)
            self.passed.append(fields[6] in (b"PASS", b"."))
            self.phased.append(genotype[2])

    def finish(self) -> Records:
        alleles = from_lengths(np.asarray(self.alleles), np.asarray(self.lengths))
        genotypes = np.asarray(self.genotypes).reshape(-1, 2)
        return Records(
            Variants(np.asarray(self.starts), np.asarray(self.ends), alleles, genotypes),
            np.nan_to_num(np.asarray(self.quals), copy=False),
            np.asarray(self.passed).view(bool),
            np.asarray(self.phased).view(bool),
            np.asarray(self.room),
            np.asarray(self.positions),
            from_lengths(np.asarray(self.refs), np.asarray(self.ref_lengths)),
        )


def no_records() -> Records:
    return _Columns().finish()


def read_variants(path: Path, sample: str | None = None, split: bool = False, option: str = "--sample") -> CallSet:
    """Read the genotypes that are not reference. A file with one sample is read whatever `sample` says.

    With `split`, MNPs, complex alleles and records with two alternative alleles become one variant for each edit.
    `option` is how the user names the sample.
    """
    contigs: defaultdict[bytes, _Columns] = defaultdict(_Columns)
    skipped: Counter[str] = Counter()
    with closing(text_lines(path)) as text:
        lines = enumerate(text, 1)
        name, column = _choose_sample(path, _samples(path, lines), sample, option)
        for number, line in lines:
            fields = line.rstrip(b"\r\n").split(b"\t", column + 1)
            try:
                if genotype := _genotype(fields[8], fields[column].partition(b":")[0]):
                    contigs[fields[0]].add(fields, genotype, split)
            except _Skip as reason:
                skipped[str(reason)] += 1
            except (ValueError, IndexError, OverflowError) as error:
                if line.strip() and not line.startswith(b"#"):
                    raise _malformed(path, number, line) from error
    found = {contig.decode(errors="replace"): contigs.pop(contig) for contig in list(contigs)}
    if skipped["no GT"] and not found:
        raise DeluneError(f"{path}: its records have no GT field. Give a VCF with genotypes.")
    return CallSet(path, name, {contig: found.pop(contig).finish() for contig in list(found)}, skipped)


def text_lines(path: Path) -> Generator[bytes, None, None]:
    try:
        with xopen(path, "rb", threads=0) as file:
            if file.peek(3)[:3] != b"BCF":  # type: ignore[attr-defined]
                _require_end_marker(path)
                yield from file
                return
        with pysam.VariantFile(str(path)) as records:
            yield from str(records.header).encode().splitlines()
            yield from (str(record).encode() for record in records)
    except Exception as error:  # Each decompressor has errors of its own.
        raise DeluneError(f"{path}: cannot be read ({error}). If it is damaged or cut short, copy it again.") from error


def _require_end_marker(path: Path) -> None:
    """A bgzipped file that lost whole blocks is still valid gzip."""
    with path.open("rb") as file:
        if file.read(14)[12:] == b"BC":
            file.seek(-28, 2)
            if file.read()[12:] != b"BC\x02\x00\x1b\x00\x03" + bytes(9):
                raise EOFError("its end-of-file marker is missing")


def _samples(path: Path, lines: Iterator[tuple[int, bytes]]) -> list[str]:
    for _, line in lines:
        if line.startswith(b"#CHROM\t"):
            return line.decode(errors="replace").rstrip("\t\r\n").split("\t")[9:]
        if line.strip() and not line.removeprefix(b"\xef\xbb\xbf").startswith(b"#"):
            break
    raise DeluneError(f"{path}: has no tab-separated #CHROM line above its records. Check that it is a VCF.")


def _choose_sample(path: Path, samples: list[str], sample: str | None, option: str) -> tuple[str, int]:
    if not samples:
        raise DeluneError(f"{path}: has no sample column. Give a VCF with genotypes.")
    if len(samples) == 1:
        return samples[0], 9
    if sample is None or sample not in samples:
        problem = f"has {len(samples)} samples" if sample is None else f"has no sample {sample}"
        listed = ", ".join(samples[:5]) + (" and others" if len(samples) > 5 else "")
        raise DeluneError(f"{path}: {problem}. Name one with {option}: it has {listed}.")
    return sample, 9 + samples.index(sample)


@lru_cache(maxsize=1 << 10)
def _genotype(keys: bytes, text: bytes) -> tuple[int, int, bool] | None:
    """Two allele numbers and whether they are phased; None for the reference. A missing allele is the reference."""
    if keys.partition(b":")[0] != b"GT":
        raise _Skip("no GT")
    numbers = [0 if allele == b"." else int(allele) for allele in re.split(b"[/|]", text.lstrip(b"/|"))]
    if min(numbers) < 0:
        raise ValueError
    if not any(numbers):
        return None
    if len(numbers) > 2:
        raise _Skip("a ploidy above 2")
    return numbers[0], numbers[-1], b"|" in text


@lru_cache(maxsize=1 << 16)
def _alleles(ref: bytes, alts: bytes, first: int, second: int) -> tuple[bytes, bytes, bytes]:
    """REF and each haplotype's allele. `*` stands for a deletion that has a record of its own."""
    listed = [ref.upper(), *alts.upper().split(b",")]
    ref, one, two = (listed[0] if listed[number] == b"*" else listed[number] for number in (0, first, second))
    if not ref.isalpha() or not one or not two:
        raise ValueError
    if not (one.isalpha() and two.isalpha()):
        raise _Skip("a symbolic allele")
    if max(len(ref), len(one), len(two)) > MAX_ALLELE:
        raise _Skip(f"an allele over {MAX_ALLELE:,} bases")
    return ref, one, two


def _malformed(path: Path, number: int, line: bytes) -> DeluneError:
    text = " ".join(line.decode(errors="replace").split())[:60]
    return DeluneError(
        f"{path}: line {number} ({text!r}) is not a VCF record with a valid position, alleles, QUAL and genotype. "
        "Correct it, or copy the file again if it was cut short."
    )
