"""The folds that the low-rank family brings: GPU kernels, and SIMD-aligned states for a CPU."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from rntn_jax.core.composition import Composition, CompositionParams
from rntn_jax.core.fold import AnySchedule, Fold, FoldOptions
from rntn_jax.core.level_fold import build_level_fold

_KERNEL_TILE_SIZE = 32
# 224 KB. About half fits a thread block's registers; the rest spills to its L1 cache.
_MAX_KERNEL_WEIGHT_COUNT = 56 * 1024


def select_low_rank_fold(
    composition: Composition, cell: Callable[..., Array], rank: int, dim: int, options: FoldOptions
) -> Fold | None:
    """Return the low-rank cell's fold for `options`, or None if the generic one suits it.

    Args:
        composition: The low-rank composition.
        cell: Its elementwise function of the product's `1 + rank` blocks.
        rank: The rank of the tensor.
        dim: The size of a state.
        options: The platform's options.
    """
    kernel_dim = dim + -dim % _KERNEL_TILE_SIZE
    if options.kernel_mode != "off" and 2 * (1 + rank) * kernel_dim**2 <= _MAX_KERNEL_WEIGHT_COUNT:
        from rntn_jax.core.lane_fold import build_lane_fold  # Pallas is slow to import

        return _pad_states(build_lane_fold(cell, options.kernel_mode == "interpreted"), kernel_dim)
    padding = -dim % options.vector_width
    if 0 < padding <= dim // 12:
        return _pad_states(build_level_fold(composition, dim + padding, options), dim + padding)
    return None


def _pad_states(fold: Fold, padded_dim: int) -> Fold:
    """Run `fold` on states that are padded with zeros, which zero weights keep at zero."""

    def apply(params: CompositionParams, word_states: Array, schedule: AnySchedule) -> Array:
        dim = word_states.shape[1]
        padding = 0, padded_dim - dim
        blocks = params["weight"].reshape(2, dim, -1, dim)
        weight = jnp.pad(blocks, ((0, 0), padding, (0, 0), padding)).reshape(2 * padded_dim, -1)
        padded_params = {"weight": weight, "bias": jnp.pad(params["bias"], padding)}
        return fold.apply(padded_params, jnp.pad(word_states, ((0, 0), padding)), schedule)[:, :dim]

    return fold._replace(apply=apply)
