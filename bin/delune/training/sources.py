"""The real reads that a model is trained from, and the checks that their truth is theirs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from delune.calling.inputs import check_regions, checked_alignments, contigs_with_reads
from delune.errors import DeluneError
from delune.files import require_file
from delune.genome.reference import Reference, indexed_reference
from delune.genome.regions import Regions, read_bed
from delune.genome.windows import WINDOW_SIZE, Window, with_margins
from delune.models.folder import Model
from delune.reads.alignments import Alignments
from delune.reads.alleles import top_alleles
from delune.reads.counts import FORWARD, LENGTH, REVERSE, depths
from delune.training.held_out import common
from delune.training.recipe import Source
from delune.training.survey import MIN_DEPTH, Survey, survey
from delune.training.truth import Sample, edits_of, variants_over
from delune.variants.checking import contig_bases, require_same_reference
from delune.variants.edits import Variants, spans
from delune.variants.reading import read_variants

# A source's surveyed reads stay in memory. The second limit is for reads that are mostly too shallow to be of use.
_MAX_KNOWN_BASES, _MAX_SURVEYED_BASES = 1_000_000, 5_000_000
STRETCH = 100_000
_LEAST_STEP = 2_000
# Two unrelated people share about 60% of their SNPs, and a parent and child under 80%.
_MAX_UNSEEN, _MAX_UNLISTED, _BY_CHANCE = 0.12, 0.3, 3


@dataclass(frozen=True)
class Checked:
    """A source's truth, and the regions in which it has reads and, with a truth set, is confident."""

    source: Source
    variants: dict[str, Variants]
    usable: Regions


@dataclass(frozen=True)
class Opened:
    """`scratch` takes the reference's index, if it has none."""

    source: Source
    scratch: Path

    @cached_property
    def reference(self) -> Reference:
        return indexed_reference(self.source.ref, Path(mkdtemp(dir=self.scratch)))

    @cached_property
    def alignments(self) -> Alignments:
        return checked_alignments(self.source.bam, None, self.reference)

    def sample(self, variants: dict[str, Variants], regions: Regions, window: Window) -> Sample:
        span = with_margins(window, self.reference.lengths[window.contig])
        known = variants_over(variants[span.contig], self.reference, span) if span.contig in variants else []
        confident = Regions({span.contig: regions.within(*window)})
        return Sample(self.alignments, self.reference, [window], {span.contig: known}, confident)

    def survey(self, variants: dict[str, Variants], regions: Regions, window: Window, model: Model) -> Survey:
        return survey(self.sample(variants, regions, window), window, model, self.source.truth is not None)


def check(opened: Opened) -> Checked:
    source, reference = opened.source, opened.reference
    contigs = contigs_with_reads(opened.alignments, reference, None)
    usable = Regions.of(
        span for name in contigs for span in _covered(opened.alignments, Window(name, 0, reference.lengths[name]))
    )
    if source.confident is not None:
        require_file(source.confident, "--confident")
        confident = read_bed(source.confident)
        # A whole genome's truth may be used with a reference of some of its chromosomes.
        shared = {name: found for name, found in confident.intervals.items() if name in reference.lengths}
        check_regions(source.confident, Regions(shared) if shared else confident, reference)
        usable = common(usable, confident)
    if not usable.intervals:
        where = f" in the regions of {source.confident.name}. Give that of this sample" if source.confident else ""
        raise DeluneError(f"{source.bam}: has no aligned reads{where or '. Check it with `samtools idxstats`'}.")
    if source.regions is not None and not common(usable, source.regions).intervals:
        raise DeluneError(f"{source.bam}: has no usable reads in the intervals of --regions. Check their contig names.")
    return Checked(source, _read_truth(source.truth, reference, usable) if source.truth else {}, usable)


def _covered(alignments: Alignments, rest: Window) -> Iterator[Window]:
    """Roughly where a contig has reads. The step grows along a run of them, so that a genome takes few look-ups."""
    run = 0
    while rest.start < rest.end and (read := next(alignments.fetch(rest), None)):
        run *= read.reference_start <= rest.start
        start, step = max(rest.start, read.reference_start), min(max(_LEAST_STEP, run // 8), WINDOW_SIZE)
        yield Window(rest.contig, start, min(start + step, rest.end))
        rest, run = rest._replace(start=start + step), run + step


def _read_truth(path: Path, reference: Reference, usable: Regions) -> dict[str, Variants]:
    require_file(path, "--truth")
    truth = read_variants(path, option="`bcftools view -s`")
    variants = {}
    for contig in usable.intervals:
        if contig in truth.contigs:
            require_same_reference(truth, contig, contig_bases(reference, contig), reference)
            variants[contig] = truth.contigs[contig].variants
    if not count_variants(variants, usable).total():
        raise DeluneError(f"{path}: has no variant in the confident regions with reads. Check its contig names.")
    return variants


def count_variants(variants: dict[str, Variants], regions: Regions) -> Counter[str]:
    return Counter({name: int(regions.contain(name, *spans(found)).sum()) for name, found in variants.items()})


def stretches(regions: Regions, size: int = STRETCH) -> list[Window]:
    windows = []
    for contig, intervals in regions.intervals.items():
        for start in range(intervals[0, 0], intervals[-1, 1], size):
            if len(inside := regions.within(contig, start, start + size)):
                windows.append(Window(contig, int(inside[0, 0]), int(inside[-1, 1])))
    return windows


def survey_source(
    opened: Opened, variants: dict[str, Variants], regions: Regions, model: Model, rng: np.random.Generator
) -> list[Survey]:
    """Stretches of `regions`, drawn at random."""
    windows, surveys, known, surveyed = stretches(regions), [], 0, 0
    for index in rng.permutation(len(windows)):
        if known < _MAX_KNOWN_BASES and surveyed < _MAX_SURVEYED_BASES:
            seen = opened.survey(variants, regions, windows[index], model)
            surveys += [seen] if seen.plain.any() else []
            known, surveyed = known + int(seen.known.sum()), surveyed + len(seen.known)
    return surveys


def require_same_sample(source: Source, surveys: Sequence[Survey]) -> None:
    """The reads must show the true SNPs, and the truth must list the SNPs that nearly all reads show."""
    true = unseen = plain = unlisted = 0
    for seen in surveys:
        edits = edits_of(seen.sample.variants[seen.window.contig])
        snps = np.unique([e.start - seen.origin for e in edits if e.end - e.start == len(e.bases)]).astype(np.int64)
        shares = _snp_shares(seen, snps)[1]
        true, unseen = true + len(shares), unseen + int((shares < 0.1).sum())
        positions, shares = _snp_shares(seen, seen.pileup.candidates)
        plain, unlisted = plain + int((shares > 0.8).sum()), unlisted + int(seen.plain[positions[shares > 0.8]].sum())
    if unseen > _MAX_UNSEEN * true + _BY_CHANCE:
        cause = f"the reads lack {unseen:,} of {true:,} true SNPs"
    elif unlisted > _MAX_UNLISTED * plain + _BY_CHANCE:
        cause = f"it lacks {unlisted:,} of {plain:,} SNPs that nearly all reads show"
    else:
        return
    raise DeluneError(
        f"{source.truth}: is not the truth of {source.bam.name}: {cause}. "
        "Give this sample's own truth and confident regions, or train without --truth."
    )


def _snp_shares(seen: Survey, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions that are known and deep enough, and the share of their commonest SNP."""
    counts = seen.pileup.counts
    positions = positions[seen.known[positions] & (depths(counts, positions) >= MIN_DEPTH)]
    top = top_alleles(counts, positions)
    reads = ((top[..., FORWARD] + top[..., REVERSE]) * (top[..., LENGTH] == 0)).max(axis=1, initial=0)
    return positions, reads / depths(counts, positions)
