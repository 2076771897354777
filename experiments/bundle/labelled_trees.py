"""Trees with a class distribution on each node, from the teacher, the treebank or augmentation."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from experiments.bundle.source_datasets import POLARITY_CLASS_MASK
from rntn_jax.labels.label_set import FIVE_CLASSES
from rntn_jax.trees.forest import Forest

TERMINAL_PUNCTUATION = (".", "!", "?")


class LabelledTrees(NamedTuple):
    """A forest with soft labels.

    Attributes:
        forest: The trees.
        probabilities: Each node's distribution over the five classes, or zeros if it has no label.
    """

    forest: Forest
    probabilities: Float[np.ndarray, "nodes classes"]

    @classmethod
    def from_gold_trees(cls, forest: Forest) -> "LabelledTrees":
        """One-hot encode the labels of `forest`."""
        one_hot_labels = forest.labels[:, None] == np.arange(len(FIVE_CLASSES))
        return cls(forest, one_hot_labels.astype(np.float16))

    @classmethod
    def concatenate(cls, subsets: Iterable["LabelledTrees"]) -> "LabelledTrees":
        """Concatenate `subsets` in order, with float16 probabilities."""
        forests, probabilities = zip(*subsets, strict=True)
        return cls(Forest.concatenate(forests), np.concatenate(probabilities, dtype=np.float16))

    def take(self, indices: int | slice | Int[np.ndarray, " selected_trees"]) -> "LabelledTrees":
        """Return the trees at `indices`, with their labels."""
        return LabelledTrees(
            self.forest[indices], self.probabilities[self.forest.get_node_indices(indices)]
        )

    def replace_sentence_labels(
        self, labels: Float[np.ndarray, "trees classes"]
    ) -> "LabelledTrees":
        """Return a copy with `labels` on the roots.

        A root's left child gets the same label if it lacks only the terminal punctuation.
        """
        forest, probabilities = self.forest, self.probabilities.copy()
        left_children = np.minimum(forest.roots + 1, len(forest.sizes) - 1)
        lacks_only_punctuation = self.has_terminal_punctuation & (
            forest.sizes[left_children] == forest.lengths - 1
        )
        probabilities[forest.roots] = labels
        probabilities[left_children[lacks_only_punctuation]] = labels[lacks_only_punctuation]
        return LabelledTrees(forest, probabilities)

    @property
    def has_terminal_punctuation(self) -> Bool[np.ndarray, " trees"]:
        """Whether each sentence ends in terminal punctuation, after at least one word."""
        words, lengths = self.forest.words, self.forest.lengths
        is_terminated = [words[end - 1] in TERMINAL_PUNCTUATION for end in np.cumsum(lengths)]
        return np.array(is_terminated) & (lengths > 1)

    @property
    def root_probabilities(self) -> Float[np.ndarray, "trees classes"]:
        """The class distribution of each root, in float32."""
        return self.probabilities[self.forest.roots].astype(np.float32)


def sum_by_polarity(
    probabilities: Float[np.ndarray, "*batch classes"],
) -> Float[np.ndarray, "*batch 3"]:
    """Sum five-class `probabilities` into negative, neutral and positive probabilities."""
    return probabilities @ POLARITY_CLASS_MASK.T.astype(np.float32)
