"""A pipeline task: the phase stage on one chunk's windows."""

import argparse

from delune.cli.task_options import add_paths, open_plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "snps", "output")


def run(arguments: argparse.Namespace) -> None:
    open_plan(arguments.plan)

    from delune.calling.tasks import item_writer, read_items
    from delune.stages.phase import phase

    with item_writer(arguments.output) as write:
        for snps in read_items(arguments.snps):
            write(phase(snps))
