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
from delune.files import scratch_in

if TYPE_CHECKING:
    from delune.calling.plan import Job

_LIBRARIES = ("numba", "numpy", "onnxruntime", "pysam", "whatshap")
_CHUNK, _LARGE_NETWORKS_CHUNK = 100_000_000, 4_000_000  # bases


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_options(parser)
    add_truth_options(parser)
    parser.set_defaults(chunk_size=None)
    for name in ("truth", "stratification", "low_complexity"):
        add_option(parser, name, type=Path, help="checked now, so that a fault shows before the calling")
    add_option(parser, "truth_sample")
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
    (arguments.outdir / "sample.json").write_text(json.dumps(record_of(job)), encoding="utf-8")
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
    if arguments.truth and arguments.coverage is None:
        _check_truth(arguments, job)
    # With no reads there is still one chunk, so that every later task runs and the VCF is written.
    for number, chunk in enumerate(chunks_of(job.plan.windows, arguments.chunk_size or _chunk_size(job)) or [[]]):
        (own := chunks / f"{number:06}").mkdir()
        with item_writer(own / "windows.pickle") as write:
            for window in chunk:
                write(window)
        if arguments.split_inputs:
            write_slice(job, chunk, own, arguments.threads)


def _large_networks(job: "Job") -> bool:
    return any(stage["network"].startswith("clair") for stage in job.model.stages.values())


def _chunk_size(job: "Job") -> int:
    """Equal chunks of about a minute's work, beside which the start of their tasks costs little."""
    bases = sum(window.end - window.start for window in job.plan.windows)
    work = bases + 2 * job.plan.margin * len(job.plan.windows)  # A panel's windows are mostly margin.
    return -(-bases // max(1, round(work / (_LARGE_NETWORKS_CHUNK if _large_networks(job) else _CHUNK))))


def _check_truth(arguments: argparse.Namespace, job: "Job") -> None:
    from delune.benchmark.run import Inputs
    from delune.benchmark.scoring import Scorer

    optional = {name: getattr(arguments, name) for name in ("regions", "stratification", "low_complexity")}
    with scratch_in(arguments.outdir) as scratch:
        inputs = Inputs(scratch / "calls.vcf.gz", arguments.truth, arguments.confident, job.reference.path, **optional)
        Scorer(job, inputs, arguments.truth_sample, [], scratch).check()


def record_of(job: "Job") -> dict[str, Any]:
    """The sample's name, and what its calls are made with."""
    from delune.calling.haplotagging import haplotagged_suffix
    from delune.calling.outputs import FIRST_STAGE, GVCF, MASK, OPTIONAL
    from delune.calling.samplesheet import safe_name

    plan, tagged = job.plan, haplotagged_suffix(job.alignments)
    asked = {GVCF: plan.gvcf, FIRST_STAGE: plan.keep_first_stage, MASK: plan.writes_mask, tagged: plan.haplotag}
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in job.model.folder.glob("*.onnx")}
    return {
        "sample": job.plan.sample,
        "id": safe_name(job.plan.sample),
        "not_written": [suffix for suffix in OPTIONAL if not asked.get(suffix)],
        "model": {
            "name": job.model.name,
            "reason": job.plan.model_reason,
            "large_networks": _large_networks(job),
            "sha256": dict(sorted(digests.items())),
        },
        "software": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }
