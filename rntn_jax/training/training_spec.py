"""The validated specification of a run: its settings, loss, and any custom optimiser."""

from dataclasses import asdict
from operator import itemgetter
from typing import Any, NamedTuple, Self

import jax
import numpy as np
import optax

from rntn_jax.core.loss import Loss, cross_entropy
from rntn_jax.core.step import Learner
from rntn_jax.errors import DivergedError, InputError
from rntn_jax.model.architecture import Architecture
from rntn_jax.model.ensemble import Model
from rntn_jax.training import function_fingerprints as fingerprints
from rntn_jax.training.config import TrainingSettings
from rntn_jax.training.optimizers import build_optimizer

_CUSTOM_NAME = "custom"  # a model file's name for a user-supplied loss or optimiser


class TrainingSpec(NamedTuple):
    """How one run trains.

    Attributes:
        settings: The hyperparameters.
        custom_optimizer: The optimiser that overrides `settings.optimizer`, or None.
        loss_fn: The loss of one node or text.
    """

    settings: TrainingSettings
    custom_optimizer: optax.GradientTransformation | None
    loss_fn: Loss

    @classmethod
    def from_config(cls, model: Model, config: object, optimizer: object, loss_fn: Loss) -> Self:
        """Validate the arguments of `train`, and return their specification.

        Args:
            model: The model to train.
            config: `TrainingSettings`, or a `Config`.
            optimizer: An Optax transformation, an optimiser name, or None for that of `config`.
            loss_fn: The loss of one node or text.

        Raises:
            InputError: If an argument has the wrong type, or `config` conflicts with `model`.
        """
        if not isinstance(config, TrainingSettings):
            raise InputError(f"Expected a Config or TrainingSettings, not {config!r:.60}.")
        vector = jax.ShapeDtypeStruct((len(model.labels),), "float32")
        if not callable(loss_fn) or jax.eval_shape(loss_fn, vector, vector).shape != ():
            raise InputError("`loss` must be a function that maps two vectors to a scalar.")
        if isinstance(config, Architecture):
            _check_architecture(config, model.architecture)
        settings = TrainingSettings.from_mapping(vars(config))
        if isinstance(optimizer, str):
            return cls(settings.replace(optimizer=optimizer), None, loss_fn)
        custom_optimizer = None if optimizer is None else _validate_optimizer(optimizer, model)
        return cls(settings, custom_optimizer, loss_fn)

    def build_learner(self, data_axis: str | None = None) -> Learner:
        """Return the configuration of a step, whose gradients are summed over `data_axis`."""
        settings = self.settings
        optimizer = self.custom_optimizer or build_optimizer(settings)
        optimizer = optax.chain(optax.add_decayed_weights(settings.l2), optimizer)
        return Learner(optimizer, settings.batch_size, self.loss_fn, settings.dropout, data_axis)

    def build_metadata(self, model: Model) -> dict[str, Any]:
        """Return the training metadata that a model file stores, for a run that starts at `model`.

        The learning rates are None with a custom optimiser, which does not use them.
        """
        metadata = asdict(self.settings)
        metadata["starting_seed"] = model.trained_with.get("starting_seed")
        metadata["loss"] = "cross_entropy" if self.loss_fn is cross_entropy else _CUSTOM_NAME
        if self.custom_optimizer is not None:
            metadata.update(optimizer=_CUSTOM_NAME, learning_rate=None, word_learning_rate=None)
        return metadata

    def collect_run_inputs(self, model: Model, n_steps: int) -> list[object]:
        """Return everything except the data that determines `model` after `n_steps` steps."""
        member = jax.tree.map(itemgetter(0), model.params)
        inputs: list[object] = [self.build_metadata(model), model.architecture, model.labels]
        inputs += [model.readout, model.params, model.vocabulary, model.vectors]
        if model.architecture.has_custom_composition:
            params, dim = member.composition, model.architecture.dim
            inputs.append(fingerprints.fingerprint_composition(model.composition, params, dim))
        if self.loss_fn is not cross_entropy:
            inputs.append(fingerprints.fingerprint_loss(self.loss_fn, len(model.labels)))
        if (optimizer := self.custom_optimizer) is not None:
            inputs.append(fingerprints.fingerprint_optimizer(optimizer, member, n_steps))
        return inputs

    def check_is_finite(self, values: object, cause: str) -> None:
        """Check that training has not diverged.

        Args:
            values: A pytree of losses or parameters.
            cause: The first sentence of the error message.

        Raises:
            DivergedError: If a value is NaN or infinite. It names the learning rate to reduce.
        """
        if all(np.isfinite(array).all() for array in jax.tree.leaves(values)):
            return
        if self.custom_optimizer is not None:
            raise DivergedError(f"{cause} Reduce the learning rate of `optimizer`.")
        raise DivergedError(f"{cause} Reduce `learning_rate` (now {self.settings.learning_rate}).")


def _validate_optimizer(optimizer: Any, model: Model) -> optax.GradientTransformation:
    member = jax.tree.map(itemgetter(0), model.params)
    try:
        jax.eval_shape(lambda tree: optimizer.update(tree, optimizer.init(tree), tree), member)
    except (AttributeError, TypeError) as error:
        raise InputError(
            "`optimizer` must be a name, or a transformation such as optax.adam(0.001) that "
            f"requires only the gradients and the parameters: {error}"
        ) from error
    return optax.GradientTransformation(optimizer.init, optimizer.update)


def _check_architecture(config: Architecture, model_architecture: Architecture) -> None:
    model_values = asdict(model_architecture)
    if model_architecture.has_custom_composition:  # it overrides these two settings
        del model_values["composition"], model_values["rank"]
    for name, value in model_values.items():
        if vars(config)[name] != value:
            raise InputError(
                f"`{name}` is {vars(config)[name]!r} in the settings, but {value!r} in the model. "
                "Create a new model from the settings, or train this one with TrainingSettings."
            )
