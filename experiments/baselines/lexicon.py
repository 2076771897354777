"""Features from the AFINN lexicon (Nielsen, 2011): counts of its entries, and their total score."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer

from experiments.baselines.tokenised import ReviewInput, to_tokenised


@functools.cache
def load_valences() -> dict[str, int]:
    """Load the valence, from -5 to 5, of each word and phrase in the lexicon."""
    from afinn import Afinn

    afinn = Afinn()
    return afinn.read_word_file(afinn.full_filename("AFINN-en-165.txt"))


@functools.cache
def _compile_candidate_pattern() -> re.Pattern[str]:
    # The `afinn` package tries all 3,382 entries at every position. Only multi-word entries need
    # a regex alternative: single words are matched by `\w+` and looked up in the dictionary.
    phrases = [entry for entry in load_valences() if re.search(r"\W", entry)]
    phrases.sort(key=len, reverse=True)
    return re.compile(rf"\b(?:{'|'.join(map(re.escape, phrases))})\b|\w+")


def _find_entries(text: str) -> Iterator[str]:
    candidates = _compile_candidate_pattern().findall(" ".join(text.lower().split()))
    return filter(load_valences().__contains__, candidates)


def afinn_scores(texts: Iterable[str]) -> Float[np.ndarray, " texts"]:
    """Sum the valences of the lexicon entries in each of `texts`, as `Afinn().score` does."""
    valences = load_valences()
    scores = [sum(valences[entry] for entry in _find_entries(text)) for text in texts]
    return np.array(scores, float)


class AfinnCounts(TransformerMixin, BaseEstimator):
    """Transforms reviews to sparse counts of the lexicon's entries.

    Attributes:
        vocabulary_: The entry of each column.
    """

    def fit(self, reviews: ReviewInput, labels: object = None) -> Self:
        self.vocabulary_ = list(load_valences())
        return self

    def transform(self, reviews: ReviewInput) -> sparse.csr_array:
        vectoriser = CountVectorizer(
            analyzer=_find_entries, vocabulary=self.vocabulary_, dtype=np.float32
        )
        return sparse.csr_array(vectoriser.transform(to_tokenised(reviews).texts))


class AfinnScore(TransformerMixin, BaseEstimator):
    """Transforms the output of `AfinnCounts` to one column, the sum of the valences.

    Attributes:
        valences_: The valence of each input column.
    """

    def fit(self, counts: sparse.csr_array, labels: object = None) -> Self:
        self.valences_ = np.array(list(load_valences().values()), np.float32)
        return self

    def transform(self, counts: sparse.csr_array) -> Float[np.ndarray, "reviews 1"]:
        return counts @ self.valences_[:, None]
