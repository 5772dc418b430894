"""Fitting a network by weighted cross-entropy, which keeps its probabilities calibrated."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from delune.training.examples import Examples

log = logging.getLogger(__name__)
# Batches come in a few shapes on purpose, and TensorFlow warns of tracing each.
logging.getLogger("tensorflow").setLevel(logging.ERROR)

_LEARNING_RATE = 4e-3


def by_shape(parts: Iterable[Examples]) -> list[Examples]:
    """Join the examples that can share a batch."""
    groups = defaultdict(list)
    for part in parts:
        if len(part.weights):
            groups[tuple(values.shape[1:] for values in part.inputs.values())].append(part)
    joined = []
    while groups:
        inputs, labels, weights = zip(*groups.popitem()[1])
        arrays = {name: np.concatenate([part[name] for part in inputs]) for name in inputs[0]}
        joined.append(Examples(arrays, np.concatenate(labels), np.concatenate(weights)))
    return joined


def fit(
    network: keras.Model,
    training: list[Examples],
    validation: list[Examples],
    epochs: int,
    batch: int,
    rng: np.random.Generator,
) -> float:
    """Leave `network` with the weights of its best epoch, and return that epoch's validation loss."""
    steps = epochs * sum(-(-len(group.weights) // batch) for group in training)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps, 0.01, warmup_target=_LEARNING_RATE, warmup_steps=steps // 30
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=0.02, global_clipnorm=1.0)
    network.compile(optimizer, _loss, jit_compile=False)
    best, weights = np.inf, network.get_weights()
    for epoch in range(1, epochs + 1):
        for inputs, labels, share in _batches(training, batch, rng):
            # The loss is a mean, which would give each example of a short batch too much say.
            network.train_on_batch(inputs, labels, share * len(share) / batch)
        losses = [
            np.dot(ops.convert_to_numpy(_loss(labels, network.predict_on_batch(inputs))), share)
            for inputs, labels, share in _batches(validation, 8 * batch, rng)
        ]
        loss = float(sum(losses) / sum(group.weights.sum() for group in validation))
        log.info("  epoch %d of %d: validation loss %.5f", epoch, epochs, loss)
        if loss < best:
            best, weights = loss, network.get_weights()
    network.set_weights(weights)
    return best


def _loss(labels: Any, probabilities: Any) -> Any:
    return -ops.log(ops.sum(labels * probabilities, tuple(range(1, len(labels.shape)))) + 1e-9)


def _batches(groups: list[Examples], size: int, rng: np.random.Generator) -> Iterator[Examples]:
    batches = [
        (group, rows)
        for group in groups
        for rows in np.array_split(rng.permutation(len(group.weights)), -(-len(group.weights) // size))
    ]
    for index in rng.permutation(len(batches)):
        (inputs, labels, weights), rows = batches[index]
        yield Examples(
            {name: values[rows].astype(np.float32) for name, values in inputs.items()}, labels[rows], weights[rows]
        )
