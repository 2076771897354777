"""The mapping from words to rows of an embedding table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Int

from rntn_jax.trees.word_cache import WordCache

UNKNOWN = 0
_NEGATING_PREFIXES = {"non", "un", "anti", "pseudo"}
_NEGATING_WORDS = {"not", "no", "never", "nothing", "less", "far", "hardly", "barely"}
_NEGATING_MODIFIERS = _NEGATING_PREFIXES | _NEGATING_WORDS


@dataclass(frozen=True)
class Vocabulary:
    """A mapping from words to rows. Row 0, `UNKNOWN`, is for every out-of-vocabulary word.

    Attributes:
        words: The known words. `words[i]` has row i + 1.
    """

    words: Sequence[str] = ()

    def __len__(self) -> int:
        return 1 + len(self.words)

    def extend(self, words: Iterable[str], *, lowercase: bool, min_count: int = 1) -> "Vocabulary":
        """Append new words, most frequent first.

        Args:
            words: The tokens of a corpus, with repeats.
            lowercase: Whether to lowercase them before counting.
            min_count: The minimum number of occurrences for a word to be added.

        Returns:
            A new vocabulary, in which existing words keep their rows.
        """
        counts = Counter(map(str.lower, words) if lowercase else words)
        frequent_words = (word for word, count in counts.most_common() if count >= min_count)
        new_words = (word for word in frequent_words if word not in self._rows)
        return Vocabulary((*self.words, *new_words))

    def find_row(self, word: str) -> int:
        """Look up `word` verbatim, then in lower case, then by the head of a compound."""
        get_row = self._rows.get
        return get_row(word) or get_row(lower := word.lower()) or get_row(_get_head(lower), UNKNOWN)

    def encode(self, words: Sequence[str]) -> Int[np.ndarray, "words"]:
        """Return `find_row` for each of `words`."""
        return self._cache.encode(words) if self.words else np.full(len(words), UNKNOWN, np.int32)

    def find_lowest_row(self, words: Iterable[str]) -> int:
        """Return the lowest row of any of `words`, matched verbatim, or else `UNKNOWN`."""
        return min(filter(None, map(self._rows.get, words)), default=UNKNOWN)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(self.words, range(1, len(self)), strict=True))

    @cached_property
    def _cache(self) -> WordCache:
        return WordCache(self.find_row)


def _get_head(word: str) -> str:
    """Return "made" for "well-made", but a negated compound such as "un-funny" unchanged."""
    if "-" not in word:
        return word
    *modifiers, head = word.split("-")
    return head if _NEGATING_MODIFIERS.isdisjoint(modifiers) else word
