"""The plan folder, which every pipeline task after the first takes."""

import argparse
import atexit
import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delune.calling.plan import Plan


def add_paths(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in ("plan", *names):
        parser.add_argument(f"--{name}", type=Path, required=True)


def open_plan(folder: Path) -> "Plan":
    """Call this before importing any kernel: it points the cache at the plan's compiled ones."""
    cache = os.environ["DELUNE_CACHE"] = tempfile.mkdtemp(prefix=".delune-", dir=Path.cwd())
    atexit.register(shutil.rmtree, cache)
    shutil.unpack_archive(folder / "kernels.zip", cache)

    from delune.calling.tasks import read_items

    (plan,) = read_items(folder / "plan.pickle")
    return plan
