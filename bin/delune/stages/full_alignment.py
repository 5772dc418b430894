"""The third stage: call the doubtful sites again, from haplotagged reads."""

from typing import Any

import numpy as np

from delune.genome.regions import holding, overlapping, union
from delune.models.folder import Model
from delune.models.seam import SecondCalls
from delune.stages.phase import Phasing
from delune.stages.window_calls import WindowCalls
from delune.variants.coverage import Verdicts
from delune.variants.sites import is_snp, spans_of


def call_again(calls: WindowCalls, evidence: Any, phasing: Phasing, model: Model) -> WindowCalls:
    """The calls with this stage's variants, and those of the first stage that still stand."""
    second = model.full_alignment.call(evidence, phasing.haplotags)
    starts, judged = spans_of(calls.variants)[:, 0], union(second.spans)
    # A sure SNP is in a locus only because of its neighbours. If nothing is called there, it is not lost with them.
    settled = ~holding(union(spans_of(second.variants)), starts) & ~np.isin(starts, calls.routed)
    standing = [
        site
        for site, gone, sure in zip(calls.variants, holding(judged, starts).tolist(), settled.tolist())
        if not gone or (sure and is_snp(site))
    ]
    _count_phasing(calls, phasing)
    return calls._replace(
        variants=[*standing, *(site._replace(stage="full_alignment") for site in second.variants)],
        called_again=judged,
        verdicts=_updated(calls.verdicts, second),
    )


def _updated(first: Verdicts, second: SecondCalls) -> Verdicts:
    if second.confidence is None:
        return first
    kept = ~overlapping(second.spans, *first.spans.T)
    spans = np.concatenate([first.spans[kept], second.spans])
    order = np.argsort(spans[:, 0])
    return Verdicts(spans[order], np.concatenate([first.confidence[kept], second.confidence])[order])


def _count_phasing(calls: WindowCalls, phasing: Phasing) -> None:
    """A block is two or more SNPs of one phase set, within the window."""
    positions = phasing.positions + calls.origin
    owned = (positions >= calls.window.start) & (positions < calls.window.end)
    positions, sets = positions[owned], phasing.phase_sets[owned]
    _, firsts, sizes = np.unique(sets, return_index=True, return_counts=True)
    lasts = np.unique(sets[::-1], return_index=True)[1]
    calls.tally.update(
        phasing_snps=len(positions),
        phasing_snps_linked=int(sizes[sizes > 1].sum()),
        phasing_blocks=int((sizes > 1).sum()),
        phasing_block_bases=int((positions[::-1][lasts] - positions[firsts]).sum()),
    )
