"""Haploid calls from diploid probabilities.

A homozygous sample's reads are distributed as a haploid's, so the probabilities of the homozygous genotypes, scaled to
sum to 1, are the haploid ones.
"""

from delune.variants.sites import Site, called_genotype, genotypes

_CLEAR_SHARE = 0.7


def as_haploid(site: Site) -> Site:
    pairs = genotypes(len(site.alleles))
    weights = [probability * (first == second) for (first, second), probability in zip(pairs, site.probabilities)]
    if not any(weights):  # A sure heterozygote leaves nothing in 32 bits.
        weights = [(site.support[first] + 1.0) * (first == second) for first, second in pairs]
    total = sum(weights)
    return site._replace(
        probabilities=[weight / total for weight in weights],
        quality=None,
        filters=(*site.filters, "Mixed") if _is_mixed(site) else site.filters,
        phase=None,
        haploid=True,
    )


def _is_mixed(site: Site) -> bool:
    """Reads slip in repeats, so counts alone do not make an indel mixed: the network must see two alleles too."""
    most, following = sorted([*site.support, 0], reverse=True)[:2]
    first, second = called_genotype(site)
    substitution = len(set(map(len, site.alleles))) == 1
    return following >= 2 and most < _CLEAR_SHARE * sum(site.support) and (substitution or first != second)
