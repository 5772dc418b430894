"""Model folders that are made once and kept: downloads, imports and faster graphs."""

import hashlib
import logging
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from delune.errors import DeluneError
from delune.files import cache_folder, scratch_in

log = logging.getLogger(__name__)


def cached_folder(place: str, fill: Callable[[Path], None]) -> Path:
    """`place` is within the cache. The folder appears only once `fill` has made it whole."""
    folder = cache_folder() / place
    if folder.is_dir():
        return folder
    try:
        with scratch_in(folder.parent):
            pass
    except DeluneError:  # Compute nodes and containers often have no writable home.
        log.warning(
            "Warning: %s cannot be written, so this is done again in each run. Set DELUNE_CACHE.", folder.parent
        )
        folder = Path(_temporary_cache().name) / place
    with scratch_in(folder.parent) as scratch:
        (made := scratch / "made").mkdir()
        fill(made)
        try:
            made.rename(folder)
        except OSError:
            if not folder.is_dir():  # Otherwise another run was quicker.
                raise
    return folder


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derived_place(name: str, settings: object, files: Iterable[Path] = ()) -> str:
    """A place in the cache that changes with the settings, the files, and the code that converts them."""
    here = Path(__file__).parent
    code = sorted([here / "folder.py", *here.glob("clair3_*.py"), *here.glob("clair3_graphs/*.onnx")])
    key = repr([name, settings, *map(sha256, [*files, *code])])
    return f"imported/{hashlib.sha256(key.encode()).hexdigest()[:24]}"


@cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="delune-")
