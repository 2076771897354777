"""Tuning and evaluation of each combination of a feature set and a classifier."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool
from sklearn.metrics import roc_auc_score

from experiments.baselines import tuning
from experiments.baselines.bag_of_words import Labels
from experiments.baselines.features import FEATURES, FeatureContext, make_features
from experiments.baselines.linear import Scores
from experiments.baselines.tokenised import load_tokenised_reviews
from experiments.datasets.imdb import Dataset
from rntn_jax.errors import InputError

CorrectnessMask = Bool[np.ndarray, "reviews"]  # True where the review is classified correctly


class ReviewScores(NamedTuple):
    """A classifier's predictions on one split.

    Attributes:
        scores: Each review's score, from 0 to 1. A score above 0.5 predicts positive.
        labels: The gold labels, or None if the split is unlabelled.
    """

    scores: Scores
    labels: Labels | None

    @property
    def is_correct(self) -> CorrectnessMask:
        """Whether each prediction equals its label."""
        return (self.scores > 0.5) == self.labels

    @property
    def accuracy(self) -> float | None:
        """The fraction of correct predictions, or None if the split is unlabelled."""
        return None if self.labels is None else float(self.is_correct.mean())

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve, or None unless `labels` contains both classes."""
        if self.labels is None or len(set(self.labels)) < 2:
            return None
        return float(roc_auc_score(self.labels, self.scores))


class ComparisonResult(NamedTuple):
    """The evaluation of one classifier on one feature set.

    Attributes:
        features: The name of the feature set.
        classifier: The name of the classifier.
        settings: The hyperparameters that tuning selected.
        validation: The predictions of the classifier fitted without the validation set.
        test: The predictions of the classifier refitted on the full training set.
        seconds: The wall-clock time. A feature set's first result includes feature extraction,
            unless it reuses the extractor of the previous feature set.
    """

    features: str
    classifier: str
    settings: dict[str, Any]
    validation: ReviewScores
    test: ReviewScores
    seconds: float

    @property
    def reported(self) -> ReviewScores:
        """The scores to report: `test` if it has labels, otherwise `validation`."""
        return self.validation if self.test.labels is None else self.test


def compare(
    dataset: Dataset,
    features: Sequence[str] = ("bow",),
    classifiers: Sequence[str] = tuning.CLASSIFIERS,
    *,
    l1_ratio: float = 0.0,
    seed: int = 0,
) -> Iterator[ComparisonResult]:
    """Tune, refit and evaluate each classifier on each feature set.

    Args:
        dataset: The reviews. The test split may be empty or unlabelled.
        features: Keys of `FEATURES`, or "all".
        classifiers: Items of `tuning.CLASSIFIERS`, or "all".
        l1_ratio: The elastic-net ratio of the linear models: 0 is pure L2, and 1 is pure L1.
        seed: The random seed of the folds, the embeddings and the classifiers.

    Yields:
        The result of each combination as it completes, in the order of `FEATURES`.

    Raises:
        InputError: A name is unknown, or the training split lacks a class or has too few words.
    """
    features = select_names("features", features, list(FEATURES))
    classifiers = select_names("classifiers", classifiers, tuning.CLASSIFIERS)
    labels = dataset.train.labels
    if labels is None or len(set(labels)) < 2:
        raise InputError("Training needs both negative and positive reviews.")
    folds = tuning.make_folds(labels, dataset.train.films, seed)
    split, context = folds[0], FeatureContext(dataset.unlabelled.texts, folds, seed)
    train_reviews = load_tokenised_reviews(dataset.train.texts)
    test_reviews = load_tokenised_reviews(dataset.test.texts)

    extractor_type, start_time = None, time.perf_counter()
    for feature_set in features:
        pipeline = make_features(feature_set, context)
        extractor, postprocessor = pipeline[0], pipeline[1:]
        if type(extractor) is not extractor_type:  # otherwise reuse the previous extractor's output
            extractor_type = type(extractor)
            raw_train_features = extractor.fit_transform(train_reviews, labels)
            raw_test_features = extractor.transform(test_reviews) if len(test_reviews) else None
        if not raw_train_features.shape[1]:
            raise InputError(
                f"The training reviews contain too few words for the feature set {feature_set}."
            )
        postprocessor.fit(raw_train_features[split.train_indices], labels[split.train_indices])
        tuning_features = postprocessor.transform(raw_train_features)
        if len(test_reviews):
            train_features = postprocessor.fit_transform(raw_train_features, labels)
            test_features = postprocessor.transform(raw_test_features)
        for classifier_name in classifiers:
            tuned_classifier, validation_scores = tuning.tune_classifier(
                classifier_name, tuning_features, labels, split, l1_ratio, seed
            )
            test_scores = np.zeros(0)
            if len(test_reviews):
                final_classifier = tuning.refit_classifier(tuned_classifier, train_features, labels)
                test_scores = tuning.predict_scores(final_classifier, test_features)
            yield ComparisonResult(
                features=feature_set,
                classifier=classifier_name,
                settings=tuning.get_tuned_hyperparameters(tuned_classifier),
                validation=ReviewScores(validation_scores, labels[split.held_out_indices]),
                test=ReviewScores(test_scores, dataset.test.labels),
                seconds=time.perf_counter() - start_time,
            )
            start_time = time.perf_counter()


def select_names(flag_name: str, requested: Sequence[str], choices: Sequence[str]) -> list[str]:
    """Validate the names in a list flag, and expand "all".

    Args:
        flag_name: The flag to name in the error message, without dashes.
        requested: Items of `choices`, or "all".
        choices: The valid names.

    Returns:
        The requested names, in the order of `choices`.

    Raises:
        InputError: `requested` is empty or contains an unknown name.
    """
    unknown_names = [name for name in requested if name not in (*choices, "all")]
    if unknown_names or not requested:
        raise InputError(
            f"--{flag_name}={','.join(unknown_names)}: choose from all, {', '.join(choices)}."
        )
    return [name for name in choices if name in requested or "all" in requested]
