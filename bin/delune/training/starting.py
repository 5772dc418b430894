"""The model that training starts from, or is compared with."""

import shutil
from pathlib import Path

from delune.calling.model_choice import read_platform
from delune.errors import DeluneError
from delune.genome.regions import Regions
from delune.models.folder import Model, bundled_folder, bundled_models, load_model
from delune.reads.alignments import ReadFilter
from delune.reads.candidates import CandidateRule
from delune.training.architectures import ARCHITECTURES
from delune.training.recipe import Recipe
from delune.training.sources import Opened, stretches

FROM_SCRATCH = "none"
_CANDIDATES = {
    "ont": CandidateRule(0.12, 0.15, min_reads=2),
    "hifi": CandidateRule(0.1, 0.12, min_depth=1),  # At low depth, one such read can be a haplotype's only witness.
    "illumina": CandidateRule(0.1, 0.08, min_reads=2),
}


def platform_of(opened: Opened, usable: Regions, recipe: Recipe) -> str:
    return opened.source.platform or recipe.platform or read_platform(opened.alignments, stretches(usable))


def named_start(recipe: Recipe) -> Model | None:
    if recipe.model is None or recipe.model == FROM_SCRATCH:
        return None
    bundled = {model.name: model.folder for model in bundled_models(recipe.bundled or bundled_folder())}
    folder = Path(recipe.model)
    folder = folder if (folder / "model.json").is_file() else bundled.get(recipe.model, folder)
    if (folder / "model.json").is_file():
        model = load_model(folder)
        if all((folder / f"{stage}.weights.npz").is_file() for stage in model.stages):
            return model
    raise DeluneError(
        f"{recipe.model}: is no model with Keras weights to start from. "
        f"Give --model a whole folder that `delune train` wrote, or one of {', '.join([*bundled, FROM_SCRATCH])}."
    )


def architecture_of(recipe: Recipe, start: Model | None) -> str:
    if start is None:
        return recipe.architecture or "compact"
    networks = [stage["network"] for stage in start.stages.values()]
    for name, architecture in ARCHITECTURES.items():
        if networks == [stage.settings["network"] for stage in architecture.stages.values()]:
            if recipe.architecture in (None, name):
                return name
            raise DeluneError(
                f"{recipe.model}: is a {name} model, so a {recipe.architecture} model cannot start from it. "
                "Leave out --architecture or --model."
            )
    raise DeluneError(f"{recipe.model}: mixes the networks of two architectures. Give --model another.")


def blank_model(recipe: Recipe, start: Model | None) -> Model:
    """The rules of the new model. A starting model of the same platform keeps its own."""
    platform, architecture = str(recipe.platform), ARCHITECTURES[str(recipe.architecture)]
    stages = {name: stage.settings for name, stage in architecture.stages.items()}
    if start is not None:
        stages = {name: settings | start.stages[name] for name, settings in stages.items()}
    # Supplementary alignments of short reads are mostly misplaced.
    dropped = ReadFilter.dropped_flags | (2048 if platform == "illumina" else 0)
    rules = ReadFilter(dropped_flags=dropped), recipe.candidates or _CANDIDATES[platform], architecture.routing
    if start is not None and start.platform == platform:
        rules = start.read_filter, start.candidates, start.routing
    return Model(Path(), recipe.name, platform, stages, *rules, max_gap_rate=0)


def nearest_model(recipe: Recipe, gap_rate: float) -> Model | None:
    """The bundled model of the platform that knows reads as noisy as these, or else the one for the noisiest."""
    suited = [
        model for model in bundled_models(recipe.bundled or bundled_folder()) if model.platform == recipe.platform
    ]
    return next((model for model in suited if gap_rate <= model.max_gap_rate), suited[-1] if suited else None)


def copy_model(model: Model, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    model.describe(folder)
    for path in (path for stage in model.stages for path in model.folder.glob(f"{stage}.*")):
        shutil.copyfile(path, folder / path.name)
