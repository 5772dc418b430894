"""What a run asks of the stages, besides its model."""

from dataclasses import dataclass, field

import numpy as np

from delune.genome.ploidy import Ploidy
from delune.genome.regions import Regions
from delune.genome.windows import MARGIN
from delune.reads.alleles import MAX_INDEL
from delune.reads.primers import Primers
from delune.variants.listed import SiteList


@dataclass(frozen=True, kw_only=True)
class Settings:
    regions: Regions | None = None
    sites: SiteList | None = None  # With these, `regions` are their positions.
    primers: Primers | None = None
    ploidy: Ploidy = field(default_factory=Ploidy)
    margin: int = MARGIN  # read on each side of a window
    longest_indel: int = MAX_INDEL  # that the model calls
    min_qual: float = 2
    pileup_only: bool = False
    keep_first_stage: bool = False  # Whether the records from before the second stage are written too.
    safeguards: bool = False
    gvcf: bool = False
    phase: bool = False
    haplotag: bool = False
    diploid_gt: bool = False  # Whether haploid calls are spelt 1/1.

    @property
    def keeps_phase(self) -> bool:
        return self.phase or self.haplotag

    @property
    def one_stage(self) -> bool:
        """Whether the pileup stage's records are final."""
        return self.pileup_only and not self.keeps_phase

    @property
    def writes_mask(self) -> bool:
        return self.ploidy.copies == 1 and self.sites is None

    @property
    def haploid_gvcf(self) -> bool:
        """Joint callers fail on a sample whose ploidy varies, so only a wholly haploid one is spelt so in the gVCF."""
        return self.ploidy.copies == 1 and not self.diploid_gt

    def targets(self, contig: str, start: int, end: int) -> np.ndarray:
        """The intervals of a span that are to be called."""
        return np.array([[start, end]]) if self.regions is None else self.regions.within(contig, start, end)


DISCOVERY = Settings()  # A diploid sample's variants, everywhere.
