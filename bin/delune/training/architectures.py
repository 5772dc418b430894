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
    batch_size: int


class Architecture(NamedTuple):
    stages: dict[str, Stage]
    loss: str
    optimizer: str
    learning_rate: float
    schedule: str
    epochs: int
    routing: Routing = Routing()
    l2: float = 0  # against the loss summed over a batch
    max_real_bases: float = np.inf  # from each source with a truth set


ARCHITECTURES = {
    "compact": Architecture(
        {
            "pileup": Stage({"network": "compact_pileup"}, "compact_networks", pileup_examples, 256),
            "full_alignment": Stage({"network": "read_likelihood"}, "compact_networks", likelihood_examples, 64),
        },
        "cross_entropy",
        "adamw",
        4e-3,
        "cosine",
        12,
        max_real_bases=20_000_000,
    ),
    "clair3": Architecture(
        {
            "pileup": Stage({"network": "clair3_pileup"}, "clair3_networks", clair3_pileup_examples, 64),
            "full_alignment": Stage(
                {"network": "clair3_full_alignment", "rows": 89}, "clair3_networks", clair3_alignment_examples, 32
            ),
        },
        "focal",
        "ranger",
        1e-3,
        "constant",
        30,
        Routing(var_pct_full=0.3, ref_pct_full=0.1, var_pct_phasing=0.7),
    ),
    "clair": Architecture(
        {"pileup": Stage({"network": "clair"}, "clair_network", clair_examples, 64)},
        "focal",
        "adam",
        1e-3,
        "stepped",
        30,
        l2=1e-3,
    ),
}
