"""The third stage: call the doubtful sites again, from haplotagged reads."""

from typing import Any

import numpy as np

from delune.genome.regions import overlapping, union
from delune.models.folder import Model
from delune.stages.phase import Phasing
from delune.stages.pileup import WindowCalls
from delune.variants.sites import Site, is_snp


def call_again(calls: WindowCalls, evidence: Any, phasing: Phasing, model: Model) -> tuple[WindowCalls, list[Site]]:
    """The first-stage calls that still stand, and the variants of this stage."""
    second = model.full_alignment.call(evidence, phasing.haplotags)
    starts = np.array([site.start for site in calls.variants], np.int64)
    replaced = overlapping(union(second.spans), starts, starts + 1)
    # A sure SNP is in a locus only because of its neighbours. If nothing is called there, it is not lost with them.
    spans = np.array([(site.start, site.start + len(site.alleles[0])) for site in second.variants], np.int64)
    settled = ~overlapping(union(spans), starts, starts + 1) & ~np.isin(starts, calls.routed)
    standing = [
        site
        for site, gone, sure in zip(calls.variants, replaced.tolist(), settled.tolist())
        if not gone or (sure and is_snp(site))
    ]

    _count_phasing(calls, phasing)
    return calls._replace(variants=standing), second.variants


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
