"""ONT basecallers, as a header names them, and the published model that is nearest to each."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from delune.models.published import Published

_TIERS = ("fast", "hac", "sup")
_GUPPY = (3, 5, 2)  # Guppy's names have no version. Its last R10.4.1 models became Dorado's of this one.


class Basecaller(NamedTuple):
    """The name `dna_r10.4.1_e8.2_400bps_sup@v5.0.0` gives its pore, speed, tier and version."""

    name: str
    pore: str
    speed: int
    tier: int  # an index into _TIERS; hac's if the name has none
    version: tuple[int, ...]  # empty for Guppy

    @property
    def r9(self) -> bool:
        return self.pore.startswith("r9")

    @property
    def fast(self) -> bool:
        return self.tier == 0


def parse_basecaller(name: str) -> Basecaller:
    words, _, version = name.lower().partition("@v")
    parts = words.split("_")
    tier = next((_TIERS.index(part) for part in parts if part in _TIERS), 1)
    pore = next((part for part in parts if re.match(r"r\d", part)), "")
    return Basecaller(name, pore, 260 if "260bps" in parts else 400, tier, tuple(map(int, re.findall(r"\d+", version))))


def header_basecallers(groups: Iterable[dict[str, str]]) -> list[Basecaller]:
    """The least accurate first. A duplex run also names its `stereo` model, which reads no signal of its own."""
    text = " ".join(group.get("DS", "") for group in groups)
    values = re.findall(r"\bbasecall_model(?:_version_id)?=(\S+)", text)
    names = {name for value in values for name in re.findall(r"(?:dna|rna)[\w.@]+?(?=_dna|[^\w.@]|$)", value)}
    basecallers = [parse_basecaller(name) for name in names if "stereo" not in name]
    return sorted(basecallers, key=lambda each: (not each.r9, each.tier, each.version, each.name))


def nearest_published(wanted: Basecaller, models: Iterable[Published]) -> tuple[Published, bool]:
    """The model, and whether it is the one that its makers give for this basecaller."""
    version = wanted.version or _GUPPY
    made_for = {model: parse_basecaller(model.basecaller) for model in models if model.basecaller}

    def distance(model: Published) -> tuple:
        own = made_for[model]
        if wanted.r9:  # Dorado's hac and sup share the sup model.
            return not own.r9, own.tier != (2 if wanted.version and not wanted.fast else max(1, wanted.tier))
        pore = wanted.pore if wanted.pore == "r10.4" else "r10.4.1"
        theirs = own.version or _GUPPY
        age = [-number for number in theirs[:2]] if theirs <= version else [1, *theirs]
        return own.pore != pore, own.speed != wanted.speed, age, abs(own.tier - wanted.tier), theirs != version

    model = min(made_for, key=distance)
    own = made_for[model]
    if wanted.r9:
        return model, own.pore == wanted.pore and not wanted.fast and (bool(wanted.version) or wanted.tier == 2)
    same_version = (
        own.pore == "r10.4" or own.version == wanted.version or own.version[:2] == wanted.version[:2] == (3, 5)
    )
    return model, own[1:4] == wanted[1:4] and same_version
