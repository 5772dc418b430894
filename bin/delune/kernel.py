"""The one wrapper around Numba, with a disk cache that survives a move of the code.

Numba ties its cache to the source's path and the CPU model, and misses edits to a kernel called from another file.
Here kernels are compiled for a generic CPU, and filed by the content of their module and all that it imports.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

os.environ["NUMBA_CPU_NAME"] = "generic"  # Numba reads it on import.

import numba
from numba.core import caching
from numba.core.runtime import rtsys

from delune.files import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_folders: dict[str, Path] = {}


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, unless the cache has it."""
    compiled: Any = numba.njit(error_model="numpy")(function)
    compiled._cache = _Cache(function)
    return compiled


def export_kernels(archive: Path) -> None:
    """Zip the kernels used so far. A process that has them unpacked in `DELUNE_CACHE` need not compile them."""
    with ZipFile(archive, "w", ZIP_DEFLATED, strict_timestamps=False) as packed:
        for folder in _folders.values():
            for file in sorted(folder.glob("*.nb[ci]")):
                packed.write(file, f"kernels/{folder.name}/{file.name}")


@cache
def _digest(module: str) -> str:
    source = (Path(__file__).parent.parent / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
    imported = re.findall(r"^from (delune\.[\w.]+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([numba.__version__, source, *map(_digest, imported)]).encode()).hexdigest()[:16]


@cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="delune-")


def _folder(module: str) -> Path:
    if module not in _folders:
        name = f"{module}-{_digest(module)}"
        try:
            _folders[module] = cache_folder() / "kernels" / name
            _folders[module].mkdir(parents=True, exist_ok=True)
        except OSError:  # Compute nodes and containers often have no writable home.
            _folders[module] = Path(_temporary_cache().name) / name
            _folders[module].mkdir()
    return _folders[module]


class _Locator(caching._CacheLocator):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._py_file = function.__code__.co_filename

    def get_cache_path(self) -> str:
        return str(_folder(self.function.__module__))

    def get_source_stamp(self) -> str:
        return _digest(self.function.__module__)

    def get_disambiguator(self) -> str:
        return str(self.function.__code__.co_firstlineno)

    @classmethod
    def from_function(cls, py_func: Callable[..., Any], py_file: str) -> "_Locator":
        return cls(py_func)


class _Implementation(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _Implementation

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports all that its compiler might need, which is a third of a small run's time.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A read-only or full cache costs time, not the run.
            super().save_overload(sig, data)
