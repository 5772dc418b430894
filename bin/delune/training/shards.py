"""Examples on disk, in small files that stream, so that memory does not grow with their number.

A shard is gzipped: a line of JSON that gives the version and each group's inputs, then each group's arrays as `.npy`.
A group's examples have one shape, so that they can share a batch.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xopen import xopen

from delune.errors import DeluneError

SHARD_VERSION = 1
SHARD_BYTES = 4 << 20
BUFFER_BYTES = 160 << 20  # Shards are drawn at random, and this much of them is shuffled together.


class Examples(NamedTuple):
    inputs: dict[str, np.ndarray]  # in any type that holds them well enough; batches are float32
    labels: np.ndarray  # 1 for each output that is right
    weights: np.ndarray
    positions: np.ndarray  # on the sample's contig

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples({name: values[rows] for name, values in self.inputs.items()}, *(a[rows] for a in self[1:]))

    @property
    def arrays(self) -> list[np.ndarray]:
        return [*self.inputs.values(), *self[1:]]


class ShardWriter:
    """Writes `<prefix>-<number>.shard`. Call `flush` at the end."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.parts: list[Examples] = []
        self.size = self.shards = 0

    def add(self, examples: Examples) -> None:
        each = sum(array.nbytes for array in examples.arrays) // max(1, len(examples.weights))
        for rows in _runs(np.arange(len(examples.weights)), 1 + SHARD_BYTES // max(1, each)):
            self.parts.append(examples.take(rows))
            self.size += each * len(rows)
            if self.size >= SHARD_BYTES:
                self.flush()

    def flush(self) -> None:
        if groups := _by_shape(self.parts):
            header = {"version": SHARD_VERSION, "groups": [list(group.inputs) for group in groups]}
            content = BytesIO()
            for array in (array for group in groups for array in group.arrays):
                np.save(content, array)
            with xopen(f"{self.prefix}-{self.shards:05}.shard", "wb", 1, threads=0, format="gz") as file:
                file.write(json.dumps(header).encode() + b"\n" + content.getvalue())
            self.size, self.shards = 0, self.shards + 1


def read_shard(path: Path) -> list[Examples]:
    with xopen(path, "rb", threads=0, format="gz") as file:
        header, content = json.loads(file.readline()), BytesIO(file.read())
    if header["version"] != SHARD_VERSION:
        raise DeluneError(f"{path}: these examples are from another version of Delune. Delete them, and train again.")
    return [
        Examples({name: np.load(content) for name in names}, *(np.load(content) for _ in Examples._fields[1:]))
        for names in header["groups"]
    ]


def stream(shards: Sequence[Path], size: int, rng: np.random.Generator) -> Iterator[Examples]:
    """Every example once, shuffled, in batches of at most `size`."""
    parts: list[Examples] = []
    held = 0
    for count, index in enumerate(rng.permutation(len(shards)), 1):
        groups = read_shard(shards[index])
        held += sum(array.nbytes for group in groups for array in group.arrays)
        parts += groups
        if held >= BUFFER_BYTES or count == len(shards):
            yield from _batches(_by_shape(parts), size, rng)
            held = 0


def _batches(groups: list[Examples], size: int, rng: np.random.Generator) -> Iterator[Examples]:
    batches = [(group, rows) for group in groups for rows in _runs(rng.permutation(len(group.weights)), size)]
    for index in rng.permutation(len(batches)):
        inputs, labels, weights, positions = batches[index][0].take(batches[index][1])
        floats = {name: values.astype(np.float32) for name, values in inputs.items()}
        yield Examples(floats, labels.astype(np.float32), weights, positions)


def _runs(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // size)) if len(rows) else []


def _by_shape(parts: list[Examples]) -> list[Examples]:
    """Join the examples of each shape. Empties `parts`, so that little is held twice."""
    alike = defaultdict(list)
    while parts:
        alike[tuple(array.shape[1:] for array in parts[-1].arrays)].append(parts[-1])
        parts.pop()
    return [_joined(alike.pop(shape)) for shape in sorted(alike)]


def _joined(parts: Iterable[Examples]) -> Examples:
    inputs, *others = zip(*parts)
    arrays = {name: np.concatenate([each[name] for each in inputs]) for name in inputs[0]}
    return Examples(arrays, *map(np.concatenate, others))
