"""The built-in compositions, keyed by their names in settings and model files."""

from collections.abc import Callable
from typing import Any, Literal

from rntn_jax.core import compositions
from rntn_jax.core.composition import Composition
from rntn_jax.errors import InputError

Rank = int | Literal["full"]


def _build_rntn(rank: Rank) -> Composition:
    return compositions.build_full_tensor() if rank == "full" else compositions.build_low_rank(rank)


_FACTORIES: dict[str, Callable[[Any], Composition]] = {
    "rntn": _build_rntn,
    "cp": compositions.build_cp_tensor,
    "gated": compositions.build_gated,
    "lstm": lambda rank: compositions.build_tree_lstm(),
    "tensor_lstm": compositions.build_tensor_lstm,
}


def get_builtin_composition(name: str, rank: Rank) -> Composition:
    """Return a built-in composition. Equal arguments return the same object.

    Args:
        name: "rntn", "cp", "gated", "lstm" or "tensor_lstm".
        rank: The rank of the tensor. Only "rntn" supports 0 and "full", and "lstm" ignores it.

    Raises:
        InputError: If `name` is unknown, or the composition does not support `rank`.
    """
    if name not in _FACTORIES:
        raise InputError(f"The composition {name!r} is not one of {', '.join(_FACTORIES)}.")
    if name not in ("rntn", "lstm") and rank in (0, "full"):
        raise InputError(f"The {name} composition requires a `rank` of 1 or more, not {rank}.")
    return _FACTORIES[name](rank)
