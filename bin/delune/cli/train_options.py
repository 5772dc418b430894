"""The options that `delune train` and the training workflow's first task share."""

import argparse
import os
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from delune.cli.call_options import PLATFORMS
from delune.cli.options import add_option, bounded, require_confident
from delune.errors import DeluneError
from delune.files import require_file

if TYPE_CHECKING:
    from delune.genome.regions import Regions
    from delune.training.recipe import Recipe, Source

_FILES = ("bam", "ref", "truth", "confident", "regions")


def add_train_options(parser: argparse.ArgumentParser) -> None:
    reads = parser.add_mutually_exclusive_group(required=True)
    reads.add_argument("--bam", type=Path, help="aligned reads: a sorted, indexed BAM or CRAM")
    reads.add_argument("--input", type=Path, metavar="CSV", help="a samplesheet, to train on several samples")
    for name, metavar, text in [
        ("ref", "FASTA", "the reference, plain or bgzipped"),
        ("truth", "VCF", "the sample's true variants; needs --confident (default: plant variants in the reads)"),
        ("confident", "BED", "the regions in which the truth is complete"),
        ("regions", "BED", "learn only from these intervals"),
        ("held_out", "BED", "never learn from these, and score there (default: chr20, or a tenth of the positions)"),
        ("genome", "FASTA", "sequence to simulate on (default: --ref)"),
    ]:
        add_option(parser, name, type=Path, metavar=metavar, help=text)
    parser.add_argument(
        "--platform", type=str.lower, choices=PLATFORMS, help="default: from the header, else the reads"
    )
    parser.add_argument(
        "--architecture", type=str.lower, choices=("compact", "clair3", "clair"), help="default: compact, or --model's"
    )
    parser.add_argument("--model", help="a model to start from, or `none` (default: the nearest bundled compact one)")
    add_option(parser, "model_name", default="custom", metavar="NAME", help="its name in logs and VCF headers")

    group = parser.add_argument_group("examples and fitting (docs/training.md has the defaults)")
    for name, kind, text in [
        ("simulated_bases", bounded(int, 0, 10**10), "bases to simulate reads on"),
        ("planted_bases", bounded(int, 0, 10**10), "bases of the real reads to plant variants in"),
        ("subsamples", bounded(int, 0, 9), "lower coverages of each sample, down to 4x"),
        ("epochs", bounded(int, 1), "passes over the examples; the best is kept"),
        ("full_alignment_epochs", bounded(int, 1), "the same for the second stage (default: --epochs)"),
        ("batch_size", bounded(int, 1), "examples in a step"),
        ("learning_rate", bounded(float, 0), "the highest of the schedule"),
        ("seed", bounded(int, 0, 2**32 - 1), "for every random choice"),
    ]:
        add_option(group, name, type=kind, metavar="N", help=text)
    group.add_argument("--schedule", choices=("constant", "cosine", "cyclical", "stepped"), help="of the learning rate")
    group.add_argument("--precision", choices=("float32", "bfloat16"), help="of the papers' networks while fitting")
    add_option(group, "skip_unification", action="store_true", help="take the truth as it is spelt")
    add_option(group, "skip_phasing", action="store_true", help="give the second stage no haplotagged examples")


def require_libraries(threads: int) -> None:
    """Call this before Keras is imported."""
    for library in ("keras", "mappy", "tf2onnx"):
        if find_spec(library) is None:
            raise DeluneError(f'training needs {library}. In a clone of Delune, run `pip install ".[train]"`.')
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = str(threads)


def recipe_from(arguments: argparse.Namespace) -> "Recipe":
    from delune.training.recipe import Recipe

    if arguments.genome:
        require_file(arguments.genome, "--genome")
    given = {
        field.name: value for field in fields(Recipe) if (value := getattr(arguments, field.name, None)) is not None
    }
    given |= {"name": arguments.model_name, "platform": arguments.platform, "model": arguments.model}
    given |= {"sources": _sources(arguments), "held_out": _bed(arguments.held_out, "--held-out")}
    return Recipe(**given)


def _sources(arguments: argparse.Namespace) -> list["Source"]:
    """A samplesheet's empty cells take the options' values."""
    from delune.calling.samplesheet import read_samplesheet
    from delune.training.recipe import Source

    sources = []
    for row in read_samplesheet(arguments.input, training=True) if arguments.input else [{}]:
        paths = {name: arguments.input.parent / row[name] if name in row else vars(arguments)[name] for name in _FILES}
        if paths["ref"] is None:
            raise DeluneError(f"{paths['bam']}: needs the reference that it was aligned to. Give it with --ref.")
        require_confident(argparse.Namespace(**paths))
        paths["regions"] = _bed(paths["regions"], "--regions")
        sources.append(Source(**paths, platform=row.get("platform"), name=row.get("sample", paths["bam"].stem)))
    return sources


def _bed(path: Path | None, option: str) -> "Regions | None":
    from delune.genome.regions import read_bed

    if path is None:
        return None
    require_file(path, option)
    return read_bed(path)
