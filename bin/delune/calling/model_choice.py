"""Which model suits the reads, and why."""

import logging
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from delune.calling.published_choice import check_platform, choose_published, clair3_folder_model, with_licence
from delune.calling.sequencing import Sequencing
from delune.errors import DeluneError
from delune.genome.windows import Window
from delune.models.clair3_import import STEMS, find_clair3, import_clair3
from delune.models.clair3_speed import has_clair3_networks, sped_up
from delune.models.folder import Model, bundled_models, load_model
from delune.models.published import Published, catalogue, fetch
from delune.reads.alignments import Alignments

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    model: Model
    reason: str


def choose_model(
    alignments: Alignments,
    windows: Sequence[Window],
    bundled: Path,
    named: str | None,
    platform: str | None,
    fast: bool = False,
) -> Choice:
    sequencing = Sequencing(alignments, windows)
    model, reason = find_model(sequencing, bundled, named, platform)
    _check_fit(model, sequencing, platform)
    if has_clair3_networks(model):
        suited = [each for each in bundled_models(bundled) if each.platform == model.platform]
        screens = [each for each in suited if sequencing.within(each.max_gap_rate)] or suited[-1:]
        model = sped_up(model, screens[0] if fast else None)
    elif fast:
        log.info("--fast is for Clair3's networks. It changes nothing for %s.", model.name)
    return Choice(model, reason)


def find_model(
    sequencing: Sequencing, bundled: Path, named: str | None, platform: str | None, stems: Mapping[str, str] = STEMS
) -> Choice:
    """`stems` name the files of each stage in a Clair3 folder."""
    if named is None:
        return _choose_bundled(sequencing, bundled, *_platform(sequencing, platform))
    if named != "published":
        return Choice(_named_model(named, sequencing, bundled, platform, stems), "given by --model")
    platform, reason = _platform(sequencing, platform)
    published, clue = choose_published(sequencing, platform, catalogue(bundled))
    return Choice(_fetched(published), f"{reason}; {clue}")


def read_platform(alignments: Alignments, windows: Sequence[Window]) -> str:
    """From the header, else from the reads."""
    return Sequencing(alignments, windows).platform()[0]


def _platform(sequencing: Sequencing, given: str | None) -> tuple[str, str]:
    if kind := sequencing.unknown_kind():
        raise _no_model(sequencing, f"the header says that these are {kind}", "bundled or published")
    return (given, "given by --platform") if given else sequencing.platform()


def _choose_bundled(sequencing: Sequencing, bundled: Path, platform: str, reason: str) -> Choice:
    """The model for the cleanest reads that these could be."""
    suited = [model for model in bundled_models(bundled) if model.platform == platform]
    if platform == "ont" and any(each.r9 for each in sequencing.basecallers):
        suited, reason = [model for model in suited if "r9" in model.name], f"{reason}, and names an R9 basecaller"
    rate = f"{100 * sequencing.gap_rate:.2f} indels in 100 bases"
    for model in suited:
        if sequencing.within(model.max_gap_rate):
            if platform == "ont":
                _warn_of_basecallers(sequencing, model)
            return Choice(model, f"{reason}; the reads have {rate}" if sequencing.reads else reason)
    raise _no_model(sequencing, f"these are {platform} reads ({reason}) with {rate}", "bundled")


def _warn_of_basecallers(sequencing: Sequencing, model: Model) -> None:
    basecallers, pore = sequencing.basecallers, "r9.4.1" if "r9" in model.name else "r10.4.1"
    if any(each.pore != pore or each.fast for each in basecallers):
        log.warning(
            "Warning: the reads are from %s. The nearest bundled model is %s, which is for %s hac and sup reads.",
            *(" and ".join(each.name for each in basecallers), model.name, pore.upper()),
        )


def _no_model(sequencing: Sequencing, cause: str, kinds: str) -> DeluneError:
    return DeluneError(
        f"{sequencing.alignments.path}: {cause}, which no {kinds} model knows. "
        "Check --platform, train a model with `delune train`, or name one with --model to use it all the same."
    )


def _named_model(
    name: str, sequencing: Sequencing, bundled: Path, platform: str | None, stems: Mapping[str, str]
) -> Model:
    """A folder that holds a model goes before a name, since Clair3's folders have been called `hifi` too."""
    folder, marks = Path(name), (f"{stems['pileup']}.pt", f"{stems['pileup']}.index")
    if (folder / "model.json").exists():
        return load_model(folder)
    models, published = {model.name: model for model in bundled_models(bundled)}, catalogue(bundled)
    if any((folder / mark).exists() for mark in marks) or (folder.is_dir() and name not in {*models, *published}):
        return clair3_folder_model(folder, sequencing, platform, published, stems)
    if name in models:
        return models[name]
    if name not in published:
        closest = get_close_matches(Path(name).name, [*models, *published], 1)
        hint = "".join(f" Did you mean the name {close}?" for close in closest)
        raise DeluneError(
            f"{name}: neither a folder nor a bundled model nor a published one.{hint} See `delune models`."
        )
    check_platform(published[name], sequencing, platform)
    if name.endswith("_with_mv"):
        _check_moves(name, sequencing)  # before the download
    return _fetched(published[name])


def _fetched(published: Published) -> Model:
    return with_licence(import_clair3(find_clair3(fetch(published)), published.name, published.platform), published)


def _check_fit(model: Model, sequencing: Sequencing, platform: str | None) -> None:
    if model.read_filter.moves:
        _check_moves(model.name, sequencing)
        if missing := sequencing.without_moves():
            log.warning("Warning: %s of %s reads looked at have no usable `mv` tag.", missing, len(sequencing.reads))
    stated = [platform] if platform else list(sequencing.stated_platforms())
    if stated and model.platform not in stated:
        log.warning("Warning: the model %s is for %s reads, and these are %s.", model.name, model.platform, stated[0])


def _check_moves(name: str, sequencing: Sequencing) -> None:
    if (missing := sequencing.without_moves()) > len(sequencing.reads) / 2:
        raise DeluneError(
            f"{sequencing.alignments.path}: {name} needs move tables, but {missing} of {len(sequencing.reads)} reads "
            "looked at have no `mv` tag that fits them. Basecall with --emit-moves and keep the tags when aligning, "
            "or choose a model without move tables."
        )
