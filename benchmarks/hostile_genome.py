"""A small diploid genome that holds, close together, what misleads a caller in a whole one."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from made_samples import Made, diverged, genotyped, haplotypes_of, random_bases, random_edits, reverse_complement

from delune.genome.reference import Reference
from delune.genome.windows import Window
from delune.training.mapping import MadeRead
from delune.training.truth import TrueVariant, shifted, true_variant, variants_over
from delune.variants.reading import read_variants
from delune.variants.spelling import Edit, apply_edits

DEPTH = 30
_EDGE = 300  # A class reaches this far beyond its feature.
# Three families on chr21, whose copies are about 95%, 98.8% and 99.9% alike.
_DUPLICATIONS = [
    (8_756_715, 8_803_519),
    (5_353_948, 5_393_536),
    (6_996_087, 7_026_087),
    (9_091_229, 9_132_110),
    (7_285_568, 7_324_123),
    (9_322_684, 9_365_976),
    (7_377_865, 7_407_865),
]


def hostile(data: Path, made: Made) -> None:
    parts = (_paralogues, _structural_variants, _repeats, _copies_in_the_reference)
    for part, (bases, variants) in zip(parts, human_pieces(data, 500_000, made.rng)):
        part(made, bases, variants)
    genome = Reference(data / "resources" / "ref.fa.gz")
    bases = "".join(genome.fetch("chr21", *span) for span in _DUPLICATIONS).replace("N", "")
    made.add("duplications", bases, genotyped(random_edits(bases, 0.0015, made.rng), 0.6, made.rng), DEPTH)
    made.classes.append(("duplications", 0, len(bases), "segmental duplication"))
    _spoil_molecules(made)


def human_pieces(data: Path, size: int, rng: np.random.Generator) -> Iterator[tuple[str, list[TrueVariant]]]:
    """Disjoint pieces of chr20 in random order, each with HG002's variants in random phase."""
    genome = Reference(data / "resources" / "ref.fa.gz")
    truth = read_variants(data / "resources" / "hg002_truth.vcf.gz").contigs["chr20"].variants
    for start in rng.permutation(np.arange(100_000, genome.lengths["chr20"] - size, size)).tolist():
        bases = genome.fetch("chr20", start, start + size)
        if "N" in bases:
            continue
        variants: list[TrueVariant] = []
        for variant in variants_over(truth, genome, Window("chr20", start + 200, start + size - 200)):
            variant = shifted(true_variant(*variant.haplotypes[:: rng.choice([-1, 1])]), -start)
            if not variants or variant.start > variants[-1].end:
                variants.append(variant)
        yield bases, variants


def _mark(made: Made, contig: str, start: int, end: int, name: str) -> None:
    made.classes.append((contig, start - _EDGE, end + _EDGE, name))


def _read_elsewhere(made: Made, bases: str, copies: int) -> None:
    """Reads of a sequence on one or both haplotypes, at a place that the reference lacks."""
    placed = random_bases(1500, made.rng) + bases + random_bases(1500, made.rng)
    haplotypes = [random_edits(placed, 0.0005, made.rng) for _ in range(copies)]
    made.molecules += made.read(placed, haplotypes, DEPTH * copies / 2)


def _paralogues(made: Made, bases: str, variants: list[TrueVariant]) -> None:
    """Copies that the sample has and the reference lacks, so that their reads collapse on to the one that it has."""
    made.add("paralogues", bases, variants, DEPTH)
    for number, (identity, copies) in enumerate(product((95, 97, 98, 99, 99.5), (1, 2, 4))):
        # The closer copies are longer, as in a genome, and so each identity makes a like number of false calls.
        size = int(made.rng.uniform(90, 270) / (1 - identity / 100) ** 0.85)
        start = 6000 + 32_500 * (7 * number % 15)
        for carriers in [2] * (copies // 2) or [1]:
            _read_elsewhere(made, diverged(bases[start : start + size], 1 - identity / 100, made.rng), carriers)
        _mark(made, "paralogues", start, start + size, f"paralogue, {identity:g}%")


def _structural_variants(made: Made, bases: str, variants: list[TrueVariant]) -> None:
    """Heterozygous ones. An insertion is new sequence, a copy of another place, a tandem duplication, or too long to
    span and led by a repeat of what follows it, through which alignments overrun."""
    rng, changes = made.rng, []
    for number, start in enumerate(range(8000, len(bases) - 12_000, 8000)):
        size, side = int(np.exp(rng.uniform(np.log(300), np.log(4000)))), int(rng.integers(2))
        name = ("deletion", "insertion", "inversion")[number % 3]
        end = start if name == "insertion" else start + size
        variants = [v for v in variants if not any(v.start <= at <= v.end for at in (start, end))]
        if name == "insertion" and number // 3 % 4 == 3:
            new = diverged(bases[start : start + _EDGE], 0.08, rng) + random_bases(20_000, rng)
        elif name == "insertion":
            source = (0, int(rng.integers(len(bases) - size)), start - size)[number // 3 % 4]
            new = diverged(bases[source : source + size], 0.02, rng) if source else random_bases(size, rng)
            if source:
                _mark(made, "structural", source, source + size, name)
        else:
            inside = [edit for edit in haplotypes_of(variants)[side] if start <= edit.start < end]
            new = reverse_complement(apply_edits(bases, start, end, inside)) if name == "inversion" else ""
        changes.append((side, Edit(start, end, new)))
        _mark(made, "structural", start, end, name)
    haplotypes = haplotypes_of(variants)
    for side, change in changes:
        outside = [edit for edit in haplotypes[side] if not change.start <= edit.start < change.end]
        haplotypes[side] = sorted([*outside, change])
        if not change.bases:
            variants = [_without(v, side) if change.start <= v.start < change.end else v for v in variants]
    made.contigs["structural"], made.truth["structural"] = bases, [v for v in variants if any(v.haplotypes)]
    made.molecules += made.read(bases, haplotypes, DEPTH)


def _without(variant: TrueVariant, side: int) -> TrueVariant:
    return variant._replace(haplotypes=(variant.haplotypes[1 - side],) * 2)


def _repeats(made: Made, bases: str, variants: list[TrueVariant]) -> None:
    """A satellite that the reference has once, and mitochondrial DNA with an old copy in the nucleus."""
    rng, satellite, copy = made.rng, 150_000, 350_000
    monomer, mitochondrion = random_bases(180, rng), random_bases(16_500, rng)
    unit = "".join(diverged(monomer, 0.2, rng) for _ in range(11))
    nuclear = diverged(mitochondrion[-2000:] + mitochondrion[:4000], 0.015, rng)
    for start, new, name in ((satellite, unit, "satellite"), (copy, nuclear, "nuclear mitochondrial copy")):
        bases = bases[:start] + new + bases[start + len(new) :]
        variants = [v for v in variants if v.end < start or v.start > start + len(new)]
        _mark(made, "repeats", start, start + len(new), name)
    made.add("repeats", bases, variants, DEPTH)
    # Units descend from one another, so their differences have every frequency.
    units = [diverged(unit, 0.01, rng)]
    while len(units) < 5000 // DEPTH:
        units.append(diverged(units[rng.integers(len(units))], 0.004, rng))
    made.molecules += made.read("".join(units), [[]], DEPTH)
    # Where the reference's mitochondrion has changed since the copy was made, the sample's may not have.
    old = [at for at in range(30, 3000) if nuclear[1990:].find(mitochondrion[at - 12 : at + 13]) < 0]
    kept = [
        Edit(at, at + 1, base)
        for at, base in product(old, "ACGT")
        if mitochondrion[at - 12 : at] + base + mitochondrion[at + 1 : at + 13] in nuclear and rng.random() < 0.3
    ]
    own = [edit for edit in random_edits(mitochondrion, 0.002, rng) if edit.start > 3100]
    made.add_circular("chrM", mitochondrion, genotyped(kept + own, 0, rng), 500)
    _mark(made, "chrM", 0, len(mitochondrion), "nuclear mitochondrial copy")


def _copies_in_the_reference(made: Made, bases: str, variants: list[TrueVariant]) -> None:
    """ALT contigs, which share some of the sample's alleles, and decoys, of which the sample has one."""
    rng = made.rng
    made.add("copied", bases, variants, DEPTH)
    for number, start in enumerate((40_000, 160_000)):
        end = start + 40_000
        shared = [e for e in haplotypes_of(variants)[0] if start < e.start < end - 200 and rng.random() < 0.5]
        name = f"copied_{number}_alt"
        made.contigs[name] = diverged(apply_edits(bases, start, end, shared), 0.0005, rng)
        _mark(made, "copied", start, end, "ALT copy")
        _mark(made, name, 0, len(made.contigs[name]), "ALT copy")
    for number, (start, distance) in enumerate(((280_000, 0.02), (340_000, 0.005), (400_000, 0.002))):
        name, copy = f"decoy_{number}", diverged(bases[start : start + 15_000], distance, rng)
        own = genotyped(random_edits(copy, 0.001 * (number == 0), rng), 0.6, rng)
        made.add(name, copy, own, DEPTH * (number == 0))
        _mark(made, "copied", start, start + 15_000, "decoy copy")
        _mark(made, name, 0, len(copy), "decoy copy")


def _spoil_molecules(made: Made) -> None:
    """Of all molecules, 1% end in part of another, and 1% fold back and read themselves again."""
    rng, molecules = made.rng, made.molecules
    for number in np.flatnonzero(rng.random(len(molecules)) < 0.02).tolist():
        read, other = molecules[number][0], molecules[rng.integers(len(molecules))][0]
        cut = int(len(read.bases) * rng.uniform(0.5, 0.9))
        if rng.random() < 0.5:
            other = MadeRead("", reverse_complement(read.bases[:cut]), read.qualities[:cut][::-1], False)
        size = len(read.bases) if made.profile.paired else cut + len(other.bases)
        bases, qualities = (read.bases[:cut] + other.bases)[:size], (read.qualities[:cut] + other.qualities)[:size]
        molecules[number][0] = read._replace(bases=bases, qualities=qualities)
