"""All the stages, window by window, in this process or in several."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from typing import Any

from delune.calling.plan import Job, Plan
from delune.errors import DeluneError
from delune.genome.windows import Window
from delune.models.folder import Model
from delune.stages.full_alignment import call_again
from delune.stages.orientation import oriented
from delune.stages.phase import Phasing, phase
from delune.stages.pileup import call_pileup, read_window
from delune.stages.window_calls import WindowCalls
from delune.stages.window_records import WindowRecords, window_records

_AHEAD = 16  # chunks for each worker, so that results cannot pile up behind a slow chunk or a slow disk
_job: Job  # of a worker process


def call_window(job: Job, window: Window) -> WindowRecords:
    plan, model = job.plan, job.model
    calls, snps, evidence = call_pileup(*read_window(job.alignments, job.reference, model, window, plan), model, plan)
    if plan.one_stage or not calls.reference:
        return window_records(calls, plan)
    return finish_window(plan, model, calls, evidence, phase(snps))


def finish_window(plan: Plan, model: Model, calls: WindowCalls, evidence: Any, phasing: Phasing) -> WindowRecords:
    """Any second stage, and the window's records."""
    first_stage = b""
    if plan.keep_first_stage:
        first_stage = window_records(calls._replace(coverage=None), plan).text
    if evidence is not None:
        calls = call_again(calls, evidence, phasing, model)
    if calls.shown is not None:
        calls = calls._replace(variants=oriented(calls.variants, calls.shown, phasing.haplotags))
    records = window_records(calls, plan, phasing.haplotags if plan.keeps_phase else None)
    return records._replace(first_stage=first_stage)


def call_chunks(job: Job, chunks: list[list[Window]], processes: int) -> Iterator[WindowRecords]:
    """Each window's records, in order."""
    if processes <= 1:
        yield from (call_window(job, window) for chunk in chunks for window in chunk)
        return
    # Forked workers inherit the kernels and the libraries that are already loaded.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _start_worker, (job,))
    try:
        pending: deque[Future[list[WindowRecords]]] = deque()
        for chunk in chunks:
            pending.append(pool.submit(_call_chunk, chunk))
            if len(pending) > _AHEAD * processes:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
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
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed outright cannot stop its workers."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _call_chunk(chunk: list[Window]) -> list[WindowRecords]:
    return [call_window(_job, window) for window in chunk]
