"""Published results on the IMDB test set, by feature set and classifier."""

from typing import NamedTuple


class PublishedResult(NamedTuple):
    """A published score: an accuracy or an AUC.

    Attributes:
        author: The surname of the publication's first author.
        accuracy: The test accuracy, from 0 to 1.
        auc: The test AUC, if the publication reports no accuracy.
    """

    author: str
    accuracy: float | None = None
    auc: float | None = None

    def __str__(self) -> str:
        score = f"AUC {self.auc:.3f}" if self.accuracy is None else f"{100 * self.accuracy:.2f}"
        return f"{score} ({self.author})"


# Koo's slides do not name their classifier, so their results are listed for every classifier.
_ANY_CLASSIFIER = None
_PUBLISHED_RESULTS = {
    ("bow", "random_forest"): PublishedResult("Pouransari", 0.84352),
    ("word2vec_mean", "random_forest"): PublishedResult("Pouransari", 0.840),
    ("word2vec_mean", "svm"): PublishedResult("Pouransari", 0.858),
    ("word2vec_mean", "logistic"): PublishedResult("Pouransari", 0.866),
    ("word2vec_centroids", "random_forest"): PublishedResult("Pouransari", 0.83528),
    ("afinn_tfidf", _ANY_CLASSIFIER): PublishedResult("Koo", auc=0.883),
    ("ndsi_bow", _ANY_CLASSIFIER): PublishedResult("Koo", auc=0.919),
    ("ndsi_tfidf", _ANY_CLASSIFIER): PublishedResult("Koo", auc=0.904),
    ("stack", _ANY_CLASSIFIER): PublishedResult("Mesnil", 0.9257),
}


def get_published_result(feature_set: str, classifier: str) -> PublishedResult | None:
    """Return the published result for `feature_set` and `classifier`, or None if there is none."""
    fallback = _PUBLISHED_RESULTS.get((feature_set, _ANY_CLASSIFIER))
    return _PUBLISHED_RESULTS.get((feature_set, classifier), fallback)
