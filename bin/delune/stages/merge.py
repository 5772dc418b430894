"""The last stage: each window's calls become records, and all the records one VCF."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from delune.errors import DeluneError
from delune.genome.reference import Reference
from delune.genome.regions import Regions, overlapping
from delune.genome.windows import Window
from delune.stages.pileup import WindowCalls
from delune.variants.records import split_site
from delune.variants.sites import Site
from delune.variants.vcf import quality_of, record_line, write_vcf


class WindowRecords(NamedTuple):
    window: Window
    text: str
    tally: Counter[str]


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
    lines = []
    for variant, stage in variants:
        passes = quality_of(variant) >= min_qual
        lines.append(record_line(window.contig, origin, variant, stage, "PASS" if passes else "LowQual"))
        snp = all(len(allele) == len(variant.alleles[0]) for allele in variant.alleles)
        tally["low_quality" if not passes else "snps" if snp else "indels"] += 1
        tally[f"records_from_{stage}"] += 1
    return WindowRecords(window, "".join(lines), tally)


def merge(
    header: str,
    windows: Sequence[Window],
    parts: Iterable[WindowRecords],
    reference: Reference,
    scratch: Path,
    output: Path,
) -> Counter[str]:
    """Write the VCF, provided that `parts` are those of all the `windows`, in order. Return the summed tallies."""
    tally: Counter[str] = Counter()

    def text() -> Iterator[str]:
        yield header
        for window, part in zip_longest(windows, parts):
            if part is None or part.window != window:
                raise DeluneError(f"{output}: the chunks' calls are incomplete or out of order. Run the call again.")
            tally.update(part.tally)
            yield part.text

    write_vcf(text(), reference, scratch, output)
    return tally
