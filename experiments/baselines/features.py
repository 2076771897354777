"""The registry of feature sets, each a scikit-learn pipeline over reviews."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from experiments.baselines.bag_of_words import TfIdf, TopWords, WordCounts, compute_ndsi
from experiments.baselines.doc2vec import DocumentVectors
from experiments.baselines.lexicon import AfinnCounts, AfinnScore
from experiments.baselines.ngrams import NaiveBayesWeights, Ngrams
from experiments.baselines.skip_gram import BagOfCentroids, MeanVector, SkipGram
from experiments.baselines.stack import MemberMargins
from experiments.baselines.tokenised import TokenisedReviews, load_tokenised_reviews
from experiments.baselines.tuning import Split

_N_NDSI_WORDS = 1024


@dataclass
class FeatureContext:
    """The inputs that feature sets need in addition to the training reviews.

    Attributes:
        unlabelled_reviews: Raw reviews for the embeddings and for self-training.
        folds: The cross-validation folds of "stack". None derives them from the labels.
        seed: The random seed.
    """

    unlabelled_reviews: Sequence[str] = ()
    folds: Sequence[Split] | None = None
    seed: int = 0

    @cached_property
    def unlabelled_corpus(self) -> TokenisedReviews:
        """`unlabelled_reviews`, tokenised on first access."""
        return load_tokenised_reviews(list(self.unlabelled_reviews))


def _build_pca_steps() -> list[Any]:
    """Build the steps that centre vectors, normalise them and rotate them to principal axes.

    A random forest's splits are axis-aligned, and sentiment lies along a few principal axes.
    """
    return [StandardScaler(with_std=False), Normalizer(), PCA(svd_solver="covariance_eigh")]


# The first step extracts features from the reviews and dominates the run time. `compare` fits it
# once, on the full training set, so it must ignore the labels or, like "stack", use the folds.
FEATURES: dict[str, Callable[[FeatureContext], list[Any]]] = {
    "bow": lambda _: [WordCounts(), TopWords()],
    "tfidf": lambda _: [WordCounts(), TopWords(), TfIdf()],
    "ndsi_bow": lambda _: [WordCounts(), TopWords(compute_ndsi, _N_NDSI_WORDS)],
    "ndsi_tfidf": lambda _: [WordCounts(), TopWords(compute_ndsi, _N_NDSI_WORDS), TfIdf()],
    "afinn_score": lambda _: [AfinnCounts(), AfinnScore()],
    "afinn_bow": lambda _: [AfinnCounts()],
    "afinn_tfidf": lambda _: [AfinnCounts(), TfIdf()],
    "word2vec_mean": lambda context: [
        MeanVector(SkipGram(seed=context.seed), context.unlabelled_corpus),
        *_build_pca_steps(),
    ],
    "word2vec_centroids": lambda context: [
        BagOfCentroids(SkipGram(seed=context.seed), context.unlabelled_corpus)
    ],
    "doc2vec": lambda context: [
        DocumentVectors(unlabelled=context.unlabelled_corpus, seed=context.seed),
        *_build_pca_steps(),
    ],
    "nb_ngrams": lambda _: [Ngrams(), NaiveBayesWeights(), Normalizer(copy=False)],
    "stack": lambda context: [
        MemberMargins(context.unlabelled_corpus, context.folds, context.seed),
        StandardScaler(),
    ],
}


def make_features(name: str, context: FeatureContext | None = None) -> Pipeline:
    """Build the pipeline of a feature set.

    Args:
        name: A key of `FEATURES`.
        context: The unlabelled reviews, folds and seed. None is `FeatureContext()`.

    Returns:
        An unfitted pipeline from raw reviews, which may contain HTML, to a feature matrix.

    Raises:
        KeyError: `name` is not in `FEATURES`.
    """
    return make_pipeline(*FEATURES[name](context or FeatureContext()), "passthrough")
