"""The paper's networks, from Keras through ONNX to ONNX Runtime."""

import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

keras = pytest.importorskip("keras")

import onnx  # noqa: E402

from clair3_files import isolate_cache, random_weights  # noqa: E402
from delune.models.clair3_full_alignment import ALIGNMENT_INPUT  # noqa: E402
from delune.models.clair3_import import clair3_model  # noqa: E402
from delune.models.clair3_pileup import PILEUP_INPUT  # noqa: E402
from delune.models.clair3_speed import sped_up  # noqa: E402
from delune.models.clair3_weights import TEMPLATES, filled  # noqa: E402
from delune.models.runtime import OnnxPredictor  # noqa: E402
from delune.training.clair3_networks import (  # noqa: E402
    build_clair3_full_alignment,
    build_clair3_pileup,
    get_clair3_weights,
    set_clair3_weights,
)
from delune.training.clair3_templates import networks  # noqa: E402
from delune.training.export import export_onnx  # noqa: E402


def exported(network, folder):
    export_onnx(network, folder / "network.onnx")
    return OnnxPredictor(folder / "network.onnx")


def test_pileup_network_has_the_papers_size():
    second_biases = 2 * 4 * (128 + 160)
    network = build_clair3_pileup()
    assert network.count_params() == 2_074_520 - second_biases
    assert network.output.shape == (None, 24)


@pytest.mark.parametrize("rows", [89, 55])
def test_full_alignment_network_has_the_papers_size(rows):
    network = build_clair3_full_alignment(rows)
    assert network.count_params() == 2_989_210
    assert network.output.shape == (None, 90)


@pytest.mark.parametrize(("build", "heads"), [(build_clair3_pileup, 2), (build_clair3_full_alignment, 4)])
def test_saved_network_loads_without_custom_code_and_has_the_papers_dropout(build, heads, tmp_path):
    build().save(tmp_path / "network.keras")
    layers = keras.saving.load_model(tmp_path / "network.keras").layers
    assert [layer.rate for layer in layers if isinstance(layer, keras.layers.Dropout)] == [0.2, 0.5] + [0.2] * heads


def test_export_has_fused_lstms_a_free_batch_size_and_no_paths(tmp_path):
    network = build_clair3_pileup()
    predict = exported(network, tmp_path)
    operators = Counter(node.op_type for node in onnx.load(predict.path).graph.node)
    assert (operators["LSTM"], operators["Loop"]) == (2, 0)
    for folder in (tmp_path, Path(__file__).parent.parent / "bin", sys.prefix, "site-packages"):
        assert str(folder).encode() not in predict.path.read_bytes()
    counts = np.random.default_rng(0).integers(-30, 30, (5, 33, 18)).astype(np.float32)
    expected = keras.ops.convert_to_numpy(network({PILEUP_INPUT: counts}))
    for sites in (1, 5):
        np.testing.assert_allclose(predict({PILEUP_INPUT: counts[:sites]}), expected[:sites], atol=1e-4)


def test_the_weightless_graphs_are_the_keras_networks(tmp_path):
    """If this fails, run `python -m delune.training.clair3_templates`."""
    checked = []
    for template, network in networks():
        ((name, spec),) = network.input.items()
        weights = random_weights(dwell=spec.shape[-1] == 9)["pileup" if name == PILEUP_INPUT else "full_alignment"]
        set_clair3_weights(network, weights)
        onnx.save(filled(template, weights), tmp_path / "filled.onnx")
        inputs = {name: np.random.default_rng(0).integers(-50, 50, (2, *spec.shape[1:])).astype(np.float32)}
        expected = keras.ops.convert_to_numpy(network(inputs))
        np.testing.assert_allclose(OnnxPredictor(tmp_path / "filled.onnx")(inputs), expected, atol=2e-5)
        assert filled(template, get_clair3_weights(network)) == filled(template, weights)
        checked.append(template)
    assert sorted(checked) == sorted(TEMPLATES.iterdir())


def test_a_network_as_training_exports_it_can_skip_empty_rows(tmp_path, monkeypatch):
    isolate_cache(monkeypatch, tmp_path / "cache")
    network = build_clair3_full_alignment(55)
    set_clair3_weights(network, random_weights()["full_alignment"])
    export_onnx(network, tmp_path / "full_alignment.onnx")
    shutil.copy(tmp_path / "full_alignment.onnx", tmp_path / "pileup.onnx")
    model, cells = clair3_model(tmp_path, "trained", "hifi"), np.zeros((2, 55, 33, 8), np.float32)
    cells[:, 20:35] = np.random.default_rng(0).integers(100, size=(2, 15, 33, 8))
    quick, plain = (each.full_alignment.predict({ALIGNMENT_INPUT: cells}) for each in (sped_up(model), model))
    np.testing.assert_allclose(quick, plain, atol=2e-5)
