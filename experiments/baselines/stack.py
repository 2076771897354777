"""Stacked generalisation: the margins of six models, as the features of a meta-classifier."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import LinearSVC
from tqdm import tqdm

from experiments.baselines.bag_of_words import Labels, TfIdf
from experiments.baselines.doc2vec import DocumentVectors
from experiments.baselines.linear import LinearClassifier
from experiments.baselines.ngrams import (
    CONTIGUOUS_PATTERNS,
    SKIP_BIGRAM_PATTERNS,
    NaiveBayesWeights,
    Ngrams,
)
from experiments.baselines.sentence_scores import compute_sentence_features
from experiments.baselines.tokenised import ReviewInput, to_tokenised
from experiments.baselines.tuning import Split, make_folds

Margins = Float[np.ndarray, "reviews members"]

# Self-training skips this fraction of the unlabelled reviews: those with the smallest absolute
# margins, many of which are neutral.
_LOW_CONFIDENCE_FRACTION = 0.25


class _MemberFeatures(NamedTuple):
    ngrams: sparse.csr_array
    document_vectors: Float[np.ndarray, "reviews dim"]
    sentence_features: Float[np.ndarray, "reviews features"]

    def select_rows(self, indices: Int[np.ndarray, " selected"]) -> "_MemberFeatures":
        return _MemberFeatures(*(matrix[indices] for matrix in self))


class _Members(NamedTuple):
    naive_bayes: Pipeline
    regularised_naive_bayes: Pipeline  # has a lower C, so the meta-classifier can subtract its bias
    tfidf: Pipeline
    self_trained: Pipeline  # also fitted on pseudo-labels from `naive_bayes` and `tfidf`
    doc2vec: Pipeline
    bundled_model: Pipeline  # fitted on `sentence_features`

    def compute_margins(self, features: _MemberFeatures) -> Margins:
        ngram_members = (
            self.naive_bayes,
            self.regularised_naive_bayes,
            self.tfidf,
            self.self_trained,
        )
        margins = [member.decision_function(features.ngrams) for member in ngram_members]
        margins.append(self.doc2vec.decision_function(features.document_vectors))
        margins.append(self.bundled_model.decision_function(features.sentence_features))
        return np.column_stack(margins)


class MemberMargins(TransformerMixin, BaseEstimator):
    """Transforms reviews to the margins of the six members of the stack.

    `fit_transform` returns out-of-fold margins, so that the meta-classifier learns how the members
    behave on unseen reviews. `transform` uses members fitted on all the training reviews.

    Args:
        unlabelled: Unlabelled reviews, for doc2vec, the n-gram vocabulary and self-training.
        folds: The cross-validation folds. None derives them from the labels.
        seed: The random seed.

    Attributes:
        doc2vec_: The fitted `DocumentVectors`.
        ngrams_: The fitted `Ngrams`.
        members_: The members fitted on all the training reviews.
    """

    def __init__(
        self, unlabelled: ReviewInput = (), folds: Sequence[Split] | None = None, seed: int = 0
    ) -> None:
        self.unlabelled = unlabelled
        self.folds = folds
        self.seed = seed

    def fit(self, reviews: ReviewInput, labels: Labels) -> Self:
        self.fit_transform(reviews, labels)
        return self

    def fit_transform(self, reviews: ReviewInput, labels: Labels) -> Margins:
        corpus, unlabelled_corpus = to_tokenised(reviews), to_tokenised(self.unlabelled)
        labels = np.asarray(labels)
        self.doc2vec_ = DocumentVectors(unlabelled=unlabelled_corpus, seed=self.seed)
        document_vectors = self.doc2vec_.fit_transform(corpus)
        sentence_features = compute_sentence_features(corpus.texts)
        self.ngrams_ = Ngrams(CONTIGUOUS_PATTERNS + SKIP_BIGRAM_PATTERNS, min_count=5)
        ngrams = self.ngrams_.fit_transform(corpus + unlabelled_corpus)
        ngrams, unlabelled_ngrams = ngrams[: len(corpus)], ngrams[len(corpus) :]
        features = _MemberFeatures(ngrams, document_vectors, sentence_features)

        margins = np.zeros((len(corpus), len(_Members._fields)))
        folds = self.folds or make_folds(labels, seed=self.seed)
        for train_indices, held_out_indices in tqdm(
            folds, "Stacking", unit=" folds", leave=False, disable=None
        ):
            members = self._fit_members(
                features.select_rows(train_indices), labels[train_indices], unlabelled_ngrams
            )
            held_out_features = features.select_rows(held_out_indices)
            margins[held_out_indices] = members.compute_margins(held_out_features)
        self.members_ = self._fit_members(features, labels, unlabelled_ngrams)
        return margins

    def transform(self, reviews: ReviewInput) -> Margins:
        corpus = to_tokenised(reviews)
        features = _MemberFeatures(
            self.ngrams_.transform(corpus),
            self.doc2vec_.transform(corpus),
            compute_sentence_features(corpus.texts),
        )
        return self.members_.compute_margins(features)

    def _fit_members(
        self, features: _MemberFeatures, labels: Labels, unlabelled_ngrams: sparse.csr_array
    ) -> _Members:
        def build_svm(weighting: TransformerMixin, cost: float = 1.0) -> Pipeline:
            svm = LinearSVC(C=cost, dual=True, tol=0.1, random_state=self.seed)
            return make_pipeline(weighting, Normalizer(copy=False), svm)

        def build_logistic_regression() -> Pipeline:
            return make_pipeline(StandardScaler(), LinearClassifier())

        ngrams = features.ngrams
        naive_bayes = self_trained = build_svm(NaiveBayesWeights()).fit(ngrams, labels)
        tfidf = build_svm(TfIdf()).fit(ngrams, labels)
        if unlabelled_ngrams.shape[0]:
            margins = naive_bayes.decision_function(unlabelled_ngrams)
            margins += tfidf.decision_function(unlabelled_ngrams)
            is_confident = np.abs(margins) >= np.quantile(np.abs(margins), _LOW_CONFIDENCE_FRACTION)
            pseudo_labels = margins[is_confident] > 0
            self_trained = build_svm(NaiveBayesWeights()).fit(
                sparse.vstack([ngrams, unlabelled_ngrams[is_confident]]),
                np.append(labels, pseudo_labels),
            )
        return _Members(
            naive_bayes=naive_bayes,
            regularised_naive_bayes=build_svm(NaiveBayesWeights(), cost=0.2).fit(ngrams, labels),
            tfidf=tfidf,
            self_trained=self_trained,
            doc2vec=build_logistic_regression().fit(features.document_vectors, labels),
            bundled_model=build_logistic_regression().fit(features.sentence_features, labels),
        )
