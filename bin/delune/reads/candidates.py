"""Candidates: the positions at which enough reads differ from the reference."""

from dataclasses import dataclass

import numpy as np

from delune.genome.sequence import BASE_INDEX
from delune.kernel import kernel
from delune.reads.counts import ALIGNED, DELETED, DELETIONS, INSERTIONS, Counts


@dataclass(frozen=True)
class CandidateRule:
    """The defaults are Clair3's for HiFi."""

    snp_min_af: float = 0.08
    indel_min_af: float = 0.08
    min_depth: int = 2
    min_reads: int = 1  # for an allele to qualify by its fraction
    snps_only: bool = False  # Whether only the SNP fraction makes a candidate.


def find_candidates(counts: Counts, rule: CandidateRule) -> np.ndarray:
    """Positions where an allele has its fraction of the depth, or more reads than the reference base has."""
    fractions = float(rule.snp_min_af), float(rule.indel_min_af)
    return _scan(counts.reference, counts.table, *fractions, rule.min_depth, rule.min_reads, rule.snps_only)


@kernel
def _scan(
    reference: np.ndarray,
    table: np.ndarray,
    snp_af: float,
    indel_af: float,
    min_depth: int,
    min_reads: int,
    snps_only: bool,
) -> np.ndarray:
    found = np.empty(len(reference), np.int64)
    used = 0
    for position in range(len(reference)):
        events = 0
        for column in range(ALIGNED):
            events |= table[position, 0, column] | table[position, 1, column]
        own = BASE_INDEX[reference[position]]
        if events == 0 or own == 4:
            continue
        matches = table[position, 0, ALIGNED] + table[position, 1, ALIGNED]
        depth = matches + table[position, 0, DELETED] + table[position, 1, DELETED]
        top, top_base = 0, 0
        for base in range(4):
            count = table[position, 0, base] + table[position, 1, base]
            matches -= count
            if base != own and count > top:
                top, top_base = count, base
        indel = max(
            table[position, 0, INSERTIONS] + table[position, 1, INSERTIONS],
            table[position, 0, DELETIONS] + table[position, 1, DELETIONS],
        )
        outnumbered = max(top, indel) > matches or (top == matches > 0 and own < top_base)
        if depth >= min_depth and (
            (top >= min_reads and top / depth >= snp_af)
            or (not snps_only and (outnumbered or (indel >= min_reads and indel / depth >= indel_af)))
        ):
            found[used] = position
            used += 1
    return found[:used].copy()
