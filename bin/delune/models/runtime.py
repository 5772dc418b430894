"""ONNX Runtime, which runs every network. Calling never imports TensorFlow."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from delune.errors import DeluneError

# Read when it is imported. Otherwise it starts threads, and reports its use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Named float32 inputs, with sites on the first axis, to the network's one output.
Predictor = Callable[[dict[str, np.ndarray]], np.ndarray]

# TF32 keeps 10 bits of each number, which would change calls. A search for kernels would recur with each shape.
_CUDA = ("CUDAExecutionProvider", {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"})
_GPU_BATCH = 256


class OnnxPredictor:
    """Loads its file on first use: a stage that only gathers evidence for a network does not pay for it."""

    def __init__(self, path: Path, device: str = "cpu") -> None:
        self.path, self.device = path, device

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        check_device(self.device)
        providers: list[Any] = ["CPUExecutionProvider"]
        if self.device == "cuda":
            onnxruntime.preload_dlls()  # CUDA and cuDNN as pip installs them
            providers.insert(0, _CUDA)
        try:
            session = onnxruntime.InferenceSession(self.path.read_bytes(), session_options(), providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise DeluneError(f"{self.path}: not a usable ONNX network. Copy the model folder again.") from error
        if self.device == "cuda" and _CUDA[0] not in session.get_providers():
            raise DeluneError("CUDA did not start. Check the GPU and its driver with `nvidia-smi`, or run on the CPU.")
        return session

    def load(self) -> None:
        _ = self._session

    def __call__(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        return self._session.run(None, inputs)[0]


def session_options() -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Work is shared out by window, so a thread pool here would only exceed --threads.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return options


def check_device(device: str) -> None:
    import onnxruntime

    if device not in ("cpu", "cuda"):
        raise DeluneError(f"DELUNE_DEVICE is {device!r}. Set it to cpu or cuda.")
    if device == "cuda" and _CUDA[0] not in onnxruntime.get_available_providers():
        raise DeluneError(
            "This ONNX Runtime has no CUDA. Install onnxruntime-gpu[cuda,cudnn] in its place, or run on the CPU."
        )


def batch_size(predict: Predictor, on_cpu: int) -> int:
    """A CPU does best with what its cache holds, and a GPU with much more."""
    return max(on_cpu, _GPU_BATCH) if getattr(predict, "device", None) == "cuda" else on_cpu
