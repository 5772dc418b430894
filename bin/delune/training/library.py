"""A made-up sequencing run: how it differs from the real one, its biases along the reference, and its reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASE_INDEX, decode, encode
from delune.reads.batch import NO_QUALITY, QUALITY_OFFSET
from delune.training.error_profile import MAX_READ, SHORTER, SLIP_RATE, UNSCORED, ErrorProfile
from delune.training.mapping import MadeRead
from delune.training.mutation import repeat_tracts
from delune.training.sequencer import Template, sequence_read
from delune.variants.spelling import Edit, apply_edits

_MAX_FRAGMENT = 700
_MIN_READ = 40
_WHICH = np.array([0.1, 0.6, 0.25, 0.9])  # For the XOR of two bases' indices, what makes the sequencer read the second.


class Run(NamedTuple):
    """The defaults are a run like the profile's own."""

    profile: ErrorProfile
    error_scale: float = 1
    hot_spot_scale: float = 1
    quality_slope: float = 1
    quality_shift: float = 0
    scored_only: bool = False  # whether to leave out the profile's reads that have no qualities
    fragment: float = 400  # the mean, for paired reads
    doubtful: float = 0  # the share of molecules with a low mapping quality, which alone does not make a read wrong
    chimeric: float = 0  # the share of long reads' ends that go on elsewhere
    amplicon: int = 0  # the length of the tiles whose ends all reads share, if any


class Biases(NamedTuple):
    """What all reads share at each position of the reference. The arrays are as in `Template`."""

    slippage: np.ndarray
    hot_spots: np.ndarray


def another_run(profile: ErrorProfile, rng: np.random.Generator) -> Run:
    """As if from another instrument, or from a better or a worse basecaller."""
    scale = float(np.exp(rng.normal(-0.15, 0.45)))
    slippage = profile.slippage.copy()
    slippage[:, SLIP_RATE, :2] += rng.normal([np.log(scale), 0], [0.35, 0.3])
    slippage[:, SHORTER, :2] += rng.normal([-0.05, 0.1], [0.35, 0.45])
    even = np.array([1, 0.5])
    return Run(
        profile._replace(slippage=slippage, substitutions=even + (profile.substitutions - even) * rng.uniform(0.3, 1)),
        error_scale=scale,
        hot_spot_scale=min(scale, 1) * rng.uniform(0.6, 2),
        quality_slope=rng.normal(1, 0.1),
        quality_shift=rng.normal(0, 1) - 10 * np.log10(scale) * rng.random(),  # Some basecallers know their worth.
        scored_only=rng.random() < 0.7,
        fragment=rng.choice([170, 280, 400, 400, 500]),
        doubtful=rng.choice([0.005, 0.02, 0.3]),
        chimeric=rng.choice([0.01, 0.05, 0.3]),
    )


def random_biases(reference: str, run: Run, rng: np.random.Generator) -> Biases:
    size, profile, spots = len(reference), run.profile, np.zeros((len(reference), 4))
    if len(profile.hot_spots):
        # A real spot is copied only onto its own base, which a quarter of the draws find.
        at = rng.integers(size, size=rng.poisson(4 * size * profile.hot_spot_rate * run.hot_spot_scale))
        drawn = profile.hot_spots[rng.integers(len(profile.hot_spots), size=len(at))]
        own, wrong = drawn[:, 3:].astype(np.int64).T
        fits = own == BASE_INDEX[encode(reference)[at]]
        spots[at[fits]] = np.column_stack([drawn[:, :3], _WHICH[own ^ wrong]])[fits]
    # A genome has worse spots than any small sample shows, such as modified bases, which one strand misreads.
    at = rng.integers(size, size=rng.poisson(size * (2e-5 + min(profile.hot_spot_rate, 0.015) / 30)))
    spots[at, 1:3] = rng.permuted(rng.uniform([0.3, 0], [0.9, 0.06], (len(at), 2)), axis=1)
    spots[at, 0], spots[at, 3] = 0, rng.random(len(at))
    # Each repeat has a bias of its own, and each strand another there.
    return Biases(rng.normal(0, 0.4, (size, 1, 2)) + rng.normal(0, 0.35, (size, 2, 2)), spots)


def template_of(reference: str, edits: Sequence[Edit], biases: Biases, run: Run) -> Template:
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
    spots = biases.hot_spots[origins] * (np.diff(origins, prepend=-1) > 0)[:, None]
    return Template(bases, tracts, biases.slippage[np.roll(origins, 1)], spots, float(run.error_scale))


def reads_of(prefix: str, template: Template, run: Run, depth: float, rng: np.random.Generator) -> Iterator[MadeRead]:
    profile, reported = run.profile, _reported_qualities(run)
    for number, parts in enumerate(_molecules(len(template.bases), run, depth, rng)):
        ceiling = int(rng.integers(5, 60)) if rng.random() < run.doubtful else 60
        for start, end, trace in parts:
            start, end = max(0, start), min(len(template.bases), end)
            if end - start >= _MIN_READ:
                bases, qualities = sequence_read(template, profile, start, end, trace, rng)
                clips = (0, 0) if profile.paired else (_clip(run, rng), _clip(run, rng))
                reverse = bool(profile.trace_strands[trace])
                yield MadeRead(
                    f"{prefix}_{number}", decode(bases), decode(reported[qualities]), reverse, ceiling, clips
                )


def _reported_qualities(run: Run) -> np.ndarray:
    """The letter that the basecaller writes for each letter of a trace."""
    letters = np.arange(256)
    scores = ((letters - QUALITY_OFFSET - 10) * run.quality_slope + 10 + run.quality_shift).round().clip(1, 93)
    return np.where(letters >= UNSCORED, NO_QUALITY, scores + QUALITY_OFFSET).astype(np.uint8)


def _clip(run: Run, rng: np.random.Generator) -> int:
    return int(rng.exponential(4000)) if rng.random() < run.chimeric else 0


def _molecules(size: int, run: Run, depth: float, rng: np.random.Generator) -> Iterator[list[tuple[int, int, int]]]:
    """The start, end and trace of each molecule's reads."""
    profile = run.profile
    lengths, scored = np.diff(profile.traces.offsets), profile.traces.values[profile.traces.offsets[:-1]] < UNSCORED
    usable = scored if run.scored_only and scored.any() else np.ones_like(scored)
    traces = np.flatnonzero(usable)
    by_strand = [np.flatnonzero(usable & (profile.trace_strands == strand)) for strand in (0, 1)]
    by_strand = [own if len(own) else traces for own in by_strand]
    reach = 0 if run.amplicon else _MAX_FRAGMENT if profile.paired else MAX_READ
    bases = 2 * lengths[traces].mean() if profile.paired else run.amplicon or lengths[traces].mean()
    for _ in range(rng.poisson(depth * (size + reach) / bases)):
        start = int(rng.integers(-reach, size))
        start -= start % run.amplicon if run.amplicon else 0
        if profile.paired:
            first, second = (own[rng.integers(len(own))] for own in by_strand)
            fragment = run.amplicon or rng.normal(run.fragment, run.fragment / 4)
            end = start + int(min(max(fragment, lengths[second]), _MAX_FRAGMENT))
            yield [(start, start + lengths[first], first), (end - lengths[second], end, second)]
        else:
            trace = traces[rng.integers(len(traces))]
            yield [(start, start + (run.amplicon or lengths[trace]), trace)]
