"""Pretrained word vectors, quantised to int8."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rntn_jax.core.network import VectorTable
from rntn_jax.text.spelling_correction import generate_spelling_candidates
from rntn_jax.trees.vocabulary import UNKNOWN, Vocabulary
from rntn_jax.trees.word_cache import WordCache

# AdaGrad moves each entry of the projection by about the learning rate, so larger norms
# saturate tanh.
_TARGET_NORM = 4.0
# An unknown word is as likely to be a valid word as to be a typo of any word rarer than this.
_MAX_CORRECTION_RANK = 20_000


class WordVectors(NamedTuple):
    """Pretrained word vectors. Build them with `quantise` or `read_word_vectors`.

    Attributes:
        vocabulary: The mapping from words to rows of `table`.
        table: The int8 codes and each row's scale. Row 0, the unknown word's, is zero.
    """

    vocabulary: Vocabulary
    table: VectorTable

    @classmethod
    def quantise(
        cls, words: Sequence[str], vectors: Float[np.ndarray, "words pretrained_dim"]
    ) -> "WordVectors":
        """Rescale vectors to a root-mean-square norm of 4, and quantise each row to int8.

        Args:
            words: The vocabulary, most frequent first.
            vectors: One row for each of `words`.

        Returns:
            The quantised vectors.
        """
        max_abs = np.maximum(vectors.max(axis=1), -vectors.min(axis=1)).clip(1e-30)
        codes = np.zeros((1 + len(words), vectors.shape[1]), np.int8)
        np.rint(vectors * (127 / max_abs[:, None]), out=codes[1:], casting="unsafe")
        norm_ratio = max(np.linalg.norm(vectors) / np.sqrt(len(vectors)), 1e-30) / _TARGET_NORM
        scales = np.append(0, max_abs / (127 * norm_ratio)).astype(np.float32)
        return cls(Vocabulary(tuple(words)), VectorTable(codes, scales))

    def find_row(self, word: str) -> int:
        """Return the row of `word`, or of a frequent word that it misspells, or else `UNKNOWN`."""
        if row := self.vocabulary.find_row(word):
            return row
        corrected_row = self.vocabulary.find_lowest_row(generate_spelling_candidates(word))
        return corrected_row if corrected_row <= _MAX_CORRECTION_RANK else UNKNOWN

    def encode(self, words: Sequence[str]) -> Int[np.ndarray, "words"]:
        """Return `find_row` for each of `words`."""
        return WordCache(self.find_row).encode(words)

    @property
    def dim(self) -> int:
        """The size of a vector."""
        return self.table.codes.shape[1]
