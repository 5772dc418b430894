"""Mapping made-up reads with minimap2, so that they carry an aligner's own spellings and mistakes."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import mappy
import pysam

from delune.genome.reference import Reference
from delune.genome.regions import Regions
from delune.genome.windows import Window
from delune.reads.alignments import Alignments
from delune.reads.batch import NO_QUALITY
from delune.training.truth import Sample, TrueVariant

CONTIG = "contig"
_PRESETS = {"ont": "map-ont", "hifi": "map-hifi", "illumina": "sr"}


class MadeRead(NamedTuple):
    """Bases run in the reference's direction, as in a BAM."""

    name: str
    bases: str
    qualities: str
    reverse: bool
    max_mapping_quality: int = 60
    clips: tuple[int, int] = (0, 0)  # bases that are left out before and after, as they would align elsewhere


def mapped_sample(
    folder: Path,
    reference: str,
    reads: Iterable[MadeRead],
    platform: str,
    variants: list[TrueVariant],
    confident: Iterable,
) -> Sample:
    """Write `ref.fa` and `reads.bam`, with one contig. `confident` are (start, end) pairs."""
    folder.mkdir(parents=True)
    fasta, bam = folder / "ref.fa", folder / "reads.bam"
    fasta.write_text(f">{CONTIG}\n{reference}\n")
    pysam.faidx(str(fasta))
    aligner = mappy.Aligner(str(fasta), preset=_PRESETS[platform], n_threads=1)
    hits = ((hit, read) for read in reads for hit in aligner.map(read.bases) if hit.is_primary and hit.strand > 0)
    with pysam.AlignmentFile(str(bam), "wb0", reference_names=[CONTIG], reference_lengths=[len(reference)]) as file:
        for hit, read in sorted(hits, key=lambda pair: pair[0].r_st):
            cigar = f"{read.clips[0]}H{hit.q_st}S{hit.cigar_str}{len(read.bases) - hit.q_en}S{read.clips[1]}H"
            qualities = "*" if ord(read.qualities[0]) == NO_QUALITY else read.qualities
            place = [CONTIG, hit.r_st + 1, min(hit.mapq, read.max_mapping_quality), cigar]
            fields = [read.name, 16 * read.reverse, *place, "*", 0, 0, read.bases, qualities]
            file.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), file.header))
    pysam.index(str(bam))
    regions = Regions.of((CONTIG, start, end) for start, end in confident)
    windows = [Window(CONTIG, 0, len(reference))]
    return Sample(Alignments(bam, Path(f"{bam}.bai"), fasta), Reference(fasta), windows, {CONTIG: variants}, regions)
