"""hap.py's summary.csv and extended.csv: written from the built-in engine's counts, and read from either engine."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from delune.benchmark import kinds
from delune.benchmark.judging import FILTERS, WRONG, Verdict
from delune.benchmark.scores import EVERYWHERE, Counts, Score, ratio
from delune.benchmark.tables import Cell, read_csv, write_csv
from delune.benchmark.tally import CALLS, TRUTH, Tally
from delune.errors import DeluneError

_SUMMARY = [
    *["Type", "Filter", "TRUTH.TOTAL", "TRUTH.TP", "TRUTH.FN", "QUERY.TOTAL", "QUERY.FP", "QUERY.UNK", "FP.gt"],
    *["FP.al", "METRIC.Recall", "METRIC.Precision", "METRIC.Frac_NA", "METRIC.F1_Score", "TRUTH.TOTAL.TiTv_ratio"],
    *["QUERY.TOTAL.TiTv_ratio", "TRUTH.TOTAL.het_hom_ratio", "QUERY.TOTAL.het_hom_ratio"],
]
_GROUPS = {
    "TRUTH.TOTAL": (TRUTH, [Verdict.TRUE, *WRONG]),
    "TRUTH.TP": (TRUTH, [Verdict.TRUE]),
    "TRUTH.FN": (TRUTH, WRONG),
    "QUERY.TOTAL": (CALLS, [Verdict.TRUE, Verdict.OUTSIDE, *WRONG]),
    "QUERY.TP": (CALLS, [Verdict.TRUE]),
    "QUERY.FP": (CALLS, WRONG),
    "QUERY.UNK": (CALLS, [Verdict.OUTSIDE]),
}
_PARTS = {"ti": kinds.TRANSITION, "tv": kinds.TRANSVERSION, "het": kinds.HET, "homalt": kinds.HOMALT}
_CLASSES = [
    ("INDEL", "*", kinds.INDEL),
    *(("INDEL", name, mask) for name, mask in sorted(kinds.SUBTYPES.items())),
    ("SNP", "*", kinds.SNP),
]


def write_happy(summary: Path, extended: Path, tallies: dict[str, Tally]) -> None:
    rows = list(_rows(tallies))
    write_csv(extended, list(rows[0]), (list(row.values()) for row in rows))
    totals = [row for row in rows if row["Subtype"] == "*" and row["Subset"] == EVERYWHERE]
    write_csv(summary, _SUMMARY, ([row[column] for column in _SUMMARY] for row in totals))


def _rows(tallies: dict[str, Tally]) -> Iterator[dict[str, Cell]]:
    for name, subtype, mask in _CLASSES:
        for subset, tally in tallies.items():
            for filter_name in FILTERS:
                labels = {"Type": name, "Subtype": subtype, "Subset": subset, "Filter": filter_name}
                yield {**labels, "Genotype": "*", "QQ.Field": "QUAL", "QQ": "*", **_measures(tally, filter_name, mask)}


def _measures(tally: Tally, filter_name: str, mask: int) -> dict[str, Cell]:
    counts, unknown = tally.counts(filter_name, mask), tally.count(CALLS, filter_name, [Verdict.OUTSIDE], mask)
    cells: dict[str, Cell] = {
        "METRIC.Recall": counts.recall,
        "METRIC.Precision": counts.precision,
        "METRIC.Frac_NA": ratio(unknown, counts.query_tp + counts.fp + unknown),
        "METRIC.F1_Score": counts.f1,
        "FP.gt": tally.count(CALLS, filter_name, [Verdict.WRONG_GENOTYPE], mask),
        "FP.al": tally.count(CALLS, filter_name, [Verdict.WRONG_ALLELE], mask),
        "Subset.Size": tally.size,
        "Subset.IS_CONF.Size": tally.confident_size,
        "Subset.Level": 0,
    }
    for group, (side, verdicts) in _GROUPS.items():
        parts = {part: tally.count(side, filter_name, verdicts, mask, bit) for part, bit in _PARTS.items()}
        cells[group] = tally.count(side, filter_name, verdicts, mask)
        cells |= {f"{group}.{part}": number for part, number in parts.items()}
        cells[f"{group}.TiTv_ratio"] = ratio(parts["ti"], parts["tv"])
        cells[f"{group}.het_hom_ratio"] = ratio(parts["het"], parts["homalt"])
    return cells


def read_happy(path: Path) -> list[Score]:
    """The table of metrics from a summary.csv, or with insertions, deletions and strata from an extended.csv.

    Insertions and deletions are sums over hap.py's size classes, so a variant with alleles in two counts twice.
    """
    totals: defaultdict[tuple[str, str, str], Counts] = defaultdict(Counts)
    for row in read_csv(path, _SUMMARY[:8]):
        if row.get("Genotype", "*") == row.get("QQ", "*") == "*" and row["Filter"] in FILTERS:
            for name in _types(row["Type"], row.get("Subtype", "*")):
                totals[row.get("Subset", EVERYWHERE), name, row["Filter"]] += _counts(path, row)
    subsets = dict.fromkeys(subset for subset, _, _ in totals)
    keys = [(subset, name, filter_name) for subset in subsets for name in kinds.TYPES for filter_name in FILTERS]
    return [Score(*key, totals[key]) for key in keys if key in totals]


def _types(name: str, subtype: str) -> list[str]:
    if subtype == "*":
        return {"SNP": ["Overall", "SNP"], "INDEL": ["Overall", "Indel"]}.get(name, [])
    return [each for each in ("Insertion", "Deletion") if kinds.SUBTYPES.get(subtype, 0) & kinds.TYPES[each]]


def _counts(path: Path, row: dict[str, str]) -> Counts:
    try:
        found, missed, calls, false, unknown = (int(float(row[name].strip(".") or 0)) for name in _SUMMARY[3:8])
    except ValueError as error:
        raise DeluneError(f"{path}: a count is not a number ({error}). Give the file as hap.py wrote it.") from error
    return Counts(found, missed, calls - false - unknown, false)
