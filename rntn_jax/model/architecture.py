"""The settings that define a model's structure, as opposed to its training."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

from rntn_jax.core.composition import Composition
from rntn_jax.core.registry import Rank, get_builtin_composition
from rntn_jax.errors import InputError
from rntn_jax.settings import Settings, define_setting

CUSTOM = "custom"  # the `composition` setting for a user-supplied composition
CustomComposition = Composition | Callable[..., Composition]


@dataclass(frozen=True)
class Architecture(Settings):
    """The settings that, with the vocabulary and the classes, determine every weight's shape.

    Attributes:
        composition: "rntn", "cp", "gated", "lstm" or "tensor_lstm"; or "custom" in a model whose
            composition is user-supplied.
        rank: The rank of the composition's tensor. For "rntn", 0 is the plain RNN and "full" is
            the full tensor.
        dim: The size of a node's vector.
        ensemble: The number of members.
        lowercase: Whether the vocabulary is lowercased.
        min_count: The minimum number of occurrences for a word to get a trained vector.

    Raises:
        InputError: If a setting has an invalid type or value.
    """

    composition: str = define_setting(
        "rntn", "rntn, cp, gated, lstm or tensor_lstm. A command also accepts MODULE:FUNCTION."
    )
    rank: Rank = define_setting(
        5, "The tensor's rank. For rntn, 0 is the plain RNN and 'full' is the full tensor."
    )
    dim: int = define_setting(30, "The size of a node's vector.", minimum=1)
    ensemble: int = define_setting(1, "The number of members.", minimum=1)
    lowercase: bool = define_setting(False, "Ignore the case of words.")
    min_count: int = define_setting(1, "The minimum word count for a trained vector.", minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.has_custom_composition:
            get_builtin_composition(self.composition, self.rank)

    @property
    def has_custom_composition(self) -> bool:
        """Whether the composition is user-supplied code instead of a built-in one."""
        return self.composition == CUSTOM

    def resolve_composition(self, custom: CustomComposition | None = None) -> Composition:
        """Return the composition that these settings specify.

        Args:
            custom: The user-supplied composition or its factory. Ignored for a built-in one.

        Raises:
            InputError: If the composition is custom, and `custom` is None or invalid.
        """
        if not self.has_custom_composition:
            return get_builtin_composition(self.composition, self.rank)
        if custom is None:
            raise InputError(
                "A custom composition is code, which neither settings nor a model file store. "
                "Pass it as `composition`: MODULE:FUNCTION in a command, or the object in Python."
            )
        return instantiate_composition(custom, self.rank)


def instantiate_composition(custom: CustomComposition, rank: Rank) -> Composition:
    """Convert a user-supplied composition or factory to a `Composition`.

    Args:
        custom: A `Composition`, or a function that returns one.
        rank: Passed to the function if it has a parameter of that name.

    Returns:
        `custom`, or the result of calling it.

    Raises:
        InputError: If the function requires another argument, or the result is of another type.
    """
    composition: object = custom
    if callable(custom):
        parameters = inspect.signature(custom).parameters
        if all(name == "rank" or p.default is not p.empty for name, p in parameters.items()):
            composition = custom(rank=rank) if "rank" in parameters else custom()
    if not isinstance(composition, Composition):
        raise InputError(
            "`composition` must be an rntn_jax.Composition, or a function that returns one and "
            f"requires no argument except rank. Got {composition!r:.60}."
        )
    return composition
