"""The real reads with truth, cut by position into folds, and the files that every caller is scored on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from peers import call_with_bcftools

from delune.benchmark.comparing import compare, read_both
from delune.benchmark.judging import WRONG
from delune.benchmark.strata import intersect
from delune.genome.reference import Reference
from delune.genome.regions import Regions, read_bed, union
from delune.models.folder import Model
from delune.training.recipe import Source
from delune.training.sources import Opened, check, survey_source
from delune.training.survey import Survey


class Place(NamedTuple):
    name: str  # of the read set
    depth: int
    contig: str
    start: int
    end: int

    @property
    def region(self) -> str:
        return f"{self.contig}:{self.start + 1}-{self.end}"


# The bundled models are trained in fold B alone. They score A and C, and a twin that was trained in A scores B.
# Designs were compared in A only.
FOLDS = {
    "ont_r10": {"A": [Place("hg002_ont_r10_chr20_5M", 42, "chr20", 5_012_000, 5_066_000)]},
    "ont_r9": {
        "A": [
            Place("hg002_ont_r9_chr20_59M", 49, "chr20", 59_035_000, 59_070_000),
            Place("hg001_ont_r9_chr3", 27, "chr3", 2_100_000, 2_200_000),
        ],
        "B": [
            Place("hg002_ont_r9_chr20_59M", 49, "chr20", 59_000_000, 59_035_000),
            Place("hg001_ont_r9_chr3", 27, "chr3", 100_000, 200_000),
        ],
        "C": [Place("hg001_ont_r9_chr3", 27, "chr3", 8_100_000, 8_200_000)],
    },
    "hifi": {
        "A": [
            Place("hg002_hifi_revio_chr20_9M", 41, "chr20", 9_020_000, 9_127_000),
            Place("hg002_hifi_revio_chr11_1M", 25, "chr11", 1_236_000, 1_270_000),
        ],
        "B": [Place("hg002_hifi_revio_chr20_9M", 41, "chr20", 8_975_000, 9_020_000)],
    },
    "illumina": {
        "A": [Place("hg001_illumina_chr21_16M", 32, "chr21", 16_660_000, 16_800_000)],
        "B": [Place("hg001_illumina_chr21_16M", 32, "chr21", 16_600_000, 16_660_000)],
    },
}
# This set's truth lacks some real variants. Short reads of the same person show where.
_WITNESSES = {"hg001_ont_r9_chr3": "hg001_illumina_chr3"}
_UNSURE_FLANK = 20


def reads_at(data: Path, place: Place, depth: int | None, seed: int, folder: Path) -> Path:
    """The place's reads, all of them or a seeded subsample."""
    bam = folder / "reads.bam"
    if not Path(f"{bam}.bai").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sampling = ["--subsample", str(depth / place.depth), "--subsample-seed", str(seed)] if depth else []
        around = place._replace(start=place.start - 10_000, end=place.end + 10_000).region
        pysam.view(*sampling, "-1", "-o", str(bam), str(data / place.name / "reads.bam"), around, catch_stdout=False)
        pysam.index(str(bam))
    return bam


def scored_regions(data: Path, place: Place, work: Path) -> Regions:
    """Where the truth is complete."""
    intervals = read_bed(data / place.name / "confident.bed").within(place.contig, place.start, place.end)
    if place.name in _WITNESSES:
        witness, vcf = data / _WITNESSES[place.name], work / f"witness_{place.start}.vcf"
        if not vcf.exists():
            call_with_bcftools(witness / "reads.bam", witness / "ref.fa.gz", "illumina", place.region, vcf)
        intervals = intersect(intervals, read_bed(witness / "confident.bed").within(*place[2:]))
        reference, regions = Reference(witness / "ref.fa.gz"), Regions({place.contig: intervals})
        (contig,) = compare(*read_both(vcf, witness / "truth.vcf.gz", reference, None), reference, regions)
        calls = contig.judgement.calls
        unsure = np.column_stack([calls.starts - _UNSURE_FLANK, calls.ends + _UNSURE_FLANK])
        unsure = union(unsure[np.isin(calls.verdicts[0], WRONG)])
        intervals = intersect(intervals, np.concatenate([[0], unsure.ravel(), [place.end]]).reshape(-1, 2))
    return Regions({place.contig: intervals})


def surveyed(data: Path, place: Place, model: Model, work: Path, rng: np.random.Generator) -> list[Survey]:
    folder = data / place.name
    opened = Opened(Source(folder / "reads.bam", folder / "ref.fa.gz", folder / "truth.vcf.gz"), work)
    return survey_source(opened, check(opened).variants, scored_regions(data, place, work), model, rng)
