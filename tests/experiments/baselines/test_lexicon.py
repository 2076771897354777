import random

import pytest
from afinn import Afinn

from experiments.baselines.features import make_features
from experiments.baselines.lexicon import afinn_scores, load_valences

pytestmark = pytest.mark.filterwarnings("ignore:.*invalid escape sequence")


def test_scores_match_the_afinn_package():
    rng, entries = random.Random(0), list(load_valences())
    phrases = [entry for entry in entries if not entry.isalpha()]
    separators = [" ", " ", "\n ", "\x85", "-", "'", "_", "", "s ", ", ", " Not ", "É"]
    texts = [
        "".join(
            rng.choice(rng.choice([entries, phrases])) + rng.choice(separators) for _ in range(12)
        )
        for _ in range(300)
    ]
    texts += ["", "NOT\t GOOD", *phrases]
    assert afinn_scores(texts).tolist() == list(map(Afinn().score, texts))


def test_the_feature_is_the_score_of_the_cleaned_review():
    reviews = ["Not<br />good", "I can’t stand it, but superb.", "???"]
    assert make_features("afinn_score").fit_transform(reviews).tolist() == [[-2], [2], [0]]
