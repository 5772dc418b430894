"""Reading the `.pt` files of Clair3 v2, without PyTorch.

Such a file is a zip of raw arrays and a pickle. The pickle is never loaded: its opcodes are read as a description of
containers and tensors, so nothing that it names is imported or called.
"""

import pickletools
from collections.abc import Callable
from math import prod
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np

_MAX_PICKLE_BYTES = 1_000_000  # Clair3's have about 10,000,
_MAX_VALUES = 16_000_000  # and its networks 3 million values.
_DICT, _TENSOR = "collections OrderedDict", "torch._utils _rebuild_tensor_v2"
_FLOATS, _INTEGERS = "torch FloatStorage", "torch LongStorage"
_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


class _Tensor(NamedTuple):
    storage: tuple  # "storage", its kind, its file's name, a device and a length
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def read_state_dict(path: Path) -> dict[str, np.ndarray]:
    """The float tensors, by name. Bad content raises whatever reading it ran into."""
    with ZipFile(path) as archive:
        (pickled,) = [name for name in archive.namelist() if name.endswith("/data.pkl")]

        def member(name: str, limit: int) -> bytes:
            with archive.open(pickled.removesuffix("data.pkl") + name) as file:
                content = file.read(limit + 1)
            if len(content) > limit:
                raise ValueError("it is larger than any Clair3 network")
            return content

        state = _describe(member("data.pkl", _MAX_PICKLE_BYTES))
        tensors = {name: each for name, each in state.get("state_dict", state).items() if each.storage[1] == _FLOATS}
        return _arrays(tensors, member)


def _arrays(tensors: dict[str, _Tensor], member: Callable[[str, int], bytes]) -> dict[str, np.ndarray]:
    storages: dict[str, bytes] = {}  # One may hold several tensors, as it does for an LSTM saved from a GPU.
    arrays, values = {}, 0
    for name, ((_, _, key, *_), offset, shape, strides) in tensors.items():
        if not all(isinstance(number, int) and number >= 0 for number in (offset, *shape, *strides)):
            raise ValueError(f"{name} has no valid shape")
        values += prod(shape)
        if values > _MAX_VALUES:
            raise ValueError("it is larger than any Clair3 network")
        if key not in storages:
            storages[key] = member("data/" + key, 4 * _MAX_VALUES - sum(map(len, storages.values())))
        arrays[name] = np.ndarray(shape, "<f4", storages[key], 4 * offset, [4 * step for step in strides]).copy()
    return arrays


def _describe(pickled: bytes) -> Any:
    """What the pickle holds, with a name in place of each global and a `_Tensor` in place of each tensor."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def pop(start: int) -> list[Any]:
        items, stack[start:] = stack[start:], []
        return items

    for opcode, argument, _ in pickletools.genops(pickled):
        match opcode.name:
            case name if name in _LITERALS:
                stack.append(argument)
            case name if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case "GLOBAL" if argument in (_DICT, _TENSOR, _FLOATS, _INTEGERS):
                stack.append(argument)
            case "MARK":
                marks.append(len(stack))
            case "EMPTY_DICT" | "EMPTY_LIST" as name:
                stack.append({} if name == "EMPTY_DICT" else [])
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" as name:
                stack.append(tuple(pop(marks.pop() if name == "TUPLE" else -int(name[-1]))))
            case "APPEND" | "APPENDS" as name:
                items = pop(-1 if name == "APPEND" else marks.pop())
                stack[-1].extend(items)
            case "SETITEM" | "SETITEMS" as name:
                items = pop(-2 if name == "SETITEM" else marks.pop())
                stack[-1].update(pair for pair in zip(items[::2], items[1::2]) if isinstance(pair[0], str))
            case "BINPUT" | "LONG_BINPUT":
                memo[argument] = stack[-1]  # type: ignore[index]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])  # type: ignore[index]
            case "REDUCE":
                function, arguments = pop(-2)
                stack.append(_Tensor(*arguments[:4]) if function == _TENSOR else {})
            case "BUILD":  # A state dict's notes on versions
                stack.pop()
            case "PROTO" | "BINPERSID" | "STOP":
                pass
            case name:
                raise ValueError(f"it holds more than weights: {name} {str(argument)[:80]!r}")
    return stack[-1]
