"""From a site's genotype probabilities over whole sequences to one record for each variant in it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from delune.variants.sites import Site, called_genotype, genotype_index, genotypes, is_snp
from delune.variants.spelling import Edit, apply_edits, edits_between

_RIVAL = 0.01  # An uncalled allele with part of a called one is listed if it is this probable.


class Place(NamedTuple):
    """A span in half steps: base `i` is `2i + 1`, and the slot before it, where an insertion goes, is `2i`."""

    start: int
    end: int

    def overlaps(self, other: "Place") -> bool:
        return self.start < other.end and other.start < self.end


def split_site(site: Site, reference: str) -> list[Site]:
    """The site's called variants, each as a site of its own that VCF can spell.

    Probabilities and reads are summed over the alleles that agree about a variant. So a sure SNP stays sure beside a
    doubtful homopolymer.
    """
    called = called_genotype(site)
    if is_snp(site):
        return [site] if any(called) else []
    edits = edits_of(site)
    records = (record_at(site, edits, place, reference) for place in _places([*edits[called[0]], *edits[called[1]]]))
    return [record for record in records if record is not None]


def edits_of(site: Site) -> list[list[Edit]]:
    return [[], *(edits_between(site.alleles[0], allele, site.start) for allele in site.alleles[1:])]


def place_of(edit: Edit) -> Place:
    if edit.end - edit.start == len(edit.bases):
        return Place(2 * edit.start + 1, 2 * edit.end)
    return Place(2 * edit.start, 2 * edit.end + 1)


def _places(edits: list[Edit]) -> Iterator[Place]:
    """Edits share a place, and so a record, if they overlap or one is on the base that anchors the other."""
    current = None
    for place in sorted(map(place_of, edits)):
        # An indel's anchor is the base before it, or the base after it at the start of a contig.
        if current is not None and place.start - (place.start % 2 == 0) < current.end + (current.start == 0):
            current = Place(current.start, max(current.end, place.end))
            continue
        if current is not None:
            yield current
        current = place
    if current is not None:
        yield current


def version_at(reference: str, place: Place, edits: list[Edit]) -> str | None:
    """What a haplotype has at a place, or None if one of its edits crosses the place's edge."""
    inside = []
    for edit in edits:
        own = place_of(edit)
        if own.overlaps(place):
            if own.start < place.start or own.end > place.end:
                return None
            inside.append(edit)
    return apply_edits(reference, place.start // 2, place.end // 2, inside)


def record_at(site: Site, edits: list[list[Edit]], place: Place, reference: str) -> Site | None:
    """Sum the site's genotypes by what they have at one place. Versions that are not listed count as reference."""
    versions = [version_at(reference, place, of_allele) for of_allele in edits]
    called = called_genotype(site)
    wanted, rivals = [versions[allele] for allele in called], _rivals(site, edits, place, called)
    while True:
        alleles = [each for each in dict.fromkeys([versions[0], *wanted]) if each is not None]
        if len(alleles) == 1:
            return None
        others = {versions[allele]: None for allele in rivals if versions[allele] not in alleles}
        record = summed(site, versions, [*alleles, *(each for each in others if each is not None)])
        wanted = [record.alleles[allele] for allele in called_genotype(record)]
        if set(alleles[1:]) <= set(wanted):
            return normalised(record, place.start // 2, reference)
        rivals = []


def _rivals(site: Site, edits: list[list[Edit]], place: Place, called: tuple[int, int]) -> list[int]:
    """Counting these as reference would make a sure SNP as doubtful as the indel that it anchors."""
    if len(edits[called[0]]) < 2 and len(edits[called[1]]) < 2:
        return []
    inside = [{edit for edit in of_allele if place_of(edit).overlaps(place)} for of_allele in edits]
    parts = set().union(*(inside[allele] for allele in called if len(inside[allele]) > 1))
    pairs = list(zip(genotypes(len(edits)), site.probabilities))
    return [
        allele
        for allele, own in enumerate(inside)
        if own & parts and sum(probability for pair, probability in pairs if allele in pair) >= _RIVAL
    ]


def summed(site: Site, versions: Sequence[str | None], alleles: list[str], otherwise: int = 0) -> Site:
    """The site over `alleles`. Each of its own counts as its version or, if that is not among them, as `otherwise`."""
    index = [alleles.index(version) if version in alleles else otherwise for version in versions]
    probabilities, support = [0.0] * len(genotypes(len(alleles))), [0] * len(alleles)
    for (first, second), probability in zip(genotypes(len(versions)), site.probabilities):
        probabilities[genotype_index(index[first], index[second])] += probability
    for allele, version, reads in zip(index, versions, site.support):
        support[allele] += reads * (version == alleles[allele])
    phase = site.phase and (site.phase[0], index[site.phase[1]], index[site.phase[2]])
    if phase and (phase[1] == phase[2] or probabilities[genotype_index(*phase[1:])] < max(probabilities)):
        phase = None
    return site._replace(alleles=alleles, probabilities=probabilities, support=support, phase=phase)


def normalised(site: Site, start: int, reference: str) -> Site:
    """The site at `start`, left-aligned and as short as it can be with no empty allele, as `bcftools norm` has it."""
    alleles = site.alleles
    while len(alleles) > 1:
        if not all(alleles) and start == 0:
            alleles = [allele + reference[len(alleles[0])] for allele in alleles]
        elif not all(alleles):
            start -= 1
            alleles = [reference[start] + allele for allele in alleles]
        elif len({allele[-1] for allele in alleles}) == 1 and (start or min(map(len, alleles)) > 1):
            alleles = [allele[:-1] for allele in alleles]
        else:
            break
    while min(map(len, alleles)) > 1 and len({allele[0] for allele in alleles}) == 1:
        start, alleles = start + 1, [allele[1:] for allele in alleles]
    return site._replace(start=start, alleles=alleles)
