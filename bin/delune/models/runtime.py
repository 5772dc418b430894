"""ONNX Runtime, which runs every network. Calling never imports TensorFlow."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from delune.errors import DeluneError

# Named float32 inputs, with sites on the first axis, to the network's one output.
Predictor = Callable[[dict[str, np.ndarray]], np.ndarray]


class OnnxPredictor:
    """Loads its file on first use: a stage that only gathers evidence for a network does not pay for it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Work is shared out by window, so a thread pool here would only exceed --threads.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        try:
            return onnxruntime.InferenceSession(self.path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise DeluneError(f"{self.path}: not a usable ONNX network. Copy the model folder again.") from error

    def __call__(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        return self._session.run(None, inputs)[0]
