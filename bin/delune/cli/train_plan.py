"""A training task: check the inputs, hold regions out, and cut the examples to be made into chunks."""

import argparse
import logging
from pathlib import Path

from delune.cli.train_options import add_train_options, recipe_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_train_options(parser)
    parser.add_argument("--bundled", type=Path, help="the folder of bundled models")
    parser.add_argument("--outdir", type=Path, required=True)


def run(arguments: argparse.Namespace) -> None:
    """Write plan/, chunks/, stages.txt, messages.txt, and in checkpoints/ a folder for each stage."""
    from delune.training.planning import load, make_plan

    (folder := arguments.outdir / "plan").mkdir(parents=True)
    logging.getLogger("delune").addHandler(logging.FileHandler(arguments.outdir / "messages.txt", encoding="utf-8"))
    make_plan(recipe_from(arguments), folder)
    (folder / "chunks").replace(arguments.outdir / "chunks")
    for stage in load(folder / "plan.pickle").model.stages:
        (arguments.outdir / "checkpoints" / stage).mkdir(parents=True)
        (arguments.outdir / "checkpoints" / stage / "kept").touch()  # Object storage has no empty folders.
    (arguments.outdir / "stages.txt").write_text("\n".join(load(folder / "plan.pickle").model.stages))
