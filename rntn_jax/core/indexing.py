"""Row gathers on a device."""

from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Int, Shaped


def take_rows(table: Shaped[Array, "rows ..."], indices: Int[ArrayLike, "..."]) -> Array:
    """Return `table[indices]`, without clamping or wrapping. The host must validate `indices`."""
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
