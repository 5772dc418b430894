"""Clair, Clair3's predecessor, behind the seam: one network over pileup counts, with no second stage."""

from collections import Counter

import numpy as np

from delune.models.clair3_alleles import pileup_alleles
from delune.models.clair3_decoder import HEAD_SIZES
from delune.models.clair_decoder import called_site, decide
from delune.models.clair_tensor import clair_tensors
from delune.models.runtime import Predictor
from delune.models.seam import FirstCalls, Pileup
from delune.reads.counts import Counts, count_reads, depths

CLAIR_INPUT = "counts"
MAX_DEPTH = 128  # The network is trained up to here. An ensemble over subsamples calls deeper sites.
_COPIES = 5
_BITS = 12  # of a molecule's hash for each copy
_BATCH_SITES = 128


class Clair:
    """A call's confidence is its QUAL."""

    def __init__(self, predict: Predictor) -> None:
        self.predict = predict

    def call(self, pileup: Pileup) -> FirstCalls:
        counts, positions = pileup.counts, pileup.candidates
        halvings = np.ceil(np.log2(np.maximum(1, depths(counts, positions) / MAX_DEPTH))).astype(int).clip(max=_BITS)
        confidence, variants = np.zeros(len(positions)), {}
        for level in np.unique(halvings).tolist():
            sites = np.flatnonzero(halvings == level)
            copies = (_subsample(pileup, level, copy) for copy in range(_COPIES)) if level else [counts]
            opinions = np.stack([self._heads(copy, positions[sites]) for copy in copies], axis=1)
            for index, heads in zip(sites.tolist(), opinions):
                listed = pileup_alleles(counts, positions[index])
                votes = [decide(each, listed) for each in heads]
                winner = Counter(called for called, _ in votes).most_common(1)[0][0]
                # Of the majority, the copy with the median QUAL speaks.
                agreed = sorted((quality, copy) for copy, (called, quality) in enumerate(votes) if called == winner)
                quality, copy = agreed[len(agreed) // 2]
                confidence[index] = quality
                if site := called_site(int(positions[index]), heads[copy], listed, winner, quality):
                    variants[index] = site
        return FirstCalls(confidence, dict(sorted(variants.items())))

    def _heads(self, counts: Counts, positions: np.ndarray) -> np.ndarray:
        heads = np.empty((len(positions), sum(HEAD_SIZES)), np.float32)
        for start in range(0, len(positions), _BATCH_SITES):
            batch = slice(start, start + _BATCH_SITES)
            heads[batch] = self.predict({CLAIR_INPUT: clair_tensors(counts, positions[batch])})
        return heads


def _subsample(pileup: Pileup, halvings: int, copy: int) -> Counts:
    """The counts of one molecule in `2 ** halvings`. A read whose evidence begins at its end counts nowhere."""
    bits = (2**halvings - 1) << _BITS * copy
    thinned = (r._replace(begins=np.where(r.molecules & bits, r.ends, r.begins)) for r in pileup.batches)
    return count_reads(thinned, pileup.counts.reference)
