"""Training a compact model: real, planted and simulated samples, then each stage's network in turn."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from delune.errors import DeluneError
from delune.genome.reference import indexed_reference
from delune.genome.regions import Regions
from delune.models.folder import Model, Routing
from delune.reads.alignments import ReadFilter
from delune.reads.candidates import CandidateRule
from delune.training.error_profile import fit_errors
from delune.training.examples import Examples, likelihood_examples, pileup_examples
from delune.training.planting import plant
from delune.training.simulation import CONTIG_SIZE, random_contig, sequenced_regions, simulate
from delune.training.sources import Source, survey_source
from delune.training.survey import Survey
from delune.training.truth import Sample

log = logging.getLogger(__name__)

_CANDIDATES = {
    "ont": CandidateRule(0.12, 0.15, min_reads=2),
    "hifi": CandidateRule(0.1, 0.12, min_reads=2),
    "illumina": CandidateRule(0.1, 0.08, min_reads=2),
}
_STAGES = {"pileup": {"network": "compact_pileup"}, "full_alignment": {"network": "read_likelihood"}}


@dataclass(frozen=True)
class Recipe:
    name: str
    platform: str
    sources: Sequence[Source]
    genome: Path  # to simulate on
    genome_regions: Regions | None = None
    simulated_bases: int = 4_000_000
    planted_bases: int = 1_500_000  # The real reads are planted in afresh until there are this many.
    epochs: int = 12
    seed: int = 1


def train(recipe: Recipe, folder: Path, work: Path) -> Model:
    """Write a model into `folder`, which exists. `work` takes about 100 bytes for each base simulated or planted."""
    rng = np.random.default_rng(recipe.seed)
    # Supplementary alignments of short reads are mostly misplaced.
    dropped = ReadFilter.dropped_flags | (2048 if recipe.platform == "illumina" else 0)
    rules = ReadFilter(dropped_flags=dropped), _CANDIDATES[recipe.platform], Routing()
    model = Model(folder, recipe.name, recipe.platform, _STAGES, *rules, max_gap_rate=0)
    surveys = [
        seen
        for number, source in enumerate(recipe.sources)
        for seen in survey_source(source, model, work / f"real{number}", rng)
    ]
    real_bases = sum(int(seen.known.sum()) for seen in surveys)
    planted = _planted_samples(recipe, surveys, real_bases, work, rng)
    simulated = _simulated_samples(recipe, surveys, work, rng)
    # Validation takes simulated samples alone: planted ones share their reads with the training set.
    held = max(1, len(simulated) // 10)
    training, validation = [seen.sample for seen in surveys] + planted + simulated[held:], simulated[:held]
    losses = fit_stages(model, training, validation, recipe, rng)

    summary = f"real reads over {real_bases / 1000:,.0f} kb, and {recipe.simulated_bases / 1e6:g} Mb simulated"
    settings = {name: getattr(recipe, name) for name in ("simulated_bases", "planted_bases", "epochs", "seed")}
    record = {"summary": summary, "real_bases": real_bases, **settings, "validation_loss": losses}
    model = replace(model, max_gap_rate=round(max(0.005, 2 * _gap_rate(surveys)), 4), training=record)
    model.describe(folder)
    return model


def _planted_samples(
    recipe: Recipe, surveys: list[Survey], real_bases: int, work: Path, rng: np.random.Generator
) -> list[Sample]:
    rounds = -(-recipe.planted_bases // real_bases)
    log.info("Planting variants in %s real bases, %d times over.", f"{real_bases:,}", rounds)
    return [
        plant(work / f"planted{number}", seen, recipe.platform, rng) for number, seen in enumerate(surveys * rounds)
    ]


def _simulated_samples(recipe: Recipe, surveys: list[Survey], work: Path, rng: np.random.Generator) -> list[Sample]:
    log.info("Simulating %s bases.", f"{recipe.simulated_bases:,}")
    (work / "genome").mkdir()
    genome = indexed_reference(recipe.genome, work / "genome")
    regions = recipe.genome_regions or sequenced_regions(genome, rng)
    # Each source keeps a profile of its own: an average of instruments would resemble none of them.
    bams = dict.fromkeys(seen.sample.alignments.path for seen in surveys)
    paired = recipe.platform == "illumina"
    profiles = [
        fit_errors([seen for seen in surveys if seen.sample.alignments.path == bam], paired, rng) for bam in bams
    ]
    return [
        simulate(
            work / f"simulated{number}",
            random_contig(genome, regions, rng),
            profiles[number % len(profiles)],
            recipe.platform,
            rng,
        )
        for number in range(max(2, recipe.simulated_bases // CONTIG_SIZE))
    ]


def fit_stages(
    model: Model, training: list[Sample], validation: list[Sample], recipe: Recipe, rng: np.random.Generator
) -> dict[str, float]:
    """The first network is exported before the second's examples are made, because it chooses and phases them."""
    import keras

    from delune.training.compact_networks import build_compact_pileup, build_read_likelihood
    from delune.training.export import export_onnx
    from delune.training.fitting import by_shape, fit

    keras.utils.set_random_seed(recipe.seed)
    stages: list[tuple[str, Callable, Callable[..., Iterator[Examples]], int]] = [
        ("pileup", build_compact_pileup, pileup_examples, 256),
        ("full_alignment", build_read_likelihood, likelihood_examples, 64),
    ]
    losses = {}
    for stage, build, examples_of, batch in stages:
        fitted, held = (
            by_shape(part for sample in samples for part in examples_of(_reopened(sample), model, rng))
            for samples in (training, validation)
        )
        if not fitted or not held:
            raise DeluneError(
                f"{recipe.sources[0].bam}: there are no examples for the {stage} network. "
                "Raise --simulated-bases, or give a larger --genome."
            )
        log.info("Fitting the %s network to %s examples.", stage, f"{sum(len(group.weights) for group in fitted):,}")
        network = build()
        losses[stage] = round(fit(network, fitted, held, recipe.epochs, batch, rng), 5)
        export_onnx(network, model.folder / f"{stage}.onnx")
        np.savez_compressed(model.folder / f"{stage}.weights.npz", *network.get_weights())
    return losses


def _reopened(sample: Sample) -> Sample:
    """A copy whose files close when it goes, so that hundreds of samples do not hold theirs open."""
    return replace(sample, alignments=replace(sample.alignments), reference=replace(sample.reference))


def _gap_rate(surveys: list[Survey]) -> float:
    """Indels a base, in the noisiest stretch's median read."""
    reads = (batch for seen in surveys for batch in seen.pileup.batches if len(batch.starts))
    rates = (np.median((np.diff(batch.cigars.offsets) // 2) / (batch.ends - batch.starts).clip(1)) for batch in reads)
    return float(max(rates))
