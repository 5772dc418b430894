"""The losses, optimizers and learning-rate schedules. They use Keras operations alone, so any back end runs them."""

from collections.abc import Callable
from math import cos, pi
from typing import Any

import keras
from keras import ops

_GAMMA, _ALPHA = 2, 0.25
_CYCLES, _CYCLE_DECAY, _FLOOR = 4, 0.6, 0.0001 / 0.03


def cross_entropy(labels: Any, probabilities: Any) -> Any:
    """Of all the outputs that are right, together."""
    return -ops.log(ops.sum(labels * probabilities, tuple(range(1, len(labels.shape)))) + 1e-9)


def focal(labels: Any, probabilities: Any) -> Any:
    """As the Clair paper defines it, summed over the outputs of every task."""
    right = labels * probabilities + (1 - labels) * (1 - probabilities)
    balance = labels * _ALPHA + (1 - labels) * (1 - _ALPHA)
    return -ops.sum(balance * (1 - right) ** _GAMMA * ops.log(right + 1e-7), 1)


class Ranger(keras.optimizers.Optimizer):
    """Rectified Adam (Liu et al. 2019) inside Lookahead (Zhang et al. 2019), with their usual settings."""

    BETA_1, BETA_2, EPSILON, LEAST_LENGTH = 0.9, 0.999, 1e-7, 5
    PERIOD, SLOW_STEP = 6, 0.5

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            # `_travel` is how far the fast weights are from the slow ones.
            self._mean, self._square, self._travel = self.add_optimizer_variables(variables, ["m", "v", "travel"])

    def update_step(self, gradient: Any, variable: keras.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        mean, square, travel = self._mean[index], self._square[index], self._travel[index]
        step = ops.cast(self.iterations + 1, variable.dtype)
        decayed = ops.power(self.BETA_2, step)
        longest = 2 / (1 - self.BETA_2) - 1
        length = longest - 2 * step * decayed / (1 - decayed)
        spread = ops.relu(length - 4) * ops.relu(length - 2) * longest / ((longest - 4) * (longest - 2) * length)
        # Until the variance has been seen for long enough, the step is plain momentum.
        adaptive = ops.cast(length >= self.LEAST_LENGTH, variable.dtype)
        rate = learning_rate / (1 - ops.power(self.BETA_1, step))
        rate *= adaptive * ops.sqrt(spread * (1 - decayed)) + 1 - adaptive
        new_mean = self.BETA_1 * mean + (1 - self.BETA_1) * gradient
        new_square = self.BETA_2 * square + (1 - self.BETA_2) * ops.square(gradient)
        change = -rate * new_mean / (adaptive * ops.sqrt(new_square) + (adaptive * self.EPSILON + 1 - adaptive))
        synchronise = ops.cast(ops.equal(ops.mod(self.iterations + 1, self.PERIOD), 0), variable.dtype)
        travelled = travel + change
        self.assign_add(variable, change - synchronise * (1 - self.SLOW_STEP) * travelled)
        self.assign(travel, (1 - synchronise) * travelled)
        self.assign(mean, new_mean)
        self.assign(square, new_square)


LOSSES = {"cross_entropy": cross_entropy, "focal": focal}
OPTIMIZERS: dict[str, Callable[[float], keras.optimizers.Optimizer]] = {
    "adamw": lambda rate: keras.optimizers.AdamW(rate, weight_decay=0.02, global_clipnorm=1.0),
    "adam": keras.optimizers.Adam,
    "ranger": Ranger,
}
# From the share of the run that is done to the share of the highest learning rate.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1,
    "cosine": lambda done: min(30 * done, 0.01 + 0.99 * (1 + cos(pi * done)) / 2),
    "cyclical": lambda done: (
        _FLOOR + (1 - _FLOOR) * (1 - abs(2 * (done * _CYCLES % 1) - 1)) * _CYCLE_DECAY ** max(0, done * _CYCLES - 0.5)
    ),
    "stepped": lambda done: 0.1 ** sum(done >= step for step in (0.7, 0.9)),
}
