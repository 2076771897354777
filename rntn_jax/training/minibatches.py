"""Converts a corpus to minibatches, in chunks of bounded size."""

import math
from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Int

from rntn_jax.core.step import Minibatch
from rntn_jax.model.batching import WordIds, build_batches
from rntn_jax.model.ensemble import Model
from rntn_jax.runtime.backends import Backend
from rntn_jax.training.config import TrainingSettings
from rntn_jax.training.length_buckets import NO_TEXT, BatchGroup, Strata, assign_texts_to_shards
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import concatenate_ranges
from rntn_jax.trees.vocabulary import UNKNOWN

MAX_CHUNK_BYTES = 12 * 2**20  # an epoch of the treebank fits in one chunk
_INDEX_BYTES_PER_ROW = 20
_MIN_LEVEL_COUNT = 8  # of a static loop
_WORD_DROPOUT_BLOCK_SIZE = 2**18

# Stacks of minibatches, with the axes [minibatch, shard, ...]. Each stack is one compiled loop.
Chunk = list[Minibatch]
# A group's index, and consecutive indices into an epoch's permutation of that group's minibatches.
_StackIndices = tuple[int, Int[np.ndarray, "_"]]


class MinibatchPlan:
    """The division of a corpus into chunks, whose number and shapes are the same in every epoch.

    Args:
        model: The source of the vocabulary and of the fold.
        corpus: The training data.
        settings: The source of `batch_size`, `word_dropout` and `seed`.
        backend: The platform's settings.
        n_shards: The number of shards in a minibatch.

    Attributes:
        chunks_per_epoch: The number of chunks in an epoch.
        batches_per_epoch: The number of minibatches in an epoch.
        stack_sizes: The minibatch count of each stack of each chunk, which affects the order in
            which minibatches are trained.
    """

    def __init__(
        self,
        model: Model,
        corpus: Corpus,
        settings: TrainingSettings,
        backend: Backend,
        n_shards: int = 1,
    ) -> None:
        self._corpus, self._seed, self._n_shards = corpus, settings.seed, n_shards
        self._fold, self._vocabulary_size = model.select_fold(backend), len(model.vocabulary)
        self._word_ids = model.encode_words(corpus.forest)
        word_counts, alpha = np.bincount(self._word_ids.trainable).clip(1), settings.word_dropout
        self._word_dropout_rates = (alpha / (alpha + word_counts)).astype(np.float32)
        node_targets = corpus.effective_node_targets
        self._node_targets = node_targets if node_targets.has_target.any() else None

        width = backend.compute_level_width(corpus.n_words.mean() * settings.batch_size / n_shards)
        self._strata = Strata(corpus, settings.batch_size)
        self._groups = self._strata.group_batches(width, n_shards)
        self._chunks = self._plan_chunks()
        self.stack_sizes = [[len(indices) for _, indices in chunk] for chunk in self._chunks]
        self.chunks_per_epoch = len(self._chunks)
        self.batches_per_epoch = sum(map(sum, self.stack_sizes))

    def iter_epoch_chunks(self, epoch: int, first_chunk_index: int = 0) -> Iterator[Chunk]:
        """Build the chunks of one epoch.

        Args:
            epoch: The 0-based epoch. With the seed, it determines the shuffle and word dropout.
            first_chunk_index: The number of chunks to skip, when a run resumes.

        Yields:
            Each chunk, as host arrays.
        """
        rng = np.random.default_rng([self._seed, epoch])
        texts = self._strata.sample_batches(rng)
        word_ids = self._apply_word_dropout(rng)
        permutations = [rng.permutation(group.batch_indices) for group in self._groups]

        def build_stack(group_index: int, indices: Int[np.ndarray, "batches"]) -> Minibatch:
            # The order within a stack is arbitrary, because each member shuffles it again.
            stack_texts = texts[np.sort(permutations[group_index][indices])]
            return self._stack_minibatches(stack_texts, self._groups[group_index], word_ids)

        for chunk in self._chunks[first_chunk_index:]:
            yield [build_stack(*stack_indices) for stack_indices in chunk]

    def _apply_word_dropout(self, rng: np.random.Generator) -> WordIds:
        trainable_ids = self._word_ids.trainable.copy()
        for start in range(0, len(trainable_ids), _WORD_DROPOUT_BLOCK_SIZE):
            block = trainable_ids[start : start + _WORD_DROPOUT_BLOCK_SIZE]
            block[rng.random(len(block), np.float32) < self._word_dropout_rates[block]] = UNKNOWN
        return self._word_ids._replace(trainable=trainable_ids)

    def _plan_chunks(self) -> list[list[_StackIndices]]:
        """Split the groups into stacks, and pack the stacks into chunks of `MAX_CHUNK_BYTES`."""
        target_bytes = self._node_targets.values[0].nbytes if self._node_targets else 0
        chunks: list[list[_StackIndices]] = []
        free_bytes = 0
        for group_index, (batch_indices, limits, _) in enumerate(self._groups):
            n_rows = self._n_shards * (2 * limits.capacity + limits.width)
            batch_bytes = n_rows * (_INDEX_BYTES_PER_ROW + target_bytes)
            n_stacks = math.ceil(len(batch_indices) / max(MAX_CHUNK_BYTES // batch_bytes, 1))
            for indices in np.array_split(np.arange(len(batch_indices)), n_stacks):
                if len(indices) * batch_bytes > free_bytes:
                    chunks.append([])
                    free_bytes = MAX_CHUNK_BYTES
                chunks[-1].append((group_index, indices))
                free_bytes -= len(indices) * batch_bytes
        return chunks

    def _stack_minibatches(
        self, texts: Int[np.ndarray, "batches strata"], group: BatchGroup, word_ids: WordIds
    ) -> Minibatch:
        """Build one stack. Each shard of each minibatch is scheduled separately."""
        corpus, n_batches, n_shards = self._corpus, len(texts), self._n_shards
        shards = assign_texts_to_shards(texts, n_shards)
        text_to_shard = np.full(len(corpus), -1)
        shard_indices, slots = np.nonzero(shards != NO_TEXT)
        text_to_shard[shards[shard_indices, slots]] = shard_indices
        tree_to_shard = np.repeat(text_to_shard, corpus.n_sentences)
        trees = build_batches(
            self._fold, corpus.forest, word_ids, tree_to_shard, group.limits, len(shards)
        )
        schedule = self._fold.trim_schedule(trees.schedule, _MIN_LEVEL_COUNT)
        # The shards of a minibatch index one list of words, so that their gradients can be summed.
        batch_word_ids = trees.word_ids.reshape(n_batches, -1)
        unique_ids, inverse = _find_unique_per_row(batch_word_ids, self._vocabulary_size)
        stack = Minibatch(
            trees._replace(schedule=schedule, word_ids=inverse.reshape(len(shards), -1)),
            np.repeat(unique_ids, n_shards, axis=0),
            self._node_targets and self._node_targets.take(trees.nodes),
        )
        if corpus.text_targets is not None:
            roots = _find_root_rows(corpus, shards, trees.nodes, group.max_sentences)
            stack = stack._replace(text_targets=corpus.text_targets.take(shards), text_roots=roots)
        return jax.tree.map(lambda leaf: leaf.reshape(n_batches, n_shards, *leaf.shape[1:]), stack)


def _find_root_rows(
    corpus: Corpus,
    texts: Int[np.ndarray, "shards slots"],
    nodes: Int[np.ndarray, "shards rows"],
    max_sentences: int,
) -> Int[np.ndarray, "shards slots sentences"]:
    """Return the row of each sentence's root. Texts of 2 and 1 sentences give [[r, r], [r, -1]]."""
    node_to_row = np.empty(len(corpus.forest.sizes) + 1, np.int32)  # the last entry is for padding
    node_to_row[nodes] = np.arange(nodes.shape[1])
    sentence_counts = np.where(texts == NO_TEXT, 0, corpus.n_sentences[texts])
    trees = concatenate_ranges(corpus.first_tree_indices[texts].ravel(), sentence_counts.ravel())
    sentence_mask = np.arange(max_sentences) < sentence_counts[..., None]
    rows = np.full(sentence_mask.shape, -1, np.int32)
    rows[sentence_mask] = node_to_row[corpus.forest.roots[trees]]
    return rows


def _find_unique_per_row(
    ids: Int[np.ndarray, "rows columns"], fill_value: int
) -> tuple[Int[np.ndarray, "rows columns"], Int[np.ndarray, "rows columns"]]:
    """Return `np.unique(row, return_inverse=True)` for every row of `ids`, vectorised.

    [7, 3, 7] sorts to [3, 7, 7], whose dense ranks are [0, 1, 1]. That gives the unique values
    [3, 7, fill_value], and the inverse indices [1, 0, 1].
    """
    order = np.argsort(ids, axis=1)
    sorted_ids = np.take_along_axis(ids, order, axis=1)
    ranks = (np.diff(sorted_ids, axis=1, prepend=sorted_ids[:, :1]) > 0).cumsum(axis=1)
    unique_ids, inverse = np.full_like(ids, fill_value), np.empty_like(ids)
    np.put_along_axis(unique_ids, ranks, sorted_ids, axis=1)
    np.put_along_axis(inverse, order, ranks, axis=1)
    return unique_ids, inverse
