"""A disk cache of measurements, to resume an interrupted run or redraw a completed one."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rntn_jax.files.atomic import write_atomically
from rntn_jax.fingerprint import compute_fingerprint

NamedArrays = dict[str, np.ndarray]


class ResultCache:
    """The measurements of one `dataset` with one `seed`, as .npz files in `directory`."""

    def __init__(self, directory: Path, dataset: object, seed: int) -> None:
        self._directory = directory
        self._base_key = compute_fingerprint([dataset, seed])

    def get_or_compute(
        self, name: str, settings: object, compute_fn: Callable[[], dict[str, ArrayLike]]
    ) -> NamedArrays:
        """Load a measurement, or compute and save it if its file is missing or corrupt.

        Args:
            name: The prefix of the file name.
            settings: Everything that the result depends on, other than the dataset and the seed.
            compute_fn: Computes the result on a cache miss.

        Returns:
            The values of `compute_fn` as arrays, even if they could not be saved.
        """
        key = compute_fingerprint([self._base_key, settings])[:12]
        path = self._directory / f"{name}-{key}.npz"
        # A missing or corrupt archive raises many types of exception, and each is a cache miss.
        with suppress(Exception), path.open("rb") as file:
            return dict(np.load(file))  # reading verifies the archive's checksums
        arrays = {array_name: np.asarray(value) for array_name, value in compute_fn().items()}
        with suppress(OSError), write_atomically(path) as temporary_path:
            np.savez(temporary_path, allow_pickle=False, **arrays)
        return arrays
