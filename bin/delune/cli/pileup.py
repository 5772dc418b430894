"""A pipeline task: the pileup stage on one chunk."""

import argparse

from delune.cli.task_options import add_paths, open_plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser, "chunk", "bam", "index", "ref", "outdir")


def run(arguments: argparse.Namespace) -> None:
    """Write `snps.pickle` and `evidence.pickle` for the next stages, or `records.pickle` if there are none."""
    plan = open_plan(arguments.plan)

    from delune.calling.slices import REFERENCE_SLICE, ReferenceSlice
    from delune.calling.tasks import item_writer, read_items
    from delune.genome.reference import Reference
    from delune.models.folder import load_model
    from delune.reads.alignments import Alignments
    from delune.stages.pileup import call_pileup, read_window
    from delune.stages.window_records import window_records

    model = load_model(arguments.plan / "model")
    reference = (ReferenceSlice if arguments.ref.name == REFERENCE_SLICE else Reference)(arguments.ref)
    alignments = Alignments(arguments.bam, arguments.index, arguments.ref, plan.primers)
    results = (
        call_pileup(*read_window(alignments, reference, model, window, plan), model, plan)
        for window in read_items(arguments.chunk)
    )
    if plan.one_stage:
        with item_writer(arguments.outdir / "records.pickle") as write:
            for result in results:
                write(window_records(result.calls, plan))
        return
    with (
        item_writer(arguments.outdir / "snps.pickle") as write_snps,
        item_writer(arguments.outdir / "evidence.pickle") as write_evidence,
    ):
        for calls, snps, evidence in results:
            write_snps(snps)
            write_evidence((calls, evidence))
