"""The Clair3 paper's full-alignment network, a residual network over one row for each read, behind the seam."""

from collections.abc import Sequence

import numpy as np

from delune.models.alignment_rows import HAPLOTYPE, HAPLOTYPE_CODES, ROW_CHANNELS
from delune.models.clair3_alleles import LONGEST_INDEL
from delune.models.clair3_decoder import HEAD_SIZES, decode_sites
from delune.models.clair3_site_rows import RowRules, SiteRows, fill_rows, gather_rows
from delune.models.pileup_tensor import WIDTH
from delune.models.runtime import Predictor, batch_size
from delune.models.seam import Haplotags, Pileup, SecondCalls

ALIGNMENT_INPUT = "alignment"
BATCH_SITES = 12


class Clair3FullAlignment:
    def __init__(
        self,
        predict: Predictor,
        rows: int = 89,
        dwell: bool = False,
        mpileup: bool = False,
        longest_indel: int = LONGEST_INDEL,
        phased: bool = True,
    ) -> None:
        self.predict, self.rows, self.phased = predict, rows, phased
        self.rules = RowRules(rows, dwell, mpileup, longest_indel)

    def gather(self, pileup: Pileup, routed: np.ndarray, variant: np.ndarray) -> list[SiteRows]:
        return gather_rows(pileup.batches, pileup.counts.reference, pileup.candidates[routed], self.rules)

    def call(self, evidence: list[SiteRows], haplotags: Haplotags) -> SecondCalls:
        haplotags = haplotags if self.phased else Haplotags.none()
        heads = np.empty((len(evidence), sum(HEAD_SIZES)), np.float32)
        # A batch costs what its deepest site does, since the rows that are empty in all its sites are skipped.
        by_depth = np.argsort([len(site.molecules) for site in evidence], kind="stable")
        size = batch_size(self.predict, BATCH_SITES)
        for start in range(0, len(evidence), size):
            batch = by_depth[start : start + size]
            tensors = alignment_tensors([evidence[index] for index in batch], haplotags, self.rows)
            heads[batch] = self.predict({ALIGNMENT_INPUT: tensors.astype(np.float32)})
        positions = np.array([site.position for site in evidence], np.int64)
        bases = np.array([ord(site.alleles.base) for site in evidence], np.uint8)
        qualities, variants = decode_sites(heads, bases, positions, lambda index: evidence[index].alleles)
        # The network judges one position. A deletion says nothing of what the other haplotype has beneath it.
        return SecondCalls(np.column_stack([positions, positions + 1]), list(variants.values()), qualities)


def alignment_tensors(sites: Sequence[SiteRows], haplotags: Haplotags, rows: int) -> np.ndarray:
    """int8 (site, rows, 33, 8 or 9). The reads are in the middle: the untagged, then haplotype 1, then haplotype 2."""
    if not sites:
        return np.zeros((0, rows, WIDTH, ROW_CHANNELS), np.int8)
    sizes = np.array([len(site.molecules) for site in sites])
    owners, cells = np.repeat(np.arange(len(sites)), sizes), np.concatenate([site.cells for site in sites])
    log_odds = haplotags.at_sites(np.concatenate([site.molecules for site in sites]), owners)
    log_odds *= cells[:, 0, HAPLOTYPE]
    haplotypes = (log_odds > 0) + 2 * (log_odds < 0)
    fill_rows(cells, HAPLOTYPE, HAPLOTYPE_CODES[haplotypes])
    places = np.arange(len(owners)) + np.repeat((rows - sizes) // 2 - np.cumsum(sizes) + sizes, sizes)
    tensors = np.zeros((len(sites), rows, *cells.shape[1:]), np.int8)
    tensors[owners, places] = cells[np.lexsort((haplotypes, owners))]
    return tensors
