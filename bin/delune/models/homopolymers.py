"""How the reads of this very sample get homopolymers wrong. It differs more between basecallers than anything else."""

import numpy as np

from delune.genome.sequence import BASE_INDEX
from delune.kernel import kernel
from delune.reads.counts import ALIGNED, DELETED, FORWARD, LENGTH, NEXT, REVERSE, Counts

SHORTEST = np.array([5, 8, 11, 16, 21])  # of each class of homopolymer
# The columns of the result: the mean change in length; the share of reads with any; and how far to trust both, 0 to 1.
DRIFT, MISREAD, TRUST = range(3)
_PRIOR_RUNS = 8
_MIN_DEPTH = 4
# The networks have not seen fewer runs of the two shortest classes than this, as a short amplicon has. The lack is made
# up with runs that are misread so many times as often as any base has an indel, which is about so on every platform.
_LEAST_RUNS, _TIMES_THE_INDEL_RATE = np.array([32, 4, 0, 0, 0]), np.array([8, 20, 0, 0, 0])


def homopolymer_errors(counts: Counts) -> np.ndarray:
    """(class, 3), over the runs of A or T. Real variants lengthen and shorten alike, so they add little drift."""
    sums = _sums(counts)
    lacking = (_LEAST_RUNS - sums[:, TRUST]).clip(0)
    if lacking.any():
        rate = counts.indels[:, [FORWARD, REVERSE]].sum() / max(1, counts.table[:, :, ALIGNED].sum())
        sums[:, MISREAD] += lacking * np.minimum(rate * _TIMES_THE_INDEL_RATE, 0.5)
        sums[:, TRUST] += lacking
    return sums / (sums[:, [TRUST]] + _PRIOR_RUNS)


@kernel
def _sums(counts: Counts) -> np.ndarray:
    reference, table, first_indel, indels, _ = counts
    errors = np.zeros((len(SHORTEST), 3))
    start = 0
    for end in range(1, len(reference)):
        if reference[end] == reference[start]:
            continue
        if end - start >= SHORTEST[0] and start > 0 and BASE_INDEX[reference[start]] in (0, 3):
            depth = (
                table[start, 0, ALIGNED]
                + table[start, 0, DELETED]
                + table[start, 1, ALIGNED]
                + table[start, 1, DELETED]
            )
            drift = misread = 0
            indel = first_indel[start - 1]
            while indel >= 0:
                reads = indels[indel, FORWARD] + indels[indel, REVERSE]
                drift, misread = drift + reads * np.sign(indels[indel, LENGTH]), misread + reads
                indel = indels[indel, NEXT]
            if depth >= _MIN_DEPTH:
                size = int(np.searchsorted(SHORTEST, end - start, "right")) - 1
                errors[size, DRIFT] += drift / depth
                errors[size, MISREAD] += misread / depth
                errors[size, TRUST] += 1
        start = end
    return errors
