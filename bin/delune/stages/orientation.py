"""Which haplotype each allele of a heterozygous call is on, by the haplotags of the reads that show it.

This serves every call whose network does not say so itself.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from delune.kernel import kernel
from delune.models.seam import SURE_PHASE, Haplotags
from delune.reads.batch import DELETION, INSERTION, MATCH, Reads, read_length, reference_length
from delune.reads.sampling import sample_rows
from delune.variants.sites import Site, called_genotype

_MAX_VOTE = 3.5  # However sure its haplotag, a read may misread this allele.
_AGREEMENT = 0.5  # The votes' balance, as a share of them all.


class Shown(NamedTuple):
    """One entry for each molecule at each position, by position."""

    positions: np.ndarray
    molecules: np.ndarray
    alleles: np.ndarray  # the base's letter, plus 256 times the signed length of any indel after it


def shown_alleles(batches: Iterable[Reads], positions: np.ndarray) -> Shown:
    seen = np.empty((3, 0), np.int64)
    for reads in batches:
        seen = np.hstack([seen, _shown(reads, positions)])
        seen = seen[:, sample_rows(seen[0], seen[1], seen[2] & 0)[0]]
    return Shown(positions[seen[0]], seen[1], seen[2])


@kernel
def _shown(reads: Reads, positions: np.ndarray) -> np.ndarray:
    operations, bounds = reads.cigars
    firsts = np.searchsorted(positions, reads.begins)
    seen = np.empty((3, np.maximum(np.searchsorted(positions, reads.ends) - firsts, 0).sum()), np.int64)
    used = 0
    for read in range(len(firsts)):
        position, offset, site = reads.starts[read], reads.bases.offsets[read], firsts[read]
        for at in range(bounds[read], bounds[read + 1]):
            end = position + reference_length(operations[at])
            while site < len(positions) and positions[site] < end:
                if operations[at] & 7 == MATCH:
                    following = (
                        operations[at + 1] if positions[site] == end - 1 and at + 1 < bounds[read + 1] else MATCH
                    )
                    change = (following >> 3) * (int(following & 7 == INSERTION) - int(following & 7 == DELETION))
                    seen[0, used], seen[1, used] = site, reads.molecules[read]
                    seen[2, used] = reads.bases.values[offset + positions[site] - position] + 256 * change
                    used += 1
                site += 1
            position, offset = end, offset + read_length(operations[at])
    return seen[:, :used]


def oriented(sites: list[Site], shown: Shown, haplotags: Haplotags) -> list[Site]:
    """The sites, with a phase wherever the reads agree on one."""
    open_sites = {
        index: called
        for index, site in enumerate(sites)
        if site.phase is None and (called := called_genotype(site))[0] != called[1]
    }
    if not open_sites or not len(shown.positions):
        return sites
    starts = np.array([sites[index].start for index in open_sites])
    alleles = np.array([[_as_shown(sites[index], each) for each in called] for index, called in open_sites.items()])
    order = np.argsort(starts)
    owners = order[np.searchsorted(starts[order], shown.positions).clip(max=len(starts) - 1)]
    rows = starts[owners] == shown.positions
    owners, seen = owners[rows], shown.alleles[rows]
    log_odds, phase_sets = haplotags.with_sets(shown.molecules[rows], owners, len(starts))
    sides = (seen == alleles[owners, 0]).astype(int) - (seen == alleles[owners, 1])
    votes = sides * log_odds.clip(-_MAX_VOTE, _MAX_VOTE)
    balance, total = (np.bincount(owners, weights, len(starts)) for weights in (votes, np.abs(votes)))
    sure = np.abs(balance) >= np.maximum(SURE_PHASE, _AGREEMENT * total)
    sites = sites.copy()
    for (index, (first, second)), is_sure, lean, phase_set in zip(
        open_sites.items(), sure, balance, phase_sets.tolist()
    ):
        if is_sure:
            phase = (phase_set, first, second) if lean > 0 else (phase_set, second, first)
            sites[index] = sites[index]._replace(phase=phase)
    return sites


def _as_shown(site: Site, allele: int) -> int:
    return ord(site.alleles[allele][0]) + 256 * (len(site.alleles[allele]) - len(site.alleles[0]))
