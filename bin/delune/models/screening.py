"""For `--fast`: a cheap network settles the obvious candidates, and a costly one calls the rest."""

from dataclasses import dataclass

import numpy as np

from delune.models.seam import FirstCalls, Pileup, PileupNetwork
from delune.variants.sites import is_snp

_OBVIOUS = 27  # the screen's Phred-scaled confidence, in a reference call or a SNP
_CLAIR3_OFFSET = 10  # Clair3's QUAL is this much above the Phred scale.


@dataclass(frozen=True)
class Screened:
    screen: PileupNetwork
    network: PileupNetwork

    def call(self, pileup: Pileup) -> FirstCalls:
        first = self.screen.call(pileup)
        settled = first.confidence >= _OBVIOUS
        settled[[index for index, site in first.variants.items() if not is_snp(site)]] = False
        confidence = first.confidence + _CLAIR3_OFFSET
        variants = {
            index: site._replace(quality=float(confidence[index]))
            for index, site in first.variants.items()
            if settled[index]
        }
        left = np.flatnonzero(~settled)
        second = self.network.call(pileup._replace(candidates=pileup.candidates[left]))
        confidence[left] = second.confidence
        variants |= {int(left[index]): site for index, site in second.variants.items()}
        return FirstCalls(confidence, dict(sorted(variants.items())), settled)
