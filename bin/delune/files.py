"""Where Delune writes: its cache, and outputs that appear only when they are whole."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from delune.errors import DeluneError


def cache_folder() -> Path:
    """The folder for what is made once and reused. It may not exist, and may not be writable."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 (no home is fine)
    return Path(os.environ.get("DELUNE_CACHE") or base / "delune").absolute()


def require_file(path: Path, option: str) -> None:
    if not path.is_file():
        raise DeluneError(f"{path}: no such file. Check the path given to {option}.")


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    present = [path for path in inputs if path is not None and path.exists()]
    for output in outputs:
        if output.exists() and any(output.samefile(path) for path in present):
            raise DeluneError(f"{output}: this output would replace an input. Choose another name for it.")


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A hidden folder for work in progress. A finished file leaves it by `Path.replace`, which is atomic."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".delune-", dir=folder)
    except OSError as error:
        raise DeluneError(f"{folder}: cannot write here ({error.strerror}). Choose another output folder.") from error
    with scratch:
        yield Path(scratch.name)
