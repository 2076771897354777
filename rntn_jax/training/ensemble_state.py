"""The device-resident state of an ensemble during training, and its updates."""

import time
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array
from jax.sharding import PartitionSpec
from jaxtyping import Bool, Float

from rntn_jax.core.network import Params, VectorTable
from rntn_jax.core.step import Learner, Minibatch, TrainState, init_state, train_steps
from rntn_jax.model.ensemble import Model
from rntn_jax.runtime.backends import compile_long_loop
from rntn_jax.runtime.memory import release_freed_memory
from rntn_jax.runtime.sharding import DATA_AXIS, REPLICATED, EnsembleSharding
from rntn_jax.training.config import TrainingSettings
from rntn_jax.training.initialisation import TRAINING_STREAM, derive_member_keys
from rntn_jax.training.minibatches import Chunk

_STACK_SPEC = PartitionSpec(None, DATA_AXIS)  # for the axes [minibatch, shard, ...]


class Snapshot(NamedTuple):
    """The state of an ensemble that a checkpoint stores. Every array has a leading member axis.

    Attributes:
        state: The current parameters, optimiser state and PRNG key.
        average_params: The moving average of the parameters, or None if `averaging` is 0.
        best_params: The parameters with the highest dev accuracy so far.
    """

    state: TrainState
    average_params: Params | None
    best_params: Params

    @classmethod
    def from_model(cls, model: Model, learner: Learner, settings: TrainingSettings) -> "Snapshot":
        """Return the initial state for training `model` with `learner` and `settings`."""
        key_data = derive_member_keys(settings.seed, model.n_members, TRAINING_STREAM)
        state = jax.jit(jax.vmap(partial(init_state, learner)))(model.params, key_data)
        return cls(state, model.params if settings.averaging else None, model.params)


class EnsembleState:
    """A `Snapshot` on the devices, with the compiled loops that update it.

    Args:
        model: The source of the network and of the pretrained vectors.
        learner: The static configuration of a step.
        sharding: The assignment of members and minibatch shards to devices.
        snapshot: The initial state.

    Attributes:
        vector_table: The pretrained vectors, replicated on every device, or None.
        compile_seconds: The total time spent compiling training loops.
    """

    def __init__(
        self, model: Model, learner: Learner, sharding: EnsembleSharding, snapshot: Snapshot
    ) -> None:
        self._sharding = sharding
        self._state, self._average_params, self._best_params = sharding.put_members(snapshot)
        self.vector_table = sharding.put_arrays(model.vector_table)
        self.compile_seconds = 0.0
        network = model.build_network(sharding.backend)

        def train_shard(
            state: TrainState, table: VectorTable | None, stack: Minibatch
        ) -> tuple[TrainState, Array]:
            local_shard = jax.tree.map(lambda array: array[:, 0], stack)
            return train_steps(network, learner, state, table, local_shard)

        self._loop = sharding.compile_per_member(train_shard, REPLICATED, _STACK_SPEC, donate=True)
        self._executables: dict[tuple, Any] = {}

    def put_chunk(self, chunk: Chunk) -> Chunk:
        """Transfer `chunk` to the devices, each of which gets its shard of every minibatch."""
        return self._sharding.put_arrays(chunk, _STACK_SPEC)

    def train_chunk(self, chunk: Chunk) -> Float[np.ndarray, "members batches"]:
        """Train every member on `chunk`, and return the loss of each step."""
        executables = [self._compile_loop(stack) for stack in chunk]
        losses = []
        for executable, stack in zip(executables, chunk, strict=True):
            self._state, stack_losses = executable(self._state, self.vector_table, stack)
            losses.append(stack_losses)
        return np.hstack(self._sharding.get_members(losses))

    def update_average(self, ema_decay: float) -> Params:
        """Update the moving average with `ema_decay`, and return it.

        If averaging is disabled, return the current parameters.
        """
        if self._average_params is None:
            return self._state.params
        decays = self._sharding.put_members(np.full(self._sharding.n_members, ema_decay, "float32"))
        self._average_params = _interpolate_params(self._average_params, self._state.params, decays)
        return self._average_params

    def update_best(self, params: Params, is_improved: Bool[np.ndarray, "members"]) -> None:
        """Store `params` as the best parameters of the members where `is_improved` is true."""
        if is_improved.any():
            decays = self._sharding.put_members((~is_improved).astype(np.float32))
            self._best_params = _interpolate_params(self._best_params, params, decays)

    def get_best_params(self) -> Params:
        """Return a writable host copy of each member's best parameters."""
        return jax.tree.map(np.array, self._sharding.get_members(self._best_params))

    def get_snapshot(self) -> Snapshot:
        """Return the current state, as read-only host arrays."""
        snapshot = Snapshot(self._state, self._average_params, self._best_params)
        return self._sharding.get_members(snapshot)

    def _compile_loop(self, stack: Minibatch) -> Any:
        """Compile ahead of time, once per shape, so that the training time excludes compilation."""
        shapes = tuple(array.shape for array in jax.tree.leaves(stack))
        if shapes not in self._executables:
            start_time = time.perf_counter()
            release_freed_memory()
            arguments = self._state, self.vector_table, stack
            self._executables[shapes] = compile_long_loop(self._loop.lower(*arguments))
            release_freed_memory()
            self.compile_seconds += time.perf_counter() - start_time
        return self._executables[shapes]


@partial(jax.jit, donate_argnums=0)
def _interpolate_params(old: Params, new: Params, decays: Float[Array, "members"]) -> Params:
    """Return `decay * old + (1 - decay) * new` for each member."""
    return jax.vmap(optax.incremental_update)(new, old, 1 - decays)
