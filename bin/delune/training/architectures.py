"""The architectures that can be trained. A new one is a line in this table."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from delune.models.folder import Model, Routing
from delune.training.examples import likelihood_examples, pileup_examples
from delune.training.paper_examples import clair3_alignment_examples, clair3_pileup_examples, clair_examples
from delune.training.shards import Examples
from delune.training.views import View


class Stage(NamedTuple):
    settings: dict[str, Any]  # as in model.json
    module: str  # of `delune.training`; it has `build_<network>`. Only fitting imports it, and with it Keras.
    examples: Callable[[View, Model, np.random.Generator], Iterator[Examples]]
    batch_size: int  # It grows with the data.
    learning_rate: float


class Architecture(NamedTuple):
    stages: dict[str, Stage]
    loss: str
    optimizer: str
    schedule: str
    epochs: int
    routing: Routing = Routing()
    l2: float = 0  # against the loss summed over a batch
    max_real_bases: float = np.inf  # from each source with a truth set


_COMPACT = {
    "pileup": Stage({"network": "compact_pileup"}, "compact_networks", pileup_examples, 256, 4e-3),
    "full_alignment": Stage({"network": "read_likelihood"}, "compact_networks", likelihood_examples, 128, 4e-3),
}
_CLAIR3 = {
    "pileup": Stage({"network": "clair3_pileup"}, "clair3_networks", clair3_pileup_examples, 32, 4e-3),
    "full_alignment": Stage(
        {"network": "clair3_full_alignment", "rows": 89}, "clair3_networks", clair3_alignment_examples, 16, 1e-3
    ),
}
_CLAIR = {"pileup": Stage({"network": "clair"}, "clair_network", clair_examples, 32, 1e-3)}
_SHARES = Routing(var_pct_full=0.3, ref_pct_full=0.1, var_pct_phasing=0.7)

ARCHITECTURES = {
    "compact": Architecture(_COMPACT, "cross_entropy", "adamw", "cosine", epochs=12, max_real_bases=20_000_000),
    "clair3": Architecture(_CLAIR3, "focal", "ranger", "cosine", epochs=30, routing=_SHARES),
    "clair": Architecture(_CLAIR, "focal", "adam", "stepped", epochs=30, l2=1e-3),
}
