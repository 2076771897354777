"""Classification and calibration metrics for a system on the labelled benchmarks."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sklearn.metrics import f1_score, recall_score

from experiments.datasets.general_domain import NEGATIVE, POSITIVE, LabelledTexts
from experiments.model_card.systems import System, to_polarity_scores
from rntn_jax.labels.label_set import FIVE_CLASSES

_N_CONFIDENCE_BINS = 10


class Benchmarks(NamedTuple):
    """The labelled texts on which a system is scored.

    Attributes:
        dynasent_rounds: DynaSent's sentences in three classes, by the round's name.
        tweets: TweetEval's tweets, in three classes.
        film_sentences: The treebank's sentences, in five classes.
        reviews: IMDB's reviews, in two classes.
    """

    dynasent_rounds: dict[str, LabelledTexts]
    tweets: LabelledTexts
    film_sentences: LabelledTexts
    reviews: LabelledTexts


def score_system(system: System, benchmarks: Benchmarks) -> dict[str, float]:
    """Compute each benchmark's metrics.

    Args:
        system: The classifier. Five-class accuracy and calibration errors are computed only if it
            returns five-class probabilities.
        benchmarks: The labelled texts.

    Returns:
        Each metric by name, rounded to four decimals.
    """
    metrics = {}
    for name, (texts, labels) in benchmarks.dynasent_rounds.items():
        class_scores = system(texts)
        metrics[f"{name} macro-F1"] = f1_score(
            labels, to_polarity_scores(class_scores).argmax(1), average="macro"
        )
        if has_five_classes := class_scores.shape[1] == len(FIVE_CLASSES):
            metrics[f"{name} calibration error"] = compute_calibration_error(
                to_polarity_scores(class_scores), labels
            )

    texts, labels = benchmarks.tweets
    predicted_labels = to_polarity_scores(system(texts)).argmax(axis=1)
    metrics["TweetEval macro-recall"] = recall_score(labels, predicted_labels, average="macro")

    texts, labels = benchmarks.film_sentences
    class_scores, gold_signs = system(texts), np.sign(labels - FIVE_CLASSES.neutral_index)
    metrics["SST root2"] = np.mean(
        (_to_binary_scores(class_scores).argmax(1) == (gold_signs > 0))[gold_signs != 0]
    )
    if has_five_classes:
        metrics["SST root5"] = np.mean(class_scores.argmax(axis=1) == labels)

    texts, labels = benchmarks.reviews
    binary_scores = _to_binary_scores(system(texts))
    metrics["IMDB accuracy"] = np.mean(binary_scores.argmax(axis=1) == labels)
    if has_five_classes:
        metrics["IMDB calibration error"] = compute_calibration_error(
            binary_scores / binary_scores.sum(1)[:, None], labels
        )
    return {name: round(float(value), 4) for name, value in metrics.items()}


def compute_calibration_error(
    probabilities: Float[np.ndarray, "texts classes"], labels: Int[np.ndarray, " texts"]
) -> float:
    """Return the expected calibration error of `probabilities` against `labels`, in ten bins."""
    confidence, is_correct = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    bin_indices = np.minimum((confidence * _N_CONFIDENCE_BINS).astype(int), _N_CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bin_indices, confidence - is_correct)).sum() / len(labels))


def _to_binary_scores(
    class_scores: Float[np.ndarray, "texts classes"],
) -> Float[np.ndarray, "texts 2"]:
    return to_polarity_scores(class_scores)[:, [NEGATIVE, POSITIVE]]
