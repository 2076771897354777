"""Count-based word vectors: the SVD of positive pointwise mutual information (PPMI).

Skip-gram implicitly factorises a similar matrix (Levy and Goldberg, 2014), but is several times
slower, and is nondeterministic on more than one core.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from tqdm import tqdm

from rntn_jax.text import split_sentences

_MIN_WORD_COUNT = 3
_WINDOW_SIZE = 4
_MAX_CONTEXT_WORDS = 20_000
_SUBSAMPLING_THRESHOLD = 1e-4  # as in word2vec, words above this relative frequency are subsampled


class CooccurrenceCounts(NamedTuple):
    """Two co-occurrence matrices with the same rows.

    Attributes:
        words: The word of each row, lower-cased and PTB-escaped, by descending frequency.
        by_window: [words, context words] counts, weighted by distance. They capture word meaning.
        by_review: [words, reviews] counts. They capture topic and sentiment.
    """

    words: list[str]
    by_window: csr_array
    by_review: csr_array


def count_cooccurrences(reviews: Sequence[str]) -> CooccurrenceCounts:
    """Tokenise `reviews`, drop rare words, subsample frequent ones, and count co-occurrences."""
    id_by_word: dict[str, int] = {}
    id_arrays = []
    for text in tqdm(
        reviews, "Building word vectors", unit=" reviews", leave=False, delay=1, disable=None
    ):
        tokens = (word.lower() for sentence in split_sentences(text) for word in sentence.words)
        ids = (id_by_word.setdefault(token, len(id_by_word)) for token in tokens)
        id_arrays.append(np.fromiter(ids, np.int32))
    word_ids = np.concatenate(id_arrays)
    review_indices = np.repeat(np.arange(len(reviews), dtype=np.int32), list(map(len, id_arrays)))

    word_counts = np.bincount(word_ids)
    ids_by_frequency = np.argsort(-word_counts, kind="stable")
    is_in_vocabulary = word_counts >= _MIN_WORD_COUNT
    n_words = int(is_in_vocabulary.sum())
    keep_rates = np.sqrt(_SUBSAMPLING_THRESHOLD * len(word_ids) / word_counts) * is_in_vocabulary
    is_kept = np.random.default_rng(0).random(len(word_ids)) < keep_rates[word_ids]
    word_ranks = np.argsort(ids_by_frequency).astype(np.int32)[word_ids[is_kept]]
    review_indices = review_indices[is_kept]

    def count_pairs(
        rows: Int[np.ndarray, " pairs"], columns: Int[np.ndarray, " pairs"], n_columns: int
    ) -> csr_array:
        return csr_array((np.ones(len(rows), np.float32), (rows, columns)), (n_words, n_columns))

    right_context_counts = csr_array((n_words, n_words), dtype=np.float32)
    for distance in range(1, _WINDOW_SIZE + 1):
        is_same_review = review_indices[distance:] == review_indices[:-distance]
        pair_counts = count_pairs(
            word_ranks[:-distance][is_same_review], word_ranks[distance:][is_same_review], n_words
        )
        right_context_counts += pair_counts * np.float32(1 - (distance - 1) / _WINDOW_SIZE)
    words = list(id_by_word)
    return CooccurrenceCounts(
        [words[word_id] for word_id in ids_by_frequency[:n_words]],
        (right_context_counts + right_context_counts.T)[:, :_MAX_CONTEXT_WORDS],
        count_pairs(word_ranks, review_indices, len(reviews)),
    )


def factorise_counts(counts: csr_array, dim: int) -> Float[np.ndarray, "words dim"]:
    """Compute the truncated SVD of the PPMI of a count matrix.

    Args:
        counts: [words, contexts] co-occurrence counts.
        dim: The number of singular vectors.

    Returns:
        A unit vector for each row.
    """
    ppmi = counts.tocoo(copy=True)
    context_weights = counts.sum(axis=0) ** 0.75  # smoothing stops rare contexts from dominating
    word_totals = counts.sum(axis=1)
    expected_counts = word_totals[ppmi.row] * context_weights[ppmi.col] / context_weights.sum()
    ppmi.data = np.log(ppmi.data / expected_counts).clip(0)
    ppmi.eliminate_zeros()
    left_vectors, singular_values, _ = randomized_svd(
        ppmi.tocsr(), dim, n_oversamples=30, n_iter=2, random_state=0
    )
    return normalize(left_vectors * np.sqrt(singular_values))
