"""The last stage: each window's calls become records, and all the records one VCF."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.regions import Regions, overlapping
from delune.genome.windows import Window
from delune.stages.pileup import DEPTH_STEP, WindowCalls
from delune.variants.records import split_site
from delune.variants.sites import Site, called_genotype
from delune.variants.vcf import quality_of, record_line, write_vcf

_MAX_SNP_SHARE = 0.3  # No aligner places reads on a reference this distant.
_TRANSITIONS = {"AG", "GA", "CT", "TC"}


class WindowRecords(NamedTuple):
    window: Window
    text: str
    tally: Counter[str]  # A histogram's bins are named `histogram:value`.
    first_stage: str = ""  # The records as they were before the second stage, if the plan keeps them.


def window_records(
    calls: WindowCalls, second: Sequence[Site], min_qual: float, regions: Regions | None
) -> WindowRecords:
    """The records of the sites that the window owns, from both stages."""
    window, origin, tally = calls.window, calls.origin, calls.tally.copy()
    variants = [
        (variant, stage)
        for stage, sites in (("pileup", calls.variants), ("full_alignment", second))
        for site in sites
        if window.start <= origin + site.start < window.end
        for variant in split_site(site, calls.reference)
    ]
    # A SNP goes before an indel that it anchors, which is the order that `bcftools consensus` needs.
    variants.sort(key=lambda pair: (pair[0].start, max(map(len, pair[0].alleles))))
    if regions is not None:
        starts = origin + np.array([variant.start for variant, _ in variants], np.int64)
        inside = overlapping(regions.within(window.contig, origin, origin + len(calls.reference)), starts, starts + 1)
        variants = [pair for pair, kept in zip(variants, inside.tolist()) if kept]
    quals = [quality_of(variant) for variant, _ in variants]
    reasons = [[*variant.filters, *["LowQual"] * (qual < min_qual)] for (variant, _), qual in zip(variants, quals)]
    starts = np.array([variant.start for variant, _ in variants], np.int64)
    ends = starts + np.array([len(variant.alleles[0]) for variant, _ in variants], np.int64)
    for reason, spans in calls.suspects.items():
        for index in np.flatnonzero(overlapping(spans, starts, ends)):
            reasons[index].append(reason)
    lines = [
        record_line(window.contig, origin, variant, stage, ";".join(own) or "PASS")
        for (variant, stage), own in zip(variants, reasons)
    ]
    passing = [variant for (variant, _), own in zip(variants, reasons) if not own]
    tally["low_quality"] += len(variants) - len(passing)
    tally["heterozygous"] += sum([first != second for first, second in map(called_genotype, passing)])
    _count_each(tally, "records_from_", [stage for _, stage in variants])
    _count_each(tally, "qual:", map(int, quals))
    _count_each(tally, "variant_depth:", [variant.depth for variant in passing])
    _count_alleles(tally, passing)
    return WindowRecords(window, "".join(lines), tally)


def _count_each(tally: Counter[str], prefix: str, values: Iterable[int | str]) -> None:
    tally.update({f"{prefix}{value}": number for value, number in Counter(values).items()})


def _count_alleles(tally: Counter[str], variants: list[Site]) -> None:
    for (ref, *alts), number in Counter([tuple(variant.alleles) for variant in variants]).items():
        tally["snps" if all(len(alt) == len(ref) for alt in alts) else "indels"] += number
        for alt in alts:
            if len(alt) != len(ref):
                tally[f"indel_length:{len(alt) - len(ref)}"] += number
            elif len(ref) == 1:
                tally["transitions" if ref + alt in _TRANSITIONS else "transversions"] += number


def merge(
    header: str,
    windows: Sequence[Window],
    parts: Iterable[WindowRecords],
    reference: Reference,
    scratch: Path,
    output: Path,
    first_stage: Path | None = None,
) -> Counter[str]:
    """Write the VCF, provided that `parts` are those of all the `windows`, in order. Return the summed tallies.

    `first_stage` names a second VCF, for the records that the parts kept from before the second stage.
    """
    tally: Counter[str] = Counter()

    def text() -> Iterator[str]:
        yield header
        for window, part in zip_longest(windows, parts):
            if part is None or part.window != window:
                raise DeluneError(f"{output}: the chunks' calls are incomplete or out of order. Run the call again.")
            tally.update(part.tally)
            kept.write(part.first_stage)
            yield part.text
        if tally["snps"] > max(500, _MAX_SNP_SHARE * DEPTH_STEP * tally["depth_samples"]):
            raise DeluneError(
                f"{reference.path.name}: the reads differ from it at over {_MAX_SNP_SHARE:.0%} of bases. "
                "Give the reference that they were aligned to."
            )

    with TemporaryFile("w+", encoding="utf-8", dir=scratch) as kept:
        write_vcf(text(), reference, scratch, output)
        if first_stage is not None:
            kept.seek(0)
            write_vcf(chain([header], kept), reference, scratch, first_stage)
    return tally
