"""From a window's sites to its records: split, given their ploidy, fitted together and filtered."""

from collections.abc import Iterator, Sequence
from itertools import compress
from operator import attrgetter

import numpy as np

from delune.genome.regions import holding, overlapping, union
from delune.stages.settings import Settings
from delune.stages.window_calls import WindowCalls
from delune.variants.counted import DOUBTFUL, as_reference, is_conspicuous, is_noticeable
from delune.variants.genotyping import Answer, answer, unanswered
from delune.variants.haploid import as_haploid
from delune.variants.overlaps import fitted
from delune.variants.records import normalised, split_site
from delune.variants.sites import Site, is_variant, spans_of
from delune.variants.vcf import quality_of


def final_records(calls: WindowCalls, settings: Settings) -> list[Site]:
    """The variants and the doubtful reference calls of the window and its margins, sorted. None overlaps another."""
    reference, haploid = calls.reference, calls.haploid_spans(settings)
    variants = [record for site in calls.variants for record in split_site(site, reference)]
    references = _rejected(calls)
    if len(haploid):
        variants, references = _with_ploidy(variants, haploid), _with_ploidy(references, haploid)
        references = [*(record for record in variants if not is_variant(record)), *references]
        variants = [each for record in variants if is_variant(record) for each in _called_only(record, reference)]
    variants = fitted(_with_low_quality(variants, settings.min_qual), reference)
    references = [
        record if record.filters else record._replace(filters=("RefCall",)) for record in _apart(references, variants)
    ]
    records = sorted([*variants, *references], key=attrgetter("start"))
    return _with_suspicions(records, calls.suspects)


def belongs_in_vcf(records: Sequence[Site]) -> np.ndarray:
    """A reference call is left to the gVCF, unless it is mixed or many reads show another allele."""
    kept = np.ones(len(records), bool)
    rejected = [index for index, record in enumerate(records) if "RefCall" in record.filters]
    kept[rejected] = is_conspicuous(*_support([records[index] for index in rejected]))
    return kept


def _support(sites: Sequence[Site]) -> np.ndarray:
    """Three rows: the reads of each site's first ALT, its depth, and that allele's change in length."""
    rows = [(site.support[1], site.depth, len(site.alleles[1]) - len(site.alleles[0])) for site in sites]
    return np.array(rows, np.int64).reshape(-1, 3).T


def _rejected(calls: WindowCalls) -> list[Site]:
    """Within a variant's site, other alleles are mostly the aligner's other spellings of it, and are left out."""
    starts, support = spans_of(calls.rejected)[:, 0], _support(calls.rejected)
    spans, confidence = calls.verdicts
    confidence = confidence[np.searchsorted(spans[:, 0], starts, "right") - 1]
    kept = is_conspicuous(*support) | is_noticeable(*support) | (confidence < DOUBTFUL)
    kept &= ~holding(union(spans_of(calls.variants)), starts)
    sites = [
        normalised(as_reference(site, sure, calls.error_rate), site.start, calls.reference)
        for site, sure in compress(zip(calls.rejected, confidence.tolist()), kept)
    ]
    again = holding(calls.called_again, starts[kept])
    return [site._replace(stage="full_alignment") if second else site for site, second in zip(sites, again)]


def _with_ploidy(records: list[Site], haploid: np.ndarray) -> list[Site]:
    inside = holding(haploid, spans_of(records)[:, 0])
    return [as_haploid(record) if is_inside else record for record, is_inside in zip(records, inside)]


def _called_only(record: Site, reference: str) -> list[Site]:
    """A record of two ALT alleles keeps only the one that a haploid call chose."""
    return split_site(record, reference) if record.haploid and len(record.alleles) > 2 else [record]


def _apart(references: list[Site], variants: list[Site]) -> Iterator[Site]:
    """The reference calls that overlap neither a variant nor one with more ALT reads."""
    taken: set[int] = set()
    free = ~overlapping(spans_of(variants), *spans_of(references).T)
    for record in sorted(compress(references, free), key=lambda record: (not record.filters, -record.support[1])):
        if taken.isdisjoint(span := range(record.start, record.end)):
            taken.update(span)
            yield record


def _with_low_quality(variants: Sequence[Site], min_qual: float) -> list[Site]:
    return [
        variant._replace(filters=(*variant.filters, "LowQual")) if quality_of(variant) < min_qual else variant
        for variant in variants
    ]


def _with_suspicions(records: list[Site], suspects: dict[str, np.ndarray]) -> list[Site]:
    suspects = {reason: spans for reason, spans in suspects.items() if len(spans)}
    starts, ends = spans_of(records if suspects else []).T
    for reason, spans in suspects.items():
        for index in np.flatnonzero(overlapping(spans, starts, ends)).tolist():
            if reason not in records[index].filters:
                records[index] = records[index]._replace(filters=(*records[index].filters, reason))
    return records


def answers(calls: WindowCalls, records: Sequence[Site], settings: Settings) -> list[Answer]:
    """The genotype of each listed site."""
    records = [record for record in records if "RefCall" not in record.filters or record.haploid]
    places = np.array([asked.place for asked in calls.questions], np.int64).reshape(-1, 2)
    spans = np.column_stack([places[:, 0] // 2 - (places[:, 0] % 2 == 0), places[:, 1] // 2])  # with any anchor
    haploid = holding(calls.haploid_spans(settings), spans_of([asked.site for asked in calls.questions])[:, 0])
    near, judged = (_ranges(others, spans) for others in (spans_of(records), calls.verdicts.spans))
    confidence, found = calls.verdicts.confidence.tolist(), []
    for asked, own, verdicts, is_haploid in zip(calls.questions, near, judged, haploid.tolist()):
        least = min(confidence[verdicts], default=None)
        if calls.reference:
            found.append(answer(asked, records[own], least, is_haploid, calls.reference, calls.error_rate))
        else:
            found.append(unanswered(asked.site, is_haploid))
    sites = [_with_own_quality(each, settings.min_qual) for each in found]
    return [each._replace(site=site) for each, site in zip(found, _with_suspicions(sites, calls.suspects))]


def _ranges(disjoint: np.ndarray, spans: np.ndarray) -> list[slice]:
    """Which of the sorted, `disjoint` spans overlap each of `spans`."""
    firsts, lasts = np.searchsorted(disjoint[:, 1], spans[:, 0], "right"), np.searchsorted(disjoint[:, 0], spans[:, 1])
    return list(map(slice, firsts.tolist(), lasts.tolist()))


def _with_own_quality(found: Answer, min_qual: float) -> Site:
    """A listed site passes as reference, and is LowQual by its own QUAL and not by that of a record at its place."""
    site = found.site._replace(filters=tuple(name for name in found.site.filters if name not in ("LowQual", "RefCall")))
    return _with_low_quality([site], min_qual)[0] if not found.unknown and is_variant(site) else site
