"""The measurements of the IMDB studies. Each is cached as soon as it is complete."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool
from tqdm import tqdm

from experiments.baselines import tuning
from experiments.baselines.comparison import ComparisonResult, ReviewScores, compare
from experiments.baselines.linear import LinearClassifier
from experiments.baselines.skip_gram import SkipGram, train_skip_gram
from experiments.baselines.sweeps import evaluate_skip_gram, sweep_penalty
from experiments.baselines.tokenised import load_tokenised_reviews
from experiments.datasets.imdb import Dataset
from experiments.reproduce.result_cache import NamedArrays, ResultCache
from rntn_jax.errors import InputError

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

_MAX_SKIP_GRAM_REVIEWS = 12_500


class ReviewMeasurements:
    """Cached measurements of the baselines on `dataset`, with one `seed`.

    Attributes:
        dataset: The reviews.
        training_labels: The labels of the training reviews.
        skip_gram_corpus: The evenly spaced training and unlabelled texts of the skip-gram sweep.

    Raises:
        InputError: If the training reviews do not have both labels.
    """

    def __init__(self, dataset: Dataset, cache_directory: Path, seed: int) -> None:
        if dataset.train.labels is None or len(set(dataset.train.labels)) < 2:
            raise InputError("The studies need both negative and positive reviews.")
        self.dataset, self.training_labels, self._seed = dataset, dataset.train.labels, seed
        self._cache = ResultCache(cache_directory, dataset, seed)
        texts = dataset.train.texts + dataset.unlabelled.texts
        self.skip_gram_corpus = texts[:: math.ceil(len(texts) / _MAX_SKIP_GRAM_REVIEWS)]

    def measure_penalties(self, l1_ratio: float, strengths: Sequence[float]) -> NamedArrays:
        """Evaluate logistic regression on the bag of words, under elastic-net penalties.

        Args:
            l1_ratio: The elastic-net ratio, from 0 (L2) to 1 (L1).
            strengths: The penalty strengths to evaluate.

        Returns:
            For "training" and "validation", whether each review is classified correctly, as an
            array of shape [strengths, reviews].
        """

        def run_sweep() -> dict[str, Any]:
            models = [LinearClassifier("logistic", strength, l1_ratio) for strength in strengths]
            training, validation = zip(
                *sweep_penalty(self.dataset.train, models, self._seed), strict=True
            )
            return {"training": training, "validation": validation}

        return self._cache.get_or_compute(f"penalty-{l1_ratio}", strengths, run_sweep)

    def measure_skip_gram_grid(
        self, windows: Sequence[int], dims: Sequence[int]
    ) -> Bool[np.ndarray, "windows dims reviews"]:
        """Evaluate logistic regression on mean skip-gram vectors, over a grid of settings.

        Args:
            windows: The context window sizes.
            dims: The word vector dimensions.

        Returns:
            Whether each validation review is classified correctly.
        """

        def evaluate_settings(settings: SkipGram) -> dict[str, Any]:
            corpus = self.skip_gram_corpus
            return {"hits": evaluate_skip_gram(self.dataset.train, settings, corpus, "logistic")}

        grid = [SkipGram(dim, window, seed=self._seed) for window in windows for dim in dims]
        is_correct = []
        for settings in tqdm(grid, "Skip-gram settings", disable=None):
            arrays = self._cache.get_or_compute(
                "skip-gram",
                [settings, _MAX_SKIP_GRAM_REVIEWS],
                partial(evaluate_settings, settings),
            )
            is_correct.append(arrays["hits"])
        return np.reshape(is_correct, (len(windows), len(dims), -1))

    def compare_classifiers(self, feature_set: str) -> list[ComparisonResult]:
        """Return each classifier's result on `feature_set`, without its tuned settings."""

        def run_comparison() -> dict[str, Any]:
            results = list(compare(self.dataset, [feature_set], seed=self._seed))
            return {
                "validation_labels": results[0].validation.labels,
                "validation": [result.validation.scores for result in results],
                "test": [result.test.scores for result in results],
                "seconds": [result.seconds for result in results],
            }

        arrays = self._cache.get_or_compute(feature_set, tuning.CLASSIFIERS, run_comparison)
        return [
            ComparisonResult(
                feature_set,
                classifier,
                {},
                ReviewScores(arrays["validation"][index], arrays["validation_labels"]),
                ReviewScores(arrays["test"][index], self.dataset.test.labels),
                arrays["seconds"][index],
            )
            for index, classifier in enumerate(tuning.CLASSIFIERS)
        ]

    def train_word_vectors(self) -> "KeyedVectors":
        """Train the vectors of the word2vec features, or load them from the user's cache."""
        corpus = load_tokenised_reviews(self.dataset.train.texts)
        corpus += load_tokenised_reviews(self.dataset.unlabelled.texts)
        return train_skip_gram(corpus, SkipGram(seed=self._seed))
