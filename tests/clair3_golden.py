"""Clair3's golden vectors, and its haplotagging rule with its bugs, numbered as in the golden vectors' notes."""

from collections import Counter

import numpy as np

from delune.models.clair3_alleles import AlleleList
from delune.models.seam import Haplotags
from delune.ragged import from_strings, hash_rows


def parse_alleles(base, depth, text):
    """An allele list such as `XT 5 DCA 2 IAGG 1 RA 12`, in its own order. B22 leaves some in lower case."""
    kinds = {kind: {} for kind in "RXIDA"}
    words = text.upper().split()
    for word, reads in zip(words[::2], words[1::2]):
        kind = "A" if word[0] == "I" and word[1] != base else word[0]
        kinds[kind][word[2:] if kind == "I" else word[1:]] = int(reads)
    return AlleleList(base, int(depth), sum(kinds["R"].values()), *(kinds[kind] for kind in "XIDA"))


def molecule(name):
    return int(hash_rows(from_strings([name]))[0])


def levenshtein(first, second):
    if first == second:
        return 0
    distances = list(range(len(second) + 1))
    for row, letter in enumerate(first, 1):
        above, distances = distances, [row]
        for column, other in enumerate(second):
            distances.append(min(above[column] + (letter != other), above[column + 1] + 1, distances[-1] + 1))
    return distances[-1]


def clair3_haplotags(reads, snps, fetch):
    """`snps` are (position, ALT, whether REF is on haplotype 1, phase set), and `fetch` gives reference bases."""
    tags = sorted((molecule(read.query_name), haplotype_sign(read, snps, fetch)) for read in reads)
    molecules, signs = np.array(tags, np.int64).T
    return Haplotags(molecules, np.zeros_like(molecules), signs.astype(float))


def haplotype_sign(read, snps, fetch):
    if read.mapping_quality < 20:
        return 0
    aligned, inserted_before = aligned_bases(read)
    totals = Counter()
    for position, alt, ref_first, phase_set in snps:
        if not read.reference_start <= position < read.reference_end:
            continue
        start = position - 10 if read.reference_start <= position - 10 else position
        end = position + 11 if position + 11 <= read.reference_end else position  # B8: the SNP itself is lost.
        seen = "".join(
            (inserted_before.get(at, "") if at > start or at == position else "") + aligned.get(at, "")
            for at in range(start, end)
        )
        reference = fetch(start, end)
        alternative = reference[: position - start] + alt + reference[position - start + 1 :]
        lead = levenshtein(seen, alternative) - levenshtein(seen, reference)
        if seen and lead:
            totals[phase_set] += 1 if (lead > 0) == ref_first else -1
    high, low = max([0, *totals.values()]), min([0, *totals.values()])
    return 0 if high == low else 1 if high > -low else -1


def aligned_bases(read):
    """By reference position: the read's base there, and the bases that it inserts just before."""
    aligned, inserted_before = {}, {}
    position, offset, sequence = read.reference_start, 0, read.query_sequence
    for operation, length in read.cigartuples:
        kind = "MIDNSHP=X"[operation]
        if kind in "M=X":
            aligned.update(enumerate(sequence[offset : offset + length], position))
        elif kind == "I":
            inserted_before[position] = sequence[offset : offset + length]
        position += length * (kind in "M=XDN")
        offset += length * (kind in "M=XIS")
    return aligned, inserted_before
