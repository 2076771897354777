"""Confidence intervals for the metrics of an evaluation."""

from typing import NamedTuple

import numpy as np

from rntn_jax.labels.metrics import Evaluation

_N_BOOTSTRAP_SAMPLES = 2_000


class ConfidenceInterval(NamedTuple):
    """A metric and its 95% interval.

    Attributes:
        value: The point estimate.
        low: The lower bound, which is at most `value`.
        high: The upper bound, which is at least `value`.
    """

    value: float
    low: float
    high: float


def compute_confidence_intervals(evaluation: Evaluation) -> dict[str, ConfidenceInterval]:
    """Compute 95% intervals with the Bayesian bootstrap (Rubin, 1981).

    The prior is one correct and one incorrect pseudo-observation, divided among the classes, so
    that a small sample without errors does not give an interval of zero width.

    Args:
        evaluation: The evaluation whose confusion matrix is resampled, with a fixed seed.

    Returns:
        The intervals under the keys "accuracy" and "macro_f1".
    """
    counts, n_classes = evaluation.confusion.astype(float), len(evaluation.classes)
    gold_classes = np.flatnonzero(counts.sum(axis=1))
    counts[gold_classes, gold_classes] += 1 / len(gold_classes)
    counts[gold_classes, (gold_classes + 1) % n_classes] += 1 / len(gold_classes)
    rows, columns = np.nonzero(counts)
    rng, accuracies, macro_f1s = np.random.default_rng(0), [], []
    for _ in range(_N_BOOTSTRAP_SAMPLES):
        weights = rng.gamma(counts[rows, columns]).clip(1e-300)
        true_positives = np.bincount(rows, weights * (rows == columns), n_classes)
        totals = np.bincount(rows, weights, n_classes) + np.bincount(columns, weights, n_classes)
        accuracies.append(true_positives.sum() / weights.sum())
        macro_f1s.append((2 * true_positives[gold_classes] / totals[gold_classes]).mean())
    return {
        "accuracy": _compute_percentile_interval(evaluation.accuracy, accuracies),
        "macro_f1": _compute_percentile_interval(evaluation.macro_f1, macro_f1s),
    }


def _compute_percentile_interval(value: float, samples: list[float]) -> ConfidenceInterval:
    """Return the central 95% of `samples`, widened if necessary to include `value`."""
    low, high = np.percentile(samples, [2.5, 97.5]).tolist()
    return ConfidenceInterval(value, min(low, value), max(high, value))
