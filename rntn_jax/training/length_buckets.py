"""The assignment of texts to minibatches, such that array shapes are the same in every epoch."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from rntn_jax.core.fold import BatchLimits
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.schedule import compute_max_levels

NO_TEXT = -1
_MIN_GROUP_WORD_COUNT = 200  # padding to this size costs less than compiling another shape


class BatchGroup(NamedTuple):
    """Minibatches that are padded to one shape, and so use one compiled executable.

    Attributes:
        batch_indices: The minibatches.
        limits: The word and level limits of one shard of a minibatch.
        max_sentences: The maximum number of sentences in a text.
    """

    batch_indices: Int[np.ndarray, "batches"]
    limits: BatchLimits
    max_sentences: int


class Strata:
    """The texts, sorted by length into rows. A minibatch is a column: one text from each row.

    With a batch size of 3, texts of these lengths form three minibatches:

        900  9  8    this row is fixed
          7  6  5    these rows are shuffled independently in every epoch
          4  3  -

    After any shuffle, the minibatches have at most 900 + 7 + 4, 9 + 7 + 4 and 8 + 7 + 4 words.
    Padding is therefore small, and the minibatch with the outlier can be in a separate group,
    where it does not slow the others.

    Args:
        corpus: The texts.
        batch_size: The number of texts in a minibatch.
    """

    def __init__(self, corpus: Corpus, batch_size: int) -> None:
        self._corpus = corpus
        n_strata = min(batch_size, len(corpus))
        self._text_indices = np.full((n_strata, math.ceil(len(corpus) / n_strata)), NO_TEXT)
        self._text_indices.flat[: len(corpus)] = np.argsort(-corpus.n_words, kind="stable")

    def sample_batches(self, rng: np.random.Generator) -> Int[np.ndarray, "batches strata"]:
        """Return the text indices of each minibatch, shuffled by `rng` and padded with NO_TEXT."""
        return np.vstack([self._text_indices[:1], rng.permuted(self._text_indices[1:], axis=1)]).T

    def group_batches(self, level_width: int, n_shards: int) -> list[BatchGroup]:
        """Group the minibatches whose word counts are within a factor of two.

        Args:
            level_width: The maximum number of phrases in a level.
            n_shards: The number of shards in a minibatch.

        Returns:
            The groups, largest shape first, with limits that hold after any shuffle.
        """
        corpus, forest = self._corpus, self._corpus.forest
        word_bounds = self._compute_upper_bounds(corpus.n_words)
        sentence_bounds = self._compute_upper_bounds(corpus.n_sentences)
        text_heights = np.maximum.reduceat(forest.heights[forest.roots], corpus.first_tree_indices)
        height_bounds = self._compute_upper_bounds(text_heights)

        word_counts = word_bounds.sum(axis=0).clip(_MIN_GROUP_WORD_COUNT)
        size_classes = np.log2(word_counts / word_counts.min()).astype(int)
        groups = []
        for size_class in np.unique(size_classes)[::-1]:
            batches = np.flatnonzero(size_classes == size_class)
            # Strata are assigned round-robin to `n_shards` shards, so shard 0 has the most words.
            capacity = int(word_bounds[::n_shards, batches].sum(axis=0).max())
            max_height = int(height_bounds[:, batches].max())
            n_levels = compute_max_levels(max_height, capacity, level_width)
            limits = BatchLimits(capacity, level_width, n_levels)
            groups.append(BatchGroup(batches, limits, int(sentence_bounds[:, batches].max())))
        return groups

    def _compute_upper_bounds(
        self, text_values: Int[np.ndarray, "texts"]
    ) -> Int[np.ndarray, "strata batches"]:
        """Return the maximum of `text_values` at each row and column, over all shuffles."""
        bounds = np.where(self._text_indices == NO_TEXT, 0, text_values[self._text_indices])
        bounds[1:] = bounds[1:].max(axis=1, keepdims=True)
        return bounds


def assign_texts_to_shards(
    texts: Int[np.ndarray, "batches strata"], n_shards: int
) -> Int[np.ndarray, "shards slots"]:
    """Distribute each minibatch's `texts` round-robin over `n_shards` consecutive rows.

    With two shards, [[a, b, c]] gives [[a, c], [b, NO_TEXT]].
    """
    padded = np.pad(texts, ((0, 0), (0, -texts.shape[1] % n_shards)), constant_values=NO_TEXT)
    return padded.reshape(len(texts), -1, n_shards).mT.reshape(len(texts) * n_shards, -1)
