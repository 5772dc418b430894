"""The Clair3 paper's two networks. Layers with weights have the names that Clair3's model files give them."""

from collections.abc import Iterator
from math import ceil

import keras
from keras import KerasTensor, layers

from delune.models.alignment_rows import ROW_CHANNELS
from delune.models.clair3_decoder import HEAD_SIZES
from delune.models.clair3_full_alignment import ALIGNMENT_INPUT
from delune.models.clair3_pileup import PILEUP_INPUT
from delune.models.clair3_weights import NORMALISATION_EPSILON, Weights
from delune.models.pileup_tensor import CHANNELS, WIDTH

_HEAD_NAMES = ("Y_gt21_logits", "Y_genotype_logits", "Y_indel_length_logits_1", "Y_indel_length_logits_2")


def build_clair3_pileup() -> keras.Model:
    """From (33, 18) counts to 24 probabilities.

    It has 2,072,216 parameters. PyTorch's form has 2,304 more, as it gives each LSTM gate two biases that it only sums.
    """
    features = counts = keras.Input((WIDTH, CHANNELS), name=PILEUP_INPUT)
    for name, units in (("LSTM1", 128), ("LSTM2", 160)):
        features = layers.Bidirectional(layers.LSTM(units, return_sequences=True), name=name)(features)
    outputs = task_heads(layers.Flatten()(features), units=128, heads=2)
    return keras.Model({PILEUP_INPUT: counts}, outputs, name="clair3_pileup")


def build_clair3_full_alignment(rows: int = 89, dwell: bool = False, v1_padding: bool = False) -> keras.Model:
    """From (rows, 33, 8) cells to 90 probabilities. It has 2,989,210 parameters, running statistics included.

    `dwell` adds the ninth channel of move-table models.
    """
    cells = keras.Input((rows, WIDTH, ROW_CHANNELS + dwell), name=ALIGNMENT_INPUT)
    features = layers.Rescaling(1 / 100)(cells)
    for stage, channels in enumerate((64, 128, 256)):
        features = _halve(features, channels, f"conv{2 * stage + 1}", v1_padding)
        features = _residual_block(features, channels, f"res_block{stage + 1}.0")
    outputs = task_heads(_pyramid_pool(features), units=256, heads=4)
    return keras.Model({ALIGNMENT_INPUT: cells}, outputs, name="clair3_full_alignment")


def _halve(features: KerasTensor, channels: int, name: str, v1_padding: bool) -> KerasTensor:
    # Clair3 v2 pads both sides. On an even size, as arises from 55 rows, v1 pads only the far one.
    top = features.shape[1] % 2 if v1_padding else 1
    features = layers.ZeroPadding2D(((top, 1), (1, 1)))(features)
    features = layers.Conv2D(channels, 3, strides=2, name=f"{name}.conv")(features)
    return layers.ReLU()(_normalise(features, f"{name}.bn"))


def _residual_block(features: KerasTensor, channels: int, name: str) -> KerasTensor:
    change = layers.Conv2D(channels, 3, padding="same", name=f"{name}.conv1")(features)
    change = layers.ReLU()(_normalise(change, f"{name}.bn1"))
    change = layers.Conv2D(channels, 3, padding="same", name=f"{name}.conv2")(change)
    return layers.ReLU()(features + _normalise(change, f"{name}.bn2"))


def _normalise(features: KerasTensor, name: str) -> KerasTensor:
    return layers.BatchNormalization(epsilon=NORMALISATION_EPSILON, name=name)(features)


def _pyramid_pool(features: KerasTensor) -> KerasTensor:
    """Each channel's maximum in each cell of a 3 x 3, a 2 x 2 and a 1 x 1 grid."""
    _, height, width, _ = features.shape
    pools = [layers.MaxPooling2D((ceil(height / grid), ceil(width / grid)), padding="same") for grid in (3, 2, 1)]
    return layers.Concatenate()([layers.Flatten()(pool(features)) for pool in pools])


def task_heads(features: KerasTensor, units: int, heads: int, hidden: int = 128) -> KerasTensor:
    shared = layers.Dropout(0.5)(layers.Dense(units, "selu", name="L4")(layers.Dropout(0.2)(features)))
    outputs = []
    for head in range(heads):
        own = layers.Dropout(0.2)(layers.Dense(hidden, "selu", name=f"L5_{head + 1}")(shared))
        # Clair3 applies SELU to the logits too, and its weights mean nothing without it.
        outputs.append(layers.Softmax()(layers.Dense(HEAD_SIZES[head], "selu", name=_HEAD_NAMES[head])(own)))
    return layers.Concatenate()(outputs)


def set_clair3_weights(network: keras.Model, weights: Weights) -> None:
    """`weights` are named and laid out as in Clair3 v2."""
    for variable, name in _variables(network):
        values = weights[name] + weights[name.replace("_ih", "_hh")] if "bias_ih" in name else weights[name]
        variable.assign(values.transpose(2, 3, 1, 0) if values.ndim == 4 else values.T)


def get_clair3_weights(network: keras.Model) -> Weights:
    """The inverse of `set_clair3_weights`."""
    weights = {}
    for variable, name in _variables(network):
        values = variable.numpy()
        weights[name] = values.transpose(3, 2, 0, 1) if values.ndim == 4 else values.T
        if "bias_ih" in name:
            weights[name.replace("_ih", "_hh")] = 0 * values
    return weights


def _variables(network: keras.Model) -> Iterator[tuple[keras.Variable, str]]:
    for layer in network.layers:
        names = ["weight", "bias", "running_mean", "running_var"]
        if isinstance(layer, layers.Bidirectional):
            names = [f"{name}_l0{end}" for end in ("", "_reverse") for name in ("weight_ih", "weight_hh", "bias_ih")]
        yield from ((variable, f"{layer.name}.{name}") for variable, name in zip(layer.weights, names))
