"""The ensembles that the treebank's studies share: one for each rank, with the paper's settings."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from experiments.datasets.sst import Treebank
from experiments.reports.provenance import describe_hardware
from experiments.reports.treebank import describe_devices
from experiments.reproduce.result_cache import ResultCache
from experiments.treebank.runs import NodePredictions, train_on_treebank
from rntn_jax.core.registry import Rank
from rntn_jax.training.config import RECIPES, Config

_MEMBERS_AND_EPOCHS: dict[Rank, tuple[int, int]] = {
    0: (10, 40),
    1: (4, 25),
    5: (10, 40),
    10: (4, 25),
    20: (4, 25),
    "full": (4, 100),
}
# The synthetic sample has fewer ranks, because each rank needs a separate compilation.
_SAMPLE_MEMBERS_AND_EPOCHS: dict[Rank, tuple[int, int]] = {0: (4, 8), 5: (10, 8), "full": (4, 12)}


class EnsembleResult(NamedTuple):
    """The measurements of one trained ensemble.

    Attributes:
        epoch_seconds: The time of each epoch, for one member on one device.
        dev_accuracy: Each member's accuracy in per cent after each epoch, on the dev trees.
        training_accuracy: The same on a subset of the training trees.
        dev: The predictions on the dev trees of each member at its best epoch.
        test: The same on the test trees.
        hardware: A description of the hardware on which `epoch_seconds` was measured.
    """

    epoch_seconds: Float[np.ndarray, "epochs"]
    dev_accuracy: Float[np.ndarray, "epochs members levels"]
    training_accuracy: Float[np.ndarray, "epochs members levels"]
    dev: NodePredictions
    test: NodePredictions
    hardware: str


class TreeMeasurements:
    """Cached measurements of tree networks on `treebank`, with one `seed`.

    Attributes:
        treebank: The training, dev and test trees.
        ranks: The ranks that `measure_ensemble` accepts.
        training_subset: The evenly spaced training trees that are scored after each epoch.
    """

    def __init__(self, treebank: Treebank, cache_directory: Path, seed: int) -> None:
        self.treebank, self._seed = treebank, seed
        self._members_and_epochs = (
            _SAMPLE_MEMBERS_AND_EPOCHS if treebank.is_synthetic else _MEMBERS_AND_EPOCHS
        )
        self._cache = ResultCache(cache_directory, treebank, seed)
        self.ranks = list(self._members_and_epochs)
        # Scoring every training tree after every epoch would be slow.
        stride = max(1, len(treebank.train) // len(treebank.dev))
        self.training_subset = treebank.train[::stride]

    def measure_ensemble(self, rank: Rank) -> EnsembleResult:
        """Train and evaluate the ensemble of `rank`, or load its cached measurements."""
        n_members, n_epochs = self._members_and_epochs[rank]
        config = RECIPES["paper"].replace(
            rank=rank, ensemble=n_members, epochs=n_epochs, seed=self._seed
        )
        arrays = self._cache.get_or_compute(
            f"rank-{rank}", config, lambda: self._train_ensemble(config)
        )
        dev_accuracy, training_accuracy = 100 * arrays["accuracy"].swapaxes(0, 1)
        treebank = self.treebank
        return EnsembleResult(
            arrays["seconds"],
            dev_accuracy,
            training_accuracy,
            NodePredictions(treebank.dev, arrays["dev_probabilities"], treebank.labels),
            NodePredictions(treebank.test, arrays["test_probabilities"], treebank.labels),
            str(arrays["timed_on"]),
        )

    def _train_ensemble(self, config: Config) -> dict[str, Any]:
        run = train_on_treebank(
            self.treebank, config, title=f"Rank {config.rank}", also_score=(self.training_subset,)
        )
        members_per_device = math.ceil(config.ensemble / jax.device_count())
        return {
            "seconds": run.training_result.history.seconds / members_per_device,
            "accuracy": run.training_result.history.accuracy,
            "dev_probabilities": run.dev.probabilities,
            "test_probabilities": run.test.probabilities,
            "timed_on": f"{describe_hardware()}; JAX devices: {describe_devices()}",
        }
