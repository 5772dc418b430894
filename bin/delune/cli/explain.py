"""Show why a position was or was not called. Give the options that the run had."""

import argparse
import tempfile
from pathlib import Path

from delune.cli.call_options import add_call_options, request_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("positions", nargs="+", metavar="CONTIG:POSITION", help="counted from 1, as in IGV and VCF")
    parser.add_argument("--reads", action="store_true", help="also list each read, its alleles and what became of it")
    add_call_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from delune.calling.explain import Explanation, parse_position
    from delune.calling.plan import prepare

    with tempfile.TemporaryDirectory(prefix="delune-") as scratch:
        job = prepare(request_from(arguments), Path(scratch))
        places = [parse_position(text, job.reference) for text in arguments.positions]
        for place in places:
            print(*Explanation(job, *place).lines(arguments.reads), "", sep="\n")
