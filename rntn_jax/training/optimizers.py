"""The optimisers that the `optimizer` setting can select."""

from functools import partial

import jax
import optax

from rntn_jax.core.network import Params
from rntn_jax.training.config import TrainingSettings

# Optax initialises AdaGrad's sum of squares to 0.1, which would almost freeze rare words.
INITIAL_ACCUMULATOR = 1e-6


def build_optimizer(settings: TrainingSettings) -> optax.GradientTransformation:
    """Return `settings.optimizer`, with separate learning rates for word vectors and the rest."""

    def label_params(params: Params) -> Params:
        return jax.tree.map(lambda _: "rest", params)._replace(words="words")

    adagrad = partial(optax.adagrad, initial_accumulator_value=INITIAL_ACCUMULATOR)
    factory = {"adagrad": adagrad, "adam": optax.adam}[settings.optimizer]
    rates = {"rest": settings.learning_rate, "words": settings.effective_word_learning_rate}
    return optax.partition({label: factory(rate) for label, rate in rates.items()}, label_params)
