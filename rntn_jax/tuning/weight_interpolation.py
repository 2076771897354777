"""Interpolation between initial and fine-tuned parameters, so that scores do not regress."""

from dataclasses import replace
from typing import NamedTuple

import jax

from rntn_jax.labels.metrics import Evaluation, evaluate_probabilities
from rntn_jax.model.ensemble import Model
from rntn_jax.trees.corpus import Corpus

# The base model's prior strength, in examples. Tuned on validation tweets and on reviews.
_MIN_PSEUDO_COUNT, _SKILL_PSEUDO_COUNT = 5, 400


class InterpolationResult(NamedTuple):
    """The model that `interpolate_with_backtracking` selected.

    Attributes:
        model: The interpolated model.
        before: The validation scores of the initial model.
        after: The validation scores of `model`.
        interpolation_weight: From 0 for the initial parameters to 1 for the trained parameters.
    """

    model: Model
    before: Evaluation
    after: Evaluation
    interpolation_weight: float


def compute_max_interpolation_weight(
    n_examples: float, balanced_accuracy: float, n_classes: int
) -> float:
    """Limit how far a small sample may move the parameters of an accurate base model.

    Such a sample is also too small for its validation scores to detect a regression.

    Args:
        n_examples: The effective size of the training sample, n.
        balanced_accuracy: The base model's score on the sample.
        n_classes: The number of classes. Chance accuracy is 1 / `n_classes`.

    Returns:
        n / (n + 5 + 400 s²), where s is `balanced_accuracy` rescaled to 0 at chance.
    """
    chance_accuracy = 1 / n_classes
    skill_score = max(balanced_accuracy - chance_accuracy, 0) / (1 - chance_accuracy)
    return n_examples / (n_examples + _MIN_PSEUDO_COUNT + _SKILL_PSEUDO_COUNT * skill_score**2)


def interpolate_with_backtracking(
    initial_model: Model, trained_model: Model, corpus: Corpus, max_weight: float = 1.0
) -> InterpolationResult:
    """Find the largest interpolation weight that lowers neither macro-F1 nor macro-recall.

    A partial update usually retains most of the improvement, and less of the overfitting.

    Args:
        initial_model: The model before training, at weight 0.
        trained_model: The model after training, at weight 1.
        corpus: The validation data.
        max_weight: The first weight to try. Half and a quarter of it follow, and then 0.

    Returns:
        The selected model and weight, and the scores on `corpus` before and after.
    """
    before = _evaluate_model(initial_model, corpus)
    for weight in max_weight, max_weight / 2, max_weight / 4:
        model = _interpolate_params(initial_model, trained_model, weight)
        after = _evaluate_model(model, corpus)
        if after.macro_f1 >= before.macro_f1 and after.macro_recall >= before.macro_recall:
            return InterpolationResult(model, before, after, weight)
    model = _interpolate_params(initial_model, trained_model, 0.0)
    return InterpolationResult(model, before, before, 0.0)


def _evaluate_model(model: Model, corpus: Corpus) -> Evaluation:
    """Score `model` on the texts of `corpus` if any has a label, and otherwise on its nodes."""
    if corpus.effective_text_targets.has_target.any():
        probabilities, targets = model.verdicts(corpus), corpus.effective_text_targets
    else:
        probabilities, targets = model.probabilities(corpus.forest), corpus.effective_node_targets
    return evaluate_probabilities(probabilities, model.labels, targets.values, model.labels)


def _interpolate_params(initial_model: Model, trained_model: Model, weight: float) -> Model:
    """Interpolate linearly, and record `weight` under the model-file key "share_kept"."""
    endpoints = initial_model.params, trained_model.params
    params = jax.tree.map(lambda start, end: (1 - weight) * start + weight * end, *endpoints)
    metadata = {**trained_model.trained_with, "share_kept": weight}
    return replace(trained_model, params=params, trained_with=metadata)
