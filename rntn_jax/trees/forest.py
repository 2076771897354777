"""Binary trees, stored in flat arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

import numpy as np
from jaxtyping import Bool, Int

UNLABELLED = -1

TreeIndices = int | slice | Int[np.ndarray, "selected"]


@dataclass(frozen=True, eq=False)
class Forest:
    """Concatenated binary trees, with each tree's nodes in preorder.

    A node is a word or a phrase. Preorder and the number of words under each node fix the shape,
    so no pointers are stored: a phrase's left child is the next node, and its right child follows
    the left child's `2 * size - 1` nodes. `(3 (2 a) (4 (3 fine) (2 film)))` has
    sizes [3, 1, 2, 1, 1] and labels [3, 2, 4, 3, 2].

    `len(forest)` is the number of trees, and indexing selects trees as it would in a NumPy array.

    Attributes:
        words: All the trees' words, left to right, with Penn Treebank escaping.
        sizes: The number of words under each node. 1 marks a word.
        labels: Each node's class index, or `UNLABELLED` (-1).
    """

    words: Sequence[str]
    sizes: Int[np.ndarray, "nodes"]
    labels: Int[np.ndarray, "nodes"]

    @classmethod
    def from_sizes(cls, words: Sequence[str], sizes: Int[np.ndarray, "nodes"]) -> "Forest":
        """Build an unlabelled forest from its `words` and its nodes' `sizes` in preorder."""
        return cls(words, sizes, np.full(len(sizes), UNLABELLED, np.int32))

    @classmethod
    def concatenate(cls, forests: Iterable["Forest"]) -> "Forest":
        """Join the trees of `forests`, in order, into one forest."""
        parts = list(forests) or [cls.from_sizes([], np.zeros(0, np.int32))]
        return cls(
            list(chain.from_iterable(part.words for part in parts)),
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.labels for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.roots)

    def __getitem__(self, trees: TreeIndices) -> "Forest":
        """Return the trees at the indices `trees`, as a forest."""
        starts, lengths = np.atleast_1d(self.first_word_indices[trees], self.lengths[trees])
        words: list[str] = []
        for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
            words += self.words[start : start + length]
        nodes = self.get_node_indices(trees)
        return Forest(words, self.sizes[nodes], self.labels[nodes])

    def get_node_indices(self, trees: TreeIndices) -> Int[np.ndarray, "nodes"]:
        """Return the indices of all the nodes of `trees`, tree by tree."""
        roots, lengths = np.atleast_1d(self.roots[trees], self.lengths[trees])
        return concatenate_ranges(roots, 2 * lengths - 1)

    def to_sentences(self) -> list[list[str]]:
        """Return each tree's words."""
        words = iter(self.words)
        return [list(islice(words, length)) for length in self.lengths.tolist()]

    @cached_property
    def is_word(self) -> Bool[np.ndarray, "nodes"]:
        """Whether each node is a leaf."""
        return self.sizes == 1

    @cached_property
    def roots(self) -> Int[np.ndarray, "trees"]:
        """The node index of each tree's root."""
        # In preorder, a tree's count of words first exceeds its count of phrases at its last node.
        balance = np.cumsum(np.where(self.is_word, np.int8(1), np.int8(-1)), dtype=np.int32)
        n_completed_trees = np.maximum.accumulate(balance, out=balance)
        counts = np.arange(1, 1 + n_completed_trees.max(initial=0), dtype=np.int32)
        ends = 1 + np.searchsorted(n_completed_trees, counts)
        return np.append(0, ends)[:-1]

    @cached_property
    def lengths(self) -> Int[np.ndarray, "trees"]:
        """The number of words in each tree."""
        return self.sizes[self.roots]

    @cached_property
    def first_word_indices(self) -> Int[np.ndarray, "trees"]:
        """The index in `words` of each tree's first word."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def starts(self) -> Int[np.ndarray, "nodes"]:
        """The index in `words` of each node's first word."""
        return np.cumsum(self.is_word, dtype=np.int32) - self.is_word

    @cached_property
    def children(self) -> Int[np.ndarray, "nodes 2"]:
        """Each phrase's left and right child; -1 for words."""
        children = np.full((len(self.sizes), 2), -1, np.int32)
        children[~self.is_word] = self.get_children(np.flatnonzero(~self.is_word))
        return children

    @cached_property
    def parents(self) -> Int[np.ndarray, "nodes"]:
        """Each node's parent; -1 for roots."""
        phrases, parents = np.flatnonzero(~self.is_word), np.full(len(self.sizes), -1)
        parents[self.get_children(phrases)] = phrases[:, None]
        return parents

    @cached_property
    def split_nodes(self) -> Int[np.ndarray, "words"]:
        """The phrase whose right child starts at each word; -1 for a tree's first word."""
        phrases, split_nodes = np.flatnonzero(~self.is_word), np.full(len(self.words), -1)
        split_nodes[self.starts[self.get_children(phrases)[:, 1]]] = phrases
        return split_nodes

    def get_children(self, phrases: Int[np.ndarray, "n"]) -> Int[np.ndarray, "n 2"]:
        """Return the left and right child of each of `phrases`, without building `children`."""
        left = phrases + 1
        return np.stack([left, phrases + 2 * self.sizes[left]], axis=1)

    @cached_property
    def heights(self) -> Int[np.ndarray, "nodes"]:
        """The number of edges from each node down to its deepest word."""
        levels, nodes = [], self.roots
        while len(phrases := nodes[~self.is_word[nodes]]):
            levels.append(phrases.astype(np.int32))
            nodes = self.get_children(phrases).ravel()
        heights = np.zeros(len(self.sizes), np.int16 if len(levels) < 2**14 else np.int32)
        for phrases in reversed(levels):
            left, right = self.get_children(phrases).T
            heights[phrases] = 1 + np.maximum(heights[left], heights[right])
        return heights


def concatenate_ranges(
    starts: Int[np.ndarray, "n"], counts: Int[np.ndarray, "n"]
) -> Int[np.ndarray, "total"]:
    """Concatenate ranges: `starts` [7, 2] and `counts` [2, 1] give [7, 8, 2]."""
    offsets = np.cumsum(counts) - counts
    indices = np.arange(counts.sum())
    indices += np.repeat(starts - offsets, counts)
    return indices
