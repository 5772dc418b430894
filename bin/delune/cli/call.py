"""Call germline SNPs and indels from aligned reads."""

import argparse
import logging
import os
import time
from pathlib import Path

from delune.cli.call_options import add_call_options, request_from
from delune.cli.options import bounded
from delune.errors import DeluneError
from delune.files import refuse_overwriting, scratch_in

log = logging.getLogger(__name__)

_MAX_DEFAULT_THREADS = 8  # A login node has hundreds of cores, and they are not all this user's.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_call_options(parser)
    parser.add_argument("--output", type=Path, required=True, help="the VCF to write, named *.vcf.gz")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parser.add_argument(
        "--threads",
        type=bounded(int, 1),
        default=min(cores, _MAX_DEFAULT_THREADS),
        metavar="N",
        help="default: %(default)s",
    )


def run(arguments: argparse.Namespace) -> None:
    started, output = time.monotonic(), arguments.output
    if not output.name.endswith(".vcf.gz") or output.is_dir():
        raise DeluneError(f"{output}: the output is a bgzipped VCF file. Give --output a name that ends in .vcf.gz.")
    refuse_overwriting([output], [arguments.bam, arguments.ref, arguments.regions])

    from tqdm import tqdm

    from delune.calling.plan import prepare
    from delune.calling.summary import describe, write_summary
    from delune.calling.warm_up import warm_up
    from delune.calling.workers import call_chunks
    from delune.genome.windows import chunks_of
    from delune.stages.merge import merge

    with scratch_in(output.parent) as scratch:
        job = prepare(request_from(arguments), scratch)
        plan = job.plan
        chunks = chunks_of(plan.windows, arguments.chunk_size)
        processes = min(arguments.threads, len(chunks))
        if processes > 1:
            warm_up(job.model)
        tqdm.monitor_interval = 0  # Its monitor is a thread, and threads do not survive a fork.
        parts = tqdm(
            call_chunks(job, chunks, processes), "Calling", len(plan.windows), leave=False, unit="window", disable=None
        )
        tally = merge(plan.header, plan.windows, parts, job.reference, scratch, output)
        write_summary(plan, tally, scratch, output)
    log.info("%s\nWrote %s in %.1f s.", describe(plan, tally), output, time.monotonic() - started)
