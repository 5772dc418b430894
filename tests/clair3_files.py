"""Model folders in Clair3's two formats, written without PyTorch or TensorFlow."""

import csv
import io
import pickle
import sys
from collections import OrderedDict
from types import ModuleType
from unittest.mock import patch
from zipfile import ZipFile
from zlib import crc32

import numpy as np
import onnx

from delune.models.clair3_weights import SLOT, template_path

STAGES = ("pileup", "full_alignment")


def _rebuild_tensor_v2(*arguments):
    raise AssertionError("a pickle's code was run")


class FloatStorage:
    pass


class LongStorage:
    pass


_rebuild_tensor_v2.__module__, FloatStorage.__module__, LongStorage.__module__ = "torch._utils", "torch", "torch"


class Tensor:
    """Pickles as PyTorch's does. `view` is an offset, a shape and strides."""

    def __init__(self, values, view=None):
        self.values = np.array(values, order="C")
        self.view = view or (0, self.values.shape, tuple(step // values.itemsize for step in self.values.strides))

    def __reduce__(self):
        return _rebuild_tensor_v2, (self.values, *self.view, False, OrderedDict())


def save_like_torch(path, content):
    storages, pickled = [], io.BytesIO()

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray):
                storages.append(value)
                kind = FloatStorage if value.dtype == np.float32 else LongStorage
                return "storage", kind, str(len(storages) - 1), "cpu", value.size

    torch = ModuleType("torch")
    vars(torch).update(FloatStorage=FloatStorage, LongStorage=LongStorage, _rebuild_tensor_v2=_rebuild_tensor_v2)
    with patch.dict(sys.modules, {"torch": torch, "torch._utils": torch}):
        Pickler(pickled, 2).dump(content)
    with ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickled.getvalue())
        archive.writestr("archive/version", "3\n")
        for key, values in enumerate(storages):
            archive.writestr(f"archive/data/{key}", values.tobytes())


def state_dict(weights):
    state = OrderedDict((name, Tensor(values)) for name, values in weights.items())
    for name in (name for name in weights if name.endswith("running_var")):
        state[name.replace("running_var", "num_batches_tracked")] = Tensor(np.array(0))
    state._metadata = OrderedDict({"": {"version": 1}})
    return state


def write_v2(folder, weights):
    """`weights` are by stage."""
    folder.mkdir(parents=True)
    for stage in STAGES:
        save_like_torch(folder / f"{stage}.pt", state_dict(weights[stage]))
    return folder


def write_v1(folder, golden):
    """The golden weights, in checkpoints that TensorFlow 2.2 wrote."""
    folder.mkdir(parents=True)
    blank, weights = np.load(golden / "v1_checkpoints.npz"), golden_weights(golden)
    for stage in STAGES:
        data = bytearray(blank[f"{stage}_data"].tobytes())
        for line in _table(golden / "v1_layout.tsv", stage):
            values = weights[stage][line["name"]]
            if "bias_ih" in line["name"]:
                values = values + weights[stage][line["name"].replace("_ih", "_hh")]
            values = values.transpose(2, 3, 1, 0) if values.ndim == 4 else values.T
            data[int(line["offset"]) : int(line["offset"]) + int(line["bytes"])] = values.tobytes()
        (folder / f"{stage}.index").write_bytes(blank[f"{stage}_index"].tobytes())
        (folder / f"{stage}.data-00000-of-00001").write_bytes(data)
    return folder


def _table(path, stage):
    with path.open() as table:
        return [line for line in csv.DictReader(table, delimiter="\t") if line["network"] == stage]


def golden_weights(golden):
    """In PyTorch's layout, drawn from a seed for each name."""
    weights = {stage: {} for stage in STAGES}
    for stage in STAGES:
        for line in _table(golden / "weights.tsv", stage):
            rng = np.random.default_rng(crc32(f"{stage}/{line['name']}".encode()))
            uniform = rng.random([int(size) for size in line["shape"].split("x")])
            values = float(line["centre"]) + float(line["half_width"]) * (2 * uniform - 1)
            weights[stage][line["name"]] = values.astype(np.float32)
    return weights


def random_weights(dwell=False):
    """Scaled so that a signal neither dies nor saturates on its way through."""
    rng, weights = np.random.default_rng(0), {stage: {} for stage in STAGES}
    for stage in STAGES:
        for name, shape in _shapes(template_path(stage, dwell=dwell)):
            spread = (2 / np.prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.1
            centre = len(shape) == 1 and name.endswith(("weight", "var"))
            weights[stage][name] = (centre + spread * rng.uniform(-1.5, 1.5, shape)).astype(np.float32)
    return weights


def _shapes(template):
    for tensor in onnx.load(template).graph.initializer:
        (layer, _, kind), shape = tensor.name.removeprefix(SLOT).rpartition("."), tuple(tensor.dims)
        if layer.startswith("LSTM"):
            kinds, shape = (("bias_ih", "bias_hh"), (shape[1] // 2,)) if kind == "bias" else ((kind,), shape[1:])
            yield from ((f"{layer}.{kind}_l0{end}", shape) for kind in kinds for end in ("", "_reverse"))
        elif kind == "scale":
            yield from ((f"{layer}.{kind}", shape[1:2]) for kind in ("weight", "bias", "running_mean", "running_var"))
        elif kind in ("weight", "bias"):
            yield f"{layer}.{kind}", shape[::-1] if len(shape) == 2 else shape


def isolate_cache(monkeypatch, folder, mirror="file:///nonexistent"):
    """An empty cache for models, and no way to the real addresses. Compiled kernels stay where they are."""
    for module in ("cache", "published"):
        monkeypatch.setattr(f"delune.models.{module}.cache_folder", lambda: folder)
    monkeypatch.setenv("DELUNE_MODEL_MIRROR", mirror)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
