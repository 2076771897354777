"""The public `fold`, which adds the platform's matrix precision to the pure traversal."""

import jax
from jax import Array
from jaxtyping import Float

from rntn_jax.core.composition import Composition, CompositionParams
from rntn_jax.core.network import fold_trees
from rntn_jax.runtime.backends import get_default_backend, get_level_options
from rntn_jax.trees.schedule import Schedule


def fold(
    composition: Composition,
    params: CompositionParams,
    word_vectors: Float[Array, "capacity dim"],
    schedule: Schedule,
    *,
    static_loop: bool = False,
) -> Float[Array, "rows state"]:
    """Apply a composition to every phrase of a minibatch.

    `jax.jit`, `jax.grad` and `jax.vmap` accept this function. Only reverse-mode differentiation is
    defined. Matrix products have the platform's `Backend.matmul_precision`, unless
    `jax.default_matmul_precision` is set.

    Args:
        composition: The cell.
        params: Its parameters, as any pytree.
        word_vectors: A vector for each of the schedule's word rows.
        schedule: One minibatch's schedule, from `pack`.
        static_loop: Run all `max_levels` levels of the schedule instead of the minibatch's own
            count, so that an accelerator need not synchronise with the host after each level.

    Returns:
        The state of every row of the node table. Padding rows hold arbitrary finite values.

    Raises:
        InputError: If `composition.apply` returns a shape other than that of a word's state.
    """
    precision = jax.config.values["jax_default_matmul_precision"]
    with jax.default_matmul_precision(precision or get_default_backend().matmul_precision):
        options = get_level_options(static_loop)
        return fold_trees(composition, params, word_vectors, schedule, options)
