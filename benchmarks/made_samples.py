"""Simulated samples of several contigs: their reads through a real aligner, and their calls scored class by class."""

import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pysam
import pysam.bcftools

from delune.benchmark.comparing import compare, read_both
from delune.benchmark.judging import WRONG, Judged, Judgement, Verdict
from delune.benchmark.kinds import SNP
from delune.genome.reference import Reference
from delune.genome.regions import Regions
from delune.genome.sequence import BASE_INDEX, BASE_LETTER, decode, encode
from delune.models.folder import bundled_folder, load_model
from delune.training.error_profile import ErrorProfile, fit_errors
from delune.training.library import Run
from delune.training.mapping import MadeRead
from delune.training.simulation import simulate_reads
from delune.training.sources import Opened, Source, check, survey_source
from delune.training.truth import TrueVariant, true_variant
from delune.variants.spelling import Edit, apply_edits

ORDINARY = "ordinary"
# For each model: the real reads whose errors are copied, and the aligner.
PLATFORMS = {
    "ont_r10": (["hg001_ont_r10_chr17_43M", "hg002_ont_r10_chr17_43M"], ["minimap2", "-t1", "-ax", "map-ont"]),
    "hifi": (["hg002_hifi_revio_chr5_14M"], ["minimap2", "-t1", "-ax", "map-hifi"]),
    "illumina": (["hg001_illumina_chr22_16M"], ["bwa", "mem", "-p"]),
}
Molecule = list[MadeRead]  # a long read, or a pair
_COMPLEMENT = str.maketrans("ACGT", "TGCA")


@dataclass
class Made:
    """A sample under construction. Whatever lies in no class is ORDINARY."""

    profile: ErrorProfile
    rng: np.random.Generator
    contigs: dict[str, str] = field(default_factory=dict)
    truth: dict[str, list[TrueVariant]] = field(default_factory=dict)
    classes: list[tuple[str, int, int, str]] = field(default_factory=list)
    molecules: list[Molecule] = field(default_factory=list)

    def read(
        self, bases: str, haplotypes: Sequence[Sequence[Edit]], depth: float, whole: bool = False
    ) -> list[Molecule]:
        """`whole` molecules run from the first base to the last, as an amplicon's do."""
        by_name, run = defaultdict(list), Run(self.profile, amplicon=whole * len(bases))
        for read in simulate_reads(bases, haplotypes, self.profile, depth, self.rng, run):
            by_name[read.name].append(read)
        return list(by_name.values())

    def add(self, name: str, bases: str, variants: list[TrueVariant], depth: float) -> None:
        """A contig, and even reads over it."""
        self.contigs[name], self.truth[name] = bases, variants
        self.molecules += self.read(bases, haplotypes_of(variants), depth)

    def add_circular(self, name: str, bases: str, variants: list[TrueVariant], depth: float) -> None:
        """A haploid contig whose reads run from its end into its start."""
        self.contigs[name], self.truth[name] = bases, variants
        circle = apply_edits(bases, 0, len(bases), haplotypes_of(variants)[0])
        self.molecules += self.read(circle[len(circle) // 2 :] + circle[: len(circle) // 2], [[]], depth)


def haplotypes_of(variants: Sequence[TrueVariant]) -> list[list[Edit]]:
    return [[edit for variant in variants for edit in variant.haplotypes[side]] for side in (0, 1)]


def reverse_complement(bases: str) -> str:
    return bases.translate(_COMPLEMENT)[::-1]


def random_bases(size: int, rng: np.random.Generator) -> str:
    return decode(BASE_LETTER[rng.integers(4, size=size)])


def random_edits(bases: str, rate: float, rng: np.random.Generator, indels: float = 0.08) -> list[Edit]:
    """Sorted edits at `rate` of the bases. `indels` is their share."""
    edits, codes = [Edit(0, 0, "")], BASE_INDEX[encode(bases)]
    for at in np.flatnonzero(rng.random(len(bases) - 10) < rate).tolist():
        if at > edits[-1].end - (len(edits[-1].bases) == edits[-1].end - edits[-1].start == 1):
            size, kind = min(8, int(rng.geometric(0.5))), rng.random()
            if kind >= indels:
                edits.append(Edit(at, at + 1, "ACGT"[codes[at] ^ (2, 2, 2, 2, 1, 3)[rng.integers(6)]]))
            else:
                edits.append(Edit(at, at + size, "") if kind < indels / 2 else Edit(at, at, random_bases(size, rng)))
    return edits[1:]


def diverged(bases: str, rate: float, rng: np.random.Generator) -> str:
    return apply_edits(bases, 0, len(bases), random_edits(bases, rate, rng))


def genotyped(edits: Iterable[Edit], heterozygous: float, rng: np.random.Generator) -> list[TrueVariant]:
    shares = [heterozygous / 2, heterozygous / 2, 1 - heterozygous]
    carriers = [(1, 0), (0, 1), (1, 1)]
    return [true_variant(*([edit] * n for n in carriers[rng.choice(3, p=shares)])) for edit in edits]


@cache
def profile_of(data: Path, platform: str) -> ErrorProfile:
    rng, model = np.random.default_rng(0), load_model(bundled_folder() / platform)
    surveys = []
    with TemporaryDirectory() as work:
        for name in PLATFORMS[platform][0]:
            opened = Opened(Source(data / name / "reads.bam", data / name / "ref.fa.gz"), Path(work))
            surveys += survey_source(opened, {}, check(opened).usable, model, rng)
        return fit_errors(surveys, platform == "illumina", rng)


def prepare(folder: Path, data: Path, platform: str, seed: int, build: Callable[[Made], None]) -> None:
    """Write a sample's reference, truth, classes and mapped reads, unless an earlier run has."""
    if (folder / "reads.bam.bai").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    made = Made(profile_of(data, platform), np.random.default_rng(seed))
    build(made)
    (folder / "ref.fa").write_text("".join(f">{name}\n{bases}\n" for name, bases in made.contigs.items()))
    pysam.faidx(str(folder / "ref.fa"))
    (folder / "truth.vcf").write_text("".join(_truth_lines(made)))
    (folder / "classes.bed").write_text("".join("\t".join(map(str, span)) + "\n" for span in made.classes))
    _map(made.molecules, PLATFORMS[platform][1], folder)


def _truth_lines(made: Made) -> Iterator[str]:
    yield '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    yield from (f"##contig=<ID={name},length={len(bases)}>\n" for name, bases in made.contigs.items())
    yield "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tsample\n"
    for name, variants in made.truth.items():
        for start, end, haplotypes in variants:
            start -= any(edit.end - edit.start != len(edit.bases) for edits in haplotypes for edit in edits)
            ref, *carried = (apply_edits(made.contigs[name], start, end, edits) for edits in ([], *haplotypes))
            alleles = list(dict.fromkeys([ref, *carried]))
            genotype = "/".join(str(alleles.index(allele)) for allele in carried)
            yield f"{name}\t{start + 1}\t.\t{ref}\t{','.join(alleles[1:])}\t.\tPASS\t.\tGT\t{genotype}\n"


def _map(molecules: list[Molecule], aligner: list[str], folder: Path) -> None:
    reference, fastq, sam = folder / "ref.fa", folder / "reads.fq", folder / "reads.sam"
    with fastq.open("w") as file:
        for number, reads in enumerate(molecules):
            for read in reads:
                bases = reverse_complement(read.bases) if read.reverse else read.bases
                file.write(f"@r{number}\n{bases}\n+\n{read.qualities[:: -1 if read.reverse else 1]}\n")
    with (folder / "aligner.log").open("w") as log, sam.open("w") as output:
        if aligner[0] == "bwa":
            subprocess.run(["bwa", "index", reference], stderr=log, check=True)
        subprocess.run([*aligner, reference, fastq], stdout=output, stderr=log, check=True)
    pysam.sort("-l", "1", "-o", str(folder / "reads.bam"), str(sam))
    pysam.index(str(folder / "reads.bam"))
    fastq.unlink()
    sam.unlink()


def call(bam: Path, reference: Path, output: Path, *options: str) -> Path:
    arguments = ["--bam", str(bam), "--ref", str(reference), "--output", str(output), "--threads", "1", *options]
    with output.with_suffix(".log").open("w") as log:
        subprocess.run([sys.executable, "-m", "delune", "call", *arguments], stderr=log, check=True)
    return output


def score(
    calls: Path,
    truth: Path,
    reference: Path,
    classes: Path | None = None,
    confident: Regions | None = None,
    snps_only: bool = False,
) -> dict[str, Counter[str]]:
    """For each class: the `known` variants, those `missed` and the `true` and `false` calls with the safeguards off,
    then the true calls `lost` to them and the false ones `left`.

    LowQual records fail either way, so they are left out. Each error is listed in `errors.tsv`, beside `calls`.
    """
    genome, sure = Reference(reference), calls.with_name("sure.vcf")
    everywhere = Regions.of((name, 0, size) for name, size in genome.lengths.items())
    spans = [line.split("\t") for line in classes.read_text().splitlines()] if classes else []
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    pysam.bcftools.view("-e", 'FILTER~"LowQual"', "-o", str(sure), str(calls), catch_stdout=False)
    with calls.with_name("errors.tsv").open("w") as errors:
        for contig in compare(*read_both(sure, truth, genome, None), genome, confident or everywhere):
            names = np.full(len(contig.bases) + 1, ORDINARY, object)
            for _, first, last, name in (span for span in spans if span[0] == contig.name):
                names[max(0, int(first)) : int(last)] = name
            for event, side, mask in _events(contig.judgement, names):
                for start in side.starts[mask & ((side.kinds & SNP > 0) | (not snps_only))].tolist():
                    counts[names[start]][event] += 1
                    if event in ("lost", "left", "missed"):
                        print(contig.name, start + 1, names[start], event, sep="\t", file=errors)
    return counts


def _events(judgement: Judgement, names: np.ndarray) -> list[tuple[str, Judged, np.ndarray]]:
    known, called = judgement.truth, judgement.calls
    # Opposite a deletion there is one copy, which VCF spells as 0/1 or as 1/1.
    found, true = (
        (side.verdicts[0] == Verdict.TRUE)
        | ((names[side.starts] == "deletion") & (side.verdicts[0] == Verdict.WRONG_GENOTYPE))
        for side in (known, called)
    )
    missed, false = np.isin(known.verdicts[0], WRONG) & ~found, np.isin(called.verdicts[0], WRONG) & ~true
    filtered = called.verdicts[1] == Verdict.FILTERED
    return [
        ("known", known, found | missed),
        ("missed", known, missed),
        ("true", called, true),
        ("lost", called, true & filtered),
        ("false", called, false),
        ("left", called, false & ~filtered),
    ]
