"""Classification metrics, computed from predicted probabilities and gold labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Integer

from rntn_jax.errors import InputError
from rntn_jax.labels.label_set import THREE_CLASSES, TWO_CLASSES, LabelIds, LabelSet, Probabilities
from rntn_jax.labels.scale_inference import build_default_label_set, infer_tree_label_set
from rntn_jax.trees.forest import UNLABELLED, Forest
from rntn_jax.trees.targets import Targets


class Evaluation(NamedTuple):
    """A confusion matrix and its metrics. A metric whose denominator is zero is 0.

    Attributes:
        classes: The names of the classes that were scored.
        confusion: The count of items for each gold class (row) and predicted class (column).
        label_set: The label set of the gold labels, before any merging into `classes`.
        two_sided: The evaluation of negative against positive on the items that are not neutral.
            None unless `classes` are an ordinal scale with all three polarities.
    """

    classes: tuple[str, ...]
    confusion: Int[np.ndarray, "gold_classes predicted_classes"]
    label_set: LabelSet
    two_sided: "Evaluation | None" = None

    @property
    def accuracy(self) -> float:
        """The fraction of items that are classified correctly."""
        return float(self.confusion.trace() / max(self.confusion.sum(), 1))

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the classes that occur in the gold labels."""
        return self._compute_macro_average("f1")

    @property
    def macro_recall(self) -> float:
        """The mean recall of the classes that occur in the gold labels, or balanced accuracy."""
        return self._compute_macro_average("recall")

    @property
    def per_class(self) -> dict[str, dict[str, float]]:
        """The "precision", "recall", "f1" and "support" of each class, by class name."""
        n_correct = self.confusion.diagonal()
        n_gold, n_predicted = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        metrics = {
            "precision": n_correct / n_predicted.clip(1),
            "recall": n_correct / n_gold.clip(1),
            "f1": 2 * n_correct / (n_gold + n_predicted).clip(1),
            "support": n_gold,
        }
        return {
            class_name: {metric_name: values[i].item() for metric_name, values in metrics.items()}
            for i, class_name in enumerate(self.classes)
        }

    def _compute_macro_average(self, metric_name: str) -> float:
        values = [metrics[metric_name] for metrics in self.per_class.values() if metrics["support"]]
        return sum(values) / max(len(values), 1)


def compute_accuracy(probabilities: Probabilities, targets: Targets) -> float:
    """Return the `compute_class_accuracy` of the argmax of `probabilities` against `targets`."""
    return float(compute_class_accuracy(probabilities.argmax(axis=1), targets))


def compute_class_accuracy(
    predicted_classes: Integer[np.ndarray, "*members items"], targets: Targets
) -> Float[np.ndarray, "*members"]:
    """Compute the weighted accuracy of each ensemble member.

    Args:
        predicted_classes: The predicted class index of each item.
        targets: The targets and their weights. A prediction is correct for a set of classes if it
            is in the set, and for a probability vector if it has the highest probability.

    Returns:
        The accuracies, or NaN if no item has both a target and a non-zero weight.
    """
    values = targets.values
    if values.ndim == 1:
        is_correct = predicted_classes == values
    else:
        is_correct = values[np.arange(len(values)), predicted_classes] == values.max(axis=1)
    weights = targets.has_target * targets.effective_weights.astype(np.float64)
    return np.asarray(np.einsum("...n,n", is_correct, weights) / (weights.sum() or np.nan))


def find_common_label_set(model_set: LabelSet, gold_set: LabelSet) -> LabelSet:
    """Find the classes on which a model can be scored against gold labels.

    Args:
        model_set: The model's label set.
        gold_set: The label set of the gold labels.

    Returns:
        The finest label set into which both merge.

    Raises:
        InputError: There is none, or the two assign different polarities to the same names.
    """
    if not _has_polarity_conflict(model_set, gold_set):
        for candidate in model_set, gold_set, THREE_CLASSES, TWO_CLASSES:
            matrices = (source.compute_merge_matrix(candidate) for source in (model_set, gold_set))
            if all(matrix is not None for matrix in matrices):
                return candidate
    raise InputError(
        f"The labels ({gold_set}) do not match the model's classes ({model_set}). "
        "Rename them, or train a model on them."
    )


def _has_polarity_conflict(model_set: LabelSet, gold_set: LabelSet) -> bool:
    """Return whether `model_set` is a proper subset of `gold_set` with different polarities.

    A model of classes 1 to 3 may have been trained on three polarities, or on 1 to 3 of 5 stars.
    """
    if model_set.polarities is None or gold_set.polarities is None or gold_set.is_ranked:
        return False
    if not set(model_set.keys) < set(gold_set.keys):
        return False
    gold_polarities = gold_set.polarities[gold_set.find_indices(model_set.names)]
    return not np.array_equal(gold_polarities, model_set.polarities)


def evaluate_probabilities(
    probabilities: Probabilities, model_set: LabelSet, gold_labels: LabelIds, gold_set: LabelSet
) -> Evaluation:
    """Score predicted probabilities against gold labels, on their common label set.

    The probabilities of merged classes are summed. An item is excluded if the common label set
    lacks its class, as two classes lack the neutral class.

    Args:
        probabilities: The predicted probabilities of the classes of `model_set`.
        model_set: The model's label set.
        gold_labels: Class indices into `gold_set`, or -1 to exclude an item.
        gold_set: The label set of the gold labels.

    Returns:
        The evaluation.

    Raises:
        InputError: The label sets do not match, or a label is out of range.
    """

    def evaluate_merged(label_set: LabelSet) -> Evaluation:
        labels, n_classes = label_set.targets(gold_labels, gold_set).values, len(label_set)
        merge_matrix = model_set.compute_merge_matrix(label_set)
        assert merge_matrix is not None
        predicted_classes = (probabilities @ merge_matrix).argmax(axis=1)
        flat_indices = (labels * n_classes + predicted_classes)[labels != UNLABELLED]
        confusion = np.bincount(flat_indices, minlength=n_classes**2).reshape(n_classes, -1)
        return Evaluation(label_set.names, confusion, gold_set)

    common_set = find_common_label_set(model_set, gold_set)
    if common_set.polarities is not None and set(common_set.polarities) == {-1, 0, 1}:
        return evaluate_merged(common_set)._replace(two_sided=evaluate_merged(TWO_CLASSES))
    return evaluate_merged(common_set)


def evaluate_forest(
    probabilities: Probabilities, model_set: LabelSet, forest: Forest, gold_set: LabelSet
) -> dict[str, Evaluation]:
    """Apply `evaluate_probabilities` to the roots of `forest`, and to all its nodes.

    Args:
        probabilities: The predicted probabilities of the classes of `model_set`, for each node.
        model_set: The model's label set.
        forest: Trees whose labels index `gold_set`.
        gold_set: The label set of the gold labels.

    Returns:
        The evaluation of the roots under "sentences", and of all nodes under "phrases".

    Raises:
        InputError: The label sets do not match, or a label is out of range.
    """
    roots, labels = forest.roots, forest.labels
    sentences = evaluate_probabilities(probabilities[roots], model_set, labels[roots], gold_set)
    phrases = evaluate_probabilities(probabilities, model_set, labels, gold_set)
    return {"sentences": sentences, "phrases": phrases}


def treebank_scores(
    probabilities: Probabilities, forest: Forest, classes: LabelSet | Sequence[str] | None = None
) -> dict[str, float]:
    """Compute the treebank's accuracy metrics, on roots and on all nodes.

    Args:
        probabilities: The class probabilities of each node, as from `Model.probabilities`.
        forest: The trees, with gold labels.
        classes: The classes of both `probabilities` and the labels. By default, each is inferred
            from its number of classes.

    Returns:
        Accuracies under keys that end in the number of classes: `root5` and `all5`, then `root2`
        and `all2`. Only the applicable keys are present. An accuracy over no nodes is NaN.

    Raises:
        InputError: `probabilities` does not have one row per node, or the classes do not match.
    """
    if len(probabilities) != len(forest.sizes):
        raise InputError(f"There are {len(forest.sizes)} nodes but {len(probabilities)} rows.")
    if classes is None:
        model_set = gold_set = build_default_label_set(probabilities.shape[1])
        if (forest.labels != UNLABELLED).any():
            gold_set = infer_tree_label_set(forest, model_set)
    else:
        model_set = gold_set = LabelSet.from_names(classes)
    evaluations = evaluate_forest(probabilities, model_set, forest, gold_set)
    results = [("root", evaluations["sentences"]), ("all", evaluations["phrases"])]
    if model_set.neutral_index is not None:  # plain class numbers have no known polarity
        results += [(prefix, result.two_sided) for prefix, result in results if result.two_sided]
    return {
        f"{prefix}{len(result.classes)}": result.accuracy if result.confusion.any() else np.nan
        for prefix, result in results
    }
