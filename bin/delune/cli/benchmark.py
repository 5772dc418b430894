"""Score any caller's VCF against a truth set, matching variants by the haplotypes that they spell."""

import argparse
from dataclasses import fields
from pathlib import Path

from delune.cli.options import add_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, kind, text in [
        ("vcf", "VCF", "the calls: VCF, gVCF or BCF, compressed or not"),
        ("truth", "VCF", "the true variants"),
        ("confident", "BED", "the regions in which the truth is complete"),
        ("ref", "FASTA", "the reference of both"),
        ("outdir", "DIR", "the folder for the tables and the annotated VCF"),
    ]:
        add_option(parser, name, type=Path, required=True, metavar=kind, help=text)
    for name, kind, text in [
        ("regions", "BED", "score only here, as when the calls cover part of the genome"),
        ("stratification", "TSV", "subsets to score apart: a name, a tab and a BED file on each line"),
        ("low_complexity", "BED", "low-complexity regions (default: the reference's short repeats of over 10 bases)"),
    ]:
        add_option(parser, name, type=Path, metavar=kind, help=text)
    add_option(parser, "sample", metavar="NAME", help="the sample to score, if there are several; names the outputs")
    add_option(parser, "truth_sample", metavar="NAME", help="the truth's sample, if it has several (default: --sample)")
    add_option(parser, "no_report", action="store_true", help="write the tables without the HTML page")


def run(arguments: argparse.Namespace) -> None:
    from delune.benchmark.run import Inputs, benchmark
    from delune.benchmark.tables import printed

    inputs = Inputs(*(getattr(arguments, field.name) for field in fields(Inputs)))
    result = benchmark(inputs, arguments.outdir, arguments.sample, arguments.truth_sample)
    if not arguments.no_report:
        from delune.benchmark.report import Sources, write_report

        summary = result.files["summary.csv"]
        page = summary.with_name(summary.name.removesuffix("summary.csv") + "benchmark.html")
        names = {
            "Calls": inputs.vcf,
            "Reference": inputs.ref,
            "Truth": inputs.truth,
            "Confident regions": inputs.confident,
        }
        write_report(page, Sources(benchmark=list(result.files.values())), {k: path.name for k, path in names.items()})
    print(printed(result.scores))
    print(f"\nFiltered calls are left out. See {result.files['summary.csv']} and the files beside it.")
