"""Periodic saving and restoring of the state of an unfinished run."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from jax.experimental.multihost_utils import process_allgather
from jaxtyping import PyTree

from rntn_jax.errors import InputError
from rntn_jax.files.atomic import write_atomically
from rntn_jax.fingerprint import compute_fingerprint

_logger = logging.getLogger(__name__)
_MAX_SAVE_TIME_FRACTION = 0.03
_CHECKSUM_KEY = "checksum"


class Checkpoint:
    """A checkpoint file, named by a hash of its run's inputs so that no other run resumes from it.

    Args:
        directory: The directory that contains the file.
        run_inputs: Everything that determines the run's result, as `compute_fingerprint` accepts.

    Attributes:
        path: The file, which may not exist yet.

    Raises:
        InputError: If the processes of a distributed run differ in `run_inputs`, or in whether
            the file exists.
    """

    def __init__(self, directory: Path, run_inputs: object) -> None:
        run_id = compute_fingerprint(run_inputs)[:16]
        self.path = Path(directory, f"checkpoint-{run_id}.safetensors")
        local_status = np.array([self.path.exists(), *run_id.encode()])
        if jax.process_count() > 1 and (process_allgather(local_status) != local_status).any():
            raise InputError(
                "The processes differ in their data, word vectors or settings, or "
                f"{self.path} is not visible to all of them."
            )
        self._next_save_time = time.monotonic()

    def restore_state(self, initial_state: PyTree) -> PyTree:
        """Load the saved state.

        Args:
            initial_state: A pytree with the structure of the saved state.

        Returns:
            The saved state, or `initial_state` if the file does not exist.

        Raises:
            InputError: If the file cannot be parsed, or does not match its checksum.
        """
        if not self.path.exists():
            return initial_state
        corruption_error = InputError(f"{self.path} is corrupt. Delete it to restart training.")
        try:
            arrays = safetensors.numpy.load_file(self.path)
        except (safetensors.SafetensorError, TypeError) as error:  # TypeError: an unknown dtype
            raise corruption_error from error
        if not np.array_equal(arrays.pop(_CHECKSUM_KEY, ()), _compute_checksum(arrays)):
            raise corruption_error
        _logger.warning("Resuming from %s.", self.path)
        leaves = [arrays[str(index)] for index in range(len(arrays))]
        return jax.tree.unflatten(jax.tree.structure(initial_state), leaves)

    def save_if_due(self, get_state: Callable[[], PyTree]) -> None:
        """Save the result of `get_state`, unless saving would exceed 3% of the run's time."""
        start_time = time.monotonic()
        is_due = start_time >= self._next_save_time
        if jax.process_count() > 1:  # gathering the state is a collective, so all must agree
            is_due = process_allgather(np.array(is_due)).any()
        if not is_due:
            return
        leaves = jax.tree.leaves(get_state())
        if jax.process_index() == 0:
            arrays = {str(index): np.asarray(leaf, order="C") for index, leaf in enumerate(leaves)}
            arrays[_CHECKSUM_KEY] = _compute_checksum(arrays)
            with write_atomically(self.path) as temporary_path:
                safetensors.numpy.save_file(arrays, temporary_path)
        save_seconds = time.monotonic() - start_time
        self._next_save_time = start_time + save_seconds / _MAX_SAVE_TIME_FRACTION


def _compute_checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(compute_fingerprint(arrays)), np.uint8)
