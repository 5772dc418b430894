"""Train a compact model from aligned reads, with or without a truth set."""

import argparse
import logging
import os
from importlib.util import find_spec
from pathlib import Path

from delune.cli.call_options import PLATFORMS
from delune.cli.options import add_option, bounded, require_confident
from delune.errors import DeluneError
from delune.files import require_file, scratch_in

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--bam", type=Path, required=True, help="aligned reads: a sorted, indexed BAM or CRAM")
    parser.add_argument("--ref", type=Path, required=True, help="the reference FASTA, plain or bgzipped")
    parser.add_argument("--platform", type=str.lower, choices=PLATFORMS, required=True)
    parser.add_argument("--outdir", type=Path, required=True, help="the model is written to OUTDIR/model")
    parser.add_argument("--truth", type=Path, metavar="VCF", help="the sample's true variants; needs --confident")
    parser.add_argument("--confident", type=Path, metavar="BED", help="where the truth is complete")
    parser.add_argument("--regions", type=Path, metavar="BED", help="learn only from these intervals")
    parser.add_argument("--genome", type=Path, metavar="FASTA", help="sequence to simulate on (default: --ref)")
    parser.add_argument("--name", default="custom", help="the model's name in logs and VCF headers")
    for name, least in (("simulated_bases", 0), ("planted_bases", 0), ("epochs", 1), ("seed", 0)):
        add_option(parser, name, type=bounded(int, least), metavar="N", default=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> None:
    folder = arguments.outdir / "model"
    if folder.exists():
        raise DeluneError(f"{folder}: a model is already here. Move it, or choose another --outdir.")
    require_confident(arguments)
    for library in ("keras", "mappy", "tf2onnx"):
        if find_spec(library) is None:
            raise DeluneError(f'training needs {library}. In a clone of Delune, run `pip install ".[train]"`.')
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

    from delune.genome.regions import read_bed
    from delune.training.sources import Source
    from delune.training.train import Recipe, train

    for option in ("regions", "genome"):
        if getattr(arguments, option):
            require_file(getattr(arguments, option), f"--{option}")
    regions = arguments.regions and read_bed(arguments.regions)
    source = Source(arguments.bam, arguments.ref, arguments.truth, arguments.confident, regions)
    sizes = {name: value for name, value in vars(arguments).items() if name.endswith(("_bases", "epochs", "seed"))}
    genome, genome_regions = (arguments.genome, None) if arguments.genome else (arguments.ref, regions)
    recipe = Recipe(arguments.name, arguments.platform, [source], genome, genome_regions, **sizes)
    with scratch_in(arguments.outdir) as scratch:
        (scratch / "model").mkdir()
        train(recipe, scratch / "model", scratch / "work")
        (scratch / "model").replace(folder)
    log.info("Wrote %s. Call with it by --model.", folder)
