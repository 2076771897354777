"""The treebank's studies, on synthetic ensembles whose true accuracy is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from experiments.datasets.sst import load_treebank
from experiments.reproduce import tree_studies
from experiments.reproduce.tree_measurements import EnsembleResult
from experiments.reproduce.tree_statistics import (
    estimate_accuracy_difference,
    estimate_ensemble_gain,
)
from experiments.treebank.runs import NodePredictions
from rntn_jax.trees.brackets import parse_forest

TREEBANK = load_treebank("sample")


def build_predictions(forest, is_correct):
    predicted_labels = np.where(is_correct, [forest.labels], [(forest.labels + 1) % 5])
    return NodePredictions(forest, np.eye(5)[predicted_labels])


def generate_ensemble_result(accuracy, seconds, best_epoch):
    rng = np.random.default_rng(best_epoch)
    dev, test = (
        build_predictions(forest, rng.random((4, len(forest.labels))) < accuracy)
        for forest in (TREEBANK.dev, TREEBANK.test)
    )
    epochs = np.arange(1, 21)[:, None, None]
    curves = 80 - np.abs(epochs - best_epoch - rng.integers(2, size=(1, 4, 2)))
    return EnsembleResult(seconds + rng.random(20) / 100, curves, curves, dev, test, "fake CPU")


def build_fake_measurements(results_by_rank):
    return SimpleNamespace(
        treebank=TREEBANK,
        ranks=list(results_by_rank),
        measure_ensemble=results_by_rank.get,
        training_subset=[],
    )


@pytest.mark.parametrize("expected_outcome", ["holds", "does not hold"])
def test_claim_outcomes_follow_the_measurements(expected_outcome):
    claimed_better = generate_ensemble_result(0.9, seconds=0.2, best_epoch=5)
    claimed_worse = generate_ensemble_result(0.6, seconds=1.0, best_epoch=15)
    if expected_outcome == "does not hold":
        claimed_better, claimed_worse = claimed_worse, claimed_better
    rank_measurements = build_fake_measurements({5: claimed_better, "full": claimed_worse})
    negation_measurements = build_fake_measurements(
        {0: claimed_worse, 5: claimed_worse, "full": claimed_better}
    )
    results = [
        tree_studies.run_rank_study(rank_measurements),
        tree_studies.run_convergence_study(rank_measurements),
        tree_studies.run_negation_study(negation_measurements),
    ]
    outcomes = [claim.outcome for result in results for claim in result.claims]
    assert outcomes == [expected_outcome] * 6


def test_every_subset_is_scored_relative_to_mean_member_accuracy():
    ensemble = generate_ensemble_result(0.8, seconds=0.2, best_epoch=5)
    study_result = tree_studies.run_ensemble_study(build_fake_measurements({5: ensemble}))
    subsets_figure, confusion_figure, _ = study_result.section.blocks
    assert len({tuple(subset) for subset in subsets_figure.plot_data["members"]}) == 2**4 - 1
    mean_accuracy = np.mean([scores["root5"] for scores in ensemble.dev.member_scores])
    expected = ensemble.dev.ensemble_scores["root5"] / mean_accuracy
    assert subsets_figure.plot_data["normalised"]["sentences"][-1] == pytest.approx(expected)
    counts = confusion_figure.plot_data["counts"]["all nodes"]
    assert counts.sum(axis=1).tolist() == np.bincount(TREEBANK.dev.labels).tolist()
    assert counts.trace() / counts.sum() == pytest.approx(ensemble.dev.ensemble_scores["all5"])


def test_accuracy_difference_counts_only_selected_labelled_nodes():
    forest = parse_forest(["(3 (2 a) (-1 b))", "(1 (2 c) (0 d))"])
    a = build_predictions(forest, [[1, 1, 0, 1, 1, 1]])
    b = build_predictions(forest, [[0, 0, 0, 1, 0, 0]])
    assert estimate_accuracy_difference(a, b, np.array([0, 2, 3])) == (50, 0, 100)


def test_ensemble_gain_is_relative_to_mean_member_accuracy():
    forest = parse_forest(["(3 a)"] * 3)
    predictions = build_predictions(forest, ~np.eye(3, dtype=bool))  # one error for each member
    assert estimate_ensemble_gain(predictions, forest.roots) == pytest.approx((50, 50, 50))


def test_convergence_is_first_epoch_within_tolerance_of_maximum():
    accuracy = np.array([[70, 79.4, 79.6, 79.5, 80], [80, 79, 78, 77, 76]]).T
    assert tree_studies.count_epochs_to_converge(accuracy).tolist() == [3, 1]
