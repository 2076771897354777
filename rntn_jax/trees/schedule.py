"""Schedules the phrases of many minibatches into narrow, full levels, in one vectorised pass."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from rntn_jax.trees.forest import Forest, concatenate_ranges


class Schedule(NamedTuple):
    """The order in which one minibatch's node table is computed.

    The table has a row per node: first `capacity` rows for words, left to right, then `capacity`
    rows for phrases, level after level without gaps, then `width` padding rows. A level is at most
    `width` phrases whose children are all in earlier levels. Rows without a node are padding.

    For `(not (very good))`, with a capacity of 3 and a width of 1:

        row            0    1     2     3            4                  5  6
        node           not  very  good  (very good)  (not (very good))  -  -
        children                        [1, 2]       [0, 3]             [7, 7] ...
        parent_slots   2    0     1     3            8                  8  8

    Phrase 0 is row 3, so `level_starts` is [0, 1]. "not" is the left child of phrase 1, so its
    slot is 2 × 1 + 0.

    Attributes:
        children: The rows of each phrase's left and right child. Out of bounds for padding.
        parent_slots: Each row's index in the flattened `children`. Out of bounds for roots and
            padding.
        level_starts: The index of each level's first phrase. Unused levels start at the first
            padding row.
        n_levels: The number of levels in use.
    """

    children: Int[Any, "*batches capacity+width 2"]
    parent_slots: Int[Any, "*batches rows"]
    level_starts: Int[Any, "*batches levels"]
    n_levels: Int[Any, "*batches"]

    @property
    def capacity(self) -> int:
        """The number of word rows."""
        return self.parent_slots.shape[-1] - self.children.shape[-2]

    @property
    def width(self) -> int:
        """The maximum number of phrases in a level."""
        return self.children.shape[-2] - self.capacity


class Packing(NamedTuple):
    """The minibatches of a forest.

    Attributes:
        schedule: Their schedules, stacked along the first axis.
        nodes: The forest's node index for each row of each node table, or -1 for padding.
    """

    schedule: Schedule
    nodes: Int[np.ndarray, "batches rows"]


def pack(
    forest: Forest,
    batch_of_tree: Int[np.ndarray, "trees"] | None = None,
    *,
    width: int = 32,
    n_batches: int = 1,
    capacity: int | None = None,
    max_levels: int | None = None,
) -> Packing:
    """Schedule each minibatch of a forest.

    Args:
        forest: The trees.
        batch_of_tree: The minibatch index of each tree, or -1 to exclude it. By default all trees
            are in minibatch 0.
        width: The maximum number of phrases in a level.
        n_batches: The minimum number of minibatches. One without trees contains only padding.
        capacity: The number of word rows in a minibatch. Defaults to the largest word count.
        max_levels: The number of levels in a schedule. Defaults to the largest level count.

    Returns:
        The stacked schedules, and the node index in each row.

    Raises:
        ValueError: If a minibatch has more than `capacity` words or `max_levels` levels.
    """
    if batch_of_tree is None:
        batch_of_tree = np.zeros(len(forest), np.int64)
    trees = sort_trees_by_batch(batch_of_tree)
    batch_indices, lengths = batch_of_tree[trees].astype(np.int64), forest.lengths[trees]
    n_words = np.bincount(batch_indices, lengths, minlength=n_batches).astype(np.int64)
    n_batches, roots = len(n_words), forest.roots[trees]
    capacity = _resolve_limit("capacity", capacity, int(n_words.max()))
    n_rows = 2 * capacity + width

    phrases, level_sizes = _fill_levels(forest, roots, batch_indices, n_batches, width)
    n_levels = np.count_nonzero(level_sizes, axis=1)
    max_levels = _resolve_limit("max_levels", max_levels, int(n_levels.max()))
    top_down_starts, level_starts = _compute_level_starts(level_sizes, max_levels)

    # These row indices refer to the concatenation of all the minibatches' node tables.
    row_offsets = np.arange(n_batches) * n_rows
    tree_nodes = forest.get_node_indices(trees)
    words = tree_nodes[forest.is_word[tree_nodes]]
    word_rows = concatenate_ranges(row_offsets, n_words)
    level_rows = row_offsets[:, None] + capacity + top_down_starts
    phrase_rows = concatenate_ranges(level_rows.T.ravel(), level_sizes.T.ravel())
    nodes = np.full(n_batches * n_rows, -1, np.int32)
    nodes[word_rows], nodes[phrase_rows] = words, phrases
    node_to_row = np.empty(len(forest.sizes), np.int32)
    node_to_row[words], node_to_row[phrases] = word_rows, phrase_rows

    child_rows = node_to_row[forest.get_children(phrases)]
    children, parent_slots = _link_rows(phrase_rows, child_rows, n_batches, capacity, width)
    schedule = Schedule(children, parent_slots, level_starts, n_levels.astype(np.int32))
    return Packing(schedule, nodes.reshape(n_batches, n_rows))


def sort_trees_by_batch(batch_of_tree: Int[np.ndarray, "trees"]) -> Int[np.ndarray, "selected"]:
    """Return the tree indices in the order in which `pack` lays out their words.

    A `batch_of_tree` of [1, -1, 0, 1] gives [2, 0, 3].
    """
    trees = np.flatnonzero(batch_of_tree >= 0)
    return trees[np.argsort(batch_of_tree[trees], kind="stable")]


def compute_max_levels(height: int, n_words: int, width: int) -> int:
    """Return an upper bound on the level count of a minibatch from `pack`.

    Every level either is full or reduces the maximum remaining height by one.

    Args:
        height: The maximum tree height in the minibatch.
        n_words: Its word count.
        width: The maximum number of phrases in a level.
    """
    return max(height + (n_words - height) // width, 1)


def _resolve_limit(name: str, limit: int | None, required: int) -> int:
    if limit is not None and limit < required:
        raise ValueError(f"`{name}` is {limit}, but a minibatch requires {required}.")
    return max(required, 1) if limit is None else limit


def _compute_level_starts(
    level_sizes: Int[np.ndarray, "batches depths"], max_levels: int
) -> tuple[Int[np.ndarray, "batches depths"], Int[np.ndarray, "batches levels"]]:
    """Return the index of each level's first phrase, in top-down and in bottom-up order.

    Levels are filled top-down and executed bottom-up. The sizes [1, 2, 3] therefore start at
    [5, 3, 0], and with `max_levels=4` the execution order is [0, 3, 5, 6].
    """
    n_phrases = level_sizes.sum(axis=1, keepdims=True)
    top_down_starts = n_phrases - np.cumsum(level_sizes, axis=1)
    bottom_up_starts = np.repeat(n_phrases, max_levels, axis=1).astype(np.int32)
    batches, depths = np.nonzero(level_sizes)
    n_levels = np.count_nonzero(level_sizes, axis=1)
    bottom_up_starts[batches, n_levels[batches] - 1 - depths] = top_down_starts[batches, depths]
    return top_down_starts, bottom_up_starts


def _link_rows(
    phrase_rows: Int[np.ndarray, "phrases"],
    child_rows: Int[np.ndarray, "phrases 2"],
    n_batches: int,
    capacity: int,
    width: int,
) -> tuple[Int[np.ndarray, "batches phrase_rows 2"], Int[np.ndarray, "batches rows"]]:
    """Return `children` and `parent_slots`, from row indices into the concatenated node tables."""
    n_rows, n_slots = 2 * capacity + width, 2 * (capacity + width)
    batch_indices, local_rows = np.divmod(phrase_rows, n_rows)
    children = np.full(n_batches * n_slots, n_rows, np.int32)
    parent_slots = np.full(n_batches * n_rows, n_slots, np.int32)
    for child_index, rows in enumerate(child_rows.T):
        slots = 2 * (local_rows - capacity) + child_index
        children[batch_indices * n_slots + slots] = rows - batch_indices * n_rows
        parent_slots[rows] = slots
    return children.reshape(n_batches, -1, 2), parent_slots.reshape(n_batches, n_rows)


def _fill_levels(
    forest: Forest,
    roots: Int[np.ndarray, "trees"],
    batch_indices: Int[np.ndarray, "trees"],
    n_batches: int,
    width: int,
) -> tuple[Int[np.ndarray, "phrases"], Int[np.ndarray, "batches levels"]]:
    """Return the phrases, ordered by level and then by minibatch, and the size of each level.

    This is Hu's algorithm, run top-down: a phrase is ready once its parent is scheduled, and each
    level takes the ready phrases of greatest height. No order has fewer levels. One integer key
    packs a phrase's minibatch, height and index, so that a single sort ranks all the minibatches.
    If the forest has under 16 nodes and a maximum height of 3, node 9 of minibatch 1, of height 2,
    has the bits 1 01 1001: the minibatch, then 3 − 2, then the node.
    """
    node_bit_count = len(forest.sizes).bit_length()
    max_height = int(forest.heights.max(initial=0))
    batch_shift = node_bit_count + max_height.bit_length()
    node_mask, batch_mask = (1 << node_bit_count) - 1, -1 << batch_shift
    batch_boundaries = np.arange(n_batches + 1) << batch_shift

    def pack_keys(batch_bits: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        heights = forest.heights[nodes].astype(np.int64)
        height_bits = (max_height - heights) << node_bit_count
        return (batch_bits | height_bits | nodes)[heights > 0]  # words are not scheduled

    ready_keys = pack_keys(batch_indices << batch_shift, roots)
    phrases, level_sizes = [np.zeros(0, np.int64)], []
    while len(ready_keys):
        ready_keys.sort()
        batch_starts = np.searchsorted(ready_keys, batch_boundaries)
        level_sizes.append(np.minimum(np.diff(batch_starts), width))
        selected_indices = concatenate_ranges(batch_starts[:-1], level_sizes[-1])
        level_keys = ready_keys[selected_indices]
        phrases.append(level_keys & node_mask)
        children = forest.get_children(phrases[-1]).ravel()
        child_keys = pack_keys(np.repeat(level_keys & batch_mask, 2), children)
        ready_keys = np.concatenate([np.delete(ready_keys, selected_indices), child_keys])
    return np.concatenate(phrases), np.array(level_sizes, np.int64).reshape(-1, n_batches).T
