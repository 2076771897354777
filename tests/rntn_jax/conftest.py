from itertools import accumulate, pairwise

import numpy as np
import pytest

from rntn_jax.labels.label_set import LabelSet
from rntn_jax.results.predictions import Prediction, SentencePrediction
from rntn_jax.trees.brackets import parse_forest

CLASSES = ("very negative", "negative", "neutral", "positive", "very positive")


@pytest.fixture
def build_prediction():
    """Return a factory that builds a `Prediction` with probability 0.9 for each node's label."""

    def build_from_brackets(brackets, classes=CLASSES):
        forest = parse_forest(brackets)
        text, label_set = " ".join(forest.words), LabelSet.from_names(classes)
        starts = accumulate((len(word) + 1 for word in forest.words), initial=0)
        spans = ((start, next_start - 1) for start, next_start in pairwise(starts))
        rows_by_label = np.where(np.eye(len(classes)), 0.9, 0.1 / max(1, len(classes) - 1))
        sentences = [
            SentencePrediction(
                tree, [next(spans) for _ in tree.words], rows_by_label[tree.labels], text, label_set
            )
            for tree in (forest[i] for i in range(len(forest)))
        ]
        if not sentences:
            return Prediction(text, label_set, dict.fromkeys(classes, 1 / len(classes)), None, [])
        _, _, _, label, probabilities, polarity, score = sentences[0].get_phrase(0)
        return Prediction(text, label_set, probabilities, label, sentences, polarity, score)

    return build_from_brackets


@pytest.fixture
def not_bad_prediction(build_prediction):
    return build_prediction("(3 (2 not) (1 (1 bad) (2 acting)))")


@pytest.fixture
def deep_tree_prediction(build_prediction):
    """Return a prediction whose tree is deeper than Python's recursion limit."""
    return build_prediction("(1 (3 so) " * 1200 + "(1 dull)" + ")" * 1200)
