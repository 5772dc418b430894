"""What the stages know of a window, once its reads are gone."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from delune.genome.regions import NOTHING
from delune.genome.windows import Window
from delune.stages.orientation import Shown
from delune.stages.settings import Settings
from delune.variants.coverage import Coverage, Verdicts
from delune.variants.genotyping import Question
from delune.variants.sites import Site


class WindowCalls(NamedTuple):
    window: Window
    origin: int  # where the margin starts: all positions count from here
    reference: str  # empty if there are no reads
    variants: list[Site]
    tally: Counter[str]
    error_rate: float
    # For each FILTER reason, sorted and disjoint (n, 2) spans. Their candidates are called again and never seed
    # phasing. Those still here after the second stage give their reason to each record in them, and GQ 0 to the gVCF.
    suspects: dict[str, np.ndarray]
    routed: np.ndarray = NOTHING[:, 0]  # the positions that the second stage calls again
    called_again: np.ndarray = NOTHING  # the spans that it judged
    verdicts: Verdicts = Verdicts(NOTHING, np.empty(0))
    rejected: Sequence[Site] = ()  # alleles of reference calls that may need a record
    overlong: np.ndarray = NOTHING[:, 0]  # the anchors of indels that are too long to call
    coverage: Coverage | None = None  # for a gVCF or a mask
    shown: Shown | None = None  # for phased output
    questions: Sequence[Question] = ()  # for `--sites`

    def haploid_spans(self, settings: Settings) -> np.ndarray:
        end = self.origin + max(len(self.reference), self.window.end - self.origin)
        return settings.ploidy.haploid_within(self.window.contig, self.origin, end) - self.origin
