"""The Clair3 paper's pileup network, a bidirectional LSTM, behind the seam."""

from functools import partial

import numpy as np

from delune.models.clair3_alleles import LONGEST_INDEL, pileup_alleles
from delune.models.clair3_decoder import HEAD_SIZES, decode_sites
from delune.models.pileup_tensor import pileup_tensors
from delune.models.runtime import Predictor, batch_size
from delune.models.seam import FirstCalls, Pileup
from delune.reads.counts import Counts, depths

PILEUP_INPUT = "pileup"
BATCH_SITES = 48
_DEEP, _SCALED_DEPTH = 216, 144


def encode_pileup(counts: Counts, positions: np.ndarray) -> np.ndarray:
    """The network's input, float32 (site, 33, 18)."""
    return scale_deep_sites(pileup_tensors(counts, positions), depths(counts, positions))


def scale_deep_sites(tensors: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Bring very deep sites down to a depth that the network was trained on."""
    divisors = np.where(depth > _DEEP, depth / _SCALED_DEPTH, 1)
    return np.trunc(tensors / divisors[:, None, None]).astype(np.float32)


class Clair3Pileup:
    """A call's confidence is its QUAL, which is what Clair3 routes by."""

    def __init__(self, predict: Predictor, mpileup: bool = False, longest_indel: int = LONGEST_INDEL) -> None:
        self.predict, self.list_alleles = predict, partial(pileup_alleles, mpileup=mpileup, longest=longest_indel)

    def call(self, pileup: Pileup) -> FirstCalls:
        counts, positions = pileup.counts, pileup.candidates
        size = batch_size(self.predict, BATCH_SITES)
        batches = np.split(positions, range(size, len(positions), size))
        heads = np.concatenate([self._heads(encode_pileup(counts, batch)) for batch in batches])
        confidence, variants = decode_sites(
            heads,
            counts.reference[positions],
            positions,
            lambda index: self.list_alleles(counts, positions[index]),
        )
        return FirstCalls(confidence, variants)

    def _heads(self, tensors: np.ndarray) -> np.ndarray:
        return self.predict({PILEUP_INPUT: tensors}) if len(tensors) else np.empty((0, sum(HEAD_SIZES[:2])), np.float32)
