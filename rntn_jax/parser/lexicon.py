"""The parser's input features for a word: its ID, its suffix and its shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Int

from rntn_jax.trees.vocabulary import UNKNOWN
from rntn_jax.trees.word_cache import WordCache

WORD, SUFFIX, SHAPE = range(3)  # the columns of an array of features
N_SHAPES = 16


def get_suffix(word: str) -> str:
    """Return the last three characters of `word`, in lower case."""
    return word[-3:].lower()


def _compute_shape_id(word: str) -> int:
    is_compound = "-" in word[1:-1]
    return word[:1].isupper() + 2 * word.isupper() + 4 * word[:1].isdigit() + 8 * is_compound


@dataclass(frozen=True)
class Lexicon:
    """The parser's vocabulary. IDs start at 1, as 0 is `UNKNOWN`.

    Attributes:
        words: The known words in lower case, most frequent first.
        suffixes: The known suffixes in lower case.
    """

    words: Sequence[str]
    suffixes: Sequence[str]

    def encode_words(self, words: Sequence[str]) -> Int[np.ndarray, "words 3"]:
        """Return the word ID, suffix ID and shape ID of each of `words`."""
        id_counts = 1 + len(self.words), 1 + len(self.suffixes), N_SHAPES
        columns = np.unravel_index(self._feature_cache.encode(words, np.int64), id_counts)
        return np.stack(columns, axis=1).astype(np.int32)

    def get_rank(self, word: str) -> int | None:
        """Return the 1-based frequency rank of the lower-case `word`, or None if it is unknown."""
        return self._word_ids.get(word)

    def _pack_features(self, word: str) -> int:
        """Pack the three IDs of `word` into one integer, so that it takes one cache lookup."""
        word_id = self._word_ids.get(word.lower(), UNKNOWN)
        suffix_id = self._suffix_ids.get(get_suffix(word), UNKNOWN)
        return (word_id * (1 + len(self.suffixes)) + suffix_id) * N_SHAPES + _compute_shape_id(word)

    @cached_property
    def _feature_cache(self) -> WordCache:
        return WordCache(self._pack_features)

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words, start=1)}

    @cached_property
    def _suffix_ids(self) -> dict[str, int]:
        return {suffix: index for index, suffix in enumerate(self.suffixes, start=1)}
