"""Genotypes at listed alleles, from the records and the reference calls that a run has made there."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from delune.reads.counts import Counts
from delune.variants.counted import as_reference, count_alleles, from_reads
from delune.variants.haploid import as_haploid
from delune.variants.listed import Listed
from delune.variants.overlaps import joined
from delune.variants.records import Place, edits_of, normalised, place_of, summed, version_at
from delune.variants.sites import Site, called_genotype, genotypes
from delune.variants.spelling import Edit

_MAX_SPAN = 500
_TOO_FEW = 0.2  # With this share of the reads or less, the listed alleles are not what the sample has.
_OTHER = "other"


class Question(NamedTuple):
    """A listed site, as it was spelt, with the reads that the counts give each allele."""

    site: Site
    name: str
    edits: list[list[Edit]]  # of each allele, left-aligned
    place: Place  # of all the edits


class Answer(NamedTuple):
    site: Site
    unknown: str = ""  # GT, if it has a missing allele


def question(listed: Listed, origin: int, reference: str, counts: Counts | None, longest_indel: int) -> Question:
    """Without `counts` there are no reads, and `reference` is not used."""
    start, (ref, *alts) = listed.start - origin, listed.alleles
    site, own = Site(start, listed.alleles, (), 0, [0] * len(listed.alleles)), Place(2 * start + 1, 2 * start + 2)
    if counts is None:
        return Question(site, listed.name, [], own)
    if len(ref) > _MAX_SPAN or any(abs(len(alt) - len(ref)) > longest_indel for alt in alts):
        return Question(
            site._replace(filters=("TooLong",), depth=count_alleles(counts, start, [])[0]), listed.name, [], own
        )
    edits = [edits_of(normalised(site._replace(alleles=[ref, alt]), start, reference))[1] for alt in alts]
    places = [place_of(edit) for allele in edits for edit in allele] or [own]
    depth, support = count_alleles(counts, start, edits)
    place = Place(min(place.start for place in places), max(place.end for place in places))
    return Question(site._replace(depth=depth, support=support), listed.name, [[], *edits], place)


def unanswered(site: Site, haploid: bool) -> Answer:
    reason = "OtherAllele" if site.depth else "NoReads"
    return Answer(site._replace(filters=site.filters or (reason,)), "." if haploid else "./.")


def answer(
    asked: Question, records: Sequence[Site], confidence: float | None, haploid: bool, reference: str, error: float
) -> Answer:
    """`records` are those near the place. `confidence` is that of any network's call there."""
    differing = [
        record
        for record in records
        if any(place_of(edit).overlaps(asked.place) for allele in edits_of(record) for edit in allele)
    ]
    if differing and not asked.site.filters:
        return _from_record(asked, reduce(lambda one, other: joined(one, other, reference), differing), reference)
    if sum(asked.site.support) <= _TOO_FEW * asked.site.depth:
        return unanswered(asked.site, haploid)
    site = asked.site
    if len(site.alleles) == 1:  # With no ALT, the reference is weighed against an allele that no read shows.
        site = site._replace(alleles=[*site.alleles, _OTHER], support=[*site.support, 0])
    site = from_reads(site, error) if confidence is None else as_reference(site, confidence, error)
    return Answer(_as_listed(as_haploid(site) if haploid else site, asked.site))


def _as_listed(site: Site, listed: Site) -> Site:
    """Without the allele that stands for all others."""
    return site._replace(
        start=listed.start,
        alleles=listed.alleles,
        probabilities=site.probabilities[: len(genotypes(len(listed.alleles)))],
        support=site.support[: len(listed.alleles)],
        quality=None,
    )


def _from_record(asked: Question, record: Site, reference: str) -> Answer:
    """A haplotype with an allele that is not listed is missing from GT, since it is not the reference either."""
    listed = [version_at(reference, asked.place, edits) or "" for edits in asked.edits]
    versions = [version_at(reference, asked.place, edits) for edits in edits_of(record)]
    site = summed(record, versions, [*listed, _OTHER], otherwise=len(listed))
    called, site = called_genotype(site), _as_listed(site, asked.site)
    if len(listed) in called:
        known = "." if called[0] == len(listed) else str(called[0])
        return Answer(site._replace(filters=(*site.filters, "OtherAllele")), "." if record.haploid else f"./{known}")
    return Answer(site)
