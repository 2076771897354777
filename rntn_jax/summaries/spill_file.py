"""Storage of token features on disk, so that a summary's passes hold one chunk at a time."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np
from jaxtyping import Int

from rntn_jax.summaries.token_features import TokenFeatures


class FeatureChunk(NamedTuple):
    """One record of a `FeatureSpillFile`.

    Attributes:
        features: The chunk's features, with `word_ids` from the file's `id_by_word`.
        text_offset: The index of the chunk's first text in the entire input.
        ids: Each text's id.
        group_values: Each text's cell in the grouping column.
    """

    features: TokenFeatures
    text_offset: int
    ids: list[str]
    group_values: list[str]


class FeatureSpillFile:
    """A sequence of `FeatureChunk`s. Write them all, then iterate, one pass at a time.

    Args:
        file: An empty, seekable binary file, which the caller closes.

    Attributes:
        n_texts: The number of texts written.
        id_by_word: The id of each lower-case word in the input, in order of first occurrence.
        group_value_counts: The number of texts with each group value, also in that order.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._n_chunks, self.n_texts = file, 0, 0
        self.id_by_word: dict[str, int] = {}
        self.group_value_counts = Counter[str]()

    def write_chunk(self, features: TokenFeatures, ids: list[str], group_values: list[str]) -> None:
        """Append a chunk, replacing its vocabulary with ids that are global to the file.

        Args:
            features: The chunk's features.
            ids: Each text's id.
            group_values: Each text's cell in the grouping column.
        """
        word_ids = self.assign_word_ids(features.vocabulary)[features.word_ids]
        features = features._replace(word_ids=word_ids, vocabulary=[])
        pickle.dump(FeatureChunk(features, self.n_texts, ids, group_values), self._file)
        self.group_value_counts.update(group_values)
        self.n_texts += len(ids)
        self._n_chunks += 1

    def assign_word_ids(self, words: Iterable[str]) -> Int[np.ndarray, " words"]:
        """Return the id of each of `words`, adding each new word to `id_by_word`."""
        ids = [self.id_by_word.setdefault(word, len(self.id_by_word)) for word in words]
        return np.array(ids, np.int32)

    def __iter__(self) -> Iterator[FeatureChunk]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._n_chunks))
