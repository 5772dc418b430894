"""A pipeline task: check a samplesheet, and write its rows as JSON."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--training", action="store_true", help="read the columns for training")
    parser.add_argument("--output", type=Path, required=True)


def run(arguments: argparse.Namespace) -> None:
    from delune.calling.samplesheet import read_samplesheet

    arguments.output.write_text(json.dumps(read_samplesheet(arguments.input, arguments.training)), encoding="utf-8")
