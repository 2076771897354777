import pytest

from experiments.datasets.sst import Treebank
from experiments.datasets.synthetic_trees import generate_synthetic_trees
from experiments.treebank.runs import format_mean_and_std, train_on_treebank
from rntn_jax import Config, InputError, parse_forest, treebank_scores

TREEBANK = Treebank(
    generate_synthetic_trees(60, 0),
    generate_synthetic_trees(20, 1),
    generate_synthetic_trees(30, 2),
)
CONFIG = Config(rank=0, dim=4, epochs=2)


def test_dev_selects_the_epoch_and_each_split_is_scored_separately():
    run = train_on_treebank(TREEBANK, CONFIG)
    best_accuracy = run.training_result.history.accuracy[:, 0, 0].sum(axis=1).max()
    dev_scores = run.dev.ensemble_scores
    assert dev_scores["root5"] + dev_scores["all5"] == pytest.approx(best_accuracy)
    test_probabilities = run.training_result.model.probabilities(TREEBANK.test)
    assert run.test.ensemble_scores == treebank_scores(test_probabilities, TREEBANK.test)


def test_a_split_with_more_classes_than_the_training_trees_raises():
    two_class_forest = parse_forest("(1 (0 a) (1 b))")
    with pytest.raises(InputError, match="out of range for 2 classes"):
        train_on_treebank(TREEBANK._replace(train=two_class_forest, dev=two_class_forest), CONFIG)


def test_format_mean_and_std_uses_the_sample_standard_deviation():
    assert format_mean_and_std([0.4, 0.5, 0.6]) == "50.0 ± 10.0"
    assert format_mean_and_std([0.4]) == "40.0"
