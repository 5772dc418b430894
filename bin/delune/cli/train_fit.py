"""A training task: fit one stage's network."""

import argparse

from delune.cli.options import bounded
from delune.cli.task_options import add_paths
from delune.cli.train_options import require_libraries


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "examples", "checkpoints", "output")
    parser.add_argument("--stage", required=True)
    parser.add_argument("--threads", type=bounded(int, 1), default=1)


def run(arguments: argparse.Namespace) -> None:
    require_libraries(arguments.threads)

    from delune.training.fitting import fit_stage

    checkpoints = arguments.checkpoints / arguments.stage
    for folder in (checkpoints, arguments.output):
        folder.mkdir(parents=True, exist_ok=True)
    fit_stage(arguments.plan, arguments.stage, sorted(arguments.examples.iterdir()), checkpoints, arguments.output)
