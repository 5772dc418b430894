"""One chunk's examples for one stage: real, planted or simulated reads, at their coverages, into shards."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from delune.genome.regions import contained
from delune.genome.windows import Window
from delune.models.folder import Model
from delune.training.mutation import ENRICHMENT
from delune.training.planning import PLANTED, REAL, Piece, Planned, TrainingPlan, load, save
from delune.training.planting import plant
from delune.training.shards import ShardWriter
from delune.training.simulation import simulate
from delune.training.sources import Opened
from delune.training.survey import Survey
from delune.training.truth import Sample
from delune.training.views import View, two_views, views_at

ROLES = TRAINING, VALIDATION = "training", "validation"
COUNTS = "counts.json"
_EVERYWHERE = np.array([[0, 2**40]])


def write_examples(plan_folder: Path, chunk: Path, stage: str, made: Path, first_stage: Path, output: Path) -> None:
    """Fill the folder `output` with shards and their counts.

    The first stage leaves the reads that it makes in `made`, for the second. That also needs the first's network, in
    the folder `first_stage`, since it chooses and phases the sites.
    """
    plan: TrainingPlan = load(plan_folder / "plan.pickle")
    pieces: list[tuple[int, Piece]] = load(chunk)
    planned: Planned = load(plan_folder / f"source{pieces[0][1].source}.pickle")
    model = replace(plan.model, folder=first_stage)
    reads = _Reads(plan, planned, model, made)
    writers = {role: ShardWriter(output / role) for role in ROLES}
    counts: Counter[str] = Counter()
    for number, piece in pieces:
        rng = np.random.default_rng([plan.recipe.seed, number, list(plan.model.stages).index(stage)])
        for view, validation in reads.views(number, piece, rng):
            for examples in plan.architecture.stages[stage].examples(view, model, rng):
                validates = contained(validation, examples.positions, examples.positions + 1)
                for role, rows in zip(ROLES, (~validates, validates)):
                    writers[role].add(examples.take(rows))
                    counts[role] += int(rows.sum())
    for writer in writers.values():
        writer.flush()
    (output / COUNTS).write_text(json.dumps(counts))


class _Reads:
    def __init__(self, plan: TrainingPlan, planned: Planned, model: Model, made: Path) -> None:
        self.recipe, self.planned, self.model, self.made = plan.recipe, planned, model, made
        made.mkdir(parents=True, exist_ok=True)
        self.scratch = TemporaryDirectory(prefix="delune-")
        self.opened = Opened(planned.checked.source, Path(self.scratch.name))
        self.survey = lru_cache(maxsize=1)(self._survey)

    def views(self, number: int, piece: Piece, rng: np.random.Generator) -> Iterator[tuple[View, np.ndarray]]:
        """Each with the intervals that validate."""
        variants = self.planned.checked.variants
        validation = self.planned.validation.within(*piece.window)
        if piece.kind == REAL and variants:
            sample = self.opened.sample(variants, self.planned.learnt, piece.window)
            views = views_at(sample, piece.fraction, 1, self.model, self.recipe)
        elif piece.kind == REAL:
            views = two_views(self.survey(piece.window).sample, 1, self.model, self.recipe, rng)
        else:
            record = self.made / f"{number}.pickle"
            if not record.exists():
                save(self._make(number, piece), record)
            sample, validation = load(record)
            views = two_views(sample, ENRICHMENT, self.model, self.recipe, rng)
        return ((view, validation) for view in views)

    def _survey(self, window: Window) -> Survey:
        return self.opened.survey(self.planned.checked.variants, self.planned.learnt, window, self.model)

    def _make(self, number: int, piece: Piece) -> tuple[Sample, np.ndarray]:
        rng = np.random.default_rng([self.recipe.seed, number, 9])
        folder, planned = self.made / str(number), self.planned
        shutil.rmtree(folder, ignore_errors=True)  # A run that was stopped may have left part of it.
        if piece.kind == PLANTED:
            seen = self.survey(piece.window)
            return plant(folder, seen, planned.platform, rng), planned.validation.within(*piece.window) - seen.origin
        assert planned.profile is not None
        return simulate(folder, piece.contig, planned.profile, planned.platform, rng), _EVERYWHERE[: piece.validates]
