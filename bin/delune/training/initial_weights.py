"""Initial weights with which the papers' recurrent networks learn from thousands of examples, not millions."""

import keras
import numpy as np

from delune.models.pileup_tensor import FLANK, WIDTH

_INPUT_GAIN, _SITE_GAIN = 3, 8
# For each such network, the layer that first joins the 33 positions, and a shape with those on its second axis.
_JOINING = {"clair3_pileup": ("L4", (1, WIDTH, -1)), "clair": ("L3", (256, WIDTH, -1))}


def favour_the_site(network: keras.Model) -> None:
    """Start by reading the site's own position alone. Random weights would first have to find it among the 33."""
    if network.name in _JOINING:
        name, shape = _JOINING[network.name]
        kernel, gains = network.get_layer(name).kernel, _SITE_GAIN * (np.arange(WIDTH) == FLANK)
        kernel.assign((kernel.numpy().reshape(shape) * gains[:, None]).reshape(kernel.shape))
        first = network.get_layer("LSTM1")
        for direction in (first.forward_layer, first.backward_layer):
            direction.cell.kernel.assign(_INPUT_GAIN * direction.cell.kernel.numpy())
