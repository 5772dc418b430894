"""Reading the TensorFlow checkpoints of Clair3 v1, without TensorFlow.

The index is a LevelDB table of protobufs, which locate each tensor in a data file. A tensor's key depends on what saved
it, so weights are found by their path through the checkpoint's graph of objects.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from delune.kernel import kernel

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_MAX_INDEX_BYTES, _MAX_TENSOR_BYTES = 1_000_000, 16_000_000  # Clair3's have up to 20,000 and 5.5 million.
_MAX_KEY_BYTES = 1000
_FLOAT32 = 1
_GRAPH = b"_CHECKPOINTABLE_OBJECT_GRAPH"
# By the last part of a v2 name.
_NORMALISATION = {"weight": "gamma", "bias": "beta", "running_mean": "moving_mean", "running_var": "moving_variance"}
_LSTM = {"weight_ih": "kernel", "weight_hh": "recurrent_kernel", "bias_ih": "bias", "bias_hh": "bias"}

_Message = defaultdict[int, list[Any]]


def read_checkpoint(index: Path, names: Iterable[str]) -> dict[str, np.ndarray]:
    """These weights, named and laid out as in Clair3 v2. Bad content raises whatever reading it ran into."""
    bundle, weights = _Bundle(index), {}
    for name in names:
        values = bundle.tensor(_graph_path(name))
        weights[name] = values.transpose(3, 2, 0, 1) if values.ndim == 4 else values.T
        if "bias_hh" in name:  # PyTorch adds two biases where Keras has one.
            weights[name] = np.zeros_like(values)
    return weights


def _graph_path(name: str) -> list[str]:
    *layers, last = name.replace(".0.", ".layer_with_weights-0.").split(".")
    if layers[0].startswith("LSTM"):
        direction = "backward_layer" if last.endswith("_reverse") else "forward_layer"
        return [*layers, direction, "cell", _LSTM[last.partition("_l0")[0]]]
    return [*layers, _NORMALISATION[last] if layers[-1].startswith("bn") else last.replace("weight", "kernel")]


class _Bundle:
    def __init__(self, index: Path) -> None:
        if index.stat().st_size > _MAX_INDEX_BYTES:
            raise ValueError("it is larger than any Clair3 network")
        self.index, self.entries = index, dict(_table(index.read_bytes()))
        text = self._bytes(_message(self.entries[_GRAPH]))
        graph = _message(text[_varints(text, 0, 1)[1] + 4 :])  # after a length and its checksum
        self.nodes = [_message(node) for node in graph[1]]
        self.root = self._child(self.nodes[0], "model") or self.nodes[0]

    def tensor(self, path: list[str]) -> np.ndarray:
        node: _Message | None = self.root
        for name in path:
            node = node and self._child(node, name)
        if not node:
            raise ValueError(f"it has no {'/'.join(path)}")
        (key,) = [each[3][0] for each in map(_message, node[2]) if each[1] == [b"VARIABLE_VALUE"]]
        entry = _message(self.entries[key])
        content = self._bytes(entry)
        if entry[1] != [_FLOAT32] or entry[6] != [_checksum(content).to_bytes(4, "little")]:
            raise ValueError(f"{'/'.join(path)} fails its checksum")
        return np.frombuffer(content, "<f4").reshape([sum(_message(size)[1]) for size in _message(entry[2][0])[2]])

    def _child(self, node: _Message, name: str) -> _Message | None:
        children = (child for child in map(_message, node[1]) if child[2] == [name.encode()])
        return next((self.nodes[sum(child[1])] for child in children), None)

    def _bytes(self, entry: _Message) -> bytes:
        shard, offset, size = (sum(entry[field]) for field in (3, 4, 5))  # A field that is 0 is left out.
        data = self.index.with_suffix(f".data-{shard:05}-of-{sum(_message(self.entries[b''])[1]):05}")
        if size > _MAX_TENSOR_BYTES:
            raise ValueError("it is larger than any Clair3 network")
        if not data.is_file() or data.stat().st_size < offset + size:
            raise ValueError(f"{data.name} is missing or cut short")
        with data.open("rb") as file:
            file.seek(offset)
            return file.read(size)


def _table(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    if not content.endswith(_MAGIC):
        raise ValueError("it is cut short, or no checkpoint's index")
    previous = -1
    for _, handle in _block(content, *_varints(content[-_FOOTER_BYTES:], 0, 4)[0][2:]):
        offset, size = _varints(handle, 0, 2)[0]
        if offset <= previous:
            raise ValueError("its blocks overlap")
        previous = offset + size
        yield from _block(content, offset, size)


def _block(content: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Each key starts with a part of the one before. A list of restarts ends the block, and a checksum follows it."""
    block = content[offset : offset + size]
    if _checksum(block + b"\0").to_bytes(4, "little") != content[offset + size + 1 : offset + size + 5]:
        raise ValueError("it fails its checksum")
    key, at, end = b"", 0, size - 4 * (1 + int.from_bytes(block[-4:], "little"))
    while at < end:
        (shared, new, length), at = _varints(block, at, 3)
        key = (key[:shared] + block[at : at + new])[:_MAX_KEY_BYTES]
        yield key, block[at + new : at + new + length]
        at += new + length


def _message(content: bytes) -> _Message:
    """A protobuf's values by field: numbers for varints, and bytes for the rest."""
    fields: _Message = defaultdict(list)
    at = 0
    while at < len(content):
        (tag,), at = _varints(content, at, 1)
        if tag & 7 in (0, 2):
            (number,), at = _varints(content, at, 1)
        else:
            number = {1: 8, 5: 4}[tag & 7]
        fields[tag >> 3].append(content[at : at + number] if tag & 7 else number)
        at += number if tag & 7 else 0
    return fields


def _varints(content: bytes, at: int, count: int) -> tuple[list[int], int]:
    numbers = []
    for _ in range(count):
        size = [byte < 128 for byte in content[at : at + 10]].index(True) + 1
        numbers.append(sum((byte & 127) << 7 * place for place, byte in enumerate(content[at : at + size])))
        at += size
    return numbers, at


def _checksum(content: bytes) -> int:
    """CRC-32C, masked as LevelDB masks it."""
    crc = _crc32c(np.frombuffer(content, np.uint8))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@kernel
def _crc32c(content: np.ndarray) -> int:
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF
