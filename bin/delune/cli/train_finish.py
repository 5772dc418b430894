"""A training task: put the model together, score it, and write its card and report."""

import argparse

from delune.cli.task_options import add_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "fitted", "output")


def run(arguments: argparse.Namespace) -> None:
    from delune.training.assessment import finish
    from delune.training.card import write_card

    arguments.output.mkdir()
    print(write_card(finish(arguments.plan, sorted(arguments.fitted.iterdir()), arguments.output)))
