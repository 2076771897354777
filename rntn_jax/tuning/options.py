"""The options of `fit`. Their validation needs no data, and so can precede parsing."""

from typing import Any, NamedTuple

from rntn_jax.errors import InputError
from rntn_jax.model.architecture import CUSTOM, CustomComposition
from rntn_jax.model.ensemble import Model
from rntn_jax.training.config import FINE_TUNING, RECIPES, Config
from rntn_jax.trees.corpus import Corpus

_INHERITED_SETTINGS = ("composition", "rank", "dim", "ensemble")  # fixed by the base model
_MIN_STEPS_PER_EPOCH = 50  # a small corpus gets small minibatches
_MAX_WORDS_PER_BATCH = 2_000  # on average. It bounds the memory use of training


class TuningOptions(NamedTuple):
    """Validated options for initialisation and training.

    Attributes:
        config: The recipe, with the user's settings applied.
        explicit_settings: The names of the fields of `config` that the user set.
        from_scratch: Whether to train a new model instead of fine-tuning the base model.
        custom_composition: The composition that the user passed as an object, if any.
    """

    config: Config
    explicit_settings: frozenset[str]
    from_scratch: bool
    custom_composition: CustomComposition | None

    def build_training_config(self, corpus: Corpus) -> Config:
        """Return `config`, with `batch_size` reduced to suit `corpus` unless the user set it."""
        if "batch_size" in self.explicit_settings:
            return self.config
        step_limit = len(corpus) // _MIN_STEPS_PER_EPOCH
        memory_limit = len(corpus) * _MAX_WORDS_PER_BATCH // len(corpus.forest.words)
        batch_size = min(self.config.batch_size, step_limit, memory_limit)
        return self.config.replace(batch_size=max(batch_size, 1))


def resolve_tuning_options(
    base_model: Model, from_scratch: bool, validation_share: float, settings: dict[str, Any]
) -> TuningOptions:
    """Validate the arguments of `fit`, and apply `settings` to the recipe that they select.

    Args:
        base_model: The model whose composition and sizes a fine-tuned model inherits.
        from_scratch: Select the "tuned" recipe with 4 members, instead of `FINE_TUNING`.
        validation_share: The fraction of texts to hold out. It is only range-checked here.
        settings: Fields of `Config`. `composition` is a name or a `CustomComposition`.

    Returns:
        The options for initialisation and training.

    Raises:
        InputError: `validation_share` is outside (0, 1), or a setting is unknown, invalid, or
            inherited from `base_model`.
    """
    if not 0 < validation_share < 1:
        raise InputError(f"`validation_share` must be between 0 and 1, not {validation_share}.")
    custom_composition = None
    if not isinstance(settings.get("composition"), str | None):  # `Config` stores only a name
        custom_composition, settings = settings["composition"], settings | {"composition": CUSTOM}
    if from_scratch:
        config = RECIPES["tuned"].replace(ensemble=4).replace(**settings)
    elif conflicts := [f"`{name}`" for name in _INHERITED_SETTINGS if name in settings]:
        raise InputError(f"{', '.join(conflicts)} can be set only with `from_scratch`.")
    else:
        inherited_settings = {name: base_model.config[name] for name in _INHERITED_SETTINGS}
        config = FINE_TUNING.replace(**inherited_settings, **settings)
    return TuningOptions(config, frozenset(settings), from_scratch, custom_composition)
