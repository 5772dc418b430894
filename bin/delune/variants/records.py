"""From a site's genotype probabilities over whole sequences to one record for each variant in it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from delune.variants.sites import Site, called_genotype, genotype_index, genotypes, is_snp
from delune.variants.spelling import Edit, apply_edits, edits_between


class _Place(NamedTuple):
    """A span in half steps: base `i` is `2i + 1`, and the slot before it, where an insertion goes, is `2i`."""

    start: int
    end: int


def split_site(site: Site, reference: str) -> list[Site]:
    """The site's called variants, each as a site of its own that VCF can spell. None overlaps another.

    Probabilities and reads are summed over the alleles that agree about a variant. So a sure SNP stays sure beside a
    doubtful homopolymer.
    """
    called = called_genotype(site)
    if is_snp(site):
        return [site] if any(called) else []
    edits = [edits_between(site.alleles[0], allele, site.start) for allele in site.alleles]
    variants = []
    for place in _places([*edits[called[0]], *edits[called[1]]]):
        start, end = place.start // 2, place.end // 2
        versions = [_version(reference, place, of_allele) for of_allele in edits]
        variant = _marginal(site, versions, [versions[allele] or "" for allele in called])
        if variant is not None:
            variants.append(_anchored(variant, reference, start, end))
    return variants


def _place(edit: Edit) -> _Place:
    if edit.end - edit.start == len(edit.bases):
        return _Place(2 * edit.start + 1, 2 * edit.end)
    return _Place(2 * edit.start, 2 * edit.end + 1)


def _places(edits: list[Edit]) -> Iterator[_Place]:
    """Edits that overlap, which only those of different haplotypes do, share a place and so a record."""
    current = None
    for place in sorted(map(_place, edits)):
        if current is not None and place.start < current.end:
            current = _Place(current.start, max(current.end, place.end))
            continue
        if current is not None:
            yield current
        current = place
    if current is not None:
        yield current


def _version(reference: str, place: _Place, edits: list[Edit]) -> str | None:
    """What a haplotype has at a place, or None if one of its edits crosses the place's edge."""
    inside = [(edit, own) for edit in edits if (own := _place(edit)).start < place.end and own.end > place.start]
    if any(own.start < place.start or own.end > place.end for _, own in inside):
        return None
    return apply_edits(reference, place.start // 2, place.end // 2, [edit for edit, _ in inside])


def _marginal(site: Site, versions: Sequence[str | None], called: list[str]) -> Site | None:
    """Sum the site's genotypes by what they have at one place. Versions that were not called count as reference."""
    alleles = list(dict.fromkeys([versions[0] or "", *called]))
    if len(alleles) == 1:
        return None
    index = [alleles.index(version) if version in alleles else 0 for version in versions]
    probabilities = [0.0] * len(genotypes(len(alleles)))
    for (first, second), probability in zip(genotypes(len(versions)), site.probabilities):
        probabilities[genotype_index(index[first], index[second])] += probability
    support = [sum(n for n, version in zip(site.support, versions) if version == allele) for allele in alleles]
    variant = site._replace(alleles=alleles, probabilities=probabilities, support=support)
    best = [alleles[allele] for allele in called_genotype(variant)]
    return variant if set(alleles[1:]) <= set(best) else _marginal(site, versions, best)


def _anchored(variant: Site, reference: str, start: int, end: int) -> Site:
    """VCF gives an indel the base before it, or the base after it at the start of a contig."""
    if all(len(allele) == end - start for allele in variant.alleles):
        return variant._replace(start=start)
    if start == 0:
        return variant._replace(start=0, alleles=[allele + reference[end : end + 1] for allele in variant.alleles])
    return variant._replace(start=start - 1, alleles=[reference[start - 1] + allele for allele in variant.alleles])
