"""Filling the weightless ONNX graphs in `clair3_graphs/` with weights that are named and laid out as in Clair3 v2.

`python -m delune.training.clair3_templates` exports the graphs from the Keras definitions.
"""

from pathlib import Path

import numpy as np
import onnx

TEMPLATES = Path(__file__).with_name("clair3_graphs")
SLOT = "weights:"  # The names of the empty initializers start so.
NORMALISATION_EPSILON = 0.001
_ONNX_GATES = [0, 3, 1, 2]  # input, output, forget and cell, among PyTorch's input, forget, cell and output

Weights = dict[str, np.ndarray]


def template_path(stage: str, rows: int = 89, dwell: bool = False, v1_padding: bool = False) -> Path:
    """At 89 rows the two versions pad alike."""
    variant = f"_{rows}{'_dwell' * dwell}{'_v1' * (v1_padding and rows == 55)}" if stage == "full_alignment" else ""
    return TEMPLATES / f"{stage}{variant}.onnx"


def weight_names(stage: str) -> list[str]:
    return list(dict.fromkeys(name for slot in _slots(onnx.load(template_path(stage))) for name in _sources(slot)))


def filled(template: Path, weights: Weights) -> onnx.ModelProto:
    """Weights of the wrong shape, or that are not numbers, raise ValueError."""
    graph = onnx.load(template)
    for slot, tensor in _slots(graph).items():
        with np.errstate(all="ignore"):
            values = slot_values(slot, weights).astype(np.float32)
        if values.shape != tuple(tensor.dims):
            raise ValueError(f"{slot} has the shape {values.shape} in place of {tuple(tensor.dims)}")
        if not np.isfinite(values).all():
            raise ValueError(f"{slot} holds values that are not finite")
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return graph


def _slots(graph: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    return {each.name.removeprefix(SLOT): each for each in graph.graph.initializer if each.name.startswith(SLOT)}


def _sources(slot: str) -> list[str]:
    """The weights that a slot is made from."""
    layer, _, kind = slot.rpartition(".")
    if kind in ("scale", "shift"):
        return [f"{layer}.{name}" for name in ("weight", "bias", "running_mean", "running_var")]
    if layer.startswith("LSTM"):
        names = ("bias_ih", "bias_hh") if kind == "bias" else (kind,)
        return [f"{layer}.{name}_l0{direction}" for direction in ("", "_reverse") for name in names]
    return [slot]


def slot_values(slot: str, weights: Weights) -> np.ndarray:
    """The export makes a batch normalisation a scale and a shift, and one operator of an LSTM's two directions."""
    sources = np.stack([weights[name] for name in _sources(slot)])
    if slot.endswith((".scale", ".shift")):
        gain, bias, mean, variance = sources
        scale = gain / np.sqrt(variance + NORMALISATION_EPSILON)
        return (scale if slot.endswith(".scale") else bias - mean * scale).reshape(1, -1, 1, 1)
    if slot.startswith("LSTM"):
        gates = np.split(sources, 4, axis=1)
        sources = np.concatenate([gates[gate] for gate in _ONNX_GATES], axis=1)
        if slot.endswith(".bias"):
            summed = sources[::2] + sources[1::2]
            return np.hstack([summed, np.zeros_like(summed)])
        return sources
    return sources[0].T if sources[0].ndim == 2 else sources[0]
