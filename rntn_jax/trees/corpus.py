"""Trees grouped into texts, with their targets: the data for training and evaluation."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from jaxtyping import Int

from rntn_jax.errors import InputError
from rntn_jax.trees.forest import Forest, concatenate_ranges
from rntn_jax.trees.targets import Targets


@dataclass(frozen=True, eq=False)
class Corpus:
    """Texts of consecutive trees. Targets may be on nodes, on texts, or on both.

    `len(corpus)` is the number of texts, and indexing selects texts as it would in a NumPy array.

    Attributes:
        forest: One tree for each sentence, text by text.
        n_sentences: The number of trees in each text.
        text_targets: A target for each text, if any.
        node_targets: A target for each node, which overrides `forest.labels`, if any.

    Raises:
        InputError: If `n_sentences` does not sum to `len(forest)`, or the targets are invalid.
    """

    forest: Forest
    n_sentences: Int[np.ndarray, "texts"]
    text_targets: Targets | None = None
    node_targets: Targets | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_sentences", np.asarray(self.n_sentences))
        if self.n_sentences.sum() != len(self.forest):
            raise InputError(
                f"The texts have {self.n_sentences.sum()} sentences in total, "
                f"but there are {len(self.forest)} trees."
            )
        text_targets = _validate_targets(self.text_targets, len(self), "texts")
        node_targets = _validate_targets(self.node_targets, len(self.forest.sizes), "nodes")
        vars(self).update(text_targets=text_targets, node_targets=node_targets)

    @classmethod
    def of(cls, trees: Forest, node_targets: Targets | None = None) -> "Corpus":
        """Build a corpus with one text for each tree.

        Args:
            trees: The trees.
            node_targets: A target for each node. By default, `trees.labels`.

        Returns:
            The corpus.

        Raises:
            InputError: If `trees` is not a `Forest`, or `node_targets` is invalid.
        """
        if not isinstance(trees, Forest):
            raise InputError(f"Expected a Forest or a Corpus, not {trees!r:.60}.")
        return cls(trees, np.ones(len(trees), np.int64), node_targets=node_targets)

    @classmethod
    def concatenate(cls, corpora: Iterable["Corpus | Forest"]) -> "Corpus":
        """Join corpora in order.

        Args:
            corpora: Corpora with any kinds of target. A forest counts as one text for each tree.

        Returns:
            One corpus with all their texts.

        Raises:
            InputError: If their targets disagree on the number of classes.
        """
        parts = [part if isinstance(part, Corpus) else cls.of(part) for part in corpora]
        text_targets = node_targets = None
        if any(part.text_targets for part in parts):
            text_targets = Targets.concatenate(
                [part.text_targets or Targets.create_unlabelled(len(part)) for part in parts]
            )
        if any(part.node_targets for part in parts):
            node_targets = Targets.concatenate([part.effective_node_targets for part in parts])
        counts = np.concatenate([np.zeros(0, np.int64), *(part.n_sentences for part in parts)])
        forest = Forest.concatenate(part.forest for part in parts)
        return cls(forest, counts, text_targets, node_targets)

    def __len__(self) -> int:
        return len(self.n_sentences)

    def __getitem__(self, indices: int | slice | np.ndarray) -> "Corpus":
        texts = np.atleast_1d(np.arange(len(self))[indices])
        trees = concatenate_ranges(self.first_tree_indices[texts], self.n_sentences[texts])
        text_targets = self.text_targets and self.text_targets.take(texts)
        node_targets = self.node_targets
        if node_targets is not None:
            node_targets = node_targets.take(self.forest.get_node_indices(trees))
        return Corpus(self.forest[trees], self.n_sentences[texts], text_targets, node_targets)

    @cached_property
    def first_tree_indices(self) -> Int[np.ndarray, "texts"]:
        """The index in `forest` of each text's first tree."""
        return np.cumsum(self.n_sentences) - self.n_sentences

    @cached_property
    def n_words(self) -> Int[np.ndarray, "texts"]:
        """The number of words in each text."""
        word_offsets = np.append(0, np.cumsum(self.forest.lengths))
        return np.diff(word_offsets[np.cumsum(self.n_sentences)], prepend=0)

    @cached_property
    def n_distinct_sentences(self) -> Int[np.ndarray, "texts"]:
        """The number of distinct sentences in each text."""
        counts, words = self.n_sentences.copy(), self.forest.words
        word_offsets = [*self.forest.first_word_indices.tolist(), len(words)]
        for index in np.flatnonzero(counts > 1).tolist():
            first_tree = self.first_tree_indices[index]
            spans = pairwise(word_offsets[first_tree : first_tree + counts[index] + 1])
            counts[index] = len({tuple(words[start:end]) for start, end in spans})
        return counts

    @property
    def effective_node_targets(self) -> Targets:
        """`node_targets`, or else the forest's labels."""
        return self.node_targets or Targets(self.forest.labels)

    @cached_property
    def effective_text_targets(self) -> Targets:
        """Each text's entry in `text_targets`, or else its root's target if it has one tree."""
        has_one_sentence = self.n_sentences == 1
        roots = np.full(len(self), -1)
        roots[has_one_sentence] = self.forest.roots[self.first_tree_indices[has_one_sentence]]
        root_targets = self.effective_node_targets.take(roots)
        if self.text_targets is None:
            return root_targets
        candidates = Targets.concatenate([self.text_targets, root_targets])
        return candidates.take(np.arange(len(self)) + len(self) * ~self.text_targets.has_target)


def _validate_targets(targets: Targets | None, n_items: int, item_name: str) -> Targets | None:
    """Validate `targets`, treating a bare array as unweighted `Targets`."""
    if targets is None:
        return None
    targets = targets if isinstance(targets, Targets) else Targets(targets)
    return targets.validate(n_items, item_name)
