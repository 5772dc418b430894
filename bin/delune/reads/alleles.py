"""The commonest alleles at single positions, as the aligner spelt them."""

import numpy as np

from delune.genome.sequence import BASE_INDEX, BASES, decode
from delune.kernel import kernel
from delune.reads.counts import FORWARD, LENGTH, NEXT, REVERSE, SEQUENCE, Counts

# An allele has four columns. FORWARD, REVERSE and LENGTH are those of `Counts.indels`, with a LENGTH of 0 for a SNP.
# SEQUENCE is a SNP's base index, or an offset into `Counts.inserted`. An allele without reads is absent.
MAX_INDEL = 200  # Longer ones are left to structural-variant callers.


@kernel
def top_alleles(counts: Counts, positions: np.ndarray) -> np.ndarray:
    """int32 (site, 2, 4): the two non-reference alleles with most reads. Ties go to SNPs, then to shorter indels."""
    reference, table, first_indel, indels, inserted = counts
    top = np.zeros((len(positions), 2, 4), np.int32)
    for site in range(len(positions)):
        position = positions[site]
        for base in range(4):
            if base != BASE_INDEX[reference[position]]:
                _offer(top, site, table[position, 0, base], table[position, 1, base], 0, base)
        indel = first_indel[position]
        while indel >= 0:
            length, offset = indels[indel, LENGTH], indels[indel, SEQUENCE]
            if abs(length) <= MAX_INDEL and position - length < len(reference) and all_acgt(inserted, offset, length):
                _offer(top, site, indels[indel, FORWARD], indels[indel, REVERSE], length, offset)
            indel = indels[indel, NEXT]
        if top[site, 1, FORWARD] + top[site, 1, REVERSE] < 2:
            top[site, 1] = 0
    return top


@kernel
def _offer(top: np.ndarray, site: int, forward: int, reverse: int, length: int, sequence: int) -> None:
    for rank in range(2):
        lead = forward + reverse - top[site, rank, FORWARD] - top[site, rank, REVERSE]
        held = top[site, rank, LENGTH]
        if lead > 0 or (lead == 0 and (abs(length), length) < (abs(held), held)):
            for column in range(4):
                top[site, 1, column] = top[site, rank, column]
            top[site, rank, FORWARD], top[site, rank, REVERSE] = forward, reverse
            top[site, rank, LENGTH], top[site, rank, SEQUENCE] = length, sequence
            return


@kernel
def all_acgt(bases: np.ndarray, start: int, length: int) -> bool:
    for at in range(start, start + length):  # noqa: SIM110 (Numba has no generators here)
        if BASE_INDEX[bases[at]] == 4:
            return False
    return True


def spell_alleles(counts: Counts, position: int, alleles: list[list[int]]) -> list[str]:
    """The reference and each allele as sequences over one span, which starts at `position`."""
    span = decode(counts.reference[position : position + 1 - min(0, *(allele[LENGTH] for allele in alleles))])
    spelt = [span]
    for _, _, length, sequence in alleles:
        if length == 0:
            spelt.append(BASES[sequence] + span[1:])
        elif length > 0:
            spelt.append(span[0] + decode(counts.inserted[sequence : sequence + length]) + span[1:])
        else:
            spelt.append(span[0] + span[1 - length :])
    return spelt
