"""Simulated samples. They supply the repeats and the kinds of variant that little real data lacks."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.regions import Regions
from delune.genome.sequence import BASES, encode
from delune.training.error_profile import ErrorProfile
from delune.training.library import Run, another_run, random_biases, reads_of, template_of
from delune.training.mapping import MadeRead, mapped_sample
from delune.training.mutation import random_variants, repeat_tracts
from delune.training.truth import Sample
from delune.variants.spelling import Edit

CONTIG_SIZE = 40_000
_PIECE = 20_000
_MAX_PIECES = 1000
_REPEAT_FLANK = 70
_DEPTHS = [4, 8, 12, 16, 20, 25, 30, 30, 35, 40, 40, 50, 70, 120, 250, 1000]


def sequenced_regions(genome: Reference, rng: np.random.Generator) -> Regions:
    """Stretches drawn at random, leaving out those that are all N, as most of a masked reference is."""
    tiles = [
        (name, start, min(size, start + _PIECE))
        for name, size in genome.lengths.items()
        for start in range(0, size, _PIECE)
    ]
    sequenced = (tiles[index] for index in rng.permutation(len(tiles)) if genome.fetch(*tiles[index]).strip("N"))
    regions = Regions.of(islice(sequenced, _MAX_PIECES))
    if not regions.intervals:
        raise DeluneError(f"{genome.path.name}: has no bases but N. Give --genome a reference to simulate on.")
    return regions


def random_contig(genome: Reference, regions: Regions, rng: np.random.Generator) -> str:
    """Ordinary sequence, or as often the surroundings of long repeats laid end to end: those are the hard sites."""
    spans = [(contig, start, end) for contig, pairs in regions.intervals.items() for start, end in pairs.tolist()]
    sizes = np.array([end - start for _, start, end in spans])
    repeats_only = rng.random() < 0.5
    pieces: dict[str, None] = {}
    for _ in range(200):
        contig, start, end = spans[rng.choice(len(spans), p=sizes / sizes.sum())]
        start = int(rng.integers(start, max(start + 1, end - _PIECE)))
        piece = genome.fetch(contig, start, min(end, start + _PIECE)).replace("N", "")
        pieces.update(dict.fromkeys(_around_long_repeats(piece) if repeats_only else [piece]))
        if sum(map(len, pieces)) >= CONTIG_SIZE:
            break
    if not any(pieces) and not repeats_only:
        raise DeluneError(f"{genome.path}: has almost no bases but N. Give --genome a reference to simulate on.")
    return "".join(pieces)[:CONTIG_SIZE] or random_contig(genome, regions, rng)


def _around_long_repeats(piece: str) -> Iterator[str]:
    done = 0
    for start, end, period in repeat_tracts(encode(piece)).tolist():
        if end - start >= (8 if period == 1 else 14):
            yield piece[max(done, start - _REPEAT_FLANK) : end + _REPEAT_FLANK]
            done = end + _REPEAT_FLANK


def simulate(folder: Path, reference: str, profile: ErrorProfile, platform: str, rng: np.random.Generator) -> Sample:
    """A sample with a depth, a library and error rates of its own."""
    depth, run = float(rng.choice(_DEPTHS)), another_run(profile, rng)
    reference = reference[: int(CONTIG_SIZE * 50 / depth)]  # Deep samples are shorter, to cost no more than others.
    if rng.random() < (0.3 if depth > 100 else 0.03):
        run = run._replace(amplicon=int(rng.choice([180, 250] if profile.paired else [400, 1200, 3000])))
    variants = random_variants(reference, rng)
    haplotypes = [[edit for variant in variants for edit in variant.haplotypes[side]] for side in (0, 1)]
    reads = list(simulate_reads(reference, haplotypes, profile, depth, rng, run))
    reads += _mismapped_reads(reference, run, depth, rng)
    if rng.random() < 0.15:  # A few reads are another sample's, by contamination or by a misread barcode.
        foreign = [edit for variant in random_variants(reference, rng)[::3] for edit in variant.haplotypes[0]]
        template = template_of(reference, foreign, random_biases(reference, run, rng), run)
        reads += reads_of("c", template, run, depth * rng.uniform(0.005, 0.05), rng)
    if rng.random() < (0.3 if run.amplicon else 0.03):  # Some libraries are read on one strand only.
        reads = [read for read in reads if not read.reverse]
    return mapped_sample(folder, reference, reads, platform, variants, [(0, len(reference))])


def simulate_reads(
    reference: str,
    haplotypes: Sequence[Sequence[Edit]],
    profile: ErrorProfile,
    depth: float,
    rng: np.random.Generator,
    run: Run | None = None,
) -> Iterator[MadeRead]:
    """By default the run is like the profile's own."""
    run = run or Run(profile)
    biases = random_biases(reference, run, rng)
    # Amplification and mapping favour one haplotype more than chance does.
    for side, (edits, share) in enumerate(zip(haplotypes, rng.dirichlet([40] * len(haplotypes)))):
        yield from reads_of(f"h{side}", template_of(reference, edits, biases, run), run, depth * share, rng)


def _mismapped_reads(reference: str, run: Run, depth: float, rng: np.random.Generator) -> Iterator[MadeRead]:
    """Reads of copies that the reference lacks: a minority that shares differences."""
    paired = run.profile.paired
    if rng.random() < 0.08:  # A paralogue, often mapped with doubt.
        length, spacing = int(rng.integers(300, 600 if paired else 3000)), int(rng.integers(20, 120))
        ceiling = int(rng.choice([15, 30, 60]))
        for read in _copy_reads("p", reference, length, spacing, run, depth * rng.uniform(0.05, 0.2), rng):
            yield read._replace(max_mapping_quality=int(rng.integers(5, ceiling + 1)) if ceiling < 60 else 60)
    if not paired and rng.random() < 0.25:  # A short repeat, such as an Alu, in reads that belong elsewhere.
        length, spacing = int(rng.integers(200, 700)), int(rng.integers(10, 40))
        for read in _copy_reads("r", reference, length, spacing, run, min(depth, 40) * rng.uniform(0.05, 0.3), rng):
            yield read._replace(clips=(int(rng.exponential(5000)), int(rng.exponential(5000))))


def _copy_reads(
    prefix: str, reference: str, length: int, spacing: int, run: Run, depth: float, rng: np.random.Generator
) -> Iterator[MadeRead]:
    start = int(rng.integers(len(reference)))
    piece = reference[start : start + length]
    places = np.unique(rng.integers(len(piece), size=len(piece) // spacing)).tolist()
    edits = [Edit(at, at + 1, BASES[rng.integers(4)]) for at in places]
    biases = random_biases(piece, run, rng)
    return reads_of(prefix, template_of(piece, edits, biases, run), run._replace(amplicon=0), depth, rng)
