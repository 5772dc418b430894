"""The cap on the reads that genotype a site."""

import numpy as np

# Errors are correlated, so more reads would add false certainty rather than knowledge.
MAX_READS = 200


def ranks_within(groups: np.ndarray) -> np.ndarray:
    """For sorted `groups`, each item's place in its group."""
    places = np.arange(len(groups))
    return places - np.maximum.accumulate(places * (np.diff(groups, prepend=-1) != 0))


def sample_rows(sites: np.ndarray, molecules: np.ndarray, worse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to keep, in order of site, and the surplus ones. The choice does not depend on their order.

    A molecule counts once at a site, by its row with the lowest `worse`. The molecules with the lowest hashes are kept.
    """
    # One key sorts several times faster than three. A site has 20 bits, which a window cannot exceed.
    keys = sites.astype(np.int64) << 43 | molecules >> 22 << 2 | worse
    order = np.argsort(keys, kind="stable")
    order = order[np.diff(keys[order] >> 2, prepend=-1) != 0]
    kept = ranks_within(sites[order]) < MAX_READS
    return order[kept], order[~kept]
