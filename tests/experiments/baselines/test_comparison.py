import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

from experiments.baselines.comparison import compare
from experiments.baselines.features import FEATURES, make_features
from experiments.baselines.linear import LinearClassifier
from experiments.baselines.skip_gram import SkipGram
from experiments.baselines.stack import MemberMargins
from experiments.baselines.sweeps import evaluate_skip_gram, sweep_penalty
from experiments.baselines.tuning import make_folds
from experiments.datasets.imdb import load_reviews

DATASET = load_reviews("sample")


def test_folds_are_grouped_by_film():
    films = np.array(DATASET.train.films)
    folds = make_folds(DATASET.train.labels, DATASET.train.films)
    held_out_indices = np.concatenate([fold.held_out_indices for fold in folds])
    assert sorted(held_out_indices) == list(range(len(films)))
    for fold in folds:
        assert set(films[fold.train_indices]).isdisjoint(films[fold.held_out_indices])


def build_feature_set_param(name):
    needs_gensim = "2vec" in name or name == "stack"
    return pytest.param(name, marks=[pytest.mark.gensim] * needs_gensim)


@pytest.mark.parametrize("name", [build_feature_set_param(name) for name in FEATURES])
def test_each_pipeline_exceeds_chance_and_handles_unknown_words(name):
    model = make_pipeline(make_features(name), LinearClassifier(strength=0.01))
    model.fit(DATASET.train.texts, DATASET.train.labels)
    assert model.score(DATASET.test.texts, DATASET.test.labels) > 0.6
    assert np.isfinite(model.decision_function(["", "xyzzy", "???"])).all()


@pytest.mark.parametrize("name", ["bow", "tfidf", "ndsi_tfidf", "afinn_tfidf", "nb_ngrams"])
def test_count_features_are_sparse(name):
    features = make_features(name).fit_transform(DATASET.train.texts, DATASET.train.labels)
    assert sparse.issparse(features)


@pytest.mark.gensim
def test_out_of_fold_margins_are_independent_of_held_out_labels():
    labels = np.random.default_rng(0).permutation(DATASET.train.labels)
    folds = make_folds(labels)
    flipped_labels = labels.copy()
    flipped_labels[folds[0].held_out_indices] ^= 1
    stack = MemberMargins(DATASET.unlabelled.texts, folds[:1])
    margins = stack.fit_transform(DATASET.train.texts, labels)
    flipped_margins = stack.fit_transform(DATASET.train.texts, flipped_labels)
    assert margins[folds[0].held_out_indices].any()
    np.testing.assert_array_equal(margins, flipped_margins)


@pytest.mark.gensim
def test_the_test_set_affects_neither_tuning_nor_other_test_scores():
    texts = DATASET.test.texts[:1] + ["good awful xyzzy"] * 399
    modified_dataset = DATASET._replace(
        test=DATASET.test._replace(texts=texts, labels=1 - DATASET.test.labels)
    )
    runs = (
        compare(dataset, ["ndsi_tfidf", "nb_ngrams", "stack"], ["svm"])
        for dataset in (DATASET, modified_dataset)
    )
    for original, modified in zip(*runs, strict=True):
        assert original.settings == modified.settings
        np.testing.assert_array_equal(original.validation.scores, modified.validation.scores)
        assert original.test.scores[0] == pytest.approx(modified.test.scores[0])


@pytest.mark.gensim
def test_every_feature_set_is_compared(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # gensim is deterministic only on one thread
    results = list(compare(DATASET, ["all"], ["logistic"]))
    assert [result.features for result in results] == list(FEATURES)
    assert min(result.test.auc for result in results) > 0.7


@pytest.mark.gensim
def test_sweeps_report_per_review_correctness():
    weak_penalty_masks, strong_penalty_masks = sweep_penalty(
        DATASET.train, [LinearClassifier("svm", strength, 1) for strength in (1e-3, 99)]
    )
    assert min(is_correct.mean() for is_correct in weak_penalty_masks) > 0.75
    strong_penalty_accuracies = [is_correct.mean() for is_correct in strong_penalty_masks]
    assert strong_penalty_accuracies == pytest.approx((0.5, 0.5), abs=0.05)
    settings = SkipGram(vector_size=50, window=2)
    is_correct = evaluate_skip_gram(DATASET.train, settings, DATASET.unlabelled.texts, "logistic")
    assert is_correct.mean() > 0.7
