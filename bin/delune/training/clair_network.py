"""The Clair paper's network."""

import keras
from keras import layers

from delune.models.clair import CLAIR_INPUT
from delune.models.clair_tensor import CLAIR_SHAPE
from delune.training.clair3_networks import task_heads


def build_clair() -> keras.Model:
    """From (33, 8, 4) counts to 90 probabilities. It has 2,377,818 parameters."""
    counts = keras.Input(CLAIR_SHAPE, name=CLAIR_INPUT)
    features = layers.Reshape((CLAIR_SHAPE[0], -1))(counts)
    for name in ("LSTM1", "LSTM2"):
        features = layers.Bidirectional(layers.LSTM(128, return_sequences=True), name=name)(features)
    # Each of the 256 features has a dense layer of its own, from the 33 positions to 30 units.
    each_alone = keras.initializers.RandomNormal(stddev=CLAIR_SHAPE[0] ** -0.5)
    slices = layers.EinsumDense("bpf,fpu->bfu", (256, 30), "selu", "fu", kernel_initializer=each_alone, name="L3")
    outputs = task_heads(layers.Flatten()(slices(features)), units=192, heads=4, hidden=96)
    return keras.Model({CLAIR_INPUT: counts}, outputs, name="clair")
