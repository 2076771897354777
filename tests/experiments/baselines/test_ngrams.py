import random
from collections import Counter

import numpy as np
from scipy import sparse

from experiments.baselines.ngrams import (
    CONTIGUOUS_PATTERNS,
    SKIP_BIGRAM_PATTERNS,
    NaiveBayesWeights,
    Ngrams,
)

PATTERNS = CONTIGUOUS_PATTERNS + SKIP_BIGRAM_PATTERNS


def extract_ngrams(text):
    words = text.split()
    return [
        (pattern, *(words[i + offset] for offset in pattern))
        for pattern in PATTERNS
        for i in range(len(words) - pattern[-1])
    ]


def test_integer_codes_match_a_string_based_reference():
    rng = random.Random(0)
    train_texts, test_texts = (
        [" ".join(rng.choices(alphabet, k=rng.randrange(9))) for _ in range(40)]
        for alphabet in ("abcd", "edcba")
    )
    counts = Counter(ngram for text in train_texts for ngram in extract_ngrams(text))
    vocabulary = [ngram for ngram, count in counts.items() if count >= 2]
    expected = np.array(
        [[ngram in extract_ngrams(text) for ngram in vocabulary] for text in test_texts]
    )
    actual = Ngrams(PATTERNS).fit(train_texts).transform(test_texts).toarray() > 0
    assert sorted(actual.T.tolist()) == sorted(expected.T.tolist())


def test_leading_and_trailing_tokens_get_extra_weight():
    review = "first " + "x " * 100 + "middle " + "x " * 100 + "last"
    weights = Ngrams([(0,)], min_count=1).fit_transform([review]).toarray()
    np.testing.assert_allclose(weights, [[1.3, 2, 1, 1.7]], 1e-6)  # first, x, middle, last


def test_naive_bayes_weights_match_a_worked_example():
    ngram_counts = sparse.csr_array([[2.0, 1, 1], [1, 0, 0], [0, 1, 0], [0, 1, 0]])
    weights = NaiveBayesWeights().fit(ngram_counts, np.array([1, 1, 0, 0])).weights_
    expected = np.log(np.array([3, 2]) / 6 / (np.array([1, 3]) / 5))
    np.testing.assert_allclose(weights, [*expected, 0], 1e-6)
