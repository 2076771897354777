"""A bounded cache for functions from words to integers."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Int

_MAX_ENTRIES, _MAX_WORD_LENGTH = 2**17, 40


class WordCache(dict[str, int]):
    """Memoises `encode_word`, and clears itself when full. It is thread-safe."""

    def __init__(self, encode_word: Callable[[str], int]) -> None:
        self._encode_word = encode_word

    def encode(self, words: Sequence[str], dtype: type = np.int32) -> Int[np.ndarray, "words"]:
        """Return the code of each of `words`, as an array of `dtype`."""
        return np.fromiter(map(self.__getitem__, words), dtype, len(words))

    def __missing__(self, word: str) -> int:
        code = self._encode_word(word)
        if len(self) >= _MAX_ENTRIES:
            self.clear()
        if len(word) <= _MAX_WORD_LENGTH:
            self[word] = code
        return code

    def __reduce__(self) -> tuple:
        """Omit the entries, so that a pickled model contains no words from its input texts."""
        return WordCache, (self._encode_word,)
