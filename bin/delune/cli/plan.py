"""A pipeline task: check the inputs, choose the model, compile the kernels and cut the genome into chunks."""

import argparse
import hashlib
import json
import logging
import platform
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from delune.cli.call_options import add_call_options, add_truth_options, request_from
from delune.cli.options import add_option, bounded

if TYPE_CHECKING:
    from delune.calling.plan import Job

_LIBRARIES = ("numba", "numpy", "onnxruntime", "pysam", "whatshap")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_options(parser)
    add_truth_options(parser)
    parser.add_argument("--index", type=Path, help="the reads' index (default: beside them)")
    parser.add_argument("--bundled", type=Path, help="the folder of bundled models")
    add_option(parser, "split_inputs", action="store_true", help="give each chunk its own reads and reference bases")
    parser.add_argument("--threads", type=bounded(int, 1), default=1, help="for --split-inputs")
    parser.add_argument("--outdir", type=Path, required=True)


def run(arguments: argparse.Namespace) -> None:
    """Write plan/, sample.json, messages.txt, a folder for each chunk in chunks/, and any new index in reference/."""
    from delune.benchmark.depth import plan_depth
    from delune.calling.plan import prepare
    from delune.calling.slices import write_slice
    from delune.calling.tasks import item_writer
    from delune.calling.warm_up import warm_up
    from delune.genome.windows import chunks_of
    from delune.kernel import export_kernels

    folder, chunks, indexes = (arguments.outdir / name for name in ("plan", "chunks", "reference"))
    for path in (folder, chunks, indexes):
        path.mkdir(parents=True)
    logging.getLogger("delune").addHandler(logging.FileHandler(arguments.outdir / "messages.txt", encoding="utf-8"))
    job = prepare(request_from(arguments), indexes)
    (arguments.outdir / "sample.json").write_text(json.dumps(_record(job)), encoding="utf-8")
    if arguments.coverage is not None:
        thinned = plan_depth(job, arguments.confident, arguments.coverage, arguments.outdir)
        if thinned is None:
            return
        job = thinned
    with item_writer(folder / "plan.pickle") as write:
        write(job.plan)
    job.model.copy_for_calling(folder / "model")
    warm_up(job.model)
    export_kernels(folder / "kernels.zip")
    # With no reads there is still one chunk, so that every later task runs and the VCF is written.
    for number, chunk in enumerate(chunks_of(job.plan.windows, arguments.chunk_size) or [[]]):
        (own := chunks / f"{number:06}").mkdir()
        with item_writer(own / "windows.pickle") as write:
            for window in chunk:
                write(window)
        if arguments.split_inputs:
            write_slice(job, chunk, own, arguments.threads)


def _record(job: "Job") -> dict[str, Any]:
    """The sample's name, and what its calls are made with."""
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in job.model.folder.glob("*.onnx")}
    return {
        "sample": job.plan.sample,
        "model": {"name": job.model.name, "reason": job.plan.model_reason, "sha256": dict(sorted(digests.items()))},
        "software": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }
