"""The HTML report: one page with no scripts, which loads nothing."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from minijinja import Environment

from delune import __version__
from delune.benchmark import charts
from delune.benchmark.findings import Coverage, Scored, changes, read_coverage, read_run, read_scored
from delune.benchmark.scores import EVERYWHERE, Counts, ratio
from delune.files import scratch_in

_PLOTTED = ("SNP", "Indel")
_FILTERS: dict[str, Callable[..., str]] = {
    "number": lambda value, places=0: "-" if value is None else f"{value:,.{places}f}",
    "share": lambda part, whole: f"{part / whole:.1%}" if whole else "-",
    "plain": lambda value: f"{value:g}",
}


class Sources(NamedTuple):
    """The files to report on. Each benchmark is a list of its files."""

    run: Path | None = None
    benchmark: Sequence[Path] = ()
    first_stage: Sequence[Path] = ()
    coverages: Sequence[Sequence[Path]] = ()


def write_report(output: Path, sources: Sources, inputs: Mapping[str, str], sample: str | None = None) -> None:
    """`inputs` are labels and file names to list. The sources hold a run, a benchmark or both."""
    run = _run(read_run(sources.run)) if sources.run else None
    page = render(
        Path(__file__).with_name("report.html"),
        run=run,
        truth=_truth(sources) if sources.benchmark else None,
        sample=_printable(sample or (run["sample"] if run else _stem(sources.benchmark))),
        inputs=[[_printable(label), _printable(name)] for label, name in inputs.items()],
    )
    with scratch_in(output.parent) as scratch:
        (scratch / "report.html").write_text(page, encoding="utf-8")
        (scratch / "report.html").replace(output)


def render(template: Path, **values: Any) -> str:
    """Fill a template, which may include style.css. Text is escaped in HTML."""
    files = (template, Path(__file__).with_name("style.css"))
    environment = Environment(
        templates={file.name: file.read_text(encoding="utf-8") for file in files},
        filters=_FILTERS,
        auto_escape_callback=lambda name: "html" if name.endswith(".html") else False,
        undefined_behavior="strict",
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.render_template(template.name, version=__version__, colours=charts.COLOURS, **values) + "\n"


def _printable(text: str) -> str:
    """A file's name need not be valid UTF-8."""
    return text.encode(errors="replace").decode()


def _stem(files: Sequence[Path]) -> str:
    return next(path for path in files if path.suffix == ".csv").name.rsplit(".", 2)[0]


def _run(summary: dict[str, Any]) -> dict[str, Any]:
    counts = Counter(summary["counts"])
    depths, quals, lengths = (
        {int(value): count for value, count in summary["histograms"].get(name, {}).items()}
        for name in ("variant_depth", "qual", "indel_length")
    )
    return summary | {
        "count": counts.__getitem__,
        "reads_left_out": list(summary["reads_left_out"].items()),
        "reads": counts["reads_kept"] + sum(summary["reads_left_out"].values()),
        "ti_tv": ratio(counts["transitions"], counts["transversions"]),
        "het_hom": ratio(counts["heterozygous"], counts["snps"] + counts["indels"] - counts["heterozygous"]),
        "insertions": sum(count for length, count in lengths.items() if length > 0),
        "deletions": sum(count for length, count in lengths.items() if length < 0),
        "median_depth": charts.quantile(depths, 0.5) if depths else None,
        "block_length": ratio(counts["phasing_block_bases"], counts["phasing_blocks"]),
        "depth_chart": depths and charts.distribution(depths, "Depth (DP)"),
        "qual_chart": quals and charts.distribution(quals, "QUAL", summary["min_qual"]),
        "length_chart": lengths and charts.indel_lengths(lengths),
    }


def _truth(sources: Sources) -> dict[str, Any]:
    final = read_scored(sources.benchmark, "--benchmark")
    first = read_scored(sources.first_stage, "--first-stage") if sources.first_stage else None
    coverages = sorted(map(read_coverage, sources.coverages), key=lambda each: each.wanted)
    by_subset: dict[str, dict[str, Any]] = {}
    for subset, name, _, counts in (row for row in final.scores if row.filter == "PASS"):
        by_subset.setdefault(subset, {})[name] = _measures(counts)
    everywhere = by_subset.pop(EVERYWHERE)
    empty = [subset for subset, scores in by_subset.items() if all(each["f1"] is None for each in scores.values())]
    return {
        "engine": final.engine,
        "scores": everywhere,
        "strata": [[subset, scores] for subset, scores in by_subset.items() if subset not in empty],
        "empty_strata": empty,
        "curve_chart": _curve_chart(final),
        "best": list(filter(None, (_best_threshold(final, name) for name in _PLOTTED))),
        "changes": [change._asdict() for change in changes(first, final)] if first else [],
        "depths": _depths(coverages, final) if coverages else None,
    }


def _measures(counts: Counts) -> dict[str, Any]:
    shares = {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
    return {"truth": counts.truth_tp + counts.fn, "found": counts.truth_tp, "fn": counts.fn, "fp": counts.fp} | shares


def _best_threshold(scored: Scored, name: str) -> dict[str, Any] | None:
    rows = [row for row in scored.thresholds if row.type == name and row.counts.f1]
    best = max(rows, key=lambda row: row.counts.f1 or 0, default=None)
    return {"type": name, "qual": best.qual} | _measures(best.counts) if best else None


def _curve_chart(scored: Scored) -> str | None:
    def points(counts: Sequence[Counts]) -> list[charts.Point]:
        return [
            (each.recall, each.precision) for each in counts if each.recall is not None and each.precision is not None
        ]

    dots = {name: points([scored.passing().get(name, Counts())]) for name in _PLOTTED}
    curves = {name: points([row.counts for row in scored.thresholds if row.type == name]) for name in _PLOTTED}
    return charts.precision_recall(curves, dots) if any(dots.values()) else None


def _depths(coverages: Sequence[Coverage], final: Scored) -> dict[str, Any]:
    available = coverages[0].available
    called = [(each.wanted, each.scored.passing()) for each in coverages if each.scored]
    called.append((available, final.passing()))
    series = {
        name: [(depth, f1) for depth, counts in called if depth and (f1 := counts.get(name, Counts()).f1) is not None]
        for name in _PLOTTED
    }
    return {
        "available": available,
        "rows": [[depth, [_measures(counts.get(name, Counts())) for name in _PLOTTED]] for depth, counts in called],
        "too_deep": [each.wanted for each in coverages if not each.scored],
        "chart": charts.f1_by_depth(series) if any(series.values()) else None,
    }
