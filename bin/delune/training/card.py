"""A trained model's card, as text and as a report with the training curves. Both are drawn from its model.json."""

from pathlib import Path
from typing import Any, NamedTuple

from delune.benchmark.charts import loss_by_epoch
from delune.benchmark.report import render
from delune.models.folder import Model
from delune.training.assessment import BASELINE, NEW, PLANTED


class Table(NamedTuple):
    title: str
    note: str
    rows: list[list[str]]  # The first holds the headings.


def write_card(model: Model) -> str:
    """Write README.md and report.html into the model's folder. Return its summary and the part on accuracy."""
    tables = [_accuracy(model), _data(model), _stages(model), _settings(model)]
    card = "\n".join([f"# {model.name}\n\n{_summary(model)}\n", *map(_markdown, tables)])
    (model.folder / "README.md").write_text(card, encoding="utf-8")
    page = render(
        Path(__file__).with_name("report.html"),
        name=model.name,
        summary=_summary(model),
        tables=[table._asdict() for table in tables],
        curves=[[stage, _chart(record["epochs"])] for stage, record in model.training["stages"].items()],
    )
    (model.folder / "report.html").write_text(page, encoding="utf-8")
    return f"{_summary(model)}\n\n{_markdown(tables[0])}"


def _summary(model: Model) -> str:
    if model.accuracy.get("kept") == BASELINE:
        outcome = "did no better" if "held_out" in model.accuracy else "could not be scored"
        return f"An unchanged copy of {model.name}. The model that was trained {outcome}, and was not kept."
    architecture = model.training["settings"]["architecture"]
    return f"A {architecture} model for {model.platform} reads, trained on {model.training['summary']}."


def _accuracy(model: Model) -> Table:
    scores = model.accuracy.get("held_out", {})
    names = {NEW: "the new model", BASELINE: model.accuracy.get("baseline")}
    rows = [
        [reads, kind, names[which], *counts[kind].values()]
        for reads, counts_of in scores.items()
        for kind in counts_of[NEW]
        for which, counts in counts_of.items()
    ]
    note = f"Held out: {model.training['held_out']}." + ("" if scores else " Nothing there could be scored.")
    if PLANTED in scores:
        note += " With no truth set there, the variants are planted ones, which can be easier than real ones."
    return _table("Held-out accuracy", note, ["reads", "type", "model", "true", "missed", "false", "F1"], rows)


def _data(model: Model) -> Table:
    sources = model.training["sources"]
    note = "The bases and variants that were learnt from. A tenth of them chose the best epoch."
    return _table("Real reads", note, list(sources[0]), [list(source.values()) for source in sources])


def _stages(model: Model) -> Table:
    rows = []
    for stage, record in model.training["stages"].items():
        best = min(record["epochs"], key=lambda each: each["validation_loss"])
        sizes = [record["parameters"], *record["examples"].values(), record["batch_size"], record["learning_rate"]]
        rows.append([stage, *sizes, best["epoch"], best["validation_loss"]])
    headings = ["stage", "parameters", "training examples", "validation examples", "batch", "rate"]
    headings += ["best epoch", "its loss"]
    return _table("Fitting", "Epoch 0 is the starting point.", headings, rows)


def _settings(model: Model) -> Table:
    settings = {"model": model.training["started_from"] or "none"} | model.training["settings"]
    rows = [[f"--{name}", value] for name, value in settings.items() if value is not None and value is not False]
    return _table("Settings", "As options of delune train.", ["option", "value"], rows)


def _table(title: str, note: str, headings: list[str], rows: list[list[Any]]) -> Table:
    def cell(value: Any) -> str:
        return "-" if value is None else f"{value:,}" if type(value) is int else str(value)

    return Table(title, note, [[text.replace("_", " ") for text in headings], *([*map(cell, row)] for row in rows)])


def _markdown(table: Table) -> str:
    rows = [[cell.replace("|", r"\|").replace("<", r"\<") for cell in row] for row in table.rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    lines = (f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows if len(table.rows) > 1)
    return f"## {table.title}\n\n{table.note}\n\n{''.join(lines)}"


def _chart(epochs: list[dict[str, Any]]) -> str:
    """Without epoch 0, whose loss can dwarf the rest."""
    names = ("Training", "Validation")
    return loss_by_epoch({name: [(e["epoch"], e[f"{name.lower()}_loss"]) for e in epochs[1:]] for name in names})
