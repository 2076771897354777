"""N-grams of words and punctuation, and naive-Bayes weights (Wang and Manning, 2012)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Int
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from experiments.baselines.bag_of_words import Labels, scale_columns, sum_columns_by_class
from experiments.baselines.tokenised import ReviewInput, TokenisedReviews, to_tokenised

OffsetPattern = tuple[int, ...]  # the offset of each token of an n-gram from its first token

CONTIGUOUS_PATTERNS = ((0,), (0, 1), (0, 1, 2))
SKIP_BIGRAM_PATTERNS = ((0, 2), (0, 3))

# Reviews tend to start with a summary and end with a conclusion, so n-grams there get extra weight.
_N_LEADING_TOKENS, _LEADING_WEIGHT = 30, 0.3
_N_TRAILING_TOKENS, _TRAILING_WEIGHT = 60, 0.7


class Ngrams(TransformerMixin, BaseEstimator):
    """Transforms reviews to sparse n-gram indicators, weighted by position.

    An n-gram's value is 1 if it occurs, plus `_LEADING_WEIGHT` if it starts within the review's
    leading tokens, plus `_TRAILING_WEIGHT` if it starts within the trailing tokens.

    N-grams are never built as strings. Each has an integer code: the id of its prefix n-gram,
    times the vocabulary size, plus the id of its last token.

    Args:
        patterns: The offset patterns to extract. Each must come after its prefix pattern.
        min_count: The minimum number of occurrences in `fit` for an n-gram to get a column.

    Attributes:
        vocabulary_: The tokens seen in `fit`.
        codes_: The sorted codes of each pattern's n-grams. An n-gram's id is the index of its code.
    """

    def __init__(
        self, patterns: Sequence[OffsetPattern] = CONTIGUOUS_PATTERNS, min_count: int = 2
    ) -> None:
        self.patterns = patterns
        self.min_count = min_count

    def fit(self, reviews: ReviewInput, labels: object = None) -> Self:
        self.fit_transform(reviews)
        return self

    def fit_transform(self, reviews: ReviewInput, labels: object = None) -> sparse.csr_array:
        corpus = to_tokenised(reviews)
        self.vocabulary_ = corpus.vocabulary
        self.codes_: dict[OffsetPattern, Int[np.ndarray, " ngrams"]] = {}
        return self._encode_corpus(corpus)

    def transform(self, reviews: ReviewInput) -> sparse.csr_array:
        return self._encode_corpus(to_tokenised(reviews))

    def _encode_corpus(self, corpus: TokenisedReviews) -> sparse.csr_array:
        token_ids = corpus.encode_tokens(self.vocabulary_)
        positions = np.arange(len(token_ids))
        n_following = (corpus.offsets[corpus.review_indices + 1] - positions - 1).astype(np.int32)
        is_leading = positions - corpus.offsets[corpus.review_indices] < _N_LEADING_TOKENS
        is_trailing = n_following < _N_TRAILING_TOKENS
        # For each pattern, the id of the n-gram that starts at each token, or -1.
        ngram_ids: dict[OffsetPattern, Int[np.ndarray, " tokens"]] = {(): np.zeros_like(token_ids)}
        blocks = []
        for pattern in self.patterns:
            prefix_ids, last_token_ids = ngram_ids[pattern[:-1]], np.roll(token_ids, -pattern[-1])
            codes = prefix_ids * np.int64(len(self.vocabulary_)) + last_token_ids
            codes[(prefix_ids < 0) | (last_token_ids < 0) | (n_following < pattern[-1])] = -1
            ngram_ids[pattern] = self._look_up_ngram_ids(pattern, codes)
            n_ngrams = len(self.codes_[pattern])
            in_review, in_leading, in_trailing = (
                corpus.count_by_column(np.where(mask, ngram_ids[pattern], -1), n_ngrams).sign()
                for mask in (True, is_leading, is_trailing)
            )
            blocks.append(in_review + _LEADING_WEIGHT * in_leading + _TRAILING_WEIGHT * in_trailing)
        return sparse.hstack(blocks, "csr", np.float32)

    def _look_up_ngram_ids(
        self, pattern: OffsetPattern, codes: Int[np.ndarray, " tokens"]
    ) -> Int[np.ndarray, " tokens"]:
        """Map `codes` to n-gram ids, or -1. The first call for `pattern` sets `codes_[pattern]`."""
        unique_codes, inverse, counts = np.unique(codes, return_inverse=True, return_counts=True)
        fitted_codes = self.codes_.setdefault(
            pattern, unique_codes[(unique_codes >= 0) & (counts >= self.min_count)]
        )
        ids = np.searchsorted(fitted_codes, unique_codes).astype(np.int32)
        is_known = np.append(fitted_codes, -2)[ids] == unique_codes  # the sentinel matches no code
        return np.where(is_known, ids, -1)[inverse]


class NaiveBayesWeights(TransformerMixin, BaseEstimator):
    """Scales each column by its log-count ratio between positive and negative reviews.

    Attributes:
        weights_: The log-count ratio of each column, with add-one smoothing. It is 0 for a column
            that occurs in fewer than 2 reviews, which is uninformative.
    """

    def fit(self, ngrams: sparse.csr_array, labels: Labels) -> Self:
        positive_counts, negative_counts = sum_columns_by_class(ngrams.sign(), labels)
        is_informative = positive_counts + negative_counts >= 2
        positive_rates, negative_rates = (
            (counts + 1) / (1 + (counts + 1)[is_informative].sum())
            for counts in (positive_counts, negative_counts)
        )
        self.weights_ = is_informative * np.log(positive_rates / negative_rates)
        return self

    def transform(self, ngrams: sparse.csr_array) -> sparse.csr_array:
        return scale_columns(ngrams, self.weights_)
