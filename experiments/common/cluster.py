"""Flags that distribute a run over several devices and hosts, with `jax.distributed`."""

import os
from collections.abc import Callable

import jax
from absl import flags

from experiments.common.supervisor import run_supervised
from rntn_jax.errors import InputError
from rntn_jax.runtime.devices import use_all_cores

DATA_PARALLEL = flags.DEFINE_integer(
    "data_parallel", 1, "The number of devices over which each minibatch is split.", lower_bound=1
)
_COORDINATOR = flags.DEFINE_string(
    "coordinator", None, "HOST:PORT of process 0, which binds to that address only."
)
_N_PROCESSES = flags.DEFINE_integer(
    "num_processes",
    None,
    "The number of processes. Requires --coordinator. Slurm and Open MPI supply it.",
    lower_bound=1,
)
_PROCESS_ID = flags.DEFINE_integer(
    "process_id",
    None,
    "This process's index, from 0. Requires --coordinator. Slurm and Open MPI supply it.",
    lower_bound=0,
)
_HEARTBEAT_TIMEOUT = flags.DEFINE_integer(
    "heartbeat_seconds",
    30,
    "The heartbeat timeout: the run is aborted if a process is unresponsive for this long.",
    lower_bound=1,
)


def run_distributed(main_fn: Callable[[], None]) -> None:
    """Call `main_fn`, first connecting to the other processes if --coordinator is set.

    Args:
        main_fn: The script's main function. JAX's backend must not be initialised yet.

    Raises:
        InputError: If --coordinator, --num_processes and --process_id are inconsistent.
        RntnError: If the connection to another process is lost.
    """

    def initialise_and_run() -> None:
        _initialise_distributed_runtime()
        main_fn()

    if _COORDINATOR.value is not None:
        run_supervised(initialise_and_run)
    elif _N_PROCESSES.present or _PROCESS_ID.present:
        raise InputError("--num_processes and --process_id need --coordinator=HOST:PORT.")
    else:
        main_fn()


def _initialise_distributed_runtime() -> None:
    use_all_cores()
    # Under Open MPI 5, JAX would query mpi4py for these, and fail if it is not installed.
    world_size, rank, local_rank = map(_read_open_mpi_variable, ("SIZE", "RANK", "LOCAL_RANK"))
    try:
        jax.distributed.initialize(
            _COORDINATOR.value,
            _N_PROCESSES.value or world_size,
            rank if _PROCESS_ID.value is None else _PROCESS_ID.value,
            None if os.getenv("JAX_LOCAL_DEVICE_IDS") else local_rank,
            coordinator_bind_address=_COORDINATOR.value,  # JAX would listen on every interface
            heartbeat_timeout_seconds=_HEARTBEAT_TIMEOUT.value,
        )
    except ValueError as error:
        raise InputError(
            f"Check --coordinator, --num_processes and --process_id: {error}"
        ) from None


def _read_open_mpi_variable(suffix: str) -> int | None:
    value = os.getenv(f"OMPI_COMM_WORLD_{suffix}")
    return None if value is None else int(value)
