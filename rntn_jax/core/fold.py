"""The interface of a fold: how trees are scheduled on the host, and traversed on a device."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from jax import Array
from jaxtyping import Float

from rntn_jax.trees.forest import Forest
from rntn_jax.trees.lane_schedule import LaneSchedule
from rntn_jax.trees.schedule import Schedule

AnySchedule = Schedule | LaneSchedule


class FoldOptions(NamedTuple):
    """The choices that suit a fold to a platform. They change results only by rounding.

    Attributes:
        has_static_level_count: Loop over every level of the schedule, unused ones included, so
            that the device need not report the loop condition to the host after each level.
        unrolled_level_count: How far such a loop is unrolled when it is differentiated. A GPU
            launches an unrolled loop as one graph; only training runs long enough to repay the
            compilation.
        recomputes_products: Compute all products again in the backward pass, as one matrix
            product, instead of saving them at each level.
        vector_width: The number of floats in a SIMD register, to which a cell may pad its states.
        kernel_mode: Whether a cell may use its Pallas kernels, and how they run.
    """

    has_static_level_count: bool = False
    unrolled_level_count: int = 1
    recomputes_products: bool = False
    vector_width: int = 1
    kernel_mode: Literal["off", "compiled", "interpreted"] = "off"


class BatchLimits(NamedTuple):
    """The upper bounds that determine the shapes of a schedule.

    Attributes:
        capacity: The maximum number of words in a minibatch.
        width: The maximum number of phrases in a level, for a fold that has levels.
        max_levels: The maximum number of levels, likewise.
    """

    capacity: int
    width: int
    max_levels: int


class Fold(NamedTuple):
    """A traversal for one composition, state size and platform.

    Attributes:
        pack_trees: `(forest, batch_of_tree, n_batches, limits)` to the stacked schedules and the
            node in each row, as for `rntn_jax.pack`. A node table starts with `capacity` rows for
            the words, left to right.
        apply: `(params, word_states, schedule)` to the state of every row of one minibatch's node
            table. Padding rows hold finite values.
        trim_schedule: `(schedule, min_level_count)` to the schedule without the padding that this
            fold would spend time on. By default there is none.
        uses_kernels: Whether `apply` runs Pallas kernels.
    """

    pack_trees: Callable[[Forest, np.ndarray, int, BatchLimits], tuple[AnySchedule, np.ndarray]]
    apply: Callable[[Any, Float[Array, "capacity state"], Any], Float[Array, "rows state"]]
    trim_schedule: Callable[[Any, int], AnySchedule] = lambda schedule, min_level_count: schedule
    uses_kernels: bool = False
