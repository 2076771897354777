from types import SimpleNamespace

import numpy as np
import pytest

from experiments.baselines.comparison import ComparisonResult, ReviewScores
from experiments.datasets.imdb import load_reviews
from experiments.reproduce import review_studies


@pytest.mark.parametrize(("effect_sign", "expected_outcome"), [(1, "holds"), (-1, "does not hold")])
def test_claim_outcomes_follow_the_measurements(effect_sign, expected_outcome):
    rng, dataset = np.random.default_rng(0), load_reviews("sample")

    def sample_is_correct(has_effect, *shape):
        return rng.random((*shape, 400)) < 0.7 + 0.2 * effect_sign * has_effect

    def measure_penalties(l1_ratio, strengths):
        is_correct = sample_is_correct(l1_ratio == 0, len(strengths))
        return dict.fromkeys(["training", "validation"], is_correct)

    def measure_skip_gram_grid(windows, dims):
        return np.stack([sample_is_correct(window > 5, len(dims)) for window in windows])

    def compare_classifiers(feature_set):
        labels = dataset.test.labels
        is_correct = sample_is_correct(feature_set == "word2vec_mean")
        scores = ReviewScores(np.where(is_correct, labels, 1 - labels), labels)
        return [ComparisonResult(feature_set, "random_forest", {}, scores, scores, 1.0)]

    measurements = SimpleNamespace(
        dataset=dataset,
        skip_gram_corpus=[],
        measure_penalties=measure_penalties,
        measure_skip_gram_grid=measure_skip_gram_grid,
        compare_classifiers=compare_classifiers,
    )
    results = [study_fn(measurements) for study_fn in review_studies.STUDIES.values()]
    outcomes = [claim.outcome for result in results for claim in result.claims]
    assert outcomes == [expected_outcome] * 3
