"""From Keras, which defines and trains every network, to ONNX, which calling runs."""

import warnings
from pathlib import Path

import keras
import numpy as np
import onnx


def export_onnx(network: keras.Model, path: Path) -> None:
    """Write a functional model whose inputs are a dict of named `keras.Input`s. Free dimensions stay free."""
    network({name: np.ones([size or 2 for size in spec.shape], np.float32) for name, spec in network.input.items()})
    signature = {name: keras.InputSpec("float32", spec.shape, name=name) for name, spec in network.input.items()}
    with warnings.catch_warnings(action="ignore"):
        network.export(str(path), format="onnx", input_signature=[signature], verbose=False)
    exported = onnx.load(path)
    onnx.helper.strip_doc_string(exported)
    onnx.checker.check_model(exported)  # The converter only logs an operation that it cannot translate.
    onnx.save(exported, path)
