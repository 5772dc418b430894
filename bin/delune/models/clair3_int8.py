"""The paper's networks in 8 bits, for `--fast`. Each function rewrites its file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from delune.models import alignment_rows as rows
from delune.models.pileup_tensor import FLANK, WIDTH

# Weights keep 7 bits, since with 8 the sums overflow on processors without VNNI.
_SETTINGS = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
_CALIBRATION_SITES = 48


def quantise_pileup(path: Path) -> None:
    """The second LSTM and the layer after it. The first reads counts, whose range is too wide for 8 bits."""
    graph = onnx.load(path)
    heavy = [node.name for node in graph.graph.node if node.op_type in ("LSTM", "MatMul")][1:3]
    with _quietly():
        quantization.quantize_dynamic(graph, path, nodes_to_quantize=heavy, **_SETTINGS)


def quantise_full_alignment(path: Path) -> None:
    """The convolutions. Their ranges come from made-up sites, so that no sample's calls depend on another's reads."""
    graph = onnx.load(path)
    with _quietly():
        quantization.quantize_static(
            graph,
            path,
            _MadeUpSites(graph.graph.input[0]),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            activation_type=quantization.QuantType.QUInt8,
            **_SETTINGS,
        )


@contextmanager
def _quietly() -> Iterator[None]:
    """The quantiser logs advice for developers."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class _MadeUpSites(quantization.CalibrationDataReader):
    def __init__(self, cells: onnx.ValueInfoProto) -> None:
        _, height, _, channels = (size.dim_value for size in cells.type.tensor_type.shape.dim)
        rng = np.random.default_rng(0)
        self.sites = ({cells.name: _site(rng, height, channels)[None]} for _ in range(_CALIBRATION_SITES))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.sites, None)


def _site(rng: np.random.Generator, height: int, channels: int) -> np.ndarray:
    """Reads of any depth and noise, with a variant on some of them."""
    depth, bases, events = int(rng.integers(4, height + 1)), [100, 25, 75, 50], [100, 25, 75, 50, -50, -100]
    cells, noise = np.zeros((depth, WIDTH, channels), np.float32), rng.uniform(0, 0.08)
    haplotypes = np.sort(rng.choice(3, depth, p=rng.dirichlet([1, 2, 2])))
    carriers = (haplotypes == rng.integers(1, 3)) | (rng.random(depth) < rng.choice([0, 0.2, 1]))
    cells[..., rows.REFERENCE] = rng.choice(bases, WIDTH, p=rng.dirichlet([0.7] * 4))
    cells[..., rows.DIFFERENCE] = rng.choice(events, (depth, WIDTH)) * (rng.random((depth, WIDTH)) < noise)
    cells[..., rows.STRAND] = rng.choice([50, 100], (depth, 1))
    cells[..., rows.MAPPING_QUALITY] = rng.normal(rng.choice([50, 150, 150]), 25, (depth, 1)).clip(8, 100)
    cells[..., rows.BASE_QUALITY] = rng.normal(rng.uniform(30, 110), 25, (depth, WIDTH)).clip(2, 100)
    cells[..., rows.HAPLOTYPE] = rows.HAPLOTYPE_CODES[haplotypes, None]
    cells[..., rows.DWELL :] = rng.geometric(0.2, (depth, WIDTH, 1))
    cells[carriers, FLANK, rows.DIFFERENCE] = event = rng.choice(events)
    cells[carriers, :, rows.SUPPORT] = 100 * carriers.mean()
    length = rng.integers(1, FLANK)
    cells[carriers, FLANK : FLANK + length, rows.INSERTED] = rng.choice(bases, length) * (event == -50)
    cells[carriers, FLANK + 1 : FLANK + 1 + length] *= event != -100
    return np.pad(cells, [((height - depth) // 2, (height - depth + 1) // 2), (0, 0), (0, 0)])
