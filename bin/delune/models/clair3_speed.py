"""Faster graphs for the paper's networks, whether they were imported or trained here."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from delune.errors import DeluneError
from delune.models.cache import cached_folder, derived_place
from delune.models.folder import Model
from delune.models.runtime import OnnxPredictor, session_options

_NOTE = "model_networks"
_EXACT, _FAST = "32-bit, skipping empty rows", "8-bit, after a screen by {} (--fast)"


def has_clair3_networks(model: Model) -> bool:
    return model.stages.get("full_alignment", {}).get("network") == "clair3_full_alignment"


def sped_up(model: Model, screen: Model | None = None) -> Model:
    """The same calls sooner. With a `screen`, sooner still, in 8 bits and not always the same."""
    note = _FAST.format(screen.name) if screen else _EXACT
    if _NOTE in model.source:
        if model.source[_NOTE] != note:
            raise DeluneError(f"{model.folder}: a converted copy ({model.source[_NOTE]}). Give the original model.")
        return model
    graphs = {stage: model.folder / f"{stage}.onnx" for stage in model.stages}
    graphs |= {"screen": screen.folder / "pileup.onnx"} if screen else {}
    folder = cached_folder(derived_place("graphs", note, graphs.values()), partial(_convert, graphs))
    stages = model.stages | ({"screen": screen.stages["pileup"]} if screen else {})
    return replace(model, folder=folder, stages=stages, source=model.source | {_NOTE: note})


def _convert(graphs: dict[str, Path], folder: Path) -> None:
    import onnx
    import onnxruntime

    from delune.models.clair3_empty_rows import skip_empty_rows

    for stage, path in graphs.items():
        OnnxPredictor(path).load()  # A damaged file gets its usual message.
        shutil.copyfile(path, folder / f"{stage}.onnx")
    # These optimisations fold the normalisations into the convolutions, and suit any hardware.
    options, second = session_options(), folder / "full_alignment.onnx"
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(second)
    onnxruntime.InferenceSession(graphs["full_alignment"].read_bytes(), options, ["CPUExecutionProvider"])
    if "screen" in graphs:
        from delune.models.clair3_int8 import quantise_full_alignment, quantise_pileup

        quantise_pileup(folder / "pileup.onnx")
        quantise_full_alignment(second)
    else:
        graph = onnx.load(second)
        skip_empty_rows(graph)
        onnx.save(graph, second)
