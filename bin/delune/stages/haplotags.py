"""The final haplotags, which the merge writes for the tagging of reads."""

from typing import NamedTuple

import numpy as np

from delune.genome.windows import Window


class WindowTags(NamedTuple):
    """The tagged molecules of a window and its margins, each once. One that crosses windows is in each of them."""

    window: Window
    molecules: np.ndarray  # sorted, as `Reads.molecules` hashes them
    haplotypes: np.ndarray  # HP: 1 for the allele before the bar in GT, 2 for the one after it
    phase_sets: np.ndarray  # PS, as in the VCF
    log_odds: np.ndarray  # for that haplotype against the other
