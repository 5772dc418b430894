"""What the stages ask of a network. Routing, phasing and the VCF do not know which network ran."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from delune.reads.batch import Reads
from delune.reads.counts import Counts
from delune.variants.sites import Site

SURE_PHASE = 3  # The log odds, of one way round against the other, from which a call is phased.


class Pileup(NamedTuple):
    """One window with its margins. All positions count from the start of `counts.reference`."""

    batches: Iterable[Reads]  # can be iterated again
    counts: Counts
    candidates: np.ndarray  # sorted positions


class FirstCalls(NamedTuple):
    confidence: np.ndarray  # Phred-scaled, in each candidate's call, be it reference or variant
    variants: dict[int, Site]  # by the index of the candidate
    settled: np.ndarray | None = None  # a mask of the calls that a screen made, which rank above the rest


class SecondCalls(NamedTuple):
    spans: np.ndarray  # (n, 2): all that was called again, variant or not. First-stage calls there are replaced.
    variants: list[Site]
    confidence: np.ndarray | None = None  # Phred-scaled, in each span's call, be it reference or variant


@dataclass(frozen=True)
class Haplotags:
    """Which haplotype molecules come from. A molecule has one entry for each phase set that it touches."""

    molecules: np.ndarray  # sorted
    phase_sets: np.ndarray  # the position of the set's first SNP
    log_odds: np.ndarray  # of haplotype 1 against haplotype 2

    @classmethod
    def none(cls) -> "Haplotags":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def at_sites(self, molecules: np.ndarray, sites: np.ndarray) -> np.ndarray:
        """The log odds of each molecule at its site, or 0 where it is untagged."""
        return self.with_sets(molecules, sites, sites.max(initial=-1) + 1)[0]

    def with_sets(self, molecules: np.ndarray, sites: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Those log odds, and the phase set of each of `count` sites, or -1.

        Haplotype 1 of one phase set has nothing to do with haplotype 1 of another, so each site takes the one set that
        has most of its molecules.
        """
        log_odds = np.zeros(len(molecules))
        firsts = np.searchsorted(self.molecules, molecules)
        sizes = np.searchsorted(self.molecules, molecules, "right") - firsts
        rows = np.repeat(np.arange(len(molecules)), sizes)
        tags = np.arange(len(rows)) + np.repeat(firsts - np.cumsum(sizes) + sizes, sizes)
        keys = sites[rows].astype(np.int64) << 32 | self.phase_sets[tags]
        distinct, votes = np.unique(keys, return_counts=True)
        ranked = distinct[np.lexsort((-votes, distinct >> 32))]
        best = ranked[np.unique(ranked >> 32, return_index=True)[1]]
        phase_sets = np.full(count, -1)
        phase_sets[best >> 32] = best & 0xFFFFFFFF
        chosen = phase_sets[sites[rows]] == self.phase_sets[tags]
        log_odds[rows[chosen]] = self.log_odds[tags[chosen]]
        return log_odds, phase_sets


class PileupNetwork(Protocol):
    def call(self, pileup: Pileup) -> FirstCalls: ...


class FullAlignmentNetwork(Protocol):
    def gather(self, pileup: Pileup, routed: np.ndarray, variant: np.ndarray) -> Any:
        """Keep, in any form that pickles, what `call` will need. It runs while the pileup stage has the reads.

        Both arrays are masks over the candidates: those to call again, and those first called as variants.
        """

    def call(self, evidence: Any, haplotags: Haplotags) -> SecondCalls: ...
