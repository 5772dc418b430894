"""A model is a folder: `model.json`, an ONNX file for each stage, and Keras weights for further training."""

import json
import os
import shutil
from dataclasses import asdict, dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from delune.errors import DeluneError
from delune.models.clair3_alleles import LONGEST_INDEL
from delune.models.runtime import OnnxPredictor
from delune.models.screening import Screened
from delune.models.seam import FullAlignmentNetwork, PileupNetwork
from delune.reads.alignments import ReadFilter
from delune.reads.alleles import MAX_INDEL
from delune.reads.candidates import CandidateRule

FORMAT_VERSION = 2
# For each stage, the module that holds each network's encoder and decoder, and its class.
NETWORKS = {
    "screen": {"compact_pileup": "CompactPileup"},  # If there is one, it spares the pileup network the obvious sites.
    "pileup": {"compact_pileup": "CompactPileup", "clair3_pileup": "Clair3Pileup", "clair": "Clair"},
    "full_alignment": {"read_likelihood": "ReadLikelihood", "clair3_full_alignment": "Clair3FullAlignment"},
}
_GPU_NETWORKS = {"clair3_pileup", "clair3_full_alignment", "clair"}  # The others cost less than their inputs do.


@dataclass(frozen=True)
class Routing:
    """Phred-scaled confidences. A site is routed by its own, unless a share is set."""

    reference: float = 27  # A reference call below this is called again,
    variant: float = 27  # and so is a SNP below this,
    indels: bool = True  # and every indel, since only the second stage sees a whole repeat.
    phasing: float = 12  # A heterozygous SNP from this up phases the reads.
    # The paper's routing, by rank among a window's calls. Each share that is set overrides its rule above.
    ref_pct_full: float | None = None  # the least sure share of reference calls is called again,
    var_pct_full: float | None = None  # and of variants, be they SNPs or indels
    var_pct_phasing: float | None = None  # the surest share of heterozygous SNPs phases the reads


@dataclass(frozen=True)
class Model:
    folder: Path
    name: str
    platform: str
    # For each stage that it has: {"network": a name in NETWORKS, and any settings that its class takes}.
    stages: dict[str, dict[str, Any]]
    read_filter: ReadFilter
    candidates: CandidateRule
    routing: Routing
    max_gap_rate: float  # Reads with more indels a base than this are beyond what the model knows.
    training: dict[str, Any] = field(default_factory=dict)
    accuracy: dict[str, Any] = field(default_factory=dict)
    source: dict[str, str] = field(default_factory=dict)  # Lines for the VCF header: a licence, checksums.
    # Where this process runs the networks. It is no part of `model.json`.
    device: str = field(default_factory=lambda: os.environ.get("DELUNE_DEVICE") or "cpu")

    @cached_property
    def pileup(self) -> PileupNetwork:
        if "screen" in self.stages:
            return Screened(self._network("screen"), self._network("pileup"))
        return self._network("pileup")

    @cached_property
    def full_alignment(self) -> FullAlignmentNetwork:
        return self._network("full_alignment")

    @property
    def longest_indel(self) -> int:
        """That the networks can call."""
        first = self.stages["pileup"]
        return MAX_INDEL if first["network"] == "compact_pileup" else first.get("longest_indel", LONGEST_INDEL)

    def _network(self, stage: str) -> Any:
        settings = dict(self.stages[stage])
        name = settings.pop("network")
        network = getattr(import_module(f"delune.models.{name}"), NETWORKS[stage][name])
        device = self.device if name in _GPU_NETWORKS else "cpu"
        return network(OnnxPredictor(self.folder / f"{stage}.onnx", device), **settings)

    def describe(self, folder: Path) -> None:
        """Write `model.json`."""
        description = {"format_version": FORMAT_VERSION, **asdict(self)}
        del description["folder"], description["device"]
        (folder / "model.json").write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")

    def copy_for_calling(self, folder: Path) -> None:
        folder.mkdir()
        self.describe(folder)
        for stage in self.stages:
            shutil.copyfile(self.folder / f"{stage}.onnx", folder / f"{stage}.onnx")


def load_model(folder: Path) -> Model:
    _require(folder, "model.json")
    try:
        fields = json.loads((folder / "model.json").read_bytes())
        version, stages = fields.pop("format_version"), fields["stages"]
        if version > FORMAT_VERSION or any(stages[s]["network"] not in NETWORKS.get(s, ()) for s in stages):
            raise DeluneError(f"{folder}: this model was made by a newer Delune. Upgrade Delune.")
        if version < FORMAT_VERSION:
            raise DeluneError(f"{folder}: its networks take the inputs of Delune 0.1. Train the model again.")
        for stage in ("pileup", *stages):
            _require(folder, f"{stage}.onnx")
        for name, kind in (("read_filter", ReadFilter), ("candidates", CandidateRule), ("routing", Routing)):
            fields[name] = kind(**fields[name])
        return Model(folder, **fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DeluneError(f"{folder / 'model.json'}: damaged ({error!r}). Copy the model folder again.") from error


def _require(folder: Path, name: str) -> None:
    if not (folder / name).is_file():
        raise DeluneError(f"{folder}: has no {name}. Give a whole model folder, as `delune train` writes it.")


def bundled_models(bundled: Path) -> list[Model]:
    """From the one for the cleanest reads to the one for the noisiest."""
    models = (load_model(path.parent) for path in bundled.glob("*/model.json"))
    return sorted(models, key=lambda model: (model.max_gap_rate, model.name))


def bundled_folder() -> Path:
    """The bundled models are inside an installed package, and beside `bin/` in a checkout."""
    package = Path(__file__).parent.parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent.parent / "models"
