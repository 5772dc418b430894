"""A pipeline task: join every chunk's records into one VCF.

Beside NAME.vcf.gz it writes NAME.run.json for the report, and whichever files of `calling.outputs` the plan asks for.
"""

import argparse
from pathlib import Path

from delune.cli.task_options import add_paths, open_plan
from delune.files import scratch_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "ref", "output")
    parser.add_argument("records", type=Path, nargs="+", help="each chunk's records, in the chunks' order")


def run(arguments: argparse.Namespace) -> None:
    plan = open_plan(arguments.plan)

    from delune.calling.summary import describe, write_calls
    from delune.calling.tasks import read_items
    from delune.genome.reference import Reference

    parts = (part for path in arguments.records for part in read_items(path))
    with scratch_in(arguments.output.parent) as scratch:
        totals = write_calls(plan, parts, Reference(arguments.ref), scratch, arguments.output)
    print(describe(plan, totals))
