"""The Clair3 paper's pileup tensor: 33 positions by 18 counts."""

import numpy as np

from delune.genome.sequence import BASE_INDEX
from delune.kernel import kernel
from delune.reads.counts import ALIGNED, DELETED, DELETIONS, INSERTIONS, LENGTH, NEXT, Counts

FLANK = 16
WIDTH = 2 * FLANK + 1
CHANNELS = 18


@kernel
def pileup_tensors(counts: Counts, positions: np.ndarray) -> np.ndarray:
    """int32 (site, 33, 18). Rows beyond the span are zero.

    Each strand has nine channels: A, C, G, T, insertions, the commonest insertion, deletions, the commonest deletion,
    and deleted bases. The reference base's channel holds minus the sum of the four bases.
    """
    reference, table, first_indel, indels, _ = counts
    tensors = np.zeros((len(positions), WIDTH, CHANNELS), np.int32)
    for site in range(len(positions)):
        left = positions[site] - FLANK
        for row in range(max(0, -left), min(WIDTH, len(reference) - left)):
            position = left + row
            own = BASE_INDEX[reference[position]] & 3
            for strand in range(2):
                first = 9 * strand
                for base in range(4):
                    tensors[site, row, first + base] = table[position, strand, base]
                tensors[site, row, first + own] = table[position, strand, own] - table[position, strand, ALIGNED]
                tensors[site, row, first + 4] = table[position, strand, INSERTIONS]
                tensors[site, row, first + 6] = table[position, strand, DELETIONS]
                tensors[site, row, first + 8] = table[position, strand, DELETED]
                indel = first_indel[position]
                while indel >= 0:
                    channel = first + (5 if indels[indel, LENGTH] > 0 else 7)
                    tensors[site, row, channel] = max(tensors[site, row, channel], indels[indel, strand])
                    indel = indels[indel, NEXT]
    return tensors
