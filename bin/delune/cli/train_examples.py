"""A training task: make one chunk's examples for one stage."""

import argparse
from pathlib import Path

from delune.cli.task_options import add_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "chunk", "made", "output")
    parser.add_argument("--stage", required=True)
    parser.add_argument("--first-stage", type=Path, default=Path(), help="what fitting the first stage wrote")


def run(arguments: argparse.Namespace) -> None:
    from delune.training.sharding import write_examples

    arguments.output.mkdir()
    write_examples(
        arguments.plan, arguments.chunk, arguments.stage, arguments.made, arguments.first_stage, arguments.output
    )
    if not any(arguments.made.iterdir()):
        (arguments.made / "kept").touch()  # Object storage has no empty folders.
