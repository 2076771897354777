"""Word counts, and Koo's feature selection and weighting: frequency, NDSI and tf-idf."""

from collections.abc import Callable, Collection
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from experiments.baselines.cleaning import STOP_WORDS, is_word
from experiments.baselines.tokenised import ReviewInput, to_tokenised

Labels = Int[np.ndarray, " reviews"]  # 0 is negative, 1 is positive
ColumnValues = Float[np.ndarray, " columns"]

NDSI_SMOOTHING = 128  # Koo's slides do not state the value, but their NDSI table implies it


class WordCounts(TransformerMixin, BaseEstimator):
    """Transforms reviews to sparse word counts.

    Args:
        stop_words: The words to exclude from the vocabulary.

    Attributes:
        vocabulary_: The word of each column: those seen in `fit`, in alphabetical order.
    """

    def __init__(self, stop_words: Collection[str] = STOP_WORDS) -> None:
        self.stop_words = stop_words

    def fit(self, reviews: ReviewInput, labels: object = None) -> Self:
        words = set(filter(is_word, to_tokenised(reviews).vocabulary))
        self.vocabulary_ = sorted(words.difference(self.stop_words))
        return self

    def transform(self, reviews: ReviewInput) -> sparse.csr_array:
        return to_tokenised(reviews).count_tokens(self.vocabulary_)


def sum_columns_by_class(
    counts: sparse.csr_array, labels: Labels
) -> tuple[ColumnValues, ColumnValues]:
    """Sum the rows of `counts` where `labels` is 1, and where it is 0, and return both sums."""
    is_positive = np.asarray(labels, counts.dtype)
    return is_positive @ counts, (1 - is_positive) @ counts


def scale_columns(matrix: sparse.csr_array, factors: ColumnValues) -> sparse.csr_array:
    """Return a float32 copy of `matrix` with column i multiplied by `factors[i]`."""
    scaled = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    scaled.data *= factors[scaled.indices]
    scaled.eliminate_zeros()
    return scaled


def compute_frequency(positive_counts: ColumnValues, negative_counts: ColumnValues) -> ColumnValues:
    """Return each word's total count, `positive_counts` + `negative_counts`."""
    return positive_counts + negative_counts


def compute_difference(
    positive_counts: ColumnValues, negative_counts: ColumnValues
) -> ColumnValues:
    """Return the absolute difference of `positive_counts` and `negative_counts`."""
    return np.abs(positive_counts - negative_counts)


def compute_ndsi(
    positive_counts: ColumnValues, negative_counts: ColumnValues, smoothing: float = NDSI_SMOOTHING
) -> ColumnValues:
    """Compute the normalised difference sentiment index (NDSI) of each word t.

    Args:
        positive_counts: n(t|1), the occurrences in positive reviews.
        negative_counts: n(t|0), the occurrences in negative reviews.
        smoothing: α, which lowers the index of rare words.

    Returns:
        |n(t|1) - n(t|0)| / (n(t|1) + n(t|0) + 2α).
    """
    smoothed_frequency = compute_frequency(positive_counts, negative_counts) + 2 * smoothing
    return compute_difference(positive_counts, negative_counts) / smoothed_frequency


class TopWords(TransformerMixin, BaseEstimator):
    """Selects the highest-scoring columns of a count matrix, in their original order.

    Args:
        score_fn: Maps the positive and negative counts of each column to its score.
        n_words: The number of columns to select.

    Attributes:
        columns_: The indices of the selected columns, by descending score.
    """

    def __init__(
        self,
        score_fn: Callable[[ColumnValues, ColumnValues], ColumnValues] = compute_frequency,
        n_words: int = 5000,
    ) -> None:
        self.score_fn = score_fn
        self.n_words = n_words

    def fit(self, counts: sparse.csr_array, labels: Labels) -> Self:
        scores = self.score_fn(*sum_columns_by_class(counts, labels))
        self.columns_ = np.argsort(-scores, kind="stable")[: self.n_words]
        return self

    def transform(self, counts: sparse.csr_array) -> sparse.csr_array:
        return counts[:, np.sort(self.columns_)]


class TfIdf(TransformerMixin, BaseEstimator):
    """Weights counts by Koo's tf-idf, n(t|d) · log(|D| / |{d : t in d}|).

    scikit-learn's `TfidfTransformer` differs: it adds 1 to the idf and normalises the rows.

    Attributes:
        idf_: The inverse document frequency of each column, or 0 if it was empty in `fit`.
    """

    def fit(self, counts: sparse.csr_array, labels: object = None) -> Self:
        document_frequencies = np.asarray(counts.sign().sum(axis=0)).ravel()
        is_seen = document_frequencies > 0
        self.idf_ = is_seen * np.log(counts.shape[0] / np.maximum(document_frequencies, 1))
        return self

    def transform(self, counts: sparse.csr_array) -> sparse.csr_array:
        return scale_columns(counts, self.idf_)


class WordRow(NamedTuple):
    """One row of a table from `word_tables`.

    Attributes:
        word: The word.
        positive: Its occurrences in positive reviews.
        negative: Its occurrences in negative reviews.
        score: The value by which the table is sorted.
    """

    word: str
    positive: int
    negative: int
    score: float


def word_tables(
    reviews: ReviewInput, labels: Labels, n_words: int = 10
) -> dict[str, list[WordRow]]:
    """Build Koo's three tables of the highest-scoring words, excluding stop words.

    Args:
        reviews: Raw or tokenised reviews.
        labels: The label of each review: 0 is negative, 1 is positive.
        n_words: The maximum number of rows in each table.

    Returns:
        The tables "frequency", "difference" and "ndsi", each sorted by descending score.
    """
    corpus = to_tokenised(reviews)
    words = WordCounts().fit(corpus).vocabulary_
    counts = corpus.count_tokens(words)
    positive_counts, negative_counts = sum_columns_by_class(counts, labels)
    tables = {}
    for name, score_fn in (
        ("frequency", compute_frequency),
        ("difference", compute_difference),
        ("ndsi", compute_ndsi),
    ):
        scores = score_fn(positive_counts, negative_counts)
        tables[name] = [
            WordRow(words[i], int(positive_counts[i]), int(negative_counts[i]), float(scores[i]))
            for i in TopWords(score_fn, n_words).fit(counts, labels).columns_
        ]
    return tables
