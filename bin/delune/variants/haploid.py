"""Haploid calls from diploid probabilities.

A homozygous sample's reads are distributed as a haploid's, so the homozygous genotypes' probabilities are the haploid
ones. Reads that look heterozygous come from a mixed population, whose genotype is its commoner allele. Without that
case, the call would rest on two probabilities so small that no training has set them.
"""

from math import log, tanh

from delune.variants.sites import Site, called_genotype, genotype_index, genotypes

_CLEAR_SHARE = 0.7
_MIXTURE_PRIOR = 0.1  # against that of a heterozygote in a diploid sample
_READ_LOG_ODDS = log(3)  # that its allele is the commoner: a mixture is taken to be about 3 to 1


def as_haploid(site: Site) -> Site:
    weights = [0.0] * len(site.probabilities)
    for (first, second), probability in zip(genotypes(len(site.alleles)), site.probabilities):
        lead = tanh(_READ_LOG_ODDS * (site.support[first] - site.support[second]) / 2)
        for allele, share in ((first, (1 + lead) / 2), (second, (1 - lead) / 2)):
            weights[genotype_index(allele, allele)] += probability * share * (1 if first == second else _MIXTURE_PRIOR)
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
