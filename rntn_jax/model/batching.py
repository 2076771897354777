"""Converts a forest to the `TreeBatch` arrays that the network reads."""

from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from rntn_jax.core.fold import BatchLimits, Fold
from rntn_jax.core.network import TreeBatch
from rntn_jax.runtime.backends import Backend
from rntn_jax.trees.forest import Forest, concatenate_ranges
from rntn_jax.trees.schedule import sort_trees_by_batch

_MAX_TREES_PER_STACK = 20_000  # bounds the memory use of scheduling
_MIN_LEVEL_COUNT = 64  # of a static loop, so that nearly all batches have one shape
# Few trees above this height fit in a batch, so wide levels would be mostly padding.
_DEEP_TREE_HEIGHT, _DEEP_TREE_LEVEL_WIDTH = 256, 8


class WordIds(NamedTuple):
    """The embedding indices of each word of a forest.

    Attributes:
        trainable: The indices into the trainable vectors, `Params.words`.
        pretrained: The indices into the `VectorTable`.
    """

    trainable: Int[np.ndarray, "words"]
    pretrained: Int[np.ndarray, "words"]


def build_batches(
    fold: Fold,
    forest: Forest,
    word_ids: WordIds,
    batch_of_tree: Int[np.ndarray, "trees"],
    limits: BatchLimits,
    n_batches: int = 1,
) -> TreeBatch:
    """Schedule trees, and gather the embedding indices of their words.

    Args:
        fold: The fold that will traverse the batches.
        forest: The trees.
        word_ids: The embedding indices of `forest.words`.
        batch_of_tree: The batch index of each tree, or -1 to exclude it.
        limits: The sizes to which each schedule is padded.
        n_batches: The minimum number of batches.

    Returns:
        The batches, stacked along the first axis.

    Raises:
        ValueError: If a batch exceeds `limits`.
    """
    schedule, nodes = fold.pack_trees(forest, batch_of_tree, n_batches, limits)
    trees = sort_trees_by_batch(batch_of_tree)
    word_indices = concatenate_ranges(forest.first_word_indices[trees], forest.lengths[trees])
    is_word = nodes[:, : schedule.capacity] >= 0
    trainable_ids, pretrained_ids = np.zeros((2, *is_word.shape), np.int32)
    trainable_ids[is_word], pretrained_ids[is_word] = (ids[word_indices] for ids in word_ids)
    return TreeBatch(schedule, trainable_ids, pretrained_ids, nodes)


def iter_prediction_batches(
    fold: Fold,
    forest: Forest,
    word_ids: WordIds,
    backend: Backend,
    tree_indices: Int[np.ndarray, "selected"] | None = None,
) -> Iterator[TreeBatch]:
    """Batch trees for prediction, with few distinct shapes to compile.

    The capacity and level width of a tree's batch depend only on that tree's length and height.

    Args:
        fold: The fold that will traverse the batches.
        forest: The trees.
        word_ids: The embedding indices of `forest.words`.
        backend: The source of the level width and of the smallest capacity.
        tree_indices: The trees to include. Defaults to all.

    Yields:
        One batch at a time, without a batch axis.
    """
    tree_indices = np.arange(len(forest)) if tree_indices is None else tree_indices
    for bucket, limits in _iter_shape_buckets(forest, tree_indices, backend):
        for start in range(0, len(bucket), _MAX_TREES_PER_STACK):
            trees = bucket[start : start + _MAX_TREES_PER_STACK]
            batch_of_tree = np.full(len(forest), -1)
            batch_of_tree[trees] = _assign_batches(forest.lengths[trees].tolist(), limits.capacity)
            stack = build_batches(fold, forest, word_ids, batch_of_tree, limits)
            for batch_index in range(len(stack.nodes)):
                batch = jax.tree.map(itemgetter(batch_index), stack)
                schedule = fold.trim_schedule(batch.schedule, _MIN_LEVEL_COUNT)
                yield batch._replace(schedule=schedule)


def _iter_shape_buckets(
    forest: Forest, tree_indices: Int[np.ndarray, "selected"], backend: Backend
) -> Iterator[tuple[np.ndarray, BatchLimits]]:
    """Yield the tree indices for each level width and capacity. Capacities grow by factors of 4."""
    is_deep = forest.heights[forest.roots[tree_indices]] > _DEEP_TREE_HEIGHT
    for mask, width in (~is_deep, backend.level_width), (is_deep, _DEEP_TREE_LEVEL_WIDTH):
        remaining_trees, capacity = tree_indices[mask], backend.prediction_capacity
        while len(remaining_trees):
            is_in_bucket = forest.lengths[remaining_trees] <= capacity
            yield remaining_trees[is_in_bucket], BatchLimits(capacity, width, max_levels=capacity)
            remaining_trees, capacity = remaining_trees[~is_in_bucket], 4 * capacity


def _assign_batches(lengths: list[int], capacity: int) -> list[int]:
    """Return the batch index of each length, by next-fit bin packing."""
    batch_indices, batch_index, word_count = [], 0, 0
    for length in lengths:
        if word_count + length > capacity:
            batch_index, word_count = batch_index + 1, 0
        batch_indices.append(batch_index)
        word_count += length
    return batch_indices
