"""A pipeline task: the full-alignment stage on one chunk."""

import argparse

from delune.cli.task_options import add_paths, open_plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "evidence", "phasing", "output")


def run(arguments: argparse.Namespace) -> None:
    plan = open_plan(arguments.plan)

    from delune.calling.tasks import item_writer, read_items
    from delune.calling.workers import finish_window
    from delune.models.folder import load_model

    model = load_model(arguments.plan / "model")
    windows = zip(read_items(arguments.evidence), read_items(arguments.phasing), strict=True)
    with item_writer(arguments.output) as write:
        for (calls, evidence), phasing in windows:
            write(finish_window(plan, model, calls, evidence, phasing))
