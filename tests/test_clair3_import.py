"""Importing Clair3's model folders: the probabilities that they then give, and the files that are refused."""

import os
import random
import shutil
import subprocess
import sys
from functools import cache
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from clair3_files import (
    Tensor,
    golden_weights,
    isolate_cache,
    random_weights,
    save_like_torch,
    state_dict,
    write_v1,
    write_v2,
)
from delune.errors import DeluneError
from delune.models import clair3_import
from delune.models.clair3_import import find_clair3, import_clair3, read_clair3
from delune.models.clair3_pileup import scale_deep_sites
from delune.models.clair3_speed import sped_up
from delune.models.clair3_torch import read_state_dict
from delune.models.folder import bundled_folder, load_model
from delune.models.runtime import OnnxPredictor

weights = cache(random_weights)


@pytest.fixture(autouse=True)
def cache_folder(monkeypatch, tmp_path):
    isolate_cache(monkeypatch, tmp_path / "cache")
    yield tmp_path / "cache"
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.fixture(scope="module")
def golden(shared):
    return shared / "clair3-format" / "golden"


def imported(folder, platform="ont"):
    return import_clair3(find_clair3(folder), folder.name, platform)


def second_stage(model, tensors):
    return model.full_alignment.predict({"alignment": tensors.astype(np.float32)})


@pytest.mark.parametrize(
    ("version", "name", "platform", "expected"),
    [
        (2, "ont", "ont", "full_probs"),
        (2, "hifi", "hifi", "full_probs"),
        (2, "ilmn", "illumina", "full_probs"),
        (1, "ont", "ont", "full_probs"),
        (1, "hifi", "hifi", "full_probs_v1"),
    ],
)
def test_probabilities_match_clair3(version, name, platform, expected, golden, tmp_path):
    folder = write_v1(tmp_path / "m", golden) if version == 1 else write_v2(tmp_path / "m", golden_weights(golden))
    model, arrays = sped_up(imported(folder, platform)), np.load(golden / f"{name}.npz")
    first = model.pileup.predict({"pileup": scale_deep_sites(arrays["pileup_tensor"], arrays["pileup_depth"])})
    np.testing.assert_allclose(first, arrays["pileup_probs"], rtol=0, atol=1e-4)
    # One site at a time, so that each has its own empty rows.
    second = [second_stage(model, tensor[None])[0] for tensor in arrays["full_tensor"][::6]]
    np.testing.assert_allclose(second, arrays[expected][::6], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("platform", "version", "dwell"), [("ont", 2, True), ("hifi", 2, False), ("hifi", 1, False)])
def test_skipping_empty_rows_changes_nothing_at_any_depth(platform, version, dwell, tmp_path, monkeypatch):
    read = clair3_import.Clair3Weights(version, weights(dwell), dwell)
    monkeypatch.setattr(clair3_import, "read_clair3", lambda _: read)
    plain = imported(write_v2(tmp_path / "m", weights(dwell)), platform)
    quick, rows, rng = sped_up(plain), plain.full_alignment.rows, np.random.default_rng(0)
    assert (plain.read_filter.moves, rows) == (dwell, 89 if platform == "ont" else 55)
    for start, end in [(0, 0), (0, 1), (rows - 1, rows), *((top, rows - top) for top in range(rows // 2 + 1))]:
        tensor = np.zeros((1, rows, 33, 8 + dwell))
        tensor[0, start:end] = rng.integers(-100, 100, tensor[0, start:end].shape)
        np.testing.assert_allclose(second_stage(quick, tensor), second_stage(plain, tensor), rtol=0, atol=2e-5)


def test_probabilities_match_clair3_when_a_channel_comes_in_as_the_ninth(golden, tmp_path):
    """There are no golden weights for dwell. So the base qualities and their weights are moved to its place."""
    moved, arrays = golden_weights(golden), np.load(golden / "edge.npz")
    kernel, tensors = moved["full_alignment"]["conv1.conv.weight"], arrays["full_tensor"][::4]
    moved["full_alignment"]["conv1.conv.weight"] = np.concatenate([kernel, kernel[:, 4:5]], axis=1)
    tensors = np.concatenate([tensors * (np.arange(8) != 4), tensors[..., 4:5]], axis=3)
    heads = second_stage(sped_up(imported(write_v2(tmp_path / "m", moved))), tensors)
    np.testing.assert_allclose(heads, arrays["full_probs"][::4], rtol=0, atol=1e-4)


def test_8_bits_stay_close(golden, tmp_path):
    plain = imported(write_v2(tmp_path / "m", golden_weights(golden)), "hifi")
    fast, arrays = sped_up(plain, load_model(bundled_folder() / "hifi")), np.load(golden / "hifi.npz")
    first = fast.pileup.network.predict({"pileup": arrays["pileup_tensor"].astype(np.float32)})
    for ours, stage in ((first, "pileup"), (second_stage(fast, arrays["full_tensor"]), "full")):
        assert 1e-5 < np.median(np.abs(ours - arrays[f"{stage}_probs"]).max(axis=1)) < 0.1


def test_a_folder_is_imported_once_and_again_when_it_changes(tmp_path, monkeypatch):
    folder = write_v2(tmp_path / "m", weights())
    first = imported(folder)
    with monkeypatch.context() as patched:
        patched.setattr(clair3_import, "read_clair3", None)
        assert imported(folder) == first
    assert imported(folder, "hifi").folder != first.folder
    save_like_torch(folder / "full_alignment.pt", state_dict(weights(True)["full_alignment"]))
    assert imported(folder).read_filter.moves
    with pytest.raises(DeluneError, match="a move-table model, for ONT reads and not hifi"):
        imported(folder, "hifi")


def test_an_unwritable_cache_costs_only_a_warning(cache_folder, tmp_path, caplog):
    cache_folder.write_text("a file")
    assert imported(write_v2(tmp_path / "m", weights())).folder.is_dir()
    assert "cannot be written" in caplog.text


def test_nested_state_and_tensors_that_share_a_storage(tmp_path):
    values = np.arange(12, dtype=np.float32)
    state = {"a": Tensor(values, (2, (2, 3), (1, 2))), "b": Tensor(values)}
    save_like_torch(tmp_path / "m.pt", {"epoch": 3, "losses": [0.5, None], "groups": {0: True}, "state_dict": state})
    assert read_state_dict(tmp_path / "m.pt")["a"].tolist() == [[2, 4, 6], [3, 5, 7]]


class Code:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def with_weight(name, tensor):
    return lambda path: save_like_torch(path, state_dict(weights()["pileup"]) | {name: tensor})


def flip(path, share=0.5):
    content = bytearray(path.read_bytes())
    content[int(share * len(content))] ^= 0x40
    path.write_bytes(content)


def inflating(path):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        archive.writestr("archive/data.pkl", bytes(20_000_000))


BIAS = np.zeros(128, np.float32)
DAMAGE = {
    "no whole model": lambda path: path.unlink(),
    "not a zip file": lambda path: os.truncate(path, 4_000_000),
    "Bad CRC": flip,
    "over 500 MB": lambda path: os.truncate(path, 600_000_000),
    "not Clair3's pileup network": lambda path: shutil.copy(path.with_stem("full_alignment"), path),
    "an unknown weight 'extra'": with_weight("extra", Tensor(BIAS)),
    r"L4.bias has the shape \(64,\)": with_weight("L4.bias", Tensor(BIAS[:64])),
    "not finite": with_weight("L4.bias", Tensor(BIAS + np.nan)),
    "strides is incompatible": with_weight("L4.bias", Tensor(BIAS, (0, (128,), (10**6,)))),
    "no valid shape": with_weight("L4.bias", Tensor(BIAS, (0, (128,), (-1,)))),
    "larger than any": with_weight("L4.bias", Tensor(BIAS, (0, (10**6, 10**6), (0, 0)))),
    "is larger than any": inflating,
    "structure is broken": lambda path: save_like_torch(path, [1, 2]),
    "holds more than weights.*mkdir": lambda path: save_like_torch(path, {"L4.bias": Code(path.with_name("ran"))}),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_bad_v2_file_is_refused(message, cache_folder, tmp_path):
    folder = write_v2(tmp_path / "m", weights())
    DAMAGE[message](folder / "pileup.pt")
    with pytest.raises(DeluneError, match=f"^{folder}.*({message})"):
        imported(folder)
    assert not (folder / "ran").exists() and not list(cache_folder.glob("*/*"))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("pileup.data-00000-of-00001", flip, "fails its checksum"),
        ("pileup.data-00000-of-00001", lambda path: path.unlink(), "missing or cut short"),
        ("full_alignment.data-00000-of-00001", lambda path: os.truncate(path, 10**6), "missing or cut short"),
        ("pileup.index", flip, "fails its checksum"),
        ("pileup.index", lambda path: os.truncate(path, 0), "cut short"),
        ("pileup.index", lambda path: os.truncate(path, 10**7), "larger than any"),
    ],
)
def test_a_bad_v1_file_is_refused(name, damage, message, golden, tmp_path):
    damage(write_v1(tmp_path / "m", golden) / name)
    with pytest.raises(DeluneError, match=message):
        imported(tmp_path / "m")


def test_any_change_to_a_pickle_is_read_or_refused(tmp_path):
    path, rng = tmp_path / "pileup.pt", random.Random(0)
    save_like_torch(path, state_dict({"a.weight": BIAS, "a.running_var": BIAS.reshape(2, -1)}))
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(150):
        pickled = bytearray(members["archive/data.pkl"])
        pickled[rng.randrange(len(pickled))] = rng.randrange(256)
        with ZipFile(path, "w") as archive:
            for name, content in (members | {"archive/data.pkl": pickled}).items():
                archive.writestr(name, content)
        with pytest.raises(DeluneError):
            read_clair3(clair3_import.Clair3Files(tmp_path, 2, {"pileup": [path]}))


@pytest.mark.parametrize(("device", "message"), [("cuda", "has no CUDA"), ("tpu", "Set it to cpu or cuda")])
def test_a_device_that_is_not_there_is_an_error_and_not_the_cpu(device, message, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(DeluneError, match=message):
        OnnxPredictor(bundled_folder() / "hifi" / "pileup.onnx", device).load()


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_network_starts_no_thread_and_needs_neither_tensorflow_nor_pytorch(tmp_path):
    script = """if True:
        import os, pathlib, sys
        from delune.models.clair3_import import find_clair3, import_clair3
        from delune.models.clair3_speed import sped_up
        model = sped_up(import_clair3(find_clair3(pathlib.Path(sys.argv[1])), "m", "ont"))
        model.full_alignment.predict.load()
        print(len(os.listdir("/proc/self/task")), {"tensorflow", "keras", "torch"} & set(sys.modules))"""
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1", "DELUNE_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", script, write_v2(tmp_path / "m", weights())]
    assert subprocess.check_output(command, env=variables, text=True) == "1 set()\n"
