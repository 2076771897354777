"""The generic fold: XLA applies any composition to a minibatch of trees, level by level."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from rntn_jax.core.cell import Cell
from rntn_jax.core.composition import Composition, CompositionParams
from rntn_jax.core.fold import BatchLimits, Fold, FoldOptions
from rntn_jax.core.indexing import take_rows
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.schedule import Packing, Schedule, pack

_Tables = tuple[Array, ...]


def build_level_fold(composition: Composition, dim: int, options: FoldOptions) -> Fold:
    """Return the fold that supports every composition on every platform.

    Args:
        composition: The cell to apply.
        dim: The number of leading entries of a state that the product reads.
        options: How the loop over levels runs.
    """

    def apply(params: CompositionParams, word_states: Array, schedule: Schedule) -> Array:
        schedule = jax.device_put(schedule)
        cell = Cell.from_composition(composition, params, word_states, dim, schedule)
        return _fold_levels(options, cell, word_states, schedule)

    if options.has_static_level_count:
        return Fold(_pack_levels, apply, _trim_levels)
    return Fold(_pack_levels, apply)


def _pack_levels(
    forest: Forest, batch_of_tree: Int[np.ndarray, "trees"], n_batches: int, limits: BatchLimits
) -> Packing:
    return pack(forest, batch_of_tree, n_batches=n_batches, **limits._asdict())


def _trim_levels(schedule: Schedule, min_level_count: int) -> Schedule:
    """Remove unused levels, which a loop with a static trip count would run.

    Each level count requires a compilation, so the count is at least `min_level_count` and is
    rounded up to one of 8, 16, 24, 32, 48, 64, 96, ...
    """
    required_count = max(int(schedule.n_levels.max()), min_level_count)
    step = max(8, 2 ** (required_count.bit_length() - 2))
    level_count = math.ceil(required_count / step) * step
    return schedule._replace(level_starts=schedule.level_starts[..., :level_count])


class _Residuals(NamedTuple):
    cell: Cell
    states: Float[Array, "rows state"]
    preactivations: Float[Array, "phrases preactivation"] | None
    schedule: Schedule


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _fold_levels(
    options: FoldOptions,
    cell: Cell,
    word_states: Float[Array, "capacity state"],
    schedule: Schedule,
) -> Float[Array, "rows state"]:
    options = options._replace(unrolled_level_count=1)
    return _run_forward_pass(options, cell, word_states, schedule)[0]


def _run_forward_pass(
    options: FoldOptions,
    cell: Cell,
    word_states: Float[Array, "capacity state"],
    schedule: Schedule,
) -> tuple[Float[Array, "rows state"], _Residuals]:
    capacity, width = schedule.capacity, schedule.width

    # Every step computes `width` rows. Past the end of a short level those are phrases of later
    # levels, whose incorrect values are overwritten when their level runs, so nothing is masked.
    def compose_level(start: Array, tables: _Tables) -> _Tables:
        states, preactivations = tables
        children = _gather_rows(states, _read_rows(schedule.children, start, width))
        level_preactivations = cell.project_level(children)
        parents = jax.vmap(cell.apply)(level_preactivations, children)
        states = _write_rows(states, capacity + start, parents)
        return states, _write_rows(preactivations, start, level_preactivations)

    states = jnp.pad(word_states, ((0, len(schedule.children)), (0, 0)))
    table_shape = jax.eval_shape(cell.project_all, _gather_rows(states, schedule.children))
    tables = states, jnp.zeros_like(table_shape)
    states, preactivations = _scan_levels(compose_level, tables, schedule, options)
    saved_preactivations = None if options.recomputes_products else preactivations
    return states, _Residuals(cell, states, saved_preactivations, schedule)


def _run_backward_pass(
    options: FoldOptions, residuals: _Residuals, d_states: Float[Array, "rows state"]
) -> tuple[Cell, Float[Array, "capacity state"], None]:
    """Visit the levels from the roots down. Autodiff would keep a node table for each level."""
    cell, states, preactivations, schedule = residuals
    capacity, width = schedule.capacity, schedule.width
    all_children = _gather_rows(states, schedule.children)
    if preactivations is None:
        preactivations = cell.project_all(all_children)

    def gather_from_parents(d_slots: Array, slots: Array) -> Array:
        return _gather_rows(d_slots.reshape(-1, states.shape[1]), slots)

    # Rows past the end of a short level are already complete, and are rewritten unchanged.
    def pull_back_level(start: Array, tables: _Tables) -> _Tables:
        d_slots, d_preactivations = tables
        children = _read_rows(all_children, start, width)
        level_preactivations = _read_rows(preactivations, start, width)
        _, pull_back_apply = jax.vjp(jax.vmap(cell.apply), level_preactivations, children)
        slots = _read_rows(schedule.parent_slots, capacity + start, width)
        d_from_parents = gather_from_parents(d_slots, slots)
        d_level = _read_rows(d_states, capacity + start, width) + d_from_parents
        d_level_preactivations, d_children = pull_back_apply(d_level)
        d_inputs = cell.pull_back_level(children, d_level_preactivations)
        padding = children.shape[-1] - d_inputs.shape[-1]
        d_children += jnp.pad(d_inputs, ((0, 0), (0, 0), (0, padding)))
        d_slots = _write_rows(d_slots, start, d_children)
        return d_slots, _write_rows(d_preactivations, start, d_level_preactivations)

    tables = jnp.zeros_like(all_children), jnp.zeros_like(preactivations)
    d_slots, d_preactivations = _scan_levels(
        pull_back_level, tables, schedule, options, reverse=True
    )
    d_states += gather_from_parents(d_slots, schedule.parent_slots)

    # The parameters' gradients are computed over all phrases at once.
    def apply_to_all_phrases(cell: Cell, preactivations: Array) -> Array:
        return jax.vmap(cell.apply)(preactivations, all_children)

    _, pull_back_apply = jax.vjp(apply_to_all_phrases, cell, preactivations)
    d_cell_from_apply, recomputed_cotangents = pull_back_apply(d_states[capacity:])
    if options.recomputes_products:
        d_preactivations = recomputed_cotangents
    (d_cell,) = jax.vjp(lambda cell: cell.project_all(all_children), cell)[1](d_preactivations)
    return d_cell._replace(apply=d_cell_from_apply.apply), d_states[:capacity], None


_fold_levels.defvjp(_run_forward_pass, _run_backward_pass)


def _scan_levels(
    visit_level: Callable[[Array, _Tables], _Tables],
    tables: _Tables,
    schedule: Schedule,
    options: FoldOptions,
    reverse: bool = False,
) -> _Tables:
    """Call `visit_level` with the index of each level's first phrase."""
    if options.has_static_level_count:
        n_levels, unroll = len(schedule.level_starts), options.unrolled_level_count
    else:
        n_levels, unroll = schedule.n_levels, None

    def run_step(step: Array, tables: _Tables) -> _Tables:
        level = n_levels - 1 - step if reverse else step
        return visit_level(take_rows(schedule.level_starts, level), tables)

    return lax.fori_loop(0, n_levels, run_step, tables, unroll=unroll)


def _read_rows(table: Array, start: Array | int, n_rows: int) -> Array:
    # XLA's CPU compiler vectorises a loop that contains a gather, but not one with a dynamic slice.
    return take_rows(table, start + jnp.arange(n_rows))


def _write_rows(table: Array, start: Array, rows: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(table, rows, start, 0, allow_negative_indices=False)


def _gather_rows(table: Array, indices: Int[Array, "..."]) -> Array:
    """Gather rows. An out-of-bounds index reads the last row, which is never written and is 0."""
    return table.at[indices].get(mode="clip", wrap_negative_indices=False)
