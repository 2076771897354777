"""The sharding of an ensemble over the devices of one or more processes."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from rntn_jax.errors import InputError
from rntn_jax.runtime.backends import Backend, map_members, select_fold_options
from rntn_jax.runtime.devices import get_all_devices

MEMBER_AXIS, DATA_AXIS = "members", "data"
REPLICATED = PartitionSpec()


class EnsembleSharding:
    """A device mesh with members along one axis and minibatch shards along the other.

    Args:
        n_members: The ensemble size. It need not be a multiple of the device count.
        n_shards: The number of devices over which each minibatch is sharded.
        backend: The platform's settings.

    Attributes:
        mesh: The mesh, with the axes `MEMBER_AXIS` and `DATA_AXIS`.
        backend: The platform's settings.
        n_members: The ensemble size, without padding.

    Raises:
        InputError: If `n_shards` is not between 1 and the device count, or the devices do not
            support `backend.fold`.
    """

    def __init__(self, n_members: int, n_shards: int, backend: Backend) -> None:
        devices = get_all_devices()
        if select_fold_options(backend).kernel_mode == "interpreted":
            if n_shards > 1:
                raise InputError("`data_parallel` must be 1 in the interpreter of `fold` 'pallas'.")
            devices = devices[:1]  # the interpreter's state is global
        n_devices = len(devices)
        if not 1 <= n_shards <= n_devices:
            raise InputError(f"`data_parallel` is {n_shards}, but there are {n_devices} devices.")
        n_groups = n_devices // n_shards
        members_per_group = math.ceil(n_members / n_groups)
        if jax.process_count() == 1:  # a multi-process mesh must include every device
            n_groups = math.ceil(n_members / members_per_group)
        device_grid = np.array(devices[: n_groups * n_shards]).reshape(n_groups, n_shards)
        self.mesh = Mesh(device_grid, (MEMBER_AXIS, DATA_AXIS))
        self.backend, self.n_members = backend, n_members
        self._padded_member_indices = np.arange(n_groups * members_per_group) % n_members

    def put_arrays(self, tree: PyTree, spec: PartitionSpec = REPLICATED) -> PyTree:
        """Transfer `tree`, which every process must hold, to the devices, sharded by `spec`."""
        sharding = NamedSharding(self.mesh, spec)

        def put_array(array: np.ndarray) -> jax.Array:
            return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

        return jax.tree.map(put_array, tree)

    def put_members(self, tree: PyTree) -> PyTree:
        """Shard the leading member axis of `tree`, padding it with duplicate members."""
        padded = jax.tree.map(lambda array: np.asarray(array)[self._padded_member_indices], tree)
        return self.put_arrays(padded, PartitionSpec(MEMBER_AXIS))

    def get_members(self, tree: PyTree) -> PyTree:
        """Gather `tree` to read-only host arrays in every process, without the padding members."""
        if jax.process_count() > 1:
            tree = jax.device_put(tree, NamedSharding(self.mesh, REPLICATED))
        return jax.tree.map(lambda array: np.asarray(array)[: self.n_members], tree)

    def compile_per_member(
        self, fn: Callable[..., Any], *shared_specs: PartitionSpec, donate: bool = False
    ) -> Any:
        """Jit a function of one member so that it runs for all members, each on its devices.

        Args:
            fn: The function, called as `fn(member, *shared_args)`.
            *shared_specs: The sharding of each of `shared_args`.
            donate: Whether the result may reuse the buffers of the first argument.

        Returns:
            The jitted function. Its first argument and its result have a leading member axis.
        """

        def run_local_members(members: PyTree, *shared_args: PyTree) -> PyTree:
            return map_members(self.backend, lambda member: fn(member, *shared_args), members)

        sharded_fn = jax.shard_map(
            run_local_members,
            mesh=self.mesh,
            in_specs=(PartitionSpec(MEMBER_AXIS), *shared_specs),
            out_specs=PartitionSpec(MEMBER_AXIS),
            check_vma=False,
        )
        return jax.jit(sharded_fn, donate_argnums=(0,) if donate else ())
