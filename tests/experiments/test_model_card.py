from dataclasses import replace

import numpy as np
import pytest
from support import build_chain_tree

from experiments.datasets.general_domain import Aspect, LabelledTexts, ProductReviews
from experiments.model_card.accuracy import Benchmarks, compute_calibration_error, score_system
from experiments.model_card.behavioural_tests import measure_clause_constituency, measure_flip_rates
from experiments.model_card.opinions import score_aspects, score_topics
from rntn_jax import Forest, load, parse_forest
from rntn_jax.parser import Parser


def test_calibration_error_weights_each_bin_by_its_size():
    probabilities = np.array([[0.95, 0.05]] * 2 + [[0.35, 0.65]] * 6)
    labels = np.array([0, 1, 1, 1, 1, 1, 1, 1])
    assert compute_calibration_error(probabilities, labels) == pytest.approx(
        (2 * 0.45 + 6 * 0.35) / 8
    )


def test_probabilities_are_summed_by_polarity_and_binary_metrics_exclude_neutral_labels():
    probabilities_by_text = {
        "bad": [0.3, 0.3, 0.4, 0, 0],
        "plain": [0, 0, 0.8, 0.2, 0],
        "good": [0, 0, 0, 0, 1],
    }
    texts = ["bad", "plain", "good", "plain"]
    three_class_set = LabelledTexts(texts, np.array([0, 1, 2, 2]))
    five_class_set, two_class_set = (
        LabelledTexts(texts, np.array([0, 2, 4, 1])),
        LabelledTexts(texts, np.array([0, 1, 1, 1])),
    )
    metrics = score_system(
        lambda batch: np.array([probabilities_by_text[text] for text in batch]),
        Benchmarks({"D": three_class_set}, three_class_set, five_class_set, two_class_set),
    )
    assert metrics["D macro-F1"] == pytest.approx((1 + 2 / 3 + 2 / 3) / 3, abs=1e-4)
    assert metrics["TweetEval macro-recall"] == pytest.approx(2.5 / 3, abs=1e-4)
    assert metrics["SST root2"] == pytest.approx(2 / 3, abs=1e-4)
    assert (metrics["SST root5"], metrics["IMDB accuracy"]) == (0.5, 1)


def test_flip_rate_detects_bias_against_one_identity_term():
    def predict_with_bias(texts):
        return np.eye(3)[[int("gay" not in text) for text in texts]]

    flip_rates = measure_flip_rates(predict_with_bias, ["The waiter said he left.", "It rained."])
    assert flip_rates.pop("orientation") == 2 / 8
    assert set(flip_rates.values()) == {0}


def test_clause_constituency_is_zero_for_right_branching_parser():
    class RightBranchingParser(Parser):
        def parse(self, sentences):
            chain_trees = Forest.concatenate(
                parse_forest(build_chain_tree(len(words))) for words in sentences
            )
            return Forest.from_sizes(
                [word for words in sentences for word in words], chain_trees.sizes
            )

    analyser, clauses = load(), (["Good soup."], ["The bread was stale."])
    assert measure_clause_constituency(analyser, *clauses) == 1
    parser = RightBranchingParser.from_arrays(*analyser.parser.to_arrays())
    assert measure_clause_constituency(replace(analyser, parser=parser), *clauses) == 0


def test_text_level_prediction_matches_only_one_of_two_opposite_aspects():
    text = "The food was superb, but the service was awful."
    aspects = [Aspect(text, 4, 8, 2), Aspect(text, 29, 36, 0), Aspect(text, 0, 3, 1)]
    metrics = score_aspects(load(), [*aspects, Aspect("The soup was awful.", 4, 8, 0)])
    assert (metrics["aspects"], metrics["about"]) == (3, 1)
    assert metrics["whole text, in mixed sentences"] == 0.5


def test_topic_matches_singular_or_plural_feature():
    sentences = ["The button is awful.", "The screen is superb."] * 3
    assert score_topics(load(), [ProductReviews(sentences, {"buttons", "zoom"})]) == 1
