"""Simulated samples. They supply the repeats and the kinds of variant that little real data lacks."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.regions import Regions
from delune.genome.sequence import decode, encode
from delune.training.error_profile import SHORTER, SLIP_RATE, ErrorProfile
from delune.training.mapping import MadeRead, mapped_sample
from delune.training.mutation import random_variants, repeat_tracts
from delune.training.sequencer import Template, sequence_read
from delune.training.truth import Sample
from delune.variants.spelling import Edit, apply_edits

CONTIG_SIZE = 40_000
_PIECE = 20_000
_MAX_PIECES = 1000
_REPEAT_FLANK = 70
_MAX_READ = 15_000
_DEPTHS = [8, 12, 16, 20, 25, 30, 30, 35, 40, 50, 60, 100, 250]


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
    """A diploid sample with a depth and error rates of its own, as if from another run or basecaller."""
    depth = float(rng.choice(_DEPTHS))
    reference = reference[: int(CONTIG_SIZE * 60 / depth)]  # Deep samples are shorter, to cost no more than others.
    variants = random_variants(reference, rng)
    haplotypes = [[edit for variant in variants for edit in variant.haplotypes[side]] for side in (0, 1)]
    reads = list(simulate_reads(reference, haplotypes, profile, depth, rng))
    if rng.random() < 0.06:  # Some amplicons are read on one strand only.
        reads = [read for read in reads if not read.reverse]
    return mapped_sample(folder, reference, reads, platform, variants, [(0, len(reference))])


def simulate_reads(
    reference: str, haplotypes: Sequence[Sequence[Edit]], profile: ErrorProfile, depth: float, rng: np.random.Generator
) -> Iterator[MadeRead]:
    scale = float(np.exp(rng.normal(-0.1, 0.4)))
    slippage = profile.slippage.copy()
    slippage[:, SLIP_RATE, :2] += rng.normal([np.log(scale), 0], [0.35, 0.3])
    slippage[:, SHORTER, :2] += rng.normal([-0.2, 0], [0.45, 0.5])
    profile = profile._replace(slippage=slippage)
    biases = _slip_biases(len(reference), rng), _hot_spots(len(reference), profile, rng)
    # Amplification and mapping favour one haplotype more than chance does.
    for side, (edits, share) in enumerate(zip(haplotypes, rng.dirichlet([40] * len(haplotypes)))):
        yield from _reads(f"h{side}", _template(reference, edits, *biases, scale), profile, depth * share, rng)
    if rng.random() < 0.08:
        # Reads of a paralogue that the reference lacks: a minority that shares differences, often mapped with doubt.
        start = int(rng.integers(len(reference)))
        piece = reference[start : start + (int(rng.integers(300, 600 if profile.paired else 3000)))]
        places = np.unique(rng.integers(len(piece), size=len(piece) // int(rng.integers(20, 120)))).tolist()
        edits = [Edit(at, at + 1, "ACGT"[rng.integers(4)]) for at in places]
        template = _template(piece, edits, biases[0][start:], biases[1][start:], scale)
        ceiling = int(rng.choice([15, 30, 60]))
        for read in _reads("p", template, profile, depth * rng.uniform(0.05, 0.2), rng):
            yield read._replace(max_mapping_quality=int(rng.integers(5, ceiling + 1)) if ceiling < 60 else 60)


def _slip_biases(size: int, rng: np.random.Generator) -> np.ndarray:
    """Each repeat's own bias, and each strand's at each repeat."""
    return rng.normal(0, [0.4, 0.5], (size, 1, 2)) + rng.normal(0, [0.35, 0.5], (size, 2, 2))


def _hot_spots(size: int, profile: ErrorProfile, rng: np.random.Generator) -> np.ndarray:
    spots = np.zeros((size, 4))
    if len(profile.hot_spots):
        at = rng.integers(size, size=rng.poisson(size * profile.hot_spot_rate * rng.uniform(0.3, 1.5)))
        spots[at, :3] = profile.hot_spots[rng.integers(len(profile.hot_spots), size=len(at))]
        spots[at, 3] = rng.random(len(at))
    # A genome has worse spots than any small sample shows, such as modified bases, which one strand misreads.
    at = rng.integers(size, size=rng.poisson(size * (2e-5 + profile.hot_spot_rate / 30)))
    spots[at, 1:3] = rng.permuted(rng.uniform([0.3, 0], [0.9, 0.06], (len(at), 2)), axis=1)
    spots[at, 0], spots[at, 3] = 0, rng.random(len(at))
    return spots


def _template(
    reference: str, edits: Sequence[Edit], slip_bias: np.ndarray, hot_spots: np.ndarray, scale: float
) -> Template:
    bases = encode(apply_edits(reference, 0, len(reference), edits))
    copies = np.ones(len(reference), np.int64)
    for start, end, new in edits:
        if end - start != len(new):
            copies[start:end] = 0
            copies[start - 1] += len(new)
    origins = np.repeat(np.arange(len(reference)), copies)  # Biases belong to the locus, so haplotypes share them.
    start, end, period = repeat_tracts(bases).T
    tracts = np.zeros((len(bases), 2), np.int64)
    tracts[start] = np.column_stack([end - start, period])
    spots = hot_spots[origins] * (np.diff(origins, prepend=-1) > 0)[:, None]
    return Template(bases, tracts, slip_bias[np.roll(origins, 1)], spots, scale)


def _reads(
    prefix: str, template: Template, profile: ErrorProfile, depth: float, rng: np.random.Generator
) -> Iterator[MadeRead]:
    size, lengths = len(template.bases), np.diff(profile.traces.offsets).clip(max=_MAX_READ)
    by_strand = [np.flatnonzero(profile.trace_strands == strand) for strand in (0, 1)]
    doubtful = rng.choice([0.005, 0.02, 0.3])  # Low mapping quality alone does not make a read wrong.
    mean_fragment = rng.choice([170, 280, 400, 400, 500])
    reach = 700 if profile.paired else _MAX_READ
    for number in range(rng.poisson(depth * (size + reach) / lengths.mean() / (1 + profile.paired))):
        start = int(rng.integers(-reach, size))
        if profile.paired:
            first, second = (traces[rng.integers(len(traces))] for traces in by_strand)
            fragment = int(np.clip(rng.normal(mean_fragment, mean_fragment / 4), lengths[second], reach))
            mates = [(start, first), (start + fragment - lengths[second], second)]
        else:
            mates = [(start, rng.integers(len(lengths)))]
        ceiling = int(rng.integers(5, 60)) if rng.random() < doubtful else 60
        for start, trace in mates:
            start, end = max(0, start), min(size, start + lengths[trace])
            if end - start >= 40:
                bases, qualities = sequence_read(template, profile, start, end, trace, rng)
                yield MadeRead(
                    f"{prefix}_{number}", decode(bases), decode(qualities), bool(profile.trace_strands[trace]), ceiling
                )
