"""The real reads that a model is trained from."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from delune.benchmark.strata import intersect
from delune.calling.inputs import check_regions, checked_alignments, contigs_with_reads
from delune.errors import DeluneError
from delune.files import require_file
from delune.genome.reference import indexed_reference
from delune.genome.regions import Regions, read_bed
from delune.genome.windows import Window
from delune.models.folder import Model
from delune.training.survey import Survey, survey
from delune.training.truth import Sample, read_truth

MAX_REAL_BASES = 1_000_000  # from one source: its reads stay in memory
_STRETCH = 100_000
_MIN_REAL_BASES = 5_000


@dataclass(frozen=True)
class Source:
    bam: Path
    ref: Path
    truth: Path | None = None
    confident: Path | None = None  # where the truth is complete
    regions: Regions | None = None  # nothing outside them is learnt from


def survey_source(source: Source, model: Model, work: Path, rng: np.random.Generator) -> list[Survey]:
    """Check a source, and survey stretches of it, drawn at random, up to MAX_REAL_BASES."""
    work.mkdir(parents=True)
    reference = indexed_reference(source.ref, work)
    alignments = checked_alignments(source.bam, None, reference)
    contigs = contigs_with_reads(alignments, reference, None)
    usable = Regions.of((contig, 0, reference.lengths[contig]) for contig in contigs)
    if source.confident is not None:
        require_file(source.confident, "--confident")
        confident = read_bed(source.confident)
        check_regions(source.confident, confident, reference)
        usable = _common(usable, confident)
    usable = _common(usable, source.regions or usable)
    variants = {}
    if source.truth is not None:
        require_file(source.truth, "--truth")
        variants = read_truth(source.truth, reference, usable)
        if not any(variants.values()):
            raise DeluneError(f"{source.truth}: has no variant in the confident regions with reads. Check its contigs.")
    sample = Sample(alignments, reference, [], variants, usable)
    windows = list(_stretches(usable))
    surveys, bases = [], 0
    for index in rng.permutation(len(windows)):
        if bases < MAX_REAL_BASES and any(True for _ in alignments.fetch(windows[index])):
            seen = survey(sample, windows[index], model, source.truth is not None)
            surveys += [seen] if seen.plain.any() else []
            bases += int(seen.known.sum())
    if bases < _MIN_REAL_BASES:
        raise DeluneError(
            f"{source.bam}: only {bases:,} bases are deep enough to learn from. Give at least {_MIN_REAL_BASES:,}."
        )
    return surveys


def _common(first: Regions, second: Regions) -> Regions:
    both = (contig for contig in first.intervals if contig in second.intervals)
    shared = {contig: intersect(first.intervals[contig], second.intervals[contig]) for contig in both}
    return Regions({contig: intervals for contig, intervals in shared.items() if len(intervals)})


def _stretches(regions: Regions) -> Iterator[Window]:
    for contig, intervals in regions.intervals.items():
        for start in range(intervals[0, 0], intervals[-1, 1], _STRETCH):
            inside = regions.within(contig, start, start + _STRETCH)
            if len(inside):
                yield Window(contig, int(inside[0, 0]), int(inside[-1, 1]))
