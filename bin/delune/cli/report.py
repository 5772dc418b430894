"""A pipeline task: one self-contained HTML page on a calling run, a benchmark, or both.

A benchmark is given as its files, in any order: all that `delune benchmark` wrote, or hap.py's extended.csv or
summary.csv. They are told apart by their suffixes, and others are ignored.
"""

import argparse
from pathlib import Path

from delune.cli.options import add_option
from delune.errors import DeluneError
from delune.files import refuse_overwriting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, required=True, metavar="HTML", help="the page to write")
    parser.add_argument("--run", type=Path, metavar="JSON", help="the NAME.run.json beside the calls")
    files = {"type": Path, "nargs": "+", "metavar": "FILE"}
    add_option(parser, "benchmark", **files, help="the benchmark of the calls")
    add_option(parser, "first_stage", **files, help="the benchmark of NAME.pileup.vcf.gz, by the same engine")
    add_option(
        parser,
        "coverage",
        **files,
        action="append",
        default=[],
        help="once for each depth: the plan's DEPTHx.depth.json and, if that depth was called, its benchmark",
    )
    parser.add_argument("--sample", help="the name in the title (default: the run's, else the benchmark's file name)")
    parser.add_argument(
        "--input",
        nargs=2,
        action="append",
        default=[],
        metavar=("LABEL", "NAME"),
        help="an input to list, such as `--input Truth truth.vcf.gz`; may be repeated",
    )


def run(arguments: argparse.Namespace) -> None:
    from delune.benchmark.report import Sources, write_report

    output, tables, first_stage = arguments.output, arguments.benchmark or [], arguments.first_stage or []
    if not arguments.run and not tables:
        raise DeluneError(f"{output}: there is nothing to report on. Give --run, --benchmark or both.")
    if not tables and (first_stage or arguments.coverage):
        raise DeluneError(f"{output}: --first-stage and --coverage are compared with --benchmark. Give that too.")
    depths = [path for files in arguments.coverage for path in files]
    refuse_overwriting([output], [arguments.run, *tables, *first_stage, *depths])
    sources = Sources(arguments.run, tables, first_stage, arguments.coverage)
    write_report(output, sources, dict(arguments.input), arguments.sample)
