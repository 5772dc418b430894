"""A pipeline task: check a benchmark's inputs, and write them as hap.py needs them."""

import argparse

from delune.cli.benchmark import add_arguments

__all__ = ["add_arguments", "run"]


def run(arguments: argparse.Namespace) -> None:
    from delune.benchmark.happy_inputs import write_happy_inputs
    from delune.benchmark.run import Inputs

    files = (arguments.vcf, arguments.truth, arguments.confident, arguments.ref)
    inputs = Inputs(*files, arguments.regions, arguments.stratification)
    write_happy_inputs(inputs, arguments.outdir, arguments.sample, arguments.truth_sample)
