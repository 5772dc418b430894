"""Which first-stage calls are called again, and which phase the reads.

Clair3 takes its shares over a whole run, so a call there depends on the other contigs. Here they are taken over one
window with its margins, which is fixed on the reference.
"""

from math import inf

import numpy as np

from delune.models.folder import Routing
from delune.models.seam import FirstCalls
from delune.variants.sites import Site, called_genotype, is_snp


def route(first: FirstCalls, routing: Routing) -> tuple[np.ndarray, np.ndarray, list[Site]]:
    """Masks of the candidates to call again and of the variants, and the heterozygous SNPs that are sure."""
    # What a screen has settled ties for the top rank, so that no share sends it on.
    confidence = first.confidence if first.settled is None else np.where(first.settled, inf, first.confidence)
    variant, snp, heterozygous = np.zeros((3, len(confidence)), bool)
    snps = [index for index, site in first.variants.items() if is_snp(site)]
    variant[list(first.variants)], snp[snps] = True, True
    heterozygous[snps] = [called_genotype(first.variants[index]) == (0, 1) for index in snps]

    reference_bound, variant_bound, phasing_bound = routing.reference, routing.variant, routing.phasing
    if routing.ref_pct_full is not None:
        reference_bound = _cut(confidence[~variant], routing.ref_pct_full)
    if routing.var_pct_full is not None:
        variant_bound = _cut(confidence[variant], routing.var_pct_full)
    if routing.var_pct_phasing is not None:
        phasing_bound = _cut(confidence[heterozygous], 1 - routing.var_pct_phasing)

    routed = confidence < np.where(variant, variant_bound, reference_bound)
    if routing.indels and routing.var_pct_full is None:
        routed |= variant & ~snp
    phasing = np.flatnonzero(heterozygous & (confidence >= phasing_bound))
    return routed, variant, [first.variants[index] for index in phasing.tolist()]


def _cut(confidences: np.ndarray, share: float) -> float:
    """The highest confidence in the lowest `share`, as Clair3 counts it. A share of 1 leaves none above the cut."""
    if share >= 1:
        return inf
    rank = int(share * len(confidences))
    return float(np.sort(confidences)[rank - 1]) if rank else 0
