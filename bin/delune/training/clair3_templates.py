"""Export the weightless graphs that a Clair3 model is imported into: `python -m delune.training.clair3_templates`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import onnx

from delune.models.clair3_weights import SLOT, Weights, slot_values, template_path
from delune.training.clair3_networks import (
    build_clair3_full_alignment,
    build_clair3_pileup,
    get_clair3_weights,
    set_clair3_weights,
)
from delune.training.export import export_onnx

# Rows, the dwell channel, and v1's padding.
_FULL_ALIGNMENT = [(89, False, False), (89, True, False), (55, False, False), (55, False, True)]


def networks() -> Iterator[tuple[Path, keras.Model]]:
    yield template_path("pileup"), build_clair3_pileup()
    for variant in _FULL_ALIGNMENT:
        yield template_path("full_alignment", *variant), build_clair3_full_alignment(*variant)


def weightless(network: keras.Model) -> onnx.ModelProto:
    """The export names no weight after its layer. So it is given random ones, and they are found again by value."""
    rng = np.random.default_rng(0)
    weights = {name: rng.uniform(0.1, 1, values.shape) for name, values in get_clair3_weights(network).items()}
    set_clair3_weights(network, weights)
    with tempfile.TemporaryDirectory(prefix="delune-") as folder:
        export_onnx(network, Path(folder) / "network.onnx")
        model = onnx.load(Path(folder) / "network.onnx")
    graph = model.graph
    names = {each.name: each.name for each in (*graph.input, *graph.output)} | {"": ""}
    for slot in _slot_names(weights):
        values = slot_values(slot, weights)
        (tensor,) = [
            each
            for each in graph.initializer
            if each.raw_data
            and tuple(each.dims) == values.shape
            and np.allclose(onnx.numpy_helper.to_array(each), values, atol=1e-5)
        ]
        names[tensor.name] = SLOT + slot
        tensor.ClearField("raw_data")
    for node in graph.node:
        node.name = f"{node.op_type}{len(names)}"
        for values_named in (node.input, node.output):
            values_named[:] = [names.setdefault(name, f"v{len(names)}") for name in values_named]
    for tensor in graph.initializer:
        tensor.name = names[tensor.name]
    return model


def _slot_names(weights: Weights) -> Iterator[str]:
    for layer in dict.fromkeys(name.rpartition(".")[0] for name in weights):
        if layer.startswith("LSTM"):
            yield from (f"{layer}.{kind}" for kind in ("weight_ih", "weight_hh", "bias"))
        else:
            kinds = ("scale", "shift") if f"{layer}.running_var" in weights else ("weight", "bias")
            yield from (f"{layer}.{kind}" for kind in kinds)


if __name__ == "__main__":
    for path, built in networks():
        onnx.save(weightless(built), path)
