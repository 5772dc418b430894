"""Clair3's models: the published one that suits the reads, and one that the user names or brings."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from delune.calling.basecallers import nearest_published
from delune.calling.sequencing import Sequencing
from delune.errors import DeluneError
from delune.models.clair3_import import find_clair3, import_clair3
from delune.models.folder import Model
from delune.models.published import Published, show_licence

log = logging.getLogger(__name__)

_HIFI = {"Revio": "hifi_revio", "Sequel II": "hifi_sequel2"}
# For ONT reads whose basecaller is unknown. A hac model bears more noise than a sup model does.
_R9, _R10 = "r941_prom_sup_g5014", "r1041_e82_400bps_hac_v520"
_R10_GAP_RATE = 0.025


def choose_published(sequencing: Sequencing, platform: str, published: dict[str, Published]) -> tuple[Published, str]:
    """The model, and what it was chosen by besides the platform."""
    if platform == "illumina":
        return published["ilmn"], "it is the one model for Illumina"
    if platform == "hifi":
        instruments = sequencing.instruments()
        name, clue = _HIFI[[*instruments, "Revio"][0]], f"the instrument is {' and '.join(instruments) or 'not named'}"
        exact = len(instruments) == 1
    elif sequencing.basecallers:
        nearest = [nearest_published(each, published.values()) for each in sequencing.basecallers]
        names = " and ".join(each.name for each in sequencing.basecallers)
        name, clue = nearest[0][0].name, f"the basecaller is {names}"
        exact = set(nearest) == {(published[name], True)}
    else:
        name, clue, exact = _R10 if sequencing.within(_R10_GAP_RATE) else _R9, "the basecaller is not named", False
    if not exact:
        log.warning(
            "Warning: %s, which no one published model is for. %s is the nearest. "
            "To choose another, see `delune models`.",
            *(clue, name),
        )
    return published[name], clue


def clair3_folder_model(
    folder: Path,
    sequencing: Sequencing,
    platform: str | None,
    published: dict[str, Published],
    stems: Mapping[str, str],
) -> Model:
    """All that tells a folder's platform is its name, if that is a published one."""
    files, name = find_clair3(folder, stems), folder.absolute().name
    if name not in published:
        return import_clair3(files, name, platform or sequencing.platform()[0])
    check_platform(published[name], sequencing, platform)
    show_licence(published[name])
    return with_licence(import_clair3(files, name, published[name].platform), published[name])


def with_licence(model: Model, published: Published) -> Model:
    return replace(model, source=model.source | {"model_licence": f"{published.maker}: {published.licence}"})


def check_platform(model: Published, sequencing: Sequencing, given: str | None) -> None:
    """--platform overrules the header. What the reads look like is too weak a clue to refuse a model by."""
    stated = [given] if given else list(sequencing.stated_platforms())
    if stated and model.platform not in stated:
        raise DeluneError(
            f"{sequencing.alignments.path}: {'--platform' if given else 'its header'} says that the reads are "
            f"{stated[0]}, but {model.name} is for {model.platform}. Choose another from `delune models`, "
            f"or give --platform {model.platform} to use it all the same."
        )
