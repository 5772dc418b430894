"""Samples that look suspect and are not: every variant in them is true, and none should be filtered."""

from pathlib import Path

from hostile_genome import DEPTH, human_pieces
from made_samples import Made, Molecule, genotyped, haplotypes_of, random_bases, random_edits

from delune.training.truth import TrueVariant, shifted


def awkward(data: Path, made: Made) -> None:
    rng, pieces = made.rng, (bases for bases, _ in human_pieces(data, 120_000, made.rng))

    def variants(bases: str, rate: float, heterozygous: float = 0.6) -> list[TrueVariant]:
        return genotyped(random_edits(bases, rate, rng), heterozygous, rng)

    for name, rate, heterozygous in (("very_heterozygous", 0.02, 0.95), ("3%_distant", 0.03, 0.05)):
        bases = next(pieces)[:50_000]
        made.add(name, bases, variants(bases, rate, heterozygous), DEPTH)
    bases = next(pieces)  # As in the MHC: dense islands in ordinary sequence.
    islands = [v for v in variants(bases, 0.03, 0.9) if v.start % 30_000 > 26_000 or rng.random() < 0.04]
    made.add("heterozygous_islands", bases, islands, DEPTH)
    for number in range(8):
        bases = next(pieces)[: int(rng.integers(3000, 9000))]
        made.add_circular(f"circular.{number}", bases, variants(bases, 0.01, 0), DEPTH * (1 + number % 3))
    size = 250 if made.profile.paired else 500
    for name, step in (("amplicons", 4 * size), ("one_strand_amplicons", 4 * size), ("tiled_amplicons", size * 3 // 4)):
        bases = next(pieces)[: 30 * step + size]
        made.contigs[name], made.truth[name] = bases, variants(bases, 0.01)
        for start in range(100, len(bases) - size, step):
            _amplify(made, name, start, start + size)
    for name, background in (("panel", 0.5), ("panel_over_a_genome", 12)):
        bases = next(pieces)
        made.add(name, bases, variants(bases, 0.003), background)
        for start in range(10_000, len(bases) - 20_000, 8000 if made.profile.paired else 50_000):
            _capture(made, name, start, *((400, 300) if made.profile.paired else (8000, 4000)))
    made.classes += [
        (name, 0, len(bases), name.split(".")[0].replace("_", " ")) for name, bases in made.contigs.items()
    ]


def _read_span(made: Made, contig: str, start: int, end: int, depth: float, primer: int = 0) -> list[Molecule]:
    """With primers, the reads are an amplicon's, and show the reference there."""
    inside = [shifted(v, -start) for v in made.truth[contig] if start + primer < v.start and v.end < end - primer]
    return made.read(made.contigs[contig][start:end], haplotypes_of(inside), depth, whole=primer > 0)


def _amplify(made: Made, contig: str, start: int, end: int) -> None:
    """Reads that all share their ends, at a depth of their own. Long ones still have their adapters."""
    before, after = (random_bases(0 if made.profile.paired else 25, made.rng) for _ in range(2))
    padding = "?" * len(before)
    for reads in _read_span(made, contig, start, end, made.rng.lognormal(4.2, 0.8), primer=22):
        made.molecules.append(
            [
                read._replace(bases=before + read.bases + after, qualities=padding + read.qualities + padding)
                for read in reads
                if not (read.reverse and contig.startswith("one_strand"))
            ]
        )


def _capture(made: Made, contig: str, start: int, size: int, slope: int) -> None:
    """Deep reads over a target, which thin out on both sides."""
    depth = made.rng.uniform(30, 120)
    for before, after in made.rng.integers(slope, size=(6, 2)).tolist():
        made.molecules += _read_span(made, contig, start - before, start + size + after, depth / 6)
