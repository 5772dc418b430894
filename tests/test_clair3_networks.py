"""The paper's networks, from Keras through ONNX to ONNX Runtime."""

import csv
import sys
from collections import Counter
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest

keras = pytest.importorskip("keras")

import onnx  # noqa: E402

from delune.models.clair3_full_alignment import ALIGNMENT_INPUT  # noqa: E402
from delune.models.clair3_pileup import PILEUP_INPUT, scale_deep_sites  # noqa: E402
from delune.models.runtime import OnnxPredictor  # noqa: E402
from delune.training.clair3_networks import build_clair3_full_alignment, build_clair3_pileup  # noqa: E402
from delune.training.export import export_onnx  # noqa: E402


def golden_weights(folder, network):
    """The weights in PyTorch's layout, drawn from a seed for each name."""
    weights = {}
    with (folder / "weights.tsv").open() as table:
        for line in csv.DictReader(table, delimiter="\t"):
            if line["network"] == network:
                rng = np.random.default_rng(crc32(f"{network}/{line['name']}".encode()))
                uniform = rng.random([int(size) for size in line["shape"].split("x")])
                values = float(line["centre"]) + float(line["half_width"]) * (2 * uniform - 1)
                weights[line["name"]] = values.astype(np.float32)
    return weights


def fill(network, weights):
    for layer in network.layers:

        def take(name, layer=layer):
            return weights.pop(f"{layer.name}.{name}")

        if isinstance(layer, keras.layers.Bidirectional):
            for lstm, end in ((layer.forward_layer, "l0"), (layer.backward_layer, "l0_reverse")):
                bias = take(f"bias_ih_{end}") + take(f"bias_hh_{end}")
                lstm.set_weights([take(f"weight_ih_{end}").T, take(f"weight_hh_{end}").T, bias])
        elif isinstance(layer, keras.layers.BatchNormalization):
            layer.set_weights([take(name) for name in ("weight", "bias", "running_mean", "running_var")])
        elif isinstance(layer, keras.layers.Conv2D):
            layer.set_weights([take("weight").transpose(2, 3, 1, 0), take("bias")])
        elif layer.weights:
            layer.set_weights([take("weight").T, take("bias")])
    assert not weights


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


def test_pileup_probabilities_match_clair3(shared, tmp_path):
    folder = shared / "clair3-format" / "golden"
    network = build_clair3_pileup()
    fill(network, golden_weights(folder, "pileup"))
    predict = exported(network, tmp_path)
    for name in ("ont", "hifi", "edge"):
        golden = np.load(folder / f"{name}.npz")
        heads = predict({PILEUP_INPUT: scale_deep_sites(golden["pileup_tensor"], golden["pileup_depth"])})
        np.testing.assert_allclose(heads, golden["pileup_probs"], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("name", "rows"), [("ont", 89), ("hifi", 55)])
def test_full_alignment_probabilities_match_clair3(name, rows, shared, tmp_path):
    folder = shared / "clair3-format" / "golden"
    network = build_clair3_full_alignment(rows)
    fill(network, golden_weights(folder, "full_alignment"))
    golden = np.load(folder / f"{name}.npz")
    heads = exported(network, tmp_path)({ALIGNMENT_INPUT: golden["full_tensor"][::8].astype(np.float32)})
    np.testing.assert_allclose(heads, golden["full_probs"][::8], rtol=0, atol=1e-4)
