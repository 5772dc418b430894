"""Samplesheets, as people and spreadsheets save them, and samples' names as they appear in paths."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path

from xopen import xopen

from delune.errors import DeluneError
from delune.files import require_file

log = logging.getLogger(__name__)

_REQUIRED = ("sample", "bam")
_CALLING = (*_REQUIRED, "sex", "ploidy", "platform", "model", "regions")
_TRAINING = (*_REQUIRED, "platform", "regions", "ref", "truth", "confident")
# For each column with a few values, the ways to write each.
_SPELLINGS = {
    "sex": {"XX": "xx|f|female", "XY": "xy|m|male"},
    "ploidy": {"1": r"1([.,]0+)?|haploid", "2": r"2([.,]0+)?|diploid"},
    "platform": {"ont": "ont", "hifi": "hifi", "illumina": "illumina"},
}
_NOT_GIVEN = {"", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_MAX_CHARACTERS = 20_000_000


def safe_name(sample: str) -> str:
    """A sample's name in paths. The VCF keeps the real one."""
    return re.sub(r"^[.-]|[^\w.+-]", "_", sample, flags=re.ASCII)[:60] or "sample"


def read_samplesheet(path: Path, training: bool = False) -> list[dict[str, str]]:
    """Each row's filled cells, by column. Paths are as they were typed: a relative one starts from the sheet."""
    rows = _rows_from_header(path)
    header = [_column(cell) for cell in next(rows)[1]]
    known = _TRAINING if training else _CALLING
    _check_columns(path, header, known)
    samples: dict[str, tuple[int, dict[str, str]]] = {}
    for number, cells in rows:
        if not any(cells) or list(map(_column, cells)) == header:
            continue
        place = f"{path}: line {number}"
        if cells[0].startswith("#"):
            log.warning(f"warning: {place} starts with #, so it is left out.")
            continue
        if any(cell for index, cell in enumerate(cells) if index >= len(header) or (index and not header[index])):
            raise DeluneError(f"{place} has a cell under no heading. Name its column, or quote a value with a comma.")
        sample = _sample(place, {column: cell for column, cell in zip(header, cells) if column in known})
        # Some file systems ignore case.
        first, other = samples.setdefault(safe_name(sample["sample"]).lower(), (number, sample))
        if other is not sample:
            raise _clash(place, sample["sample"], first, other["sample"])
    if not samples:
        raise DeluneError(f"{path}: has no samples. Give each a row below the header.")
    return [sample for _, sample in samples.values()]


def _lines(path: Path) -> list[str]:
    require_file(path, "--input")
    try:
        with xopen(path, encoding="utf-8-sig", threads=0) as file:
            text = file.read(_MAX_CHARACTERS + 1)
    except (OSError, EOFError, UnicodeDecodeError) as error:
        raise DeluneError(f"{path}: cannot be read as text ({error}). Save the samplesheet as CSV UTF-8.") from error
    if len(text) > _MAX_CHARACTERS:
        raise DeluneError(f"{path}: has over {_MAX_CHARACTERS:,} characters. Split the samplesheet.")
    return [f"{line}\n" for line in text.split("\n")]


def _rows_from_header(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells. The header is the first line to have the required columns, and shows the separator."""
    lines = _lines(path)
    for above, line in enumerate(lines):
        for separator in ",\t;|":
            if set(_REQUIRED) <= set(map(_column, line.split(separator))):
                reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True)
                try:
                    yield from ((above + reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
                except csv.Error as error:
                    raise DeluneError(f"{path}: line {above + reader.line_num}: {error}. Check its quotes.") from error
                return
    raise DeluneError(
        f"{path}: no line has the headings sample and bam. Give a header with those, "
        "separated by commas, tabs or semicolons, and save it as CSV UTF-8."
    )


def _column(heading: str) -> str:
    return re.sub(r"^\W+|\W+$", "", heading[:100]).lower()


def _check_columns(path: Path, header: list[str], known: Sequence[str]) -> None:
    for column in known:
        if header.count(column) > 1:
            raise DeluneError(f"{path}: has the column {column} twice. Remove one.")
    unknown = [column for column in dict.fromkeys(header) if column and column not in known]
    for column in unknown:
        if column in _CALLING + _TRAINING:
            purpose = "training" if column in _TRAINING else "calling"
            raise DeluneError(f"{path}: the column {column} is for {purpose} only. Remove it.")
        for meant in get_close_matches(column, [name for name in known if name not in header], 1, 0.75):
            raise DeluneError(f"{path}: there is no column {column}. Did you mean {meant}? If not, rename it.")
    if unknown:
        log.warning(f"warning: {path}: only {', '.join(known)} are read, and not {', '.join(unknown)}.")


def _sample(place: str, cells: dict[str, str]) -> dict[str, str]:
    for column in _REQUIRED:
        if not cells.get(column):
            raise DeluneError(f"{place} has no {column}. Fill it in, or remove the row.")
    sample = {column: cell for column, cell in cells.items() if column in _REQUIRED or cell.lower() not in _NOT_GIVEN}
    for column, cell in sample.items():
        if not cell.isprintable():
            raise DeluneError(f"{place}: the {column} {cell[:60]!r} has a hidden character. Type it again.")
        if spellings := _SPELLINGS.get(column):
            meant = [value for value, pattern in spellings.items() if re.fullmatch(pattern, cell.lower())]
            if not meant:
                raise DeluneError(f"{place}: {column} cannot be {cell!r}. Give {' or '.join(spellings)}, or nothing.")
            sample[column] = meant[0]
    return sample


def _clash(place: str, name: str, first: int, other: str) -> DeluneError:
    if name == other:
        return DeluneError(
            f"{place}: the sample {name} is on line {first} too. Rename one, or join their reads with `samtools merge`."
        )
    return DeluneError(
        f"{place}: the samples {name} and {other} (line {first}) would share the folder {safe_name(name)}. Make "
        "them differ in their first 60 characters, by unaccented letters or digits, and not only by case."
    )
