"""Five-class accuracy on selected nodes, and differences in it with confidence intervals."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int

from experiments.reports.treebank import get_nodes_by_level
from experiments.reproduce.claims import Estimate, IndexSampler, bootstrap_statistic
from experiments.treebank.runs import NodePredictions
from rntn_jax.labels.metrics import compute_accuracy
from rntn_jax.trees.forest import UNLABELLED, Forest
from rntn_jax.trees.targets import Targets

NodeIndices = Int[np.ndarray, "selected_nodes"]


def estimate_accuracy_difference(
    a: NodePredictions, b: NodePredictions, nodes: NodeIndices
) -> Estimate:
    """Estimate the difference in mean member accuracy, resampling both members and sentences.

    Args:
        a: The predictions of the first model's members.
        b: The predictions of the second model's members, on the same forest.
        nodes: The nodes to score. Unlabelled nodes are ignored.

    Returns:
        The accuracy of `a` minus that of `b`, in percentage points.
    """
    correct_counts = [_count_correct_by_sentence(predictions, nodes) for predictions in (a, b)]
    (labelled_counts,) = _count_by_sentence(a.forest, a.forest.labels[None] != UNLABELLED, nodes)

    def compute_difference(sample_indices: IndexSampler) -> float:
        sentences = sample_indices(len(labelled_counts))
        a_means, b_means = (
            counts[sample_indices(len(counts))].mean(axis=0) for counts in correct_counts
        )
        n_labelled = max(labelled_counts[sentences].sum(), 1)
        return 100 * (a_means - b_means)[sentences].sum() / n_labelled

    return bootstrap_statistic(compute_difference)


def estimate_ensemble_gain(predictions: NodePredictions, nodes: NodeIndices) -> Estimate:
    """Estimate the gain in accuracy from ensembling, resampling the sentences.

    Args:
        predictions: The members' predictions.
        nodes: The nodes to score.

    Returns:
        The gain, in per cent of the members' mean accuracy.
    """
    mean_member_counts = _count_correct_by_sentence(predictions, nodes).mean(axis=0)
    (ensemble_counts,) = _count_correct_by_sentence(average_members(predictions), nodes)
    count_gains = ensemble_counts - mean_member_counts

    def compute_gain(sample_indices: IndexSampler) -> float:
        sentences = sample_indices(len(count_gains))
        return 100 * count_gains[sentences].sum() / max(mean_member_counts[sentences].sum(), 1)

    return bootstrap_statistic(compute_gain)


def average_members(
    predictions: NodePredictions, member_indices: list[int] | slice = slice(None)
) -> NodePredictions:
    """Average the `predictions` of `member_indices` (by default, all) into a single member."""
    mean_probabilities = predictions.probabilities[member_indices].mean(axis=0, keepdims=True)
    return replace(predictions, probabilities=mean_probabilities)


def compute_member_accuracy(
    predictions: NodePredictions, nodes: NodeIndices
) -> Float[np.ndarray, "members"]:
    """Return the accuracy of each member of `predictions` on `nodes`, from 0 to 1."""
    targets = Targets(predictions.forest.labels[nodes])
    return np.array(
        [compute_accuracy(member[nodes], targets) for member in predictions.probabilities]
    )


def compute_accuracy_by_level(predictions: NodePredictions) -> Float[np.ndarray, "members levels"]:
    """Return the accuracy of each member of `predictions` on sentences and on all nodes."""
    level_nodes = get_nodes_by_level(predictions.forest).values()
    return np.column_stack([compute_member_accuracy(predictions, nodes) for nodes in level_nodes])


def _count_correct_by_sentence(
    predictions: NodePredictions, nodes: NodeIndices
) -> Int[np.ndarray, "members sentences"]:
    is_correct = predictions.probabilities.argmax(axis=-1) == predictions.forest.labels[None]
    return _count_by_sentence(predictions.forest, is_correct, nodes)


def _count_by_sentence(
    forest: Forest, mask: Bool[np.ndarray, "rows nodes"], nodes: NodeIndices
) -> Int[np.ndarray, "rows sentences"]:
    """Count the `nodes` where `mask` is true, by sentence: a sentence's nodes are correlated."""
    is_selected = np.isin(np.arange(len(forest.labels)), nodes)
    return np.add.reduceat(mask & is_selected, forest.roots, axis=1, dtype=int)
