"""What the report shows, read from the files that a run and its benchmarks wrote."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xopen import xopen

from delune.benchmark.scores import EVERYWHERE, Counts, Score, Threshold
from delune.errors import DeluneError
from delune.files import require_file

DEPTH = "depth.json"
_RUN_KEYS = ("sample", "model", "notes", "counts", "histograms", "warnings", "reads_left_out", "mean_depth")


class Scored(NamedTuple):
    """One benchmark. Only the built-in engine's has thresholds and an annotated VCF."""

    engine: str
    scores: list[Score]
    thresholds: list[Threshold]
    annotated: Path | None

    def passing(self, subset: str = EVERYWHERE) -> dict[str, Counts]:
        """The counts for each type of variant."""
        return {row.type: row.counts for row in self.scores if row.subset == subset and row.filter == "PASS"}


class Coverage(NamedTuple):
    wanted: float
    available: float
    scored: Scored | None  # None if the reads are not that deep.


class Change(NamedTuple):
    """One kind of error before and after the second stage."""

    type: str
    error: str
    before: int
    mended: int | None  # None without annotated VCFs.
    broke: int | None
    after: int


def read_run(path: Path) -> dict[str, Any]:
    return _read_json(path, "--run", _RUN_KEYS, "a run's summary. Give the .run.json that is beside the VCF")


def _read_json(path: Path, option: str, keys: Sequence[str], what: str) -> dict[str, Any]:
    require_file(path, option)
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        content = None
    if not isinstance(content, dict) or not content.keys() >= set(keys):
        raise DeluneError(f"{path}: not {what}.")
    return content


def _named(files: Sequence[Path], suffix: str, option: str) -> Path | None:
    found = [path for path in files if f".{path.name}".endswith(f".{suffix}")]
    if len(found) > 1:
        raise DeluneError(f"{found[1]}: a second {suffix}, after {found[0]}. Give {option} one benchmark's files.")
    return found[0] if found else None


def read_scored(files: Sequence[Path], option: str) -> Scored:
    """A benchmark from its files, which are told apart by their suffixes. Those of no use here are ignored."""
    # These load Numba, which a report without a benchmark can spare itself.
    from delune.benchmark.happy import read_happy
    from delune.benchmark.tables import read_scores, read_thresholds

    for path in files:
        require_file(path, option)
    suffixes = ("metrics.csv", "qual.csv", "annotated.vcf.gz", "extended.csv", "summary.csv")
    metrics, qual, annotated, extended, summary = (_named(files, suffix, option) for suffix in suffixes)
    table = metrics or extended or summary
    if table is None:
        raise DeluneError(f"{files[0]}: has no table of scores with it. Give {option} the benchmark's CSV files.")
    try:
        if metrics:
            scored = Scored("built-in", read_scores(table), read_thresholds(qual) if qual else [], annotated)
        else:
            scored = Scored("hap.py", read_happy(table), [], None)
    except ValueError as error:
        raise DeluneError(f"{table}: a count here or beside it is not a number. Run the benchmark again.") from error
    if not scored.passing():
        raise DeluneError(f"{table}: has no scores for passing calls. Give the file as the benchmark wrote it.")
    return scored


def read_coverage(files: Sequence[Path]) -> Coverage:
    """One depth, from its record and, if it was called, its benchmark's files."""
    what = f"the record of a depth. Give --coverage the {DEPTH} that the plan wrote, with its benchmark's files"
    depth = _read_json(_named(files, DEPTH, "--coverage") or files[0], "--coverage", ("wanted", "available"), what)
    wanted, available = depth["wanted"], depth["available"]
    return Coverage(wanted, available, None if wanted > available else read_scored(files, "--coverage"))


def changes(first: Scored, final: Scored) -> list[Change]:
    """An error is mended if no error of its kind is left at its position, and new if none was there before."""
    mended = broke = None
    if first.annotated and final.annotated:
        old, new = _errors(first.annotated), _errors(final.annotated)
        mended, broke = (Counter(key[2:] for key in errors.elements()) for errors in (old - new, new - old))
    rows = []
    for name in ("SNP", "Indel"):
        before, after = (scored.passing().get(name, Counts()) for scored in (first, final))
        for error, decision, counts in (
            ("Missed", "FN", (before.fn, after.fn)),
            ("False", "FP", (before.fp, after.fp)),
        ):
            moved = [None if each is None else each[decision, name.upper()] for each in (mended, broke)]
            rows.append(Change(name, error, counts[0], moved[0], moved[1], counts[1]))
    return rows


def _errors(annotated: Path) -> Counter[tuple[str, ...]]:
    """The misses and false calls, by contig, position, decision and type."""
    errors: Counter[tuple[str, ...]] = Counter()
    with xopen(annotated, encoding="utf-8", threads=0) as lines:
        for fields in (line.split() for line in lines if ":FN:" in line or ":FP:" in line):
            for column in fields[9:]:
                tags = dict(zip(fields[8].split(":"), column.split(":")))
                if tags.get("BD") in ("FN", "FP"):
                    errors[fields[0], fields[1], tags["BD"], tags["BVT"]] += 1
    return errors
