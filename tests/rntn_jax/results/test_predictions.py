from dataclasses import replace

import numpy as np
import pytest

from rntn_jax import InputError

MIXED_POLARITY_TREE = (
    "(1 (3 (2 (2 the) (2 food)) (4 (2 is) (4 great))) (1 (2 but) (1 (2 service) (1 drags))))"
)


def find_opinion(prediction, target):
    start = prediction.text.index(target)
    return prediction.about(start, start + len(target))


def test_polarity_sums_class_probabilities_and_score_is_the_expected_class(build_prediction):
    (sentence,) = build_prediction("(2 so-so)").sentences
    sentence = replace(sentence, node_probabilities=np.array([[0.2, 0.25, 0.35, 0.2, 0]]))
    assert (sentence.label, sentence.polarity) == ("neutral", "negative")
    assert sentence.score == pytest.approx(-0.2 - 0.25 / 2 + 0.2 / 2)


def test_polarity_depends_on_class_names_not_class_order(build_prediction):
    prediction = build_prediction("(0 good)", ("pos", "neg"))
    assert (prediction.polarity, prediction.score) == ("positive", pytest.approx(0.8))


def test_nominal_classes_have_no_polarity_and_no_opinions(build_prediction):
    prediction = build_prediction("(0 refund)", ("billing", "delivery"))
    assert (prediction.polarity, prediction.score) == (None, None)
    with pytest.raises(InputError, match="sentiment"):
        prediction.about(0, 6)


def test_about_returns_the_clause_that_contains_the_target(build_prediction):
    prediction = build_prediction(MIXED_POLARITY_TREE)
    assert find_opinion(prediction, "food").text == "the food is great"
    assert find_opinion(prediction, "he fo").text == "the food is great"
    assert find_opinion(prediction, "service").text == "service drags"
    assert find_opinion(prediction, "food is great but service").text == prediction.text


def test_about_ignores_the_polarity_of_the_target_word(build_prediction):
    prediction = build_prediction("(0 (3 (2 the) (3 quality)) (0 (2 is) (0 awful)))")
    assert find_opinion(prediction, "quality").polarity == "negative"


def test_about_includes_a_negator(build_prediction):
    prediction = build_prediction("(1 (2 not) (3 (2 a) (3 (3 good) (2 screen))))")
    assert find_opinion(prediction, "screen").polarity == "negative"


@pytest.mark.parametrize("span", [(3, 3), (-1, 2), (0, 999), (3, 4)])
def test_about_rejects_a_span_without_words(build_prediction, span):
    with pytest.raises(InputError):
        build_prediction(MIXED_POLARITY_TREE).about(*span)
