"""Random variants, as common in each kind of sequence as they are in people, but ENRICHMENT times over."""

import numpy as np

from delune.genome.sequence import BASES, encode, repeat_tract
from delune.kernel import kernel
from delune.training.truth import TrueVariant, left_aligned, true_variant
from delune.variants.spelling import Edit

ENRICHMENT = 2.5  # Examples of variants are weighted down by as much, so that probabilities stay calibrated.
_SNP_RATE, _INDEL_RATE, _PATCH_RATE = 1 / 1000, 1 / 10_000, 1 / 10_000
# For periods 1, 2 and more: a repeat's lengths, and the odds there that a person's differs from the reference.
# Counted in GIAB's HG002 benchmark over the first 4.9 Mb of chr20.
_SLIPPAGE_ODDS: list[tuple[list[float], list[float]]] = [
    ([4, 6.5, 8.5, 10.5, 13, 17, 24], [0.0015, 0.008, 0.05, 0.19, 0.37, 0.8, 1.3]),
    ([8, 10.5, 13, 17, 24, 35], [0.005, 0.03, 0.07, 0.35, 1, 3]),
    ([9, 17, 24, 40], [0.006, 0.03, 0.11, 1]),
]
_TRANSITIONS = dict(zip("ACGT", "GTAC"))


@kernel
def repeat_tracts(bases: np.ndarray) -> np.ndarray:
    """(n, 3): the start, end and period of disjoint repeats, long enough for polymerases and basecallers to slip in."""
    tracts = np.empty((len(bases) // 4, 3), np.int64)
    used, position, free = 0, 1, 1
    while position < len(bases):
        start, end, period = repeat_tract(bases, position)
        start = max(start, free)
        if end - start >= (4 if period == 1 else max(8, 3 * period)) and end < len(bases):
            tracts[used] = (start, end, period)
            used, free = used + 1, end + 1
        position = max(position + 1, free)
    return tracts[:used]


def random_variants(reference: str, rng: np.random.Generator) -> list[TrueVariant]:
    """Sorted variants that do not overlap. The density and the heterozygous share differ from call to call."""
    density = ENRICHMENT * rng.choice([0.15, 0.5, 1, 1, 1.5, 3])
    heterozygous = rng.choice([0, 0.4, 0.6, 0.6, 0.6, 0.7, 0.7, 0.8])  # 0 is a haploid or an inbred sample.
    size = len(reference)
    snps = rng.integers(0, size, rng.poisson(size * density * _SNP_RATE)).tolist()
    indels = rng.integers(1, size, rng.poisson(size * ENRICHMENT * _INDEL_RATE)).tolist()
    snps += [at + int(rng.geometric(0.2)) for at in snps + 3 * indels if rng.random() < 0.06]
    # Gene conversion and old haplotypes, as in the MHC, leave dense SNPs that all have one genotype.
    linked: dict[int, tuple[bool, bool]] = {}
    for start in rng.integers(size, size=rng.poisson(size * _PATCH_RATE)).tolist():
        length, carriers = int(np.exp(rng.uniform(np.log(30), np.log(1500)))), _carriers(heterozygous, rng)
        places = rng.integers(start, start + length, 2 + int(length / np.exp(rng.uniform(np.log(4), np.log(150)))))
        linked.update(dict.fromkeys(places.tolist(), carriers))
    snps += linked
    choices = []
    for start, end, period in repeat_tracts(encode(reference)).tolist():
        natural = np.interp(end - start, *_SLIPPAGE_ODDS[min(period, 3) - 1])
        odds = ENRICHMENT * natural
        if rng.random() < odds / (1 + odds):
            count = 2 if rng.random() < 0.4 * natural / (1 + natural) * (heterozygous > 0.1) else 1
            choices.append([_slippage(reference, start, end, period, rng) for _ in range(count)])
        if rng.random() < 0.04 * min(1, odds):  # Long repeats and their edges gather SNPs too.
            snps.append(int(rng.choice([start - 1, start, end - 1, end, rng.integers(start, end)])))
    choices += [[_snp(reference, at, rng) for _ in range(1 + (rng.random() < 0.01))] for at in snps if at < size]
    choices += [[left_aligned(_indel(reference, at, rng), reference)] for at in indels]

    variants: list[TrueVariant] = []
    for edits in sorted(choices):
        first, second = linked.get(edits[0].start) or _carriers(heterozygous * (len(edits) == 1), rng)
        variant = true_variant(edits[:1] * first, edits[-1:] * second)
        clear = not variants or variant.start >= variants[-1].end + (variants[-1].start == variants[-1].end)
        if clear and variant.end <= size and "N" not in reference[max(0, variant.start - 60) : variant.end + 60]:
            variants.append(variant)
    return variants


def _carriers(heterozygous: float, rng: np.random.Generator) -> tuple[bool, bool]:
    first = bool(rng.random() < 0.5)
    return (first, not first) if rng.random() < heterozygous else (True, True)


def _snp(reference: str, at: int, rng: np.random.Generator) -> Edit:
    others = [base for base in BASES if base != reference[at]]
    return Edit(at, at + 1, _TRANSITIONS.get(reference[at], "A") if rng.random() < 0.5 else others[rng.integers(3)])


def _indel(reference: str, at: int, rng: np.random.Generator) -> Edit:
    length = int(rng.geometric(0.45) if rng.random() < 0.8 else rng.integers(5, 55 if rng.random() < 0.9 else 150))
    if rng.random() < 0.5:
        return Edit(at, at + length, "") if at + length < len(reference) else Edit(at, at, "A")
    duplication = rng.random() < 0.6
    return Edit(at, at, reference[at : at + length] if duplication else "".join(rng.choice(list(BASES), length)))


def _slippage(reference: str, start: int, end: int, period: int, rng: np.random.Generator) -> Edit:
    units = int(rng.geometric(max(0.3, 1 - (end - start) / period / (48 if period == 1 else 26))))
    if rng.random() < 0.5 and units * period < end - start:
        return left_aligned(Edit(start, start + units * period, ""), reference)
    return left_aligned(Edit(start, start, reference[start : start + period] * units), reference)
