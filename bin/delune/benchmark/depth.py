"""The reads' depth, estimated from a sample of the genome, and jobs that are subsampled to a lower one."""

import json
import logging
import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from delune.benchmark.findings import DEPTH
from delune.benchmark.strata import intersect
from delune.calling.plan import Job, subsampled
from delune.files import require_file
from delune.genome.regions import Regions, overlapping, read_bed
from delune.genome.windows import Window
from delune.reads.alignments import SpanReads

log = logging.getLogger(__name__)

_TILE = 20_000
# Sampling stops when it has both. Many tiles average out long reads, and many bases find a panel's targets.
_ENOUGH_TILES, _ENOUGH_BASES = 200, 50_000_000
_OFF_TARGET = 0.2


def estimate_depth(job: Job, confident: Regions | None) -> float:
    """The mean number of usable molecules over the covered bases that are called and scored.

    Without regions to say where the targets are, a base is off target if it has less than a fifth of the depth at
    which the median sequenced base lies.
    """
    tiles: list[np.ndarray] = []
    bases = 0
    for contig, targets in _shuffled_tiles(job, confident):
        if len(depths := _covered_depths(job, contig, targets)):
            tiles.append(depths)
            bases += int(depths.sum())
        if len(tiles) >= _ENOUGH_TILES and bases >= _ENOUGH_BASES:
            break
    if not tiles:
        return 0.0
    positions = np.bincount(np.concatenate(tiles))
    sequenced = positions * np.arange(len(positions))
    least = 0 if job.plan.regions else int(np.ceil(_OFF_TARGET * np.searchsorted(sequenced.cumsum(), bases / 2)))
    return float(sequenced[least:].sum() / positions[least:].sum())


def _shuffled_tiles(job: Job, confident: Regions | None) -> Iterator[tuple[str, np.ndarray]]:
    """Each tile's contig and target intervals, in an order that is the same in every run."""

    @cache
    def has_reads(window: Window) -> bool:
        return any(True for _ in job.alignments.fetch(window))

    tiles = [(window, start) for window in job.plan.windows for start in range(window.start, window.end, _TILE)]
    random.Random(0).shuffle(tiles)
    for window, start in tiles:
        if has_reads(window):
            end = min(start + _TILE, window.end)
            targets = np.array([[start, end]])
            for regions in filter(None, (confident, job.plan.regions)):
                targets = intersect(targets, regions.within(window.contig, start, end))
            if len(targets):
                yield window.contig, targets


def _covered_depths(job: Job, contig: str, targets: np.ndarray) -> np.ndarray:
    span = Window(contig, int(targets[0, 0]), int(targets[-1, 1]))
    positions = np.arange(span.start, span.end)
    steps = np.zeros(len(positions) + 1, np.int64)
    for reads in SpanReads(job.alignments, span, job.model.read_filter):
        for edges, step in ((np.minimum(reads.begins, reads.ends), 1), (reads.ends, -1)):
            np.add.at(steps, edges.clip(0, len(positions)), step)
    depths = steps[:-1].cumsum()
    return depths[(depths > 0) & overlapping(targets, positions, positions + 1)]


def at_depth(job: Job, wanted: float, available: float, record: Path) -> Job | None:
    """The job at a lower depth, or None if the reads fall short of it. Either way, `record` tells the report."""
    record.write_text(json.dumps({"wanted": wanted, "available": available}) + "\n", encoding="utf-8")
    if wanted > available:
        log.warning(f"warning: {wanted:g}x is not called, because the reads have only {available:.1f}x.")
        return None
    return subsampled(job, wanted / available)


def plan_depth(job: Job, confident: Path | None, wanted: float, folder: Path) -> Job | None:
    """One depth, for the pipeline. Its record is written in `folder`."""
    if confident is not None:
        require_file(confident, "--confident")
    available = estimate_depth(job, read_bed(confident) if confident else None)
    return at_depth(job, wanted, available, folder / f"{wanted:g}x.{DEPTH}")
