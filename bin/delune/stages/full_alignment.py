"""The third stage: call the doubtful sites again, from haplotagged reads."""

from typing import Any

import numpy as np

from delune.genome.regions import overlapping, union
from delune.models.folder import Model
from delune.stages.phase import Phasing
from delune.stages.pileup import WindowCalls
from delune.variants.sites import Site


def call_again(calls: WindowCalls, evidence: Any, phasing: Phasing, model: Model) -> tuple[WindowCalls, list[Site]]:
    """The first-stage calls that still stand, and the variants of this stage."""
    second = model.full_alignment.call(evidence, phasing.haplotags)
    starts = np.array([site.start for site in calls.variants], np.int64)
    replaced = overlapping(union(second.spans), starts, starts + 1)
    standing = [site for site, gone in zip(calls.variants, replaced.tolist()) if not gone]

    owned = (phasing.positions + calls.origin >= calls.window.start) & (
        phasing.positions + calls.origin < calls.window.end
    )
    sizes = np.unique(phasing.phase_sets[owned], return_counts=True)[1]
    calls.tally.update(phasing_snps=int(owned.sum()), phasing_snps_linked=int(sizes[sizes > 1].sum()))
    return calls._replace(variants=standing), second.variants
