"""The fold on GPU kernels, for a cell that is elementwise after a linear product."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from rntn_jax.core.composition import CompositionParams
from rntn_jax.core.fold import BatchLimits, Fold
from rntn_jax.core.indexing import take_rows
from rntn_jax.core.lane_kernels import run_backward_kernel, run_forward_kernel
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.lane_schedule import LaneSchedule, pack_lanes


def build_lane_fold(cell: Callable[..., Array], is_interpreted: bool) -> Fold:
    """Return the fold for p = cell(*blocks), where the blocks split `[left; right] @ W + b`.

    Its parameters are "weight", of the shape [2 * dim, blocks * dim], and "bias", which is added
    to the first block. Both are float32, and `dim` is a multiple of 32.

    Args:
        cell: An elementwise function of the blocks.
        is_interpreted: Whether the kernels run in Pallas's interpreter, which needs no GPU.
    """

    def pack_trees(
        forest: Forest, batch_of_tree: np.ndarray, n_batches: int, limits: BatchLimits
    ) -> tuple[LaneSchedule, np.ndarray]:
        return pack_lanes(forest, batch_of_tree, n_batches=n_batches, capacity=limits.capacity)

    def run_forward_pass(
        params: CompositionParams,
        word_states: Float[Array, "capacity dim"],
        schedule: LaneSchedule,
        saves_derivatives: bool = True,
    ) -> tuple[Float[Array, "rows dim"], tuple]:
        (capacity, dim), schedule = word_states.shape, jax.device_put(schedule)
        weight = params["weight"].reshape(2, dim, -1, dim)  # child, input, block, output
        matrices = jnp.stack([weight.transpose(0, 2, 3, 1), weight.transpose(0, 2, 1, 3)])
        states = jnp.pad(word_states, ((0, capacity), (0, 0)))
        states, *derivatives = run_forward_kernel(
            cell, matrices, params["bias"], states, schedule, saves_derivatives, is_interpreted
        )
        return states, (matrices, states, schedule, *derivatives)

    @jax.custom_vjp
    def apply(params: CompositionParams, word_states: Array, schedule: LaneSchedule) -> Array:
        return run_forward_pass(params, word_states, schedule, saves_derivatives=False)[0]

    apply.defvjp(run_forward_pass, partial(_run_backward_pass, is_interpreted))
    return Fold(pack_trees, apply, uses_kernels=True)


def _run_backward_pass(
    is_interpreted: bool, residuals: tuple, d_states: Float[Array, "rows dim"]
) -> tuple[CompositionParams, Float[Array, "capacity dim"], None]:
    """Propagate the cotangents in the kernel, then take the weight's gradient as one product."""
    matrices, states, schedule, derivatives = residuals
    capacity, dim = schedule.capacity, states.shape[1]
    d_states = run_backward_kernel(matrices, derivatives, d_states, schedule, is_interpreted)
    is_phrase = jnp.arange(capacity) < schedule.lane_bounds[-1]
    d_preactivations = derivatives * jnp.tile(d_states[capacity:], derivatives.shape[1] // dim)
    d_preactivations = jnp.where(is_phrase[:, None], d_preactivations, 0)
    # A column of ones makes the same product yield the bias's gradient.
    inputs = take_rows(states, schedule.children).reshape(capacity, 2 * dim)
    gradients = jnp.pad(inputs, ((0, 0), (0, 1)), constant_values=1).T @ d_preactivations
    return {"weight": gradients[:-1], "bias": gradients[-1, :dim]}, d_states[:capacity], None
