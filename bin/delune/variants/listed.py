"""The alleles that `--sites` lists: a VCF, or a table as people and spreadsheets save it."""

import csv
import logging
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from delune.errors import DeluneError
from delune.files import require_file
from delune.genome.reference import Reference, name_hint
from delune.genome.regions import Regions, overlapping, union
from delune.variants.reading import text_lines

log = logging.getLogger(__name__)

MAX_SITES = 10_000_000
_HEADINGS = {
    "contig": ("chrom", "chr", "chromosome", "contig"),
    "position": ("pos", "position"),
    "ref": ("ref", "reference"),
    "alt": ("alt", "alternate", "alternative"),
    "name": ("id", "rsid", "name"),
}
_VCF_COLUMNS = {"contig": 0, "position": 1, "name": 2, "ref": 3, "alt": 4}
_SHORT_COLUMNS = {"contig": 0, "position": 1, "ref": 2, "alt": 3}
_NO_ALLELE = {"", ".", "*", "<*>", "<NON_REF>"}
_BASES = re.compile("[ACGTN]+")
_LIKE_A_SITE = re.compile(r"""\W*\S+?[\s",;:|]+-?\d[\d.,eE+]*[\s",;:|]+(\S+?[\s",;:|]+){0,2}[ACGTNacgtn]+\b""")


class Listed(NamedTuple):
    start: int  # 0-based
    name: str
    alleles: list[str]  # the reference's first


class _Contig(NamedTuple):
    """Sites by position. Each has its ID and alleles as words of `text`, which takes a few bytes a site."""

    starts: np.ndarray
    spans: np.ndarray
    text: bytes


@dataclass(frozen=True)
class SiteList:
    contigs: dict[str, _Contig]

    def within(self, contig: str, start: int, end: int) -> Iterator[Listed]:
        if contig in self.contigs:
            starts, spans, text = self.contigs[contig]
            chosen = slice(*np.searchsorted(starts, [start, end]))
            for position, (first, last) in zip(starts[chosen].tolist(), spans[chosen].tolist()):
                name, *alleles = text[first:last].decode().split()
                yield Listed(position, name, alleles)

    def regions(self) -> Regions:
        return Regions({name: union(own.starts[:, None] + np.arange(2)) for name, own in self.contigs.items()})


def read_sites(path: Path, reference: Reference, regions: Regions | None) -> SiteList:
    """The sites whose position is in any `regions`. Each must have the reference's bases."""
    require_file(path, "--sites")
    found: defaultdict[str, tuple[array, array, bytearray]] = defaultdict(
        lambda: (array("q"), array("q", [0]), bytearray())
    )
    symbolic = 0
    for count, (number, contig, site) in enumerate(_sites(path, reference)):
        if count >= MAX_SITES:
            raise DeluneError(f"{path}: has over {MAX_SITES:,} sites. Split it, for instance by chromosome.")
        if not all(map(_BASES.fullmatch, site.alleles)):
            symbolic += 1
            continue
        _check(f"{path}: line {number}", contig, site, reference)
        starts, ends, text = found[contig]
        text += " ".join([site.name, *site.alleles]).encode()
        starts.append(site.start)
        ends.append(len(text))
    if not found:
        raise DeluneError(f"{path}: has no sites. Give a VCF, or a table with the columns CHROM, POS, REF and ALT.")
    if symbolic:
        log.warning(f"warning: {path}: {symbolic:,} sites are left out, as they have symbolic alleles such as <DEL>.")
    return SiteList({contig: own for contig in found if len((own := _sorted(contig, *found[contig], regions)).starts)})


def _sorted(contig: str, positions: array, ends: array, text: bytearray, regions: Regions | None) -> _Contig:
    starts = np.asarray(positions)
    order = np.argsort(starts, kind="stable")
    if regions is not None:
        order = order[overlapping(regions.within(contig, 0, starts.max() + 1), starts[order], starts[order] + 1)]
    return _Contig(starts[order], np.asarray(ends)[order[:, None] + np.arange(2)], bytes(text))


def _check(place: str, contig: str, site: Listed, reference: Reference) -> None:
    name, ref = reference.path.name, site.alleles[0]
    if contig not in reference.lengths:
        hint = name_hint(contig, reference.lengths)
        raise DeluneError(f"{place}: contig {contig} is not in {name} ({hint}). Give sites on that reference.")
    inside = site.start < reference.lengths[contig]
    bases = reference.fetch(contig, site.start, site.start + len(ref)) if inside else "nothing"
    if bases != ref and not (
        len(bases) == len(ref) and all(own == base or "N" in own + base for own, base in zip(bases, ref))
    ):
        raise DeluneError(
            f"{place}: REF is {ref[:20]} at {contig}:{site.start + 1}, but {name} has {bases[:20]}. "
            "Give sites on that reference, with positions that count from 1."
        )
    site.alleles[0] = bases


def _sites(path: Path, reference: Reference) -> Iterator[tuple[int, str, Listed]]:
    """Comments and blank rows are skipped, and so are titles above the first site."""
    columns, started = None, False
    lines = (part for whole in text_lines(path) for part in whole.splitlines() or [b""])  # A lone CR ends one too.
    for number, raw in enumerate(lines, 1):
        line = raw.decode("utf-8-sig", "replace").strip()
        if line.startswith(("##", '"##')) or not line.strip('\t ,;"'):
            continue
        cells = _cells(line)
        if not "".join(cells[1:2]).isdigit() and (headed := _columns(cells)):
            columns = headed
            continue
        if cells[0].startswith("#"):
            continue
        try:
            contig, site = _site(cells, columns or (_SHORT_COLUMNS if len(cells) == 4 else _VCF_COLUMNS))
        except (ValueError, IndexError) as error:
            if started or columns or cells[0] in reference.lengths or _LIKE_A_SITE.match(line[:100]):
                raise DeluneError(
                    f"{path}: line {number} ({' '.join(line.split())[:60]!r}) is not a site. Give a contig, a "
                    "position from 1, REF and ALT as VCF spells them, and head any other columns CHROM, POS, REF, ALT."
                ) from error
            continue
        started = True
        yield number, contig, site


def _cells(line: str) -> list[str]:
    """A comma also parts ALT alleles, and a semicolon INFO's fields, so the first separator in the line decides."""
    first = re.search(r"[;,]|\s+(?![\s;,])", line)
    separator = "\t" if "\t" in line else first[0] if first else " "
    if separator.isspace() and separator != "\t":
        return line.split()
    if '"' in line:
        return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))]
    return [cell.strip() for cell in line.split(separator, 20)]


def _columns(cells: list[str]) -> dict[str, int] | None:
    names = [cell.lower().lstrip("# ") for cell in cells]
    found = {key: names.index(name) for key, known in _HEADINGS.items() for name in reversed(known) if name in names}
    return found | {"unheaded": len(cells)} if _SHORT_COLUMNS.keys() <= found.keys() else None


def _site(cells: list[str], columns: dict[str, int]) -> tuple[str, Listed]:
    contig, position, ref, alts = (cells[columns[key]] for key in _SHORT_COLUMNS)
    alleles = [ref.upper(), *(alt for each in alts.split(",") if (alt := each.strip().upper()) not in _NO_ALLELE)]
    odd = (alt for alt in alleles[1:] if not _BASES.fullmatch(alt))
    if int(position) < 1 or not _BASES.fullmatch(alleles[0]) or any(not re.search(r"[<\[\].]", alt) for alt in odd):
        raise ValueError
    following = columns["alt"] + 1
    if following >= columns.get("unheaded", 0) and _BASES.fullmatch("".join(cells[following : following + 1]).upper()):
        raise ValueError  # A second ALT, without the quotes that CSV needs.
    name = "_".join(cells[columns["name"]].split()) if "name" in columns else ""
    return contig, Listed(int(position) - 1, name or ".", list(dict.fromkeys(alleles)))
