"""All the stages, window by window, in this process or in several."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from typing import Any

from delune.calling.plan import Job, Plan
from delune.errors import DeluneError
from delune.genome.windows import Window
from delune.models.folder import Model
from delune.stages.full_alignment import call_again
from delune.stages.merge import WindowRecords, window_records
from delune.stages.phase import Phasing, phase
from delune.stages.pileup import WindowCalls, call_pileup, read_window

_job: Job  # of a worker process


def call_window(job: Job, window: Window) -> WindowRecords:
    plan, model = job.plan, job.model
    calls, snps, evidence = call_pileup(
        *read_window(job.alignments, job.reference, model, window), model, plan.pileup_only
    )
    if plan.pileup_only:
        return window_records(calls, [], plan.min_qual, plan.regions)
    return finish_window(plan, model, calls, evidence, phase(snps))


def finish_window(plan: Plan, model: Model, calls: WindowCalls, evidence: Any, phasing: Phasing) -> WindowRecords:
    """The second stage, and the window's records."""
    first_stage = window_records(calls, [], plan.min_qual, plan.regions).text if plan.keep_first_stage else ""
    records = window_records(*call_again(calls, evidence, phasing, model), plan.min_qual, plan.regions)
    return records._replace(first_stage=first_stage)


def call_chunks(job: Job, chunks: list[list[Window]], processes: int) -> Iterator[WindowRecords]:
    """Each window's records, in order."""
    if processes <= 1:
        yield from (call_window(job, window) for chunk in chunks for window in chunk)
        return
    # Forked workers inherit the kernels and the libraries that are already loaded.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_worker, (job,))
    try:
        for records in pool.map(_call_chunk, chunks):
            yield from records
    except BrokenProcessPool as error:
        raise DeluneError(
            f"{job.alignments.path}: a worker was killed, most likely for lack of memory. "
            "Allow 1 GB for each thread, or lower --threads."
        ) from error
    finally:
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _start_worker(job: Job) -> None:
    global _job
    # Copies open the files anew: a handle shared between processes would share its position.
    _job = replace(job, alignments=replace(job.alignments), reference=replace(job.reference))


def _call_chunk(chunk: list[Window]) -> list[WindowRecords]:
    return [call_window(_job, window) for window in chunk]
