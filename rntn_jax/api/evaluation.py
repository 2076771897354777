"""Evaluation of a model against labelled texts or trees."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np

from rntn_jax.api.analyser import Analyser
from rntn_jax.errors import InputError
from rntn_jax.labels import metrics, scale_inference
from rntn_jax.labels.label_set import normalise_labels
from rntn_jax.model.ensemble import Model
from rntn_jax.trees.forest import UNLABELLED, Forest

_logger = logging.getLogger(__name__)


def evaluate(
    analyser: Analyser,
    texts: Iterable[str],
    labels: Iterable[object],
    scale: Sequence[object] | None = None,
) -> metrics.Evaluation:
    """Score the predictions of `analyser` against labelled texts.

    A text without words, or in an unsupported language, has no prediction. It is excluded from the
    scores, with a warning.

    Args:
        analyser: The model to evaluate.
        texts: Sentences or documents.
        labels: One label per text.
        scale: All possible labels, from worst to best. By default, they are inferred from `labels`
            and the model's classes.

    Returns:
        The scores, on the finest classes into which the model's classes and the labels both merge.

    Raises:
        InputError: A label is missing, the labels are ambiguous or do not match the model's
            classes, the numbers of texts and labels differ, or no text has a prediction.
    """
    if not (labels := normalise_labels(labels)):
        raise InputError("There is no labelled text to score.")
    model_set = analyser.model.labels
    gold_set = scale_inference.infer_label_set(labels, model_set, scale)
    metrics.find_common_label_set(model_set, gold_set)  # rejects a mismatch before inference
    probabilities, is_scored, n_foreign = [], [], 0
    for prediction in analyser.stream(texts, quiet=True):
        probabilities.append(list(prediction.probabilities.values()))
        is_scored.append(prediction.label is not None)
        n_foreign += prediction.is_foreign
    if len(probabilities) != len(labels):
        raise InputError(f"There are {len(probabilities)} texts but {len(labels)} labels.")
    if n_excluded := is_scored.count(False):
        reasons = _describe_exclusions(n_excluded - n_foreign, n_foreign)
        if not any(is_scored):
            raise InputError(f"There is nothing to score: {reasons}.")
        _logger.warning("%s, so they are not scored.", reasons)
    gold_labels = np.where(is_scored, gold_set.encode(labels), UNLABELLED)
    return metrics.evaluate_probabilities(np.array(probabilities), model_set, gold_labels, gold_set)


def evaluate_trees(
    model: Model, forest: Forest, scale: Sequence[object] | None = None
) -> dict[str, metrics.Evaluation]:
    """Score the predictions of `model` against the labelled nodes of `forest`.

    Args:
        model: The model to evaluate, such as `load().model`.
        forest: Trees whose labels are class indices, or -1 for an unlabelled node.
        scale: The names of classes 0, 1, 2, ..., from worst to best. By default, they are inferred
            from the labels and the model's classes.

    Returns:
        The scores of the roots under "sentences", and of all nodes under "phrases".

    Raises:
        InputError: `scale` is invalid, or is None and no node has a label; a label is out of range;
            or the classes do not match the model's classes.
    """
    if scale is None:
        gold_set = scale_inference.infer_tree_label_set(forest, model.labels)
    else:
        gold_set = scale_inference.build_ordinal_scale(scale)
    scale_inference.check_tree_labels(forest, gold_set)
    metrics.find_common_label_set(model.labels, gold_set)  # rejects a mismatch before inference
    return metrics.evaluate_forest(model.probabilities(forest), model.labels, forest, gold_set)


def _describe_exclusions(n_empty: int, n_foreign: int) -> str:
    counts = {"have no words": n_empty, "are in a language that the model cannot read": n_foreign}
    return " and ".join(f"{count} text(s) {reason}" for reason, count in counts.items() if count)
