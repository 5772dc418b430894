"""The kernel that reads a haplotype with errors."""

from typing import NamedTuple

import numpy as np

from delune.genome.sequence import BASE_INDEX, BASE_LETTER
from delune.kernel import kernel
from delune.ragged import row
from delune.reads.batch import DELETION, INSERTION
from delune.training.error_profile import (
    BURST,
    FURTHER,
    SHORTER,
    SLIP_RATE,
    SUBSTITUTION,
    UNSCORED,
    ErrorProfile,
    slip_terms,
    snippet_class,
)


class Template(NamedTuple):
    """A haplotype, and for each of its positions the biases that all reads share there."""

    bases: np.ndarray
    tracts: np.ndarray  # (position, 2): the length and period of a repeat that starts here, else zeros
    slip_bias: np.ndarray  # (position, strand, 2): added to the log odds of SLIP_RATE and SHORTER
    hot_spots: np.ndarray  # (position, 4): the kind, the rate on each strand, and `which` for `_wrong_base`
    error_scale: float


@kernel
def sequence_read(
    template: Template, profile: ErrorProfile, start: int, end: int, trace: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The bases and qualities of a read from `start` to `end`, with the strand and qualities of a real one."""
    source, tracts, hot_spots, scale = template.bases, template.tracts, template.hot_spots, template.error_scale
    rates, burst_rates = profile.rates * scale, profile.burst_rates * min(scale, 1) ** 0.5
    substitutions = profile.substitutions
    real, strand = row(profile.traces, trace), profile.trace_strands[trace]
    bases, qualities = np.empty(2 * (end - start) + 800, np.uint8), np.empty(2 * (end - start) + 800, np.uint8)
    position, used, tract_end, calm_from = start, 0, 0, 0
    while position < end and used < len(bases) - 700:
        quality = real[(position - start) % len(real)]
        if tracts[position, 0]:
            length, period = tracts[position, 0], tracts[position, 1]
            size = length + period * _slip(template, profile, position, strand, rng)
            group = snippet_class(length, period, strand, size != length)
            first, last = profile.first_snippet[group], profile.first_snippet[group + 1]
            snippet = row(profile.snippets, rng.integers(first, last)) if first < last else real[:0]
            own = len(snippet) == 0 or (size == length and (length < 6 or period > 1)) or quality >= UNSCORED
            for step in range(min(size, end - position)):
                bases[used] = source[position + step % period]
                qualities[used] = (
                    real[(position - start + step) % len(real)] if own else snippet[_stretch(step, size, len(snippet))]
                )
                which = rng.random() * (1 if own else 2)
                if which < rates[qualities[used], SUBSTITUTION]:
                    bases[used] = _wrong_base(bases[used], rng.random())
                elif period > 1:
                    # Besides whole units, a repeat gains and loses single bases as any sequence does.
                    which = rng.random()
                    if which < rates[qualities[used], DELETION]:
                        continue
                    if which < rates[qualities[used], DELETION] + rates[qualities[used], INSERTION]:
                        bases[used + 1], qualities[used + 1] = bases[used], qualities[used]
                        used += 1
                used += 1
            position = tract_end = position + length
            continue
        kind, which = -1, rng.random()
        if hot_spots[position, 1 + strand] > which:
            kind, which = int(hot_spots[position, 0]), hot_spots[position, 3]
            if quality < UNSCORED and rng.random() < 0.85:
                quality = profile.error_qualities[rng.integers(0, len(profile.error_qualities))]
        else:
            met = BASE_INDEX[source[position]] & 3 ^ 3 * strand
            for error in range(3):
                rate = burst_rates[quality, error] if position < calm_from else rates[quality, error]
                which -= rate * substitutions[met, 0] if error == SUBSTITUTION else rate
                if which < 0:
                    kind, which = error, rng.random()
                    if error == SUBSTITUTION:
                        which = which / 2 + (rng.random() >= substitutions[met, 1]) / 2
                    break
        if kind == DELETION and position != tract_end:
            position += 1
            while position < end and rng.random() < profile.longer[DELETION]:
                position += 1
            if position >= end or tracts[position, 0]:
                continue
        for step in range(20 * (kind == INSERTION)):
            repeats = step == 0 and which < 0.5
            bases[used] = (
                source[position] if repeats else _wrong_base(source[position], rng.random() if step else 2 * which - 1)
            )
            qualities[used] = quality
            used += 1
            if rng.random() >= profile.longer[INSERTION]:
                break
        calm_from = position + 1 + BURST if kind >= 0 else calm_from
        bases[used] = _wrong_base(source[position], which) if kind == SUBSTITUTION else source[position]
        qualities[used] = quality
        used, position = used + 1, position + 1
    return bases[:used], qualities[:used]


@kernel
def _slip(template: Template, profile: ErrorProfile, position: int, strand: int, rng: np.random.Generator) -> int:
    """The units by which one read misjudges the repeat at `position`."""
    length, period = template.tracts[position, 0], template.tracts[position, 1]
    curves, terms = profile.slippage[min(period, 3) - 1], slip_terms(length, period, template.bases[position], strand)
    if rng.random() > min(0.88, _chance(curves, SLIP_RATE, terms, template.slip_bias[position, strand, SLIP_RATE])):
        return 0
    further = min(0.68, _chance(curves, FURTHER, terms, template.slip_bias[position, strand, SLIP_RATE] / 2))
    units = 1
    while units < min(12, length // period - 1) and rng.random() < further:
        units += 1
    return (
        -units
        if rng.random() < _chance(curves, SHORTER, terms, template.slip_bias[position, strand, SHORTER])
        else units
    )


@kernel
def _chance(curves: np.ndarray, kind: int, terms: tuple[float, float, float, float], bias: float) -> float:
    for term in range(len(terms)):
        bias += curves[kind, term] * terms[term]
    return 1 / (1 + np.exp(-bias))


@kernel
def _stretch(step: int, size: int, available: int) -> int:
    """Which of a snippet's qualities goes at `step`. The ends, which say most, stay the ends and are not repeated."""
    if step == 0 or step == size - 1:
        return 0 if step == 0 else available - 1
    return 1 + (step - 1) * (available - 2) // (size - 2)


@kernel
def _wrong_base(letter: int, which: float) -> int:
    """`which` is uniform from 0 to 1. Half of the errors are transitions."""
    return BASE_LETTER[(BASE_INDEX[letter] & 3) ^ (2 if which < 0.5 else 1 if which < 0.75 else 3)]
