"""The compact pileup network's encoder and decoder: genotypes over a position's two commonest alleles."""

import numpy as np

from delune.genome.sequence import BASE_INDEX, repeat_tract
from delune.kernel import kernel
from delune.models.pileup_tensor import pileup_tensors
from delune.models.runtime import Predictor
from delune.models.seam import FirstCalls, Pileup
from delune.reads.alleles import spell_alleles, top_alleles
from delune.reads.counts import (
    ALIGNED,
    DELETED,
    FORWARD,
    LENGTH,
    REVERSE,
    SEQUENCE,
    Counts,
    depths,
)
from delune.reads.sampling import MAX_READS
from delune.variants.counted import reference_reads
from delune.variants.sites import MIN_PROBABILITY, Site

SITE_FEATURES = 36
GENOTYPES = 6
_BATCH = 512
# Folds the six genotypes into three, reading the second allele as the reference.
_WITHOUT_SECOND = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0], [1, 0, 0]], float)


class CompactPileup:
    def __init__(self, predict: Predictor) -> None:
        self.predict = predict

    def call(self, pileup: Pileup) -> FirstCalls:
        counts, positions = pileup.counts, pileup.candidates
        alleles = top_alleles(counts, positions)
        probabilities = np.empty((len(positions), GENOTYPES))
        for start in range(0, len(positions), _BATCH):
            batch = slice(start, start + _BATCH)
            probabilities[batch] = self.predict(encode(counts, positions[batch], alleles[batch]))
        best = probabilities.argmax(axis=1)
        doubt = np.where(np.arange(GENOTYPES) == best[:, None], 0, probabilities).sum(axis=1)
        confidence = -10 * np.log10(doubt.clip(MIN_PROBABILITY))
        confidence[(best == 0) & _conspicuous(counts, positions, alleles)] = 0
        called = np.flatnonzero(best)
        sites = _sites(counts, positions[called], alleles[called], probabilities[called])
        return FirstCalls(confidence, dict(zip(called.tolist(), sites)))


def encode(counts: Counts, positions: np.ndarray, alleles: np.ndarray) -> dict[str, np.ndarray]:
    tensors = pileup_tensors(counts, positions).astype(np.float32)
    tensors *= (1 / depths(counts, positions)).astype(np.float32)[:, None, None]
    present = alleles[:, :, FORWARD] + alleles[:, :, REVERSE] > 0
    possible = np.column_stack([np.ones(len(positions)), present[:, [0, 0, 1, 1, 1]]]).astype(np.float32)
    return {"counts": tensors, "site": _site_features(counts, positions, alleles), "possible": possible}


def _conspicuous(counts: Counts, positions: np.ndarray, alleles: np.ndarray) -> np.ndarray:
    """Alleles too well supported to dismiss on counts alone, however sure the network is."""
    reads, length = alleles[:, :, FORWARD] + alleles[:, :, REVERSE], np.abs(alleles[:, :, LENGTH])
    needed = np.where(length == 0, 0.35, np.where(length >= 8, 0.05, 0.6)) * depths(counts, positions)[:, None]
    return (reads >= np.maximum(needed, 2)).any(axis=1)


def _sites(counts: Counts, positions: np.ndarray, alleles: np.ndarray, probabilities: np.ndarray) -> list[Site]:
    matches, plain = reference_reads(counts, positions)
    columns = (positions, alleles, depths(counts, positions), matches, plain, probabilities.argmax(axis=1) >= 3)
    sites = []
    for position, seen, depth, matching, without_indel, second_called, six, three in zip(
        *(column.tolist() for column in columns), probabilities.tolist(), (probabilities @ _WITHOUT_SECOND).tolist()
    ):
        seen = seen if second_called else seen[:1]
        support = [without_indel if seen[0][LENGTH] or seen[-1][LENGTH] else matching]
        for allele in seen:  # A read can show both a SNP and an indel, yet may count only once.
            support.append(min(allele[FORWARD] + allele[REVERSE], depth - sum(support)))
        spelt = spell_alleles(counts, position, seen)
        sites.append(Site(position, spelt, six if second_called else three, depth, support))
    return sites


@kernel
def _site_features(counts: Counts, positions: np.ndarray, alleles: np.ndarray) -> np.ndarray:
    """What the counts hide or make hard to see: depth, the repeat that follows, and which alleles are meant."""
    reference, table = counts.reference, counts.table
    features = np.zeros((len(positions), SITE_FEATURES), np.float32)
    for site in range(len(positions)):
        position, out = positions[site], features[site]
        forward = table[position, 0, ALIGNED] + table[position, 0, DELETED]
        reverse = table[position, 1, ALIGNED] + table[position, 1, DELETED]
        depth = forward + reverse
        scale = min(1.0, MAX_READS / depth)
        start, end, period = repeat_tract(reference, position + 1)
        own_start, own_end, _ = repeat_tract(reference, position)
        out[0] = np.log(depth * scale) / 3
        out[1] = min(forward, reverse) / depth
        out[2] = np.log(end - start) / 2
        out[3] = np.log(own_end - own_start) / 2
        out[3 + min(period, 4)] = 1
        out[8] = start == position + 1
        out[9] = (table[position, 0, DELETED] + table[position, 1, DELETED]) / depth
        for rank in range(2):
            allele, at = alleles[site, rank], 10 + 13 * rank
            reads, length = allele[FORWARD] + allele[REVERSE], allele[LENGTH]
            if reads == 0:
                continue
            shares = (allele[FORWARD] + 0.25) / (forward + 1), (allele[REVERSE] + 0.25) / (reverse + 1)
            out[at + 1 + np.sign(length)] = 1
            out[at + 3] = np.log1p(abs(length)) / 2
            out[at + 4] = abs(length) == 1
            out[at + 5] = length != 0 and length % period == 0
            out[at + 6] = length == 0 and allele[SEQUENCE] ^ BASE_INDEX[reference[position]] == 2  # a transition
            out[at + 7] = 2 * reads / depth
            out[at + 8], out[at + 9] = 2 * min(shares), 2 * max(shares)
            out[at + 10] = np.log1p(reads * scale) / 2
            out[at + 11] = np.log1p(min(allele[FORWARD], allele[REVERSE]) * scale) / 2
            out[at + 12] = np.log1p(max(0, depth - reads) * scale) / 2
    return features
