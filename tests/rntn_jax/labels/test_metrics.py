import numpy as np
import pytest
from scipy.stats import beta
from sklearn.metrics import f1_score, precision_recall_fscore_support

from rntn_jax import InputError, LabelSet, Targets, parse_forest, treebank_scores
from rntn_jax.labels.confidence_intervals import compute_confidence_intervals
from rntn_jax.labels.label_set import TWO_CLASSES
from rntn_jax.labels.metrics import compute_accuracy, evaluate_probabilities


def test_treebank_scores_on_a_worked_example():
    forest = parse_forest("(4 (2 a) (3 b))\n(1 (-1 c) (0 d))")
    probabilities = np.array(
        [
            [0.0, 0.4, 0.0, 0.3, 0.3],  # incorrect class, correct polarity
            [0.0, 0.0, 1.0, 0.0, 0.0],  # correct, and neutral
            [0.0, 0.1, 0.7, 0.2, 0.0],  # incorrect class, correct polarity
            [0.0, 0.4, 0.0, 0.3, 0.3],  # correct class, incorrect polarity
            [1.0, 0.0, 0.0, 0.0, 0.0],  # no label
            [1.0, 0.0, 0.0, 0.0, 0.0],
        ]
    )
    expected = {"root5": 1 / 2, "all5": 3 / 5, "root2": 1 / 2, "all2": 3 / 4}
    assert treebank_scores(probabilities, forest) == pytest.approx(expected)


def test_treebank_scores_returns_only_applicable_keys():
    binary_forest = parse_forest("(1 (-1 a) (0 b))\n(0 c)")
    five_class_forest = parse_forest("(4 (2 a) (0 b))\n(1 c)")
    binary_probabilities = np.array([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1], [0.3, 0.7]])
    five_class_probabilities = binary_probabilities @ [[0.1, 0.2, 0.7, 0, 0], [0, 0, 0.7, 0.2, 0.1]]
    for probabilities, forest in [
        (binary_probabilities, binary_forest),
        (binary_probabilities, five_class_forest),
        (five_class_probabilities, binary_forest),
    ]:
        assert treebank_scores(probabilities, forest) == {"root2": 1 / 2, "all2": 2 / 3}
    assert list(treebank_scores(np.eye(4), binary_forest, list("abcd"))) == ["root4", "all4"]


def test_accuracy_supports_set_vector_and_weighted_targets():
    targets = Targets(np.array([[1, 1, 0], [0.3, 0.2, 0.5], [0.5, 0.2, 0.3], [0, 0, 0]]))
    probabilities = np.eye(3)[[1, 2, 2, 0]]
    assert compute_accuracy(probabilities, targets) == 2 / 3
    weighted_targets = targets._replace(weights=np.array([1.0, 2, 5, 9]))
    assert compute_accuracy(probabilities, weighted_targets) == 3 / 8


def test_metrics_match_scikit_learn():
    gold_labels, predicted_labels = np.random.default_rng(0).integers(0, [[3], [2]], (2, 50))
    label_set = LabelSet(("a", "b", "c"))
    evaluation = evaluate_probabilities(
        np.eye(3)[predicted_labels], label_set, gold_labels, label_set
    )
    expected = np.transpose(
        precision_recall_fscore_support(
            gold_labels, predicted_labels, average=None, zero_division=0
        )
    )
    actual = [list(metrics.values()) for metrics in evaluation.per_class.values()]
    np.testing.assert_allclose(actual, expected)
    assert evaluation.macro_f1 == pytest.approx(
        f1_score(gold_labels, predicted_labels, average="macro")
    )
    assert evaluation.accuracy == np.mean(gold_labels == predicted_labels)


@pytest.mark.parametrize(("n_correct", "n_items"), [(4, 4), (8, 10), (150, 200)])
def test_accuracy_interval_matches_the_posterior_of_a_uniform_prior(n_correct, n_items):
    gold_labels = np.arange(n_items) % 2
    predicted_labels = np.where(np.arange(n_items) < n_correct, gold_labels, 1 - gold_labels)
    intervals = compute_confidence_intervals(
        evaluate_probabilities(np.eye(2)[predicted_labels], TWO_CLASSES, gold_labels, TWO_CLASSES)
    )
    low, high = beta(1 + n_correct, 1 + n_items - n_correct).interval(0.95)
    assert intervals["accuracy"] == pytest.approx((n_correct / n_items, low, high), abs=0.025)
    assert intervals["macro_f1"] == pytest.approx(intervals["accuracy"], abs=0.06)


@pytest.mark.parametrize("names", ["123", "345"])
def test_model_of_a_partial_star_scale_does_not_match_the_full_scale(names):
    with pytest.raises(InputError, match="do not match"):
        evaluate_probabilities(
            np.eye(3), LabelSet(tuple(names)), np.array([0, 2, 4]), LabelSet(tuple("12345"))
        )
