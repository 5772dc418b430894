"""The two compact networks. They use Keras operations alone, so that any back end can train them."""

from typing import Any

import keras
from keras import layers, ops

from delune.models import compact_pileup, likelihood_inputs
from delune.models.likelihood_inputs import EXCESS_COST, HAPLOTYPE_LEAN
from delune.models.pileup_tensor import CHANNELS, WIDTH


def _inputs(**shapes: tuple[int | None, ...]) -> dict[str, keras.KerasTensor]:
    return {name: keras.Input(shape, name=name) for name, shape in shapes.items()}


def build_compact_pileup() -> keras.Model:
    """Probabilities of the six genotypes over the reference and two alleles."""
    inputs = _inputs(
        counts=(WIDTH, CHANNELS), site=(compact_pileup.SITE_FEATURES,), possible=(compact_pileup.GENOTYPES,)
    )
    context = layers.Conv1D(16, 3, strides=2, activation="relu")(inputs["counts"])
    context = layers.Dense(32, activation="relu")(layers.Dropout(0.1)(layers.Flatten()(context)))
    hidden = layers.Dense(96, activation="relu")(layers.Concatenate()([context, inputs["site"]]))
    hidden = layers.Dense(48, activation="relu")(hidden)
    logits = layers.Dense(compact_pileup.GENOTYPES)(hidden) + 100 * (inputs["possible"] - 1)
    return keras.Model(inputs, ops.softmax(logits))


def build_read_likelihood() -> keras.Model:
    """Probabilities of (allele on haplotype 1, allele on haplotype 2), for any number of reads and alleles."""
    inputs = _inputs(
        pairs=(None, None, likelihood_inputs.PAIR_FEATURES),
        reads=(None, likelihood_inputs.READ_FEATURES),
        sides=(None, 3),
        alleles=(None, likelihood_inputs.ALLELE_FEATURES),
    )
    likelihoods = _ReadLikelihoods()(inputs["pairs"], inputs["reads"], inputs["alleles"])
    return keras.Model(inputs, _Genotypes()(likelihoods, inputs["sides"], inputs["reads"], inputs["alleles"]))


class _ReadLikelihoods(layers.Layer):
    """(site, read, allele): how likely the read is under each allele, scaled to sum to 1."""

    def __init__(self) -> None:
        super().__init__()
        self.of_pair, self.of_read, self.of_allele = (layers.Dense(32, use_bias=bias) for bias in (False, False, True))
        self.hidden = layers.Dense(16, activation="relu")
        self.correction = layers.Dense(1, use_bias=False, kernel_initializer="zeros")

    def call(self, pairs: Any, reads: Any, alleles: Any) -> Any:
        joint = (
            self.of_pair(pairs) + ops.expand_dims(self.of_read(reads), 2) + ops.expand_dims(self.of_allele(alleles), 1)
        )
        correction = ops.squeeze(self.correction(self.hidden(ops.relu(joint))), 3)
        return ops.softmax(correction - 2 * pairs[..., EXCESS_COST]) + 1e-4


class _Genotypes(layers.Layer):
    """Sums the reads' evidence for each pair of alleles, and corrects it for what makes errors dependent."""

    def __init__(self) -> None:
        super().__init__()
        self.of_pair, self.of_alleles, self.of_site = (layers.Dense(64, use_bias=bias) for bias in (True, False, False))
        self.allele_hidden = layers.Dense(64, activation="relu")
        self.hidden = layers.Dense(32, activation="relu")
        self.correction = layers.Dense(1, use_bias=False, kernel_initializer="zeros")

    def call(self, likelihoods: Any, sides: Any, reads: Any, alleles: Any) -> Any:
        strands, lean = sides[..., :HAPLOTYPE_LEAN], sides[..., HAPLOTYPE_LEAN:]
        present = ops.sum(strands, 2, keepdims=True)
        depth = ops.sum(present, 1, keepdims=True)
        first, second = ops.expand_dims(likelihoods, 3), ops.expand_dims(likelihoods, 2)
        mixed = (first + second) / 2
        phased = _summed(ops.log(mixed + ops.expand_dims(lean, 3) * (first - second)), present)
        by_strand = _summed(ops.log(mixed), strands)
        scores = ops.concatenate([phased, ops.sum(by_strand, 3, keepdims=True), by_strand], 3)
        shortfall = ops.max(scores, (1, 2), keepdims=True) - scores
        mean_shortfall = 4 * shortfall[..., :2] / ops.expand_dims(depth, 3)
        numbers = ops.cumsum(ops.ones_like(alleles[..., :1]), 1)
        homozygous = ops.relu(1 - ops.abs(ops.expand_dims(numbers, 1) - ops.expand_dims(numbers, 2)))
        # A genotype is described the same way whichever strand or haplotype is which.
        pair = ops.log(1 + ops.concatenate([shortfall[..., :2], _sorted(shortfall[..., 2:]), mean_shortfall], 3))

        on_first, on_second = present * (0.5 + lean), present * (0.5 - lean)
        groups = ops.concatenate([on_first, on_second, strands], 2)
        sizes = ops.sum(groups, 1, keepdims=True)
        shares = 2 * ops.matmul(ops.transpose(likelihoods, (0, 2, 1)), groups) / (sizes + 1)
        # What the reads of each allele are like: false ones often come from poor or foreign reads.
        by_allele = ops.transpose(likelihoods * present, (0, 2, 1))
        typical_read = ops.matmul(by_allele, reads) / (ops.sum(by_allele, 2, keepdims=True) + 0.1)
        described = ops.concatenate([alleles, typical_read, _sorted(shares[..., 2:])], 2)
        as_first, as_second = (
            self.allele_hidden(
                ops.concatenate([described, shares[..., own : own + 1], shares[..., 1 - own : 2 - own]], 2)
            )
            for own in (0, 1)
        )
        site = ops.concatenate(
            [
                ops.sum(ops.concatenate([reads, 2 * ops.abs(lean)], 2), 1, keepdims=True) / depth,
                _sorted(sizes[..., :2] / depth),
                _sorted(sizes[..., 2:] / depth),
            ],
            2,
        )
        joint = (
            self.of_pair(ops.concatenate([pair, homozygous], 3))
            + ops.expand_dims(self.of_alleles(as_first), 2)
            + ops.expand_dims(self.of_alleles(as_second), 1)
            + ops.expand_dims(self.of_site(site), 1)
        )
        logits = ops.squeeze(self.correction(self.hidden(ops.relu(joint))), 3) - 9 * ops.log(1 + shortfall[..., 0] / 9)
        odds = ops.exp(logits - ops.max(logits, (1, 2), keepdims=True))
        return odds / ops.sum(odds, (1, 2), keepdims=True)


def _summed(by_read: Any, weights: Any) -> Any:
    """(site, read, a, b) and (site, read, group) to (site, a, b, group)."""
    sites, reads, alleles, _ = ops.shape(by_read)
    flat = ops.transpose(ops.reshape(by_read, (sites, reads, alleles * alleles)), (0, 2, 1))
    return ops.reshape(ops.matmul(flat, weights), (sites, alleles, alleles, weights.shape[2]))


def _sorted(both: Any) -> Any:
    """The smaller and then the larger of two values on the last axis."""
    return ops.concatenate([ops.minimum(both[..., :1], both[..., 1:]), ops.maximum(both[..., :1], both[..., 1:])], -1)
