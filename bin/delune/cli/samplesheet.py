"""A pipeline task: check a samplesheet, and write rows.json and messages.txt."""

import argparse
import json
import logging
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", type=Path, required=True)
    parser.add_argument("--training", action="store_true", help="read the columns for training")
    parser.add_argument("--outdir", type=Path, required=True)


def run(arguments: argparse.Namespace) -> None:
    from delune.calling.samplesheet import read_samplesheet

    logging.getLogger("delune").addHandler(logging.FileHandler(arguments.outdir / "messages.txt", encoding="utf-8"))
    rows = read_samplesheet(arguments.input, arguments.training)
    (arguments.outdir / "rows.json").write_text(json.dumps(rows), encoding="utf-8")
