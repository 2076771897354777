"""Reviews as integer token ids, computed once and shared by all the feature sets."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Int
from scipy import sparse
from tqdm import tqdm

from experiments.baselines import cleaning
from experiments.common.cache import get_or_create_cached_file


@dataclass(frozen=True, eq=False)
class TokenisedReviews:
    """A corpus of cleaned and tokenised reviews. `+` concatenates two corpora.

    Attributes:
        texts: The cleaned text of each review.
        vocabulary: The token of each id. It covers this corpus, and is independent of any model.
        token_ids: The token ids of all the reviews, concatenated.
        offsets: Review i is `token_ids[offsets[i] : offsets[i + 1]]`.
    """

    texts: list[str]
    vocabulary: list[str]
    token_ids: Int[np.ndarray, " tokens"]
    offsets: Int[np.ndarray, " reviews+1"]

    @classmethod
    def from_reviews(cls, reviews: Iterable[str]) -> Self:
        """Clean and tokenise the raw `reviews`."""
        id_by_token: dict[str, int] = defaultdict(itertools.count().__next__)
        texts, id_arrays = [], [np.zeros(0, np.int32)]  # the empty array makes the first offset 0
        for review in tqdm(reviews, "Cleaning", unit=" reviews", leave=False, disable=None):
            texts.append(cleaning.clean_review(review))
            token_ids = map(id_by_token.__getitem__, cleaning.split_tokens(texts[-1]))
            id_arrays.append(np.fromiter(token_ids, np.int32))
        offsets = np.cumsum(list(map(len, id_arrays)))
        return cls(texts, list(id_by_token), np.concatenate(id_arrays), offsets)

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "TokenisedReviews") -> "TokenisedReviews":
        vocabulary = list(dict.fromkeys(self.vocabulary + other.vocabulary))
        token_ids = np.concatenate([self.token_ids, other.encode_tokens(vocabulary)])
        offsets = np.concatenate([self.offsets, other.offsets[1:] + self.offsets[-1]])
        return TokenisedReviews(self.texts + other.texts, vocabulary, token_ids, offsets)

    @cached_property
    def review_indices(self) -> Int[np.ndarray, " tokens"]:
        """The index of each token's review."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def encode_tokens(self, vocabulary: Iterable[str]) -> Int[np.ndarray, " tokens"]:
        """Return the index in `vocabulary` of each token of the corpus, or -1 if it is absent."""
        index_by_token = {token: index for index, token in enumerate(vocabulary)}
        id_map = np.array([index_by_token.get(token, -1) for token in self.vocabulary], np.int32)
        return id_map[self.token_ids]

    def count_by_column(
        self, token_columns: Int[np.ndarray, " tokens"], n_columns: int
    ) -> sparse.csr_array:
        """Count the tokens of each review that are assigned to each column.

        Args:
            token_columns: The column index of each token, or -1 to skip the token.
            n_columns: The number of columns.

        Returns:
            float32 counts of shape [reviews, `n_columns`].
        """
        has_column = token_columns >= 0
        coordinates = self.review_indices[has_column], token_columns[has_column].astype(np.int32)
        ones = np.ones(has_column.sum(), np.float32)
        return sparse.csr_array((ones, coordinates), (len(self), n_columns))

    def count_tokens(self, vocabulary: Sequence[str]) -> sparse.csr_array:
        """Count each token of `vocabulary` in each review, as a [reviews, vocabulary] matrix."""
        return self.count_by_column(self.encode_tokens(vocabulary), len(vocabulary))


ReviewInput = TokenisedReviews | Iterable[str]


def to_tokenised(reviews: ReviewInput) -> TokenisedReviews:
    """Tokenise `reviews`, unless they are already tokenised.

    Raises:
        TypeError: `reviews` is a single string.
    """
    if isinstance(reviews, str):
        raise TypeError("`reviews` must be an iterable of strings, not one string.")
    if isinstance(reviews, TokenisedReviews):
        return reviews
    return TokenisedReviews.from_reviews(reviews)


def load_tokenised_reviews(reviews: list[str]) -> TokenisedReviews:
    """Tokenise `reviews` through the cache, keyed by them and by the source of `cleaning`."""

    def write_corpus(path: Path) -> None:
        corpus = TokenisedReviews.from_reviews(reviews)
        strings = np.frombuffer(json.dumps([corpus.texts, corpus.vocabulary]).encode(), np.uint8)
        np.savez(path, strings=strings, tokens=corpus.token_ids, starts=corpus.offsets)

    cache_key = [reviews, Path(cleaning.__file__)]
    with np.load(get_or_create_cached_file("corpus.npz", cache_key, write_corpus)) as arrays:
        texts, vocabulary = json.loads(arrays["strings"].tobytes())
        return TokenisedReviews(texts, vocabulary, arrays["tokens"], arrays["starts"])
