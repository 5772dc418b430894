"""Fitting one stage's network to shards, with a checkpoint after each epoch."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops
from tqdm import tqdm

from delune.errors import DeluneError
from delune.training.export import export_onnx
from delune.training.initial_weights import favour_the_site
from delune.training.optimizers import LOSSES, OPTIMIZERS, SCHEDULES
from delune.training.planning import TrainingPlan, load, save
from delune.training.sharding import COUNTS, ROLES, TRAINING, VALIDATION
from delune.training.shards import stream

log = logging.getLogger(__name__)
# Batches come in a few shapes on purpose, and TensorFlow warns of tracing each.
logging.getLogger("tensorflow").setLevel(logging.ERROR)

_MIN_EXAMPLES = {TRAINING: 100, VALIDATION: 5}
_STEPS, _MAX_BATCH = 20_000, 512  # Batches grow, so that an epoch takes no more steps than this.


def fit_stage(plan_folder: Path, stage: str, examples: Sequence[Path], checkpoints: Path, output: Path) -> None:
    """Write the best epoch's ONNX file and weights, and the curve, into `output`. `examples` are folders of shards."""
    plan: TrainingPlan = load(plan_folder / "plan.pickle")
    counts = _counts(plan, stage, examples)
    shards = {role: [path for each in examples for path in sorted(each.glob(f"{role}-*.shard"))] for role in ROLES}
    keras.utils.set_random_seed(plan.recipe.seed)
    network = build(plan, stage, plan.recipe.precision)
    if plan.transfer:
        _load_weights(network, plan_folder / "baseline" / f"{stage}.weights.npz", str(plan.baseline))
    else:
        favour_the_site(network)
    log.info("Fitting the %s network to %s examples.", stage, f"{counts[TRAINING]:,}")
    fitter = Fitter(network, plan, stage, shards, counts[TRAINING])
    weights, curve = fitter.fit(checkpoints / f"{stage}.pickle")
    _export(build(plan, stage), weights, output / f"{stage}.onnx")
    np.savez_compressed(output / f"{stage}.weights.npz", *weights)
    record = {"parameters": network.count_params(), "examples": counts, "batch_size": fitter.batch}
    record |= {"learning_rate": fitter.rate, "epochs": curve}
    (output / f"{stage}.curve.json").write_text(json.dumps(record))


def _export(network: keras.Model, weights: list[np.ndarray], path: Path) -> None:
    network.set_weights(weights)
    for layer in network.layers:
        # Beside a GPU, Keras would trace an operator that ONNX lacks.
        if isinstance(layer, keras.layers.Bidirectional):
            layer.forward_layer.use_cudnn = layer.backward_layer.use_cudnn = False
    export_onnx(network, path)


def _counts(plan: TrainingPlan, stage: str, examples: Sequence[Path]) -> dict[str, int]:
    tallies = [json.loads((folder / COUNTS).read_bytes()) for folder in examples]
    counts = {role: sum(tally.get(role, 0) for tally in tallies) for role in ROLES}
    for role, least in _MIN_EXAMPLES.items():
        if counts[role] < least:
            source = plan.recipe.sources[0]
            raise DeluneError(
                f"{source.truth or source.bam}: yields too few examples: {counts[role]} for the {role} of the {stage} "
                f"network, which needs {least}. Give more regions, or raise --simulated-bases and --planted-bases."
            )
    return counts


def build(plan: TrainingPlan, stage: str, precision: str = "float32") -> keras.Model:
    settings = dict(plan.model.stages[stage])
    module = import_module(f"delune.training.{plan.architecture.stages[stage].module}")
    keras.config.set_dtype_policy("mixed_bfloat16" if precision == "bfloat16" else precision)
    network = getattr(module, f"build_{settings.pop('network')}")(**settings)
    keras.config.set_dtype_policy("float32")
    for layer in network.layers:  # Sixteen bits cannot tell a probability of 0.999 from 1.
        if isinstance(layer, keras.layers.Softmax) or layer is network.layers[-1]:
            layer.dtype_policy = "float32"
    return network


def _load_weights(network: keras.Model, path: Path, name: str) -> None:
    try:
        network.set_weights(list(np.load(path).values()))
    except Exception as error:  # NumPy, its zip reader and Keras share no narrower base.
        raise DeluneError(
            f"{name}: its {path.name} is damaged, or is not of this Delune's network. Give --model another."
        ) from error


class Fitter:
    def __init__(
        self, network: keras.Model, plan: TrainingPlan, stage: str, shards: dict[str, list[Path]], examples: int
    ) -> None:
        recipe, usual = plan.recipe, plan.architecture.stages[stage]
        self.network, self.recipe, self.shards, self.examples = network, recipe, shards, examples
        self.epochs = (stage == "full_alignment" and recipe.full_alignment_epochs) or recipe.epochs or 1
        self.rate = usual.learning_rate if recipe.learning_rate is None else recipe.learning_rate
        self.batch = recipe.batch_size or min(max(usual.batch_size, examples // _STEPS), _MAX_BATCH)
        self.loss: Callable[[Any, Any], Any] = LOSSES[plan.architecture.loss]
        for weight in network.trainable_weights if plan.architecture.l2 else ():
            if weight.name != "bias":
                weight.regularizer = keras.regularizers.L2(plan.architecture.l2 / 2 / self.batch)
        network.compile(OPTIMIZERS[plan.architecture.optimizer](self.rate), self.loss, jit_compile=False)
        network.optimizer.build(network.trainable_variables)

    def fit(self, checkpoint: Path) -> tuple[list[np.ndarray], list[dict[str, Any]]]:
        """The weights of the epoch that validates best, and each epoch's record. Epoch 0 is the starting point."""
        state = self.network.variables + self.network.optimizer.variables
        if checkpoint.exists():
            values, best, curve = load(checkpoint)
            for variable, value in zip(state, values, strict=True):
                variable.assign(value)
            log.info("  Resuming after epoch %d.", len(curve) - 1)
        else:
            best, curve = self.network.get_weights(), [{"epoch": 0, "validation_loss": self._validate()}]
        for epoch in range(len(curve), self.epochs + 1):
            started = time.monotonic()
            training = self._epoch(epoch)
            speed, validation = round(self.examples / (time.monotonic() - started)), self._validate()
            if not np.isfinite(training + validation):
                raise DeluneError(f"the fitting diverged in epoch {epoch}. Lower --learning-rate from {self.rate:g}.")
            if validation < min(each["validation_loss"] for each in curve):
                best = self.network.get_weights()
            curve.append({"epoch": epoch, "training_loss": training, "validation_loss": validation})
            save(([variable.numpy() for variable in state], best, curve), checkpoint)
            message = "  Epoch %d of %d: loss %.5f, in validation %.5f; %s examples a second."
            log.info(message, epoch, self.epochs, training, validation, f"{speed:,}")
        return best, curve

    def _epoch(self, epoch: int) -> float:
        schedule, rng = SCHEDULES[str(self.recipe.schedule)], np.random.default_rng([self.recipe.seed, epoch])
        done, total, weight = 0, 0.0, 0.0
        with tqdm(desc=f"Epoch {epoch}", total=self.examples, leave=False, unit="example", disable=None) as progress:
            for inputs, labels, shares, _ in stream(self.shards[TRAINING], self.batch, rng):
                done += len(shares)
                self.network.optimizer.learning_rate = self.rate * schedule(
                    (epoch - 1 + done / self.examples) / self.epochs
                )
                self.network.reset_metrics()
                # The loss is a mean, which would give each example of a short batch too much say.
                total += self.batch * float(
                    self.network.train_on_batch(inputs, labels, shares * len(shares) / self.batch)
                )
                weight += float(shares.sum())
                progress.update(len(shares))
        return round(total / weight, 5)

    def _validate(self) -> float:
        total = weight = 0.0
        for inputs, labels, shares, _ in stream(self.shards[VALIDATION], 4 * self.batch, np.random.default_rng(0)):
            total += float(ops.convert_to_numpy(self.loss(labels, self.network.predict_on_batch(inputs))) @ shares)
            weight += float(shares.sum())
        return round(total / weight, 5)
