"""Trains and scores one ensemble on the treebank, for the scripts that train tree networks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from experiments.datasets.sst import Treebank
from rntn_jax.core.composition import Composition
from rntn_jax.files.model_file import check_savable
from rntn_jax.labels.label_set import FIVE_CLASSES, LabelSet
from rntn_jax.labels.metrics import treebank_scores
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.runtime.backends import Backend
from rntn_jax.training.config import Config
from rntn_jax.training.initialisation import new_model
from rntn_jax.training.loop import TrainingResult, train
from rntn_jax.training.progress import show_epoch_progress
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.targets import Targets


@dataclass(frozen=True, eq=False)
class NodePredictions:
    """The members' predictions on one split.

    Attributes:
        forest: The trees of the split, with their gold labels.
        probabilities: Each member's class probabilities at each node.
        labels: The classes.
    """

    forest: Forest
    probabilities: Float[np.ndarray, "members nodes classes"]
    labels: LabelSet = FIVE_CLASSES

    @cached_property
    def member_scores(self) -> list[dict[str, float]]:
        return [treebank_scores(member, self.forest, self.labels) for member in self.probabilities]

    @cached_property
    def ensemble_scores(self) -> dict[str, float]:
        return treebank_scores(self.probabilities.mean(axis=0), self.forest, self.labels)

    @property
    def main_score_names(self) -> tuple[str, str]:
        """The names of the scores over all the classes, on sentences and on nodes."""
        return f"root{len(self.labels)}", f"all{len(self.labels)}"


@dataclass(frozen=True, eq=False)
class Run:
    """A result ensemble. Its predictions are lazy, so a search never evaluates the test split.

    Attributes:
        treebank: The three splits.
        training_result: The model and its history.
        backend: The settings for prediction, or None for the platform's defaults.
    """

    treebank: Treebank
    training_result: TrainingResult
    backend: Backend | None = None

    @cached_property
    def dev(self) -> NodePredictions:
        return self._predict_nodes(self.treebank.dev)

    @cached_property
    def test(self) -> NodePredictions:
        return self._predict_nodes(self.treebank.test)

    def _predict_nodes(self, forest: Forest) -> NodePredictions:
        model = self.training_result.model
        probabilities = model.member_probabilities(forest, self.backend)
        return NodePredictions(forest, probabilities, model.labels)


def train_on_treebank(
    treebank: Treebank,
    config: Config,
    vectors: WordVectors | None = None,
    title: str = "Training",
    composition: Composition | None = None,
    backend: Backend | None = None,
    **train_options: Any,
) -> Run:
    """Train a new ensemble, with a progress bar.

    Args:
        treebank: The three splits.
        config: The architecture and training settings.
        vectors: Pretrained word vectors, if any.
        title: The label of the progress bar.
        composition: A custom composition, which overrides `config.composition`.
        backend: The settings for training and prediction, or None for the platform's defaults.
        **train_options: Further keyword arguments for `rntn_jax.train`.

    Returns:
        The run, which scores dev and test on demand.

    Raises:
        InputError: If dev or test has a label outside the training classes, or the model cannot
            be saved.
    """
    for split in treebank.dev, treebank.test:
        Targets(split.labels).check_classes(len(treebank.labels))
    model = new_model(
        config, treebank.train, classes=treebank.labels, vectors=vectors, composition=composition
    )
    check_savable(model)
    corpus = Corpus.of(treebank.train, treebank.train_targets)
    with show_epoch_progress(config.epochs, title) as on_epoch:
        result = train(
            model, config, corpus, treebank.dev, on_epoch=on_epoch, backend=backend, **train_options
        )
    return Run(treebank, result, backend)


def format_mean_and_std(fractions: Sequence[float]) -> str:
    """Format `fractions` as a mean percentage and sample standard deviation, as in "42.3 ± 0.6".

    The deviation is omitted for a single value.
    """
    std_suffix = f" ± {100 * np.std(fractions, ddof=1):.1f}" if len(fractions) > 1 else ""
    return f"{100 * np.mean(fractions):.1f}{std_suffix}"
