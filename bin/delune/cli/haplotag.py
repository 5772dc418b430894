"""A pipeline task: copy the reads with the haplotags that the merge wrote."""

import argparse

from delune.cli.options import bounded
from delune.cli.task_options import add_paths, open_plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "bam", "index", "ref", "tags", "output")
    parser.add_argument("--threads", type=bounded(int, 1), default=1)


def run(arguments: argparse.Namespace) -> None:
    """Write the output, which is a CRAM if its name says so, and its index."""
    open_plan(arguments.plan)

    from delune.calling.haplotagging import write_haplotagged
    from delune.calling.tasks import read_items
    from delune.reads.alignments import Alignments

    alignments = Alignments(arguments.bam, arguments.index, arguments.ref)
    write_haplotagged(alignments, read_items(arguments.tags), arguments.output, arguments.threads)
