"""Which allele each molecule shows at biallelic SNPs."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from delune.genome.sequence import encode
from delune.reads.batch import NO_QUALITY, QUALITY_OFFSET, Reads, bases_at
from delune.reads.sampling import sample_rows

_ASSUMED_QUALITY = 10


class SnpReads(NamedTuple):
    """The SNPs' positions, then one entry in each other array for each molecule at each SNP."""

    positions: np.ndarray
    snps: np.ndarray  # indices into `positions`
    molecules: np.ndarray
    alleles: np.ndarray  # 0 for the reference, 1 for the alternative
    qualities: np.ndarray


def snp_reads(batches: Iterable[Reads], snps: Sequence[tuple]) -> SnpReads:
    """`snps` are sorted, and each is its position, reference base and alternative base."""
    positions = np.array([snp[0] for snp in snps], np.int64)
    references, alternatives = (encode("".join(snp[field] for snp in snps)) for field in (1, 2))
    seen = np.empty((4, 0), np.int64)
    for reads in batches if snps else ():
        rows, sites, offsets = bases_at(reads, positions)
        bases, letters = reads.bases.values[offsets], reads.qualities[offsets].astype(np.int64)
        qualities = np.where(letters == NO_QUALITY, _ASSUMED_QUALITY, letters - QUALITY_OFFSET)
        is_alternative = bases == alternatives[sites]
        new = np.array([sites, reads.molecules[rows], is_alternative, qualities])
        seen = np.hstack([seen, new[:, is_alternative | (bases == references[sites])]])
        seen = seen[:, sample_rows(seen[0], seen[1], seen[2])[0]]
    return SnpReads(positions, *seen)
