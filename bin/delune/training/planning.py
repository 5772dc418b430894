"""The plan of a training run: checked sources, the split, the starting model, and the chunks of examples to make."""

import logging
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from delune.benchmark.strata import size
from delune.errors import DeluneError
from delune.genome.reference import indexed_reference
from delune.genome.regions import Regions
from delune.genome.windows import WINDOW_SIZE, Window
from delune.models.folder import Model
from delune.training.architectures import ARCHITECTURES, Architecture
from delune.training.error_profile import ErrorProfile, fit_errors
from delune.training.held_out import a_tenth, bases_in, common, default_held_out, joined, under_both_names, without
from delune.training.recipe import Recipe
from delune.training.simulation import CONTIG_SIZE, random_contig, sequenced_regions
from delune.training.sources import (
    Checked,
    Opened,
    check,
    count_variants,
    require_same_sample,
    stretches,
    survey_source,
)
from delune.training.starting import architecture_of, blank_model, copy_model, named_start, nearest_model, platform_of
from delune.training.survey import Survey
from delune.training.views import ladder, mean_depth

log = logging.getLogger(__name__)

REAL, PLANTED, SIMULATED = "real", "planted", "simulated"
_ENOUGH_TRUTH = 10_000_000  # With fewer real bases that have a truth set, simulated and planted ones are added.
_SIMULATED_BASES, _PLANTED_BASES = 4_000_000, 1_500_000
_MIN_REAL_BASES, _MIN_TRUE_VARIANTS = 5_000, 10
_CHUNK_BASES = {REAL: 25_000_000, PLANTED: 500_000, SIMULATED: 500_000}


class Piece(NamedTuple):
    """Reads to make examples from. `window` is on its source's reference, and is empty for simulated reads."""

    kind: str
    source: int
    window: Window
    fraction: float = 1  # of real reads that have a truth set
    contig: str = ""  # the bases to simulate on
    validates: bool = False  # Simulated reads do so whole, and others by position.


@dataclass(frozen=True)
class Planned:
    """A source, as the tasks need it."""

    checked: Checked
    platform: str
    learnt: Regions  # for training and validation
    validation: Regions
    held_out: Regions
    profile: ErrorProfile | None


@dataclass(frozen=True)
class TrainingPlan:
    recipe: Recipe
    architecture: Architecture
    model: Model  # Its folder is yet to be chosen.
    baseline: str | None  # The name of the model in `baseline/`, which is scored beside the new one,
    transfer: bool  # and whether fitting starts from its weights.


def save(value: Any, path: Path) -> None:
    """The file is whole, or as it was."""
    path.with_suffix(".part").write_bytes(pickle.dumps(value))
    path.with_suffix(".part").replace(path)


def load(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def make_plan(recipe: Recipe, folder: Path) -> None:
    """Fill `folder`: plan.pickle, a pickle for each source, baseline/, and chunks/<number>.<source>.pickle."""
    with TemporaryDirectory(prefix="delune-") as scratch:
        _plan(recipe, folder, Path(scratch))


def _plan(recipe: Recipe, folder: Path, scratch: Path) -> None:
    rng = np.random.default_rng(recipe.seed)
    opened = [Opened(source, scratch) for source in recipe.sources]
    checked = [check(each) for each in opened]
    start = named_start(recipe)
    platforms = [platform_of(each, done.usable, recipe) for each, done in zip(opened, checked)]
    recipe = replace(recipe, platform=recipe.platform or platforms[0], architecture=architecture_of(recipe, start))
    if len(set(platforms)) > 1:
        log.warning(f"warning: the samples are of several platforms. The model takes the rules of {recipe.platform}.")
    if recipe.architecture == "compact" and recipe.precision != "float32":
        raise DeluneError(f"--precision {recipe.precision} is for the papers' networks. Leave it out.")
    model = blank_model(recipe, start)

    allowed = [common(each.usable, each.source.regions or each.usable) for each in checked]
    held_out, held_name = _held_out(recipe, checked, allowed)
    held_out = under_both_names(held_out)
    learnt = [without(regions, held_out) for regions in allowed]
    surveys = [survey_source(o, c.variants, r, model, rng) for o, c, r in zip(opened, checked, learnt)]
    _require_enough(recipe, checked, learnt, surveys)
    recipe = _with_defaults(recipe, sum(bases_in(r) for c, r in zip(checked, learnt) if c.variants))
    architecture, validation = ARCHITECTURES[str(recipe.architecture)], a_tenth(joined(learnt))
    for number, each in enumerate(checked):
        # Each source keeps a profile of its own: an average of instruments would resemble none of them.
        profile = fit_errors(surveys[number], platforms[number] == "illumina", rng) if surveys[number] else None
        held = common(each.usable, held_out)
        planned = Planned(each, platforms[number], learnt[number], common(learnt[number], validation), held, profile)
        save(planned, folder / f"source{number}.pickle")

    gap_rate = _gap_rate(seen for each in surveys for seen in each)
    baseline = start or nearest_model(recipe, gap_rate)
    transfer = start is not None or (recipe.model is None and baseline is not None and baseline.stages == model.stages)
    if baseline is not None:
        copy_model(baseline, folder / "baseline")

    real = [list(_real_pieces(n, c, learnt[n], surveys[n], recipe, rng)) for n, c in enumerate(checked)]
    made = [*_planted_pieces(recipe, surveys, rng), *_simulated_pieces(recipe, surveys, held_out, scratch, rng)]
    # With no truth, the reads as they were aligned have only non-variants. A network that can tell their aligner from
    # that of the made reads would learn to call nothing in them. The planted reads have the same noise.
    as_aligned = real if not transfer or any(each.variants for each in checked) else []
    _write_chunks([piece for pieces in as_aligned for piece in pieces] + made, folder / "chunks")

    name = baseline.name if baseline else None
    record = _record(recipe, checked, platforms, learnt, surveys, real) | {"held_out": held_name}
    record["started_from"] = name if transfer else None
    if transfer:
        record["summary"] += f", starting from {name}"
    model = replace(model, max_gap_rate=round(max(0.005, gap_rate + min(gap_rate, 0.015)), 4), training=record)
    save(TrainingPlan(recipe, architecture, model, name, transfer), folder / "plan.pickle")
    log.info("Training a %s model on %s. Held out: %s.", recipe.architecture, record["summary"], held_name)


def _held_out(recipe: Recipe, checked: list[Checked], allowed: list[Regions]) -> tuple[Regions, str]:
    if recipe.held_out is None:
        counts = (count_variants(each.variants, regions) for each, regions in zip(checked, allowed))
        # Only a truth set can give the accuracy on real variants, so the tenth is of the regions that have one.
        scored = [regions for each, regions in zip(checked, allowed) if each.variants] or allowed
        return default_held_out(joined(scored), sum(counts, Counter()))
    if not recipe.held_out.intervals:
        return recipe.held_out, "nothing"
    if not any(common(each.usable, recipe.held_out).intervals for each in checked):
        raise DeluneError(
            f"{checked[0].source.bam}: has no usable reads in the regions of --held-out. "
            "Check their contig names, or leave that option out."
        )
    return recipe.held_out, "the regions given"


def _require_enough(recipe: Recipe, checked: list[Checked], learnt: list[Regions], surveys: list[list[Survey]]) -> None:
    truths = [(each, regions) for each, regions in zip(checked, learnt) if each.variants and regions.intervals]
    true_variants = sum(count_variants(each.variants, regions).total() for each, regions in truths)
    if truths and true_variants < _MIN_TRUE_VARIANTS:
        raise DeluneError(
            f"{truths[0][0].source.truth}: yields too few examples: {true_variants} variants in the confident regions "
            f"that have reads and are not held out. Give {_MIN_TRUE_VARIANTS} or more, or train without --truth."
        )
    for each, own in zip(checked, surveys):
        if each.variants:
            require_same_sample(each.source, own)
    bases = sum(int(seen.known.sum()) for own in surveys for seen in own)
    if bases < _MIN_REAL_BASES:
        raise DeluneError(
            f"{recipe.sources[0].bam}: only {bases:,} bases are deep enough to learn from and not held out. "
            f"Give at least {_MIN_REAL_BASES:,}."
        )
    if not truths and recipe.simulated_bases == recipe.planted_bases == 0:
        raise DeluneError(
            f"{recipe.sources[0].bam}: with no truth set there are no variants to learn from. "
            "Raise --planted-bases or --simulated-bases."
        )


def _with_defaults(recipe: Recipe, bases_with_truth: int) -> Recipe:
    architecture, little = ARCHITECTURES[str(recipe.architecture)], bases_with_truth < _ENOUGH_TRUTH
    defaults: dict[str, Any] = {name: getattr(architecture, name) for name in ("epochs", "schedule")}
    defaults |= {"simulated_bases": little * _SIMULATED_BASES, "planted_bases": little * _PLANTED_BASES}
    return replace(recipe, **{name: value for name, value in defaults.items() if getattr(recipe, name) is None})


def _real_pieces(
    source: int, checked: Checked, learnt: Regions, surveys: list[Survey], recipe: Recipe, rng: np.random.Generator
) -> Iterator[Piece]:
    if not checked.variants:
        yield from (Piece(REAL, source, seen.window) for seen in surveys)
    elif surveys:
        windows = stretches(learnt, WINDOW_SIZE)
        order = rng.permutation(len(windows))
        sizes = np.array([size(learnt.within(*windows[index])) for index in order])
        kept = np.sort(order[np.cumsum(sizes) - sizes < ARCHITECTURES[str(recipe.architecture)].max_real_bases])
        for fraction in [1, *ladder(_depth(surveys), recipe.subsamples)]:
            yield from (Piece(REAL, source, windows[index], fraction) for index in kept)


def _planted_pieces(recipe: Recipe, surveys: list[list[Survey]], rng: np.random.Generator) -> Iterator[Piece]:
    every = [(source, seen) for source, own in enumerate(surveys) for seen in own]
    wanted = recipe.planted_bases or 0
    for index in cycle(rng.permutation(len(every))):
        if wanted <= 0:
            return
        source, seen = every[index]
        wanted -= int(seen.known.sum())
        yield Piece(PLANTED, source, seen.window)


def _simulated_pieces(
    recipe: Recipe, surveys: list[list[Survey]], held_out: Regions, scratch: Path, rng: np.random.Generator
) -> Iterator[Piece]:
    if not recipe.simulated_bases:
        return
    first = recipe.sources[0]
    genome = indexed_reference(recipe.genome or first.ref, scratch)
    regions = recipe.genome_regions or sequenced_regions(genome, rng)
    if recipe.genome is None and first.regions is not None:
        regions = common(first.regions, Regions.of((name, 0, length) for name, length in genome.lengths.items()))
    regions = without(regions, held_out)
    if not regions.intervals:
        raise DeluneError(f"{genome.path.name}: all of it is held out. Give --genome other sequence to simulate on.")
    validation = a_tenth(regions)
    training = without(regions, validation)
    sources = [source for source, own in enumerate(surveys) if own]
    count = max(2, recipe.simulated_bases // CONTIG_SIZE)
    for number in range(count):
        validates = number < max(1, count // 10)
        contig = random_contig(genome, validation if validates else training, rng)
        yield Piece(SIMULATED, sources[number % len(sources)], Window("", 0, len(contig)), 1, contig, validates)


def _write_chunks(pieces: list[Piece], folder: Path) -> None:
    """A chunk is a run of pieces of one kind and source. Each piece has a number, which seeds it."""
    folder.mkdir()
    numbered = sorted(
        enumerate(pieces), key=lambda item: (item[1][:2], item[1].window if item[1].kind == PLANTED else 0)
    )
    chunks = 0
    for (kind, source), alike in groupby(numbered, lambda item: item[1][:2]):
        items = list(alike)
        sizes = np.cumsum([piece.window.end - piece.window.start for _, piece in items])
        for rows in np.array_split(np.arange(len(items)), min(len(items), 1 + sizes[-1] // _CHUNK_BASES[kind])):
            save([items[row] for row in rows], folder / f"{chunks:05}.{source}.pickle")
            chunks += 1


def _record(
    recipe: Recipe,
    checked: list[Checked],
    platforms: list[str],
    learnt: list[Regions],
    surveys: list[list[Survey]],
    real: list[list[Piece]],
) -> dict[str, Any]:
    """The card's account of the data and the settings."""
    sources: list[dict[str, Any]] = []
    for each, platform, regions, own, pieces in zip(checked, platforms, learnt, surveys, real):
        used = common(regions, Regions.of(piece.window for piece in pieces))
        sources.append(
            {
                "sample": each.source.name,
                "reads": each.source.bam.name,
                "platform": platform,
                "truth": each.source.truth.name if each.source.truth else None,
                "bases": bases_in(used) if each.variants else sum(int(seen.known.sum()) for seen in own),
                "true_variants": count_variants(each.variants, used).total(),
                "depth": round(_depth(own)) if own else None,
            }
        )
    real_bases = sum(source["bases"] for source in sources)
    summary = f"real reads over {real_bases / 1000:,.0f} kb, and {(recipe.simulated_bases or 0) / 1e6:g} Mb simulated"
    names = ["architecture", "simulated_bases", "planted_bases", "subsamples", "epochs", "full_alignment_epochs"]
    names += ["batch_size", "learning_rate", "schedule", "precision", "skip_unification", "skip_phasing", "seed"]
    settings = {name: getattr(recipe, name) for name in names}
    return {"summary": summary, "real_bases": real_bases, "sources": sources, "settings": settings}


def _depth(surveys: list[Survey]) -> float:
    return float(np.median([mean_depth(seen.pileup.counts) for seen in surveys]))


def _gap_rate(surveys: Iterable[Survey]) -> float:
    """Indels a base, in the noisiest stretch's median read."""
    reads = (batch for seen in surveys for batch in seen.pileup.batches if len(batch.starts))
    rates = (np.median((np.diff(batch.cigars.offsets) // 2) / (batch.ends - batch.starts).clip(1)) for batch in reads)
    return float(max(rates))
