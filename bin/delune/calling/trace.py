"""Calling one window just as a run does, and keeping what passes between the stages."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from delune.calling.plan import Job
from delune.calling.workers import call_window
from delune.genome.windows import Window, with_margins
from delune.models.seam import FirstCalls, Haplotags, Pileup, SecondCalls


class Trace(NamedTuple):
    """Positions count from `origin`. A stage that did not run is None."""

    origin: int
    pileup: Pileup | None
    first: FirstCalls | None
    routed: np.ndarray | None  # a mask over the candidates
    haplotags: Haplotags
    second: SecondCalls | None
    records: str  # VCF lines


class _Recorder:
    """Stands in for a network, and keeps the arguments and the result of each of its methods."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self.calls: dict[str, tuple[Any, ...]] = {}

    def __getattr__(self, name: str) -> Any:
        def recorded(*arguments: Any) -> Any:
            self.calls[name] = (*arguments, getattr(self._network, name)(*arguments))
            return self.calls[name][-1]

        return recorded


def trace_window(job: Job, window: Window) -> Trace:
    model = replace(job.model)
    one, two = _Recorder(model.pileup), _Recorder(None if job.plan.pileup_only else model.full_alignment)
    vars(model).update(pileup=one, full_alignment=two)  # where the model keeps the networks that it has built
    records = call_window(replace(job, model=model), window).text.decode()
    pileup, first = one.calls.get("call", (None, None))
    _, routed, *_ = two.calls.get("gather", (None, None))
    _, haplotags, second = two.calls.get("call", (None, Haplotags.none(), None))
    origin = with_margins(window, job.reference.lengths[window.contig], job.plan.margin).start
    return Trace(origin, pileup, first, routed, haplotags, second, records)
