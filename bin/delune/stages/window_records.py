"""A window's part of each output: its VCF and gVCF lines, its unmasked bases and its counts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from delune.genome.regions import NOTHING, holding, intervals_of, mask_of
from delune.genome.windows import Window
from delune.models.seam import Haplotags
from delune.safeguards.suspects import still_suspect
from delune.stages.final_calls import answers, belongs_in_vcf, final_records
from delune.stages.phase_sets import WindowPhase, window_phase, without_lone_phases
from delune.stages.settings import Settings
from delune.stages.window_calls import WindowCalls
from delune.variants.blocks import block_lines
from delune.variants.counted import DOUBTFUL
from delune.variants.coverage import MAX_GQ, Coverage, apply_verdicts
from delune.variants.sites import Site, called_genotype, is_variant, spans_of
from delune.variants.vcf import genotype_quality, no_call_line, quality_of, record_line

_TRANSITIONS = {"AG", "GA", "CT", "TC"}


class WindowRecords(NamedTuple):
    """Positions here are the contig's own."""

    window: Window
    text: bytes
    tally: Counter[str]  # A histogram's bins are named `histogram:value`.
    overlong: list[int]  # the POS of indels that are too long to call
    gvcf: bytes = b""  # empty if there are no reads
    called: np.ndarray = NOTHING  # the intervals that a consensus can rely on
    phase: WindowPhase | None = None
    first_stage: bytes = b""  # the records as they were before the second stage, if the plan keeps them


def window_records(calls: WindowCalls, settings: Settings, haplotags: Haplotags | None = None) -> WindowRecords:
    """The window writes the records whose POS is in it, and in any regions. They are phased if it has `haplotags`."""
    window, origin = calls.window, calls.origin
    calls = calls._replace(suspects=still_suspect(calls.suspects, calls.variants))
    records = final_records(calls, settings)
    if haplotags is None:
        records = [record._replace(phase=None) if record.phase else record for record in records]
    else:
        records = without_lone_phases(records)
    spans = spans_of(records)
    owned = holding(settings.targets(*window) - origin, spans[:, 0])
    if settings.sites is None:
        written = list(compress(records, owned & belongs_in_vcf(records)))
        lines = [record_line(window.contig, origin, record, settings.diploid_gt) for record in written]
    else:
        written, lines = _listed(calls, records, settings)
    part = WindowRecords(
        window, "".join(lines).encode(), _tally(calls, written), (calls.overlong + origin + 1).tolist()
    )
    if calls.coverage is not None:
        coverage = _final_coverage(calls, calls.coverage, spans, settings)
        if settings.gvcf:
            part = part._replace(gvcf=_gvcf(calls, coverage, list(compress(records, owned)), spans[owned], settings))
        if settings.writes_mask:
            part = part._replace(called=_called(calls, coverage, records, settings))
    if haplotags is not None:
        tags = haplotags if settings.haplotag else Haplotags.none()
        part = part._replace(phase=window_phase(records, written, window, origin, settings.margin, tags))
    return part


def _listed(calls: WindowCalls, records: list[Site], settings: Settings) -> tuple[list[Site], list[str]]:
    """The listed sites that have a genotype, and the lines of them all."""
    contig, found, lines = calls.window.contig, answers(calls, records, settings), []
    for asked, (site, unknown) in zip(calls.questions, found):
        if unknown:
            lines.append(no_call_line(contig, calls.origin, site, unknown, settings.diploid_gt, asked.name))
        else:
            lines.append(record_line(contig, calls.origin, site, settings.diploid_gt, name=asked.name))
    return [site for site, unknown in found if not unknown], lines


def _final_coverage(calls: WindowCalls, coverage: Coverage, records: np.ndarray, settings: Settings) -> Coverage:
    """GQ is 0 at suspect spans, at indels that are too long, and under every record, be it written or not."""
    coverage = Coverage(coverage.depth, coverage.one_copy.copy(), coverage.two_copies.copy())
    apply_verdicts(coverage, calls.verdicts)
    for start, end in calls.haploid_spans(settings):
        coverage.one_copy[start:end] = MAX_GQ
    unknown = np.concatenate([records, calls.overlong[:, None] + np.arange(2), *calls.suspects.values()])
    coverage.two_copies[mask_of(unknown, len(calls.reference))] = 0
    return coverage


def _gvcf(calls: WindowCalls, coverage: Coverage, records: list[Site], spans: np.ndarray, settings: Settings) -> bytes:
    contig, origin, size = calls.window.contig, calls.origin, len(calls.reference)
    wanted = mask_of(settings.targets(*calls.window) - origin, size) & ~mask_of(spans, size)
    starts, blocks = block_lines(contig, origin, calls.reference, coverage, wanted, settings.haploid_gvcf)
    text, cuts = blocks.values.tobytes(), [0, *blocks.offsets[np.searchsorted(starts, spans[:, 0])].tolist()]
    pieces = []
    for record, start, end in zip(records, cuts, cuts[1:]):
        pieces += [text[start:end], record_line(contig, origin, record, not settings.haploid_gvcf, True).encode()]
    return b"".join([*pieces, text[cuts[-1] :]])


def _called(calls: WindowCalls, coverage: Coverage, records: list[Site], settings: Settings) -> np.ndarray:
    contig, origin, size = calls.window.contig, calls.origin, len(calls.reference)
    trusted = [
        record
        for record, in_vcf in zip(records, belongs_in_vcf(records))
        if (not record.filters if in_vcf else record.filters == ("RefCall",) and genotype_quality(record) >= DOUBTFUL)
    ]
    spans = spans_of(trusted)
    written = holding(settings.targets(contig, origin, origin + size) - origin, spans[:, 0])
    sure = (coverage.two_copies >= DOUBTFUL) | mask_of(spans[written], size)
    return origin + intervals_of(sure & mask_of(settings.targets(*calls.window) - origin, size))


def _tally(calls: WindowCalls, records: Sequence[Site]) -> Counter[str]:
    tally = calls.tally.copy()
    passing = [record for record in records if not record.filters and is_variant(record)]
    reasons = [record.filters for record in records if record.filters]
    tally["low_quality"] += reasons.count(("LowQual",))
    tally["flagged"] += len(reasons) - reasons.count(("LowQual",))
    tally["heterozygous"] += sum([first != second for first, second in map(called_genotype, passing)])
    tally["phased"] += sum([record.phase is not None for record in passing])
    tally["haploid"] += sum([record.haploid for record in passing])
    _count_each(tally, "filter_", [reason for own in reasons for reason in own])
    _count_each(tally, "records_from_", [record.stage for record in records])
    _count_each(tally, "qual:", [int(quality_of(record)) for record in records])
    _count_each(tally, "variant_depth:", [record.depth for record in passing])
    _count_alleles(tally, passing)
    return tally


def _count_each(tally: Counter[str], prefix: str, values: Iterable[int | str]) -> None:
    tally.update({f"{prefix}{value}": number for value, number in Counter(values).items()})


def _count_alleles(tally: Counter[str], variants: list[Site]) -> None:
    for (ref, *alts), number in Counter([tuple(variant.alleles) for variant in variants]).items():
        tally["snps" if all(len(alt) == len(ref) for alt in alts) else "indels"] += number
        for alt in alts:
            if len(alt) != len(ref):
                tally[f"indel_length:{len(alt) - len(ref)}"] += number
            elif len(changes := [old + new for old, new in zip(ref, alt) if old != new]) == 1:
                tally["transitions" if changes[0] in _TRANSITIONS else "transversions"] += number
