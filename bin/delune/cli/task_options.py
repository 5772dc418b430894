"""The plan folder, which every pipeline task after the first takes."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from delune.calling.plan import Plan


def add_paths(parser: argparse.ArgumentParser, *names: str) -> None:
    for name in ("plan", *names):
        parser.add_argument(f"--{name}", type=Path, required=True)


def open_plan(folder: Path) -> "Plan":
    """Call this before importing any kernel: it points the cache at the plan's compiled ones."""
    os.environ["DELUNE_CACHE"] = str(folder)

    from delune.calling.tasks import read_items

    (plan,) = read_items(folder / "plan.pickle")
    return plan
