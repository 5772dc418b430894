"""Which positions are held out, and which validate. They are the same for every sample of a run."""

from collections.abc import Iterable, Mapping

import numpy as np

from delune.benchmark.strata import intersect, size
from delune.genome.regions import Regions, complement, union

_FAR = 2**40
_BLOCKS, _LONGEST_BLOCK = 20, 500_000
_CHR20 = ("chr20", "20")


def bases_in(regions: Regions) -> int:
    return sum(map(size, regions.intervals.values()))


def common(first: Regions, second: Regions) -> Regions:
    both = (contig for contig in first.intervals if contig in second.intervals)
    shared = {contig: intersect(first.intervals[contig], second.intervals[contig]) for contig in both}
    return Regions({contig: intervals for contig, intervals in shared.items() if len(intervals)})


def without(regions: Regions, removed: Regions) -> Regions:
    gaps = {contig: complement(removed.within(contig, 0, _FAR), 0, _FAR) for contig in regions.intervals}
    return common(regions, Regions(gaps))


def joined(sets: Iterable[Regions]) -> Regions:
    intervals: dict[str, np.ndarray] = {}
    for regions in sets:
        for contig, more in regions.intervals.items():
            intervals[contig] = union(np.concatenate([intervals.get(contig, more), more]))
    return Regions(intervals)


def under_both_names(regions: Regions) -> Regions:
    """With `chr` and without, since the samples' references may differ in that."""
    renamed = {name[3:] if name.startswith("chr") else f"chr{name}": own for name, own in regions.intervals.items()}
    return joined([regions, Regions(renamed)])


def a_tenth(regions: Regions) -> Regions:
    """Every tenth block of the regions laid end to end. The first is not taken: reads thin out at the edges."""
    total = bases_in(regions)
    block = max(1, min(total // _BLOCKS, _LONGEST_BLOCK))
    taken = np.arange(4 * block, total, 10 * block)[:, None] + np.array([0, block])
    spans, before = [], 0
    for contig, intervals in regions.intervals.items():
        ends = before + np.cumsum(intervals[:, 1] - intervals[:, 0])
        own = intersect(taken, np.array([[before, ends[-1]]])) - np.array([0, 1])
        places = np.searchsorted(ends, own, "right")
        spans += [(contig, first, last + 1) for first, last in (intervals[places, 1] - ends[places] + own).tolist()]
        before = ends[-1]
    return common(regions, Regions.of(spans))


def default_held_out(usable: Regions, true_variants: Mapping[str, int]) -> tuple[Regions, str]:
    """The regions, and their description. `true_variants` are counted by contig."""
    for contig in _CHR20:
        if 0 < 2 * true_variants.get(contig, 0) < sum(true_variants.values()):
            return Regions.of([(contig, 0, _FAR)]), contig
    return a_tenth(usable), "a tenth of the positions"
