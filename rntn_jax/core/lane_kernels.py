"""The forward and backward pass over a `LaneSchedule`, as Pallas (Mosaic GPU) kernels.

A thread block runs one lane of one ensemble member, a phrase at a time, with that member's weights
in registers. Lanes hold whole trees, so thread blocks never synchronise with each other. Within a
thread block, Pallas puts a barrier before and after every store.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, ShapeDtypeStruct, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jaxtyping import Float, Int, PyTree

from rntn_jax.trees.lane_schedule import LaneSchedule

# Each of the 4 warps holds 8 of every 32 rows, and 4 adjacent threads share a row. A matrix-vector
# product therefore needs two warp shuffles, and no shared memory.
_MATRIX_LAYOUT = plgpu.Layout.TILED(
    plgpu.Tiling(((32, 16), (8, 16), (4,))), warp_dims=(-5,), lane_dims=(-3, -2), vector_dim=-1
)
_load_matrix = partial(plgpu.load, layout=_MATRIX_LAYOUT, optimized=False)
_load_operand = partial(plgpu.load, layout=_MATRIX_LAYOUT.reduce(0), optimized=False)
_load_result = partial(plgpu.load, layout=_MATRIX_LAYOUT.reduce(1), optimized=False)

# matrices[0, child, block] maps a child's state to one block of the product; matrices[1] holds the
# transposes.
_Matrices = Float[Array, "2 2 blocks dim dim"]
_Ref = Any  # a view of a kernel operand, for which Pallas exports no type


def run_forward_kernel(
    cell: Callable[..., Array],
    matrices: _Matrices,
    bias: Float[Array, "dim"],
    states: Float[Array, "rows dim"],
    schedule: LaneSchedule,
    saves_derivatives: bool,
    is_interpreted: bool,
) -> tuple[Array, ...]:
    """Fill the phrases' rows of a node table.

    Args:
        cell: An elementwise function from the blocks of a phrase's product to its state.
        matrices: The weights. `dim` is a multiple of 32.
        bias: The vector that is added to the first block.
        states: The node table, with the words' rows filled.
        schedule: The lanes of one minibatch.
        saves_derivatives: Whether to return the derivatives that the backward pass needs.
        is_interpreted: Whether to run in Pallas's interpreter.

    Returns:
        The node table and, if requested, each phrase's derivative of `cell` with respect to each
        block, with the shape [capacity, blocks * dim]. Padding rows of that are uninitialised.
    """
    capacity, (n_blocks, dim, _) = schedule.capacity, matrices.shape[2:]

    def compose_lane(start: Array, end: Array, states_ref: _Ref, *refs: _Ref) -> None:
        matrices_ref, bias_ref, children_ref, *derivatives_refs = refs
        block_matrices = [
            [_load_matrix(matrices_ref.at[0, child, block]) for child in range(2)]
            for block in range(n_blocks)
        ]
        bias = _load_result(bias_ref)

        @pl.loop(start, end)
        def compose_phrase(step: Array) -> None:
            phrase = start + end - 1 - step
            child_rows = [children_ref[phrase, child] for child in range(2)]
            child_states = [_load_operand(states_ref.at[row]) for row in child_rows]
            first, *rest = (_sum_products(pair, child_states) for pair in block_matrices)
            state, pull_back = jax.vjp(cell, first + bias, *rest)
            states_ref[capacity + phrase] = state
            if saves_derivatives:
                derivatives_refs[0][phrase] = jnp.concatenate(pull_back(jnp.ones_like(state)))

    derivatives_type = ShapeDtypeStruct((capacity, n_blocks * dim), states.dtype)
    output_types = [derivatives_type] if saves_derivatives else []
    launch = _build_launcher(compose_lane, output_types, is_interpreted)
    return launch(schedule.lane_bounds, states, matrices, bias, schedule.children)


def run_backward_kernel(
    matrices: _Matrices,
    derivatives: Float[Array, "capacity product"],
    d_states: Float[Array, "rows dim"],
    schedule: LaneSchedule,
    is_interpreted: bool,
) -> Float[Array, "rows dim"]:
    """Add to each node's cotangent the part that flows through its parent.

    Args:
        matrices: As for `run_forward_kernel`.
        derivatives: The second result of `run_forward_kernel`.
        d_states: The cotangent of the node table.
        schedule: The lanes of one minibatch.
        is_interpreted: Whether to run in Pallas's interpreter.

    Returns:
        The total cotangent of each row.
    """
    capacity, (n_blocks, dim, _) = schedule.capacity, matrices.shape[2:]

    def pull_back_lane(start: Array, end: Array, d_states_ref: _Ref, *refs: _Ref) -> None:
        matrices_ref, derivatives_ref, children_ref = refs
        child_matrices = [
            [_load_matrix(matrices_ref.at[1, child, block]) for block in range(n_blocks)]
            for child in range(2)
        ]

        @pl.loop(start, end)
        def pull_back_phrase(phrase: Array) -> None:
            child_rows = [children_ref[phrase, child] for child in range(2)]
            d_state = _load_operand(d_states_ref.at[capacity + phrase])
            d_blocks = [
                d_state * _load_operand(derivatives_ref.at[phrase, pl.ds(block * dim, dim)])
                for block in range(n_blocks)
            ]
            # Both loads precede the first store's barrier, so that their latencies overlap.
            d_left, d_right = (
                _load_result(d_states_ref.at[row]) + _sum_products(transposes, d_blocks)
                for row, transposes in zip(child_rows, child_matrices, strict=True)
            )
            d_states_ref[child_rows[0]] = d_left
            d_states_ref[child_rows[1]] = d_right

    launch = _build_launcher(pull_back_lane, [], is_interpreted)
    (d_states,) = launch(schedule.lane_bounds, d_states, matrices, derivatives, schedule.children)
    return d_states


def _sum_products(matrices: Sequence[Array], vectors: Sequence[Array]) -> Float[Array, "dim"]:
    """Return the sum of `matrix @ vector` over the pairs, with one reduction across threads."""
    first, *rest = (
        matrix * lax.broadcast_in_dim(vector, matrix.shape, (1,))
        for matrix, vector in zip(matrices, vectors, strict=True)
    )
    return sum(rest, first).sum(axis=1)


def _build_launcher(
    run_lane: Callable[..., None], output_types: Sequence[ShapeDtypeStruct], is_interpreted: bool
) -> Callable[..., tuple[Array, ...]]:
    """Return `launch(lane_bounds, table, *operands)`, which gives `(table, *outputs)`.

    It calls `run_lane(start, end, table_ref, *operand_refs, *output_refs)` for each non-empty
    lane, and updates `table` in place. Under `vmap`, the mapped axis joins the kernel's grid;
    Pallas's own batching rule does not cover an in-place update.
    """

    def launch_members(
        lane_bounds: Int[Array, "members bounds"], table: Array, *operands: Array
    ) -> tuple[Array, ...]:
        n_members, n_bounds = lane_bounds.shape
        table_ref = jax.new_ref(table)

        def run_thread_block(bounds_ref: _Ref, *refs: _Ref) -> None:
            member, lane = lax.axis_index("member"), lax.axis_index("lane")
            start, end = bounds_ref[member, lane], bounds_ref[member, lane + 1]
            member_refs = [ref.at[member] for ref in (table_ref, *refs)]
            pl.when(start < end)(partial(run_lane, start, end, *member_refs))

        outputs = plgpu.kernel(
            run_thread_block,
            out_type=[output.update(shape=(n_members, *output.shape)) for output in output_types],
            grid=(n_members, n_bounds - 1),
            grid_names=("member", "lane"),
            kernel_name=run_lane.__name__,
            interpret=plgpu.InterpretGPUParams() if is_interpreted else None,
        )(lane_bounds, *operands)
        return jax.freeze(table_ref), *outputs

    @jax.custom_batching.custom_vmap
    def launch(*arrays: Array) -> tuple[Array, ...]:
        return tuple(result[0] for result in launch_members(*(array[None] for array in arrays)))

    @launch.def_vmap
    def launch_batched(n_members: int, are_batched: PyTree, *arrays: Array) -> PyTree:
        results = launch_members(
            *(
                array if is_batched else lax.broadcast(array, (n_members,))
                for array, is_batched in zip(arrays, are_batched, strict=True)
            )
        )
        return results, (True,) * len(results)

    return launch
