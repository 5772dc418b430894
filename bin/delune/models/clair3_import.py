"""From a Clair3 model folder, as it was downloaded, to a Delune model with Clair3's settings."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from glob import escape
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from delune.errors import DeluneError
from delune.models.cache import cached_folder, derived_place, sha256
from delune.models.folder import Model, Routing, load_model
from delune.reads.alignments import ReadFilter
from delune.reads.candidates import CandidateRule

STEMS = {"pileup": "pileup", "full_alignment": "full_alignment"}  # of each stage's files
MAX_MODEL_BYTES = 500_000_000  # The weights are 20 MB, and three times that with an optimiser's state.
_GUPPY_5 = {"r941_prom_sup_g5014", "r941_prom_hac_g5014", "ont_guppy5"}  # Clair3 phases more SNPs for these.
# What reading arbitrary bytes as a model can run into.
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError, EOFError, OSError)
_BAD_ARCHIVE = (BadZipFile, zlib.error, struct.error)


class Clair3Files(NamedTuple):
    folder: Path
    version: int
    stages: dict[str, list[Path]]  # Each stage's `.pt` file, or its index and then its data files.


class Clair3Weights(NamedTuple):
    version: int
    weights: dict[str, dict[str, np.ndarray]]  # by stage, named and laid out as in Clair3 v2
    dwell: bool


def find_clair3(folder: Path, stems: Mapping[str, str] = STEMS) -> Clair3Files:
    """If a folder holds both formats, v2's is used."""
    for version, suffix in ((2, ".pt"), (1, ".index")):
        firsts = {stage: folder / f"{stem}{suffix}" for stage, stem in stems.items()}
        if all(path.is_file() for path in firsts.values()):
            stages = {
                stage: [first, *(sorted(folder.glob(f"{escape(first.stem)}.data-*")) if version == 1 else ())]
                for stage, first in firsts.items()
            }
            if sum(path.stat().st_size for paths in stages.values() for path in paths) > MAX_MODEL_BYTES:
                raise DeluneError(f"{folder}: over {MAX_MODEL_BYTES // 10**6} MB, so no Clair3 model. Check the path.")
            return Clair3Files(folder, version, stages)
    pileup, second = stems.values()
    raise DeluneError(
        f"{folder}: no whole model. Give a folder with model.json (Delune), {pileup}.pt and {second}.pt (Clair3 v2), "
        f"or {pileup}.index, {second}.index and their .data files (Clair3 v1)."
    )


def read_clair3(files: Clair3Files) -> Clair3Weights:
    """Whole, and of the shapes that the paper's networks have."""
    from delune.models.clair3_checkpoint import read_checkpoint
    from delune.models.clair3_torch import read_state_dict
    from delune.models.clair3_weights import filled, template_path, weight_names

    weights, dwell = {}, False
    for stage, (path, *_) in files.stages.items():
        names = weight_names(stage)
        with _refusing_damage(path, stage):
            own = weights[stage] = read_state_dict(path) if files.version == 2 else read_checkpoint(path, names)
            for name in sorted(own.keys() ^ set(names)):
                raise ValueError(f"it has {'an unknown' if name in own else 'no'} weight {name[:80]!r}")
            dwell = stage == "full_alignment" and own["conv1.conv.weight"].shape[1] == 9
            filled(template_path(stage, dwell=dwell), own)
    return Clair3Weights(files.version, weights, dwell)


@contextmanager
def _refusing_damage(path: Path, stage: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, *_BAD_ARCHIVE) as error:
        cause = error if isinstance(error, ValueError | BadZipFile | OSError) else "its structure is broken"
        raise DeluneError(
            f"{path}: damaged, or not Clair3's {stage.replace('_', '-')} network ({cause}). "
            "Remove the model's folder and download it again."
        ) from error


def import_clair3(files: Clair3Files, name: str, platform: str) -> Model:
    """The folder does not record its platform, which decides the rows of the second network."""
    digests = {path.name: sha256(path) for paths in files.stages.values() for path in paths}

    def convert(folder: Path) -> None:
        from delune.models.clair3_weights import filled, template_path

        version, weights, dwell = read_clair3(files)
        if dwell and platform != "ont":
            raise DeluneError(f"{files.folder}: a move-table model, for ONT reads and not {platform}. Choose another.")
        model = clair3_model(folder, name, platform, dwell)
        for stage in STEMS:
            template = template_path(stage, model.stages["full_alignment"]["rows"], dwell, v1_padding=version == 1)
            (folder / f"{stage}.onnx").write_bytes(filled(template, weights[stage]).SerializeToString())
        source = {"model_sha256": ",".join(f"{file}:{digest}" for file, digest in digests.items())}
        training = {"summary": f"its makers' data (imported from the format of Clair3 v{version})"}
        replace(model, source=source, training=training).describe(folder)

    return load_model(cached_folder(derived_place(name, (platform, digests)), convert))


def clair3_model(folder: Path, name: str, platform: str, dwell: bool = False) -> Model:
    """Clair3's defaults for a platform. It reads Illumina through `samtools mpileup`, which has other rules."""
    ont, illumina = platform == "ont", platform == "illumina"
    second = {"network": "clair3_full_alignment", "rows": 89 if ont else 55, "dwell": dwell, "mpileup": illumina}
    dropped = 4 | 256 | 2048 | (8 if illumina else 512 | 1024)
    return Model(
        folder,
        name,
        platform,
        {"pileup": {"network": "clair3_pileup", "mpileup": illumina}, "full_alignment": second},
        ReadFilter(dropped_flags=dropped, once_per_molecule=False, moves=dwell, proper_pairs=illumina),
        CandidateRule(indel_min_af=0.15 if ont else 0.08),
        Routing(
            ref_pct_full=0.1 if ont else 0.3,
            var_pct_full=0.7 if ont else 0.3,
            var_pct_phasing=0.8 if name in _GUPPY_5 else 0.7,
        ),
        max_gap_rate=1,
    )
