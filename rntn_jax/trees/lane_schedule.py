"""Divides the phrases of many minibatches into lanes, which a GPU kernel runs independently."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from rntn_jax.trees.forest import Forest
from rntn_jax.trees.schedule import sort_trees_by_batch

# A lane takes the trees that start within this many phrases. A smaller stride launches more empty
# thread blocks; a larger one queues more trees with the longest, which determines the run time.
LANE_STRIDE = 16


class LaneSchedule(NamedTuple):
    """The order in which a GPU kernel fills one minibatch's node table.

    The table has `capacity` rows for words, left to right, then `capacity` rows for phrases, in
    preorder. A lane is a range of phrases that consists of complete trees, so no lane reads a row
    that another writes. Run backwards, a lane visits each phrase after its children.

    For `(not (very good))` and `(a film)`, with a capacity of 5 and a stride of 2:

        row        0    1     2     3  4     5                  6            7         8  9
        node       not  very  good  a  film  (not (very good))  (very good)  (a film)  -  -
        children                             [0, 6]             [1, 2]       [3, 4]

    `lane_bounds` is [0, 2, 3, 3]: two lanes of one tree each, and an empty lane.

    Attributes:
        children: The rows of each phrase's left and right child. Padding holds 0.
        lane_bounds: The index of each lane's first phrase, followed by the number of phrases.
    """

    children: Int[Any, "*batches capacity 2"]
    lane_bounds: Int[Any, "*batches bounds"]

    @property
    def capacity(self) -> int:
        """The number of word rows."""
        return self.children.shape[-2]


def pack_lanes(
    forest: Forest, batch_of_tree: Int[np.ndarray, "trees"], *, n_batches: int, capacity: int
) -> tuple[LaneSchedule, Int[np.ndarray, "batches rows"]]:
    """Schedule each minibatch of `forest` as lanes.

    Args:
        forest: The trees.
        batch_of_tree: Each tree's minibatch, or -1 to exclude the tree.
        n_batches: The minimum number of minibatches. Those with no tree are all padding.
        capacity: The maximum number of words in a minibatch.

    Returns:
        The stacked schedules, and the forest's node in each row of each table (-1 for padding).

    Raises:
        ValueError: If a minibatch has more than `capacity` words.
    """
    trees = sort_trees_by_batch(batch_of_tree)
    batches, lengths = batch_of_tree[trees], forest.lengths[trees]
    word_counts = np.bincount(batches, lengths, minlength=n_batches).astype(np.int64)
    phrase_counts = word_counts - np.bincount(batches, minlength=n_batches)
    if word_counts.max() > capacity:
        raise ValueError(f"A minibatch has {word_counts.max()} words, but capacity is {capacity}.")

    tree_nodes = forest.get_node_indices(trees)
    is_word = forest.is_word[tree_nodes]
    words, phrases = tree_nodes.compress(is_word), tree_nodes.compress(~is_word)
    has_word = np.arange(capacity) < word_counts[:, None]
    has_phrase = np.arange(capacity) < phrase_counts[:, None]
    nodes = np.full((len(word_counts), 2 * capacity), -1, np.int32)
    nodes[:, :capacity][has_word] = words
    nodes[:, capacity:][has_phrase] = phrases

    node_rows = np.empty(len(forest.sizes) + 1, np.int32)  # padding writes the last entry
    node_rows[nodes] = np.arange(2 * capacity)
    children = np.zeros((len(nodes), capacity, 2), np.int32)
    for child_index, child_nodes in enumerate(forest.get_children(phrases).T):
        children[..., child_index][has_phrase] = node_rows[child_nodes]
    return LaneSchedule(children, _find_lane_bounds(lengths - 1, phrase_counts, capacity)), nodes


def _find_lane_bounds(
    tree_phrase_counts: Int[np.ndarray, "trees"],
    batch_phrase_counts: Int[np.ndarray, "batches"],
    capacity: int,
) -> Int[np.ndarray, "batches bounds"]:
    """Return the first tree boundary at or after each multiple of `LANE_STRIDE`."""
    tree_bounds = np.append(0, np.cumsum(tree_phrase_counts))
    batch_ends = np.cumsum(batch_phrase_counts)[:, None]
    batch_starts = batch_ends - batch_phrase_counts[:, None]
    multiples = np.arange(0, capacity + LANE_STRIDE, LANE_STRIDE)
    targets = np.minimum(batch_starts + multiples, batch_ends)
    return (tree_bounds[np.searchsorted(tree_bounds, targets)] - batch_starts).astype(np.int32)
