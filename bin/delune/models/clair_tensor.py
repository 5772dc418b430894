"""The Clair paper's tensor: 33 positions, by four bases on two strands, by four ways of counting."""

import numpy as np

from delune.genome.sequence import BASE_INDEX
from delune.kernel import kernel
from delune.models.pileup_tensor import FLANK, WIDTH
from delune.reads.counts import ALIGNED, DELETED, LENGTH, NEXT, SEQUENCE, Counts

CLAIR_SHAPE = (WIDTH, 8, 4)
MATCHING, INSERTED, MISSING, SUBSTITUTED = range(4)


@kernel
def clair_tensors(counts: Counts, positions: np.ndarray) -> np.ndarray:
    """float32 (site, 33, 8, 4). The third axis is A+, A-, C+, C-, G+, G-, T+, T-. Rows beyond the span are zero.

    Inserted bases are laid over the positions that follow their anchor, so that an insertion shows its length.
    """
    reference, table, first_indel, indels, inserted = counts
    tensors = np.zeros((len(positions), WIDTH, 8, 4), np.float32)
    for site in range(len(positions)):
        left = positions[site] - FLANK
        for row in range(max(0, -left), min(WIDTH, len(reference) - left)):
            position = left + row
            own = BASE_INDEX[reference[position]] & 3
            for strand in range(2):
                matching = table[position, strand, ALIGNED]
                for base in range(4):
                    matching -= table[position, strand, base]
                    if base != own:
                        tensors[site, row, 2 * base + strand, SUBSTITUTED] = table[position, strand, base]
                tensors[site, row, 2 * own + strand, MATCHING] = matching
                tensors[site, row, 2 * own + strand, MISSING] = table[position, strand, DELETED]
                indel = first_indel[position]
                while indel >= 0:
                    for step in range(min(indels[indel, LENGTH], WIDTH - row - 1)):
                        letter = BASE_INDEX[inserted[indels[indel, SEQUENCE] + step]] & 3
                        tensors[site, row + 1 + step, 2 * letter + strand, INSERTED] += indels[indel, strand]
                    indel = indels[indel, NEXT]
    return tensors
