"""What a run asks of the stages, besides its model."""

from dataclasses import dataclass, field

from delune.genome.ploidy import Ploidy
from delune.genome.regions import Regions
from delune.genome.windows import MARGIN


@dataclass(frozen=True, kw_only=True)
class Settings:
    regions: Regions | None = None
    ploidy: Ploidy = field(default_factory=Ploidy)
    margin: int = MARGIN  # read on each side of a window
    min_qual: float = 2
    pileup_only: bool = False
    keep_first_stage: bool = False  # Whether the records from before the second stage are written too.
    gvcf: bool = False
    phase: bool = False
    haplotag: bool = False
    diploid_gt: bool = False  # Whether haploid calls are spelt 1/1.

    @property
    def keeps_phase(self) -> bool:
        return self.phase or self.haplotag
