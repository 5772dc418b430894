"""The reference FASTA."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pysam

from delune.errors import DeluneError
from delune.files import require_file

# VCF spells an ambiguity code as the first of its bases.
_PLAIN = dict(zip("ACGTRYSWKMBDHV", "ACGTACCAGACAAA"))
_ACGTN = bytes(ord(_PLAIN.get(chr(code).upper(), "N")) for code in range(256))


@dataclass(frozen=True)
class Reference:
    """An indexed FASTA, plain or bgzipped. It opens on first use, so each worker process needs its own."""

    path: Path

    @cached_property
    def _fasta(self) -> pysam.FastaFile:
        return pysam.FastaFile(str(self.path))

    @cached_property
    def lengths(self) -> dict[str, int]:
        """Each contig's length, in the file's order."""
        return dict(zip(self._fasta.references, self._fasta.lengths))

    def fetch(self, contig: str, start: int, end: int) -> str:
        """The bases of a 0-based, half-open span, as A, C, G, T and N."""
        try:
            bases = self._fasta.fetch(contig, start, end)
        except (OSError, ValueError) as error:
            raise _unreadable(self.path, contig) from error
        if len(bases) != min(end, self.lengths[contig]) - start or "\n" in bases or ">" in bases:
            raise _unreadable(self.path, contig)
        return bases.encode().translate(_ACGTN).decode()


def indexed_reference(path: Path, work: Path) -> Reference:
    """Open a user's FASTA. If it lacks an index, one is built beside a link in `work`: inputs are never written to."""
    require_file(path, "--ref")
    with path.open("rb") as fasta:
        compressed = fasta.read(2) == b"\x1f\x8b"
    if not all(Path(f"{path}{suffix}").is_file() for suffix in ([".fai", ".gzi"] if compressed else [".fai"])):
        link = work / path.name
        link.symlink_to(path.resolve())
        try:
            pysam.faidx(str(link))
        except pysam.SamtoolsError as error:
            remedy = "If gzip compressed it, use bgzip or decompress it" if compressed else "Check that it is FASTA"
            raise DeluneError(f"{path}: cannot be indexed as a FASTA file. {remedy}.") from error
        return Reference(link)
    reference = Reference(path)
    try:
        contig, length = next(reversed(reference.lengths.items()))
    except (OSError, ValueError, StopIteration) as error:
        raise DeluneError(f"{path}.fai: not a FASTA index. Rebuild it with `samtools faidx`.") from error
    reference.fetch(contig, max(0, length - 1000), length)  # Fails if the file was cut short or has shifted.
    return reference


def _unreadable(path: Path, contig: str) -> DeluneError:
    return DeluneError(
        f"{path}: cannot read contig {contig}; the file is truncated or its index is stale. "
        "Copy it again, or rebuild the index with `samtools faidx`."
    )


def name_hint(name: str, known: dict[str, int]) -> str:
    """A clause that shows what `known` has in place of the missing contig `name`."""
    for other in (f"chr{name}", name.removeprefix("chr")):
        if other in known:
            return f"it has {other}"
    return f"it has {', '.join(list(known)[:3])}{' and others' if len(known) > 3 else ''}"
