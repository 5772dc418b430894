"""Rewriting the full-alignment network so that it does no work on empty rows.

Reads fill a band in the middle of the tensor. Outside it, every layer holds what it would hold for an empty tensor: its
background, which is computed here, once. The new graph carries only each layer's difference from its background, over
a band that each convolution widens. A convolution is linear, so the results are the same but for rounding.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from delune.models.runtime import session_options


class _Band(NamedTuple):
    """A layer's difference from its background. `start` and `end` have a row for each size of the input's margin."""

    name: str
    start: np.ndarray
    end: np.ndarray


def skip_empty_rows(model: onnx.ModelProto) -> None:
    """The normalisations must be folded into the convolutions already. Those, ReLUs and sums lead to the pooling."""
    graph = model.graph
    nodes = list(graph.node)
    first = next(index for index, node in enumerate(nodes) if node.op_type == "Conv")
    last = max(index for index, node in enumerate(nodes) if node.op_type == "Relu")
    trunk, cells, features = nodes[first : last + 1], nodes[first].input[0], nodes[last].output[0]
    writer = _Writer(_backgrounds(model, [cells, *(node.output[0] for node in trunk)]), cells)
    for node in trunk:
        {"Conv": writer.convolve, "Relu": writer.rectify, "Add": writer.add}[node.op_type](node)
    writer.finish(features)

    nodes[first : last + 1] = writer.nodes
    used = {name for node in nodes for name in node.input}
    constants = [each for each in (*graph.initializer, *writer.constants) if each.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, constants))


def _backgrounds(model: onnx.ModelProto, names: list[str]) -> dict[str, np.ndarray]:
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = onnxruntime.InferenceSession(probe.SerializeToString(), session_options(), ["CPUExecutionProvider"])
    (cells,) = session.get_inputs()
    return dict(zip(names, session.run(names, {cells.name: np.zeros([1, *cells.shape[1:]], np.float32)})))


class _Writer:
    """Layers are (site, channel, row, column). The sites of a batch share the band of the deepest."""

    def __init__(self, backgrounds: dict[str, np.ndarray], cells: str) -> None:
        self.backgrounds = backgrounds
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        height = backgrounds[cells].shape[2]
        rows, margins = np.arange(height), np.arange(height // 2 + 1)
        peaks = self._node("ReduceMax", self._node("Abs", cells), axes=[0, 1, 3], keepdims=0)
        # How far the outermost row that holds anything is from the middle decides every band.
        reach = np.abs(rows - height // 2).astype(np.float32)
        reach = self._node("ReduceMax", self._node("Mul", self._node("Sign", peaks), reach), keepdims=0)
        self.margin = self._node("Sub", np.array(height // 2), self._node("Cast", reach, to=onnx.TensorProto.INT64))
        start, end = margins, np.maximum(height - margins, height // 2 + 1)
        self.bands = {cells: _Band(self._rows(self._whole(cells, cells), start, end), start, end)}

    def convolve(self, node: onnx.NodeProto) -> None:
        settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        stride, (top, left, _, right) = settings["strides"][0], settings["pads"]
        band = self.bands[node.input[0]]
        start = band.start - (band.start + top) % stride  # so that the steps fall where they do on the whole layer
        source = self._rows(band, start, band.end)
        # The margin of two rows gives every output that the band reaches.
        name = self._node("Conv", source, node.input[1], **settings | {"pads": [2, left, 2, right]})
        reached = _Band(name, (start - 2 + top) // stride, (band.end - 1 + top) // stride + 1)
        start, end = np.clip(reached[1:], 0, self.backgrounds[node.output[0]].shape[2])
        self.bands[node.output[0]] = _Band(self._rows(reached, start, end), start, end)

    def rectify(self, node: onnx.NodeProto) -> None:
        """relu(b + d) - relu(b) = max(d + min(b, 0), -relu(b))"""
        band, before = self.bands[node.input[0]], self.backgrounds[node.input[0]]
        below, floor = (
            self._rows(self._whole(self._constant(part), node.input[0]), band.start, band.end)
            for part in (before.clip(max=0), -before.clip(min=0))
        )
        self.bands[node.output[0]] = band._replace(name=self._node("Max", self._node("Add", band.name, below), floor))

    def add(self, node: onnx.NodeProto) -> None:
        first, second = (self.bands[name] for name in node.input)
        start, end = np.minimum(first.start, second.start), np.maximum(first.end, second.end)
        name = self._node("Add", self._rows(first, start, end), self._rows(second, start, end))
        self.bands[node.output[0]] = _Band(name, start, end)

    def finish(self, layer: str) -> None:
        whole = self._whole("", layer)
        self._node("Add", self._rows(self.bands[layer], whole.start, whole.end), self.backgrounds[layer])
        self.nodes[-1].output[0] = layer

    def _whole(self, name: str, layer: str) -> _Band:
        return _Band(name, np.array(0), np.array(self.backgrounds[layer].shape[2]))

    def _rows(self, band: _Band, start: np.ndarray, end: np.ndarray) -> str:
        """The same values over other rows. Negative padding crops."""
        before, after = np.broadcast_arrays(band.start - start, end - band.end)
        if not before.any() and not after.any():
            return band.name
        pads = np.zeros((len(before), 8), np.int64)
        pads[:, 2], pads[:, 6] = before, after
        return self._node("Pad", band.name, self._node("Gather", pads, self.margin))

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f"band_constant{len(self.constants)}"))
        return self.constants[-1].name

    def _node(self, operator: str, *inputs: str | np.ndarray, **settings: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"band{len(self.nodes)}"], **settings))
        return self.nodes[-1].output[0]
