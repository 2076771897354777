import itertools

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import rntn_jax
from rntn_jax import InputError, TreeClassifier

# The classes are topics, on which the bundled model was not trained.
NOUNS_BY_LABEL = {7: ("soup", "bread", "cheese"), 10: ("guitar", "piano", "drum")}
PREDICATES = ("is fine", "is dull", "came late. We waited", "was great", "is here")
TEXTS, LABELS = zip(
    *(
        (f"{article} {noun} {predicate}.", label)
        for label, nouns in NOUNS_BY_LABEL.items()
        for article, noun, predicate in itertools.product(("The", "My"), nouns, PREDICATES)
    ),
    strict=True,
)


def test_classifier_learns_new_classes_in_a_pipeline_and_grid_search():
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), TreeClassifier())
    cv_splits = [(np.arange(0, 60, 2), np.arange(1, 60, 2))]
    search = GridSearchCV(pipeline, {"treeclassifier__epochs": [8]}, cv=cv_splits, refit=True)
    search.fit(np.array(TEXTS), LABELS)
    assert search.best_score_ > 0.85
    texts = np.array(["Our soup is cold.", "Our piano is old."])
    assert search.predict(texts).tolist() == search.classes_.tolist() == [7, 10]
    np.testing.assert_allclose(search.predict_proba(texts).sum(axis=1), 1, rtol=1e-5)


def test_probability_columns_follow_classes_attribute_not_model_order():
    texts = ["It is awful.", "It is a film.", "It is superb."]
    classifier = TreeClassifier(epochs=1).fit([*texts, ""], ["bad", "mixed", "good", "none"])
    assert classifier.analyser_.classes == ("bad", "mixed", "good")
    assert classifier.classes_.tolist() == ["bad", "good", "mixed", "none"]
    assert not classifier.predict_proba(texts)[:, 3].any()
    assert classifier.predict_proba(texts).argmax(axis=1).tolist() == [0, 2, 1]
    assert classifier.predict(texts).tolist() == ["bad", "mixed", "good"]


def test_classifier_follows_estimator_conventions():
    assert clone(TreeClassifier(epochs=2)).get_params()["epochs"] == 2
    assert repr(TreeClassifier(epochs=2)) == "TreeClassifier(epochs=2)"
    assert len({TreeClassifier(), TreeClassifier()}) == 2
    with pytest.raises(NotFittedError):
        TreeClassifier().predict(["text"])


@pytest.mark.parametrize(
    ("texts", "labels", "options", "expected_message"),
    [
        (["a", "b"], ["x", "x"], {}, "two classes"),
        (["a"], ["x", "y"], {}, "1 texts but 2 labels"),
        (["", " "], ["x", "y"], {}, "No text has any words"),
        (["a", "b"], ["x", "y"], {"dim": 8}, "only with `from_scratch`"),
        (["a", "b"], ["x", "y"], {"epoch": 8}, "no setting called epoch"),
        (["a", "b"], ["x", "y"], {"validation_share": 1}, "between 0 and 1"),
    ],
)
def test_fit_rejects_invalid_data_and_options(texts, labels, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        rntn_jax.fit(texts, labels, **options)


def test_random_state_determines_the_seed():
    def fit_and_get_seed(state_seed):
        classifier = TreeClassifier(epochs=1, random_state=np.random.RandomState(state_seed))
        return classifier.fit(["Superb.", "Awful."], [1, 0]).analyser_.model.config["seed"]

    assert fit_and_get_seed(1) == fit_and_get_seed(1) != fit_and_get_seed(2)
