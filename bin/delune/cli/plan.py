"""A pipeline task: check the inputs, choose the model, compile the kernels and cut the genome into chunks."""

import argparse
from pathlib import Path

from delune.cli.call_options import add_call_options, request_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_options(parser)
    parser.add_argument("--index", type=Path, help="the reads' index (default: beside them)")
    parser.add_argument("--bundled", type=Path, help="the folder of bundled models")
    parser.add_argument("--outdir", type=Path, required=True, help="gets plan/, chunks/ and, if need be, reference/")


def run(arguments: argparse.Namespace) -> None:
    from delune.calling.plan import prepare
    from delune.calling.tasks import item_writer
    from delune.calling.warm_up import warm_up
    from delune.genome.windows import chunks_of
    from delune.kernel import export_kernels

    folder, chunks, indexes = (arguments.outdir / name for name in ("plan", "chunks", "reference"))
    for path in (folder, chunks, indexes):
        path.mkdir(parents=True)
    job = prepare(request_from(arguments), indexes)
    with item_writer(folder / "plan.pickle") as write:
        write(job.plan)
    job.model.copy_for_calling(folder / "model")
    warm_up(job.model)
    export_kernels(folder)
    # With no reads there is still one chunk, so that every later task runs and the VCF is written.
    for number, chunk in enumerate(chunks_of(job.plan.windows, arguments.chunk_size) or [[]]):
        with item_writer(chunks / f"{number:06}.pickle") as write:
            for window in chunk:
                write(window)
