"""Synthetic trees composed from labelled trees, whose phrases keep their labels."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from experiments.bundle.identity_terms import IDENTITY_TERMS_BY_CATEGORY
from experiments.bundle.labelled_trees import TERMINAL_PUNCTUATION, LabelledTrees, sum_by_polarity
from experiments.bundle.sentiment_lexicon import NEUTRAL_DISTRIBUTION, SentimentLexicon
from experiments.datasets.general_domain import NEGATIVE, NEUTRAL, POSITIVE
from rntn_jax.text import MAX_SENTENCE_WORDS
from rntn_jax.trees.forest import Forest

_CONFIDENCE_THRESHOLD = 0.75  # a clause's most probable polarity must exceed this probability
_CONJUNCTIONS = {"but", "and", "yet", "so", "or", "however"}
_NO_LABEL = np.zeros(5, np.float32)
# A concession weakens the sentiment of the main clause. Row i is the sentence's class
# distribution when the main clause has class i.
_CONCESSION_MATRIX = np.array(
    [
        [0.3, 0.64, 0.05, 0.01, 0],
        [0.05, 0.83, 0.09, 0.03, 0],
        [0, 0.15, 0.7, 0.15, 0],
        [0, 0.03, 0.09, 0.83, 0.05],
        [0, 0.01, 0.05, 0.64, 0.3],
    ],
    np.float32,
)


class _Tree(NamedTuple):
    """One binary tree, with the size and the class distribution of each node in preorder."""

    words: list[str]
    sizes: list[int]
    node_labels: list[Float[np.ndarray, " classes"]]

    @classmethod
    def from_word(
        cls, word: str, label: Float[np.ndarray, " classes"] = NEUTRAL_DISTRIBUTION
    ) -> "_Tree":
        return cls([word], [1], [label])

    @property
    def label(self) -> Float[np.ndarray, " classes"]:
        return self.node_labels[0]

    @property
    def polarity(self) -> int:
        return int(sum_by_polarity(self.label).argmax())

    def join_right(
        self, right: "_Tree | str", label: Float[np.ndarray, " classes"] | None = None
    ) -> "_Tree":
        """Return the parent of this tree and `right`, with `label`, or else this tree's label."""
        right = _Tree.from_word(right) if isinstance(right, str) else right
        words = self.words + right.words
        root_label = self.label if label is None else label
        node_labels = [root_label, *self.node_labels, *right.node_labels]
        return _Tree(words, [len(words), *self.sizes, *right.sizes], node_labels)


class _CompoundTreeGenerator:
    """Samples clauses from labelled trees, and joins them into new trees.

    A clause is a sentence or a fragment without its terminal punctuation.
    """

    def __init__(self, source_trees: LabelledTrees, rng: random.Random) -> None:
        self._source_trees, self._rng = source_trees, rng
        forest = source_trees.forest
        polarity_probabilities = sum_by_polarity(source_trees.root_probabilities)
        words = np.array(forest.words, object)
        self._has_terminal_punctuation = source_trees.has_terminal_punctuation
        is_terminal = np.array([word in TERMINAL_PUNCTUATION for word in forest.words])
        terminal_counts = np.add.reduceat(is_terminal, forest.first_word_indices)
        is_clause = terminal_counts == self._has_terminal_punctuation
        is_clause &= [
            word[0].isalnum() and word.lower() not in _CONJUNCTIONS
            for word in words[forest.first_word_indices]
        ]
        is_clause &= (
            np.add.reduceat((words == "but") | (words == "?"), forest.first_word_indices) == 0
        )
        is_clause &= forest.lengths < MAX_SENTENCE_WORDS // 2 - 2
        is_confident = polarity_probabilities.max(axis=1) > _CONFIDENCE_THRESHOLD
        # Short clauses get more weight: they are cheaper to train on, and more often conjoined.
        sampling_weights = is_clause * is_confident / (forest.lengths + 2.0) ** 2
        self._cumulative_weights_by_polarity = [
            np.cumsum(sampling_weights * (polarity_probabilities.argmax(axis=1) == polarity))
            for polarity in range(3)
        ]

    def generate_contrast(self) -> _Tree:
        """Generate "X, but Y", with Y's weakened label, or the mean label if polarities agree.

        The root has no label if only Y is neutral.
        """
        first_clause, second_clause = self._sample_clause(), self._sample_clause(is_first=False)
        if first_clause.polarity == second_clause.polarity:
            label = (first_clause.label + second_clause.label) / 2
        elif second_clause.polarity == NEUTRAL:
            label = _NO_LABEL
        else:
            label = second_clause.label @ _CONCESSION_MATRIX
        left = first_clause.join_right(",") if self._rng.random() < 0.8 else first_clause
        conjunction = self._rng.choices(["but", "yet", "however"], [20, 1, 1])[0]
        return self._append_punctuation(
            left.join_right(conjunction).join_right(second_clause, label)
        )

    def generate_concession(self) -> _Tree:
        """Generate "Although X, Y" from clauses of opposite polarity, with Y's weakened label."""
        polarity = self._rng.choice([NEGATIVE, POSITIVE])
        subordinate_clause = self._sample_clause(POSITIVE - polarity, is_first=False)
        main_clause = self._sample_clause(polarity, is_first=False)
        conjunction = self._rng.choice(["Although", "Though", "While"])
        left = _Tree.from_word(conjunction).join_right(subordinate_clause, subordinate_clause.label)
        right = _Tree.from_word(",").join_right(main_clause, main_clause.label)
        return self._append_punctuation(
            left.join_right(right, main_clause.label @ _CONCESSION_MATRIX)
        )

    def generate_coordination(self) -> _Tree:
        """Join two or three clauses, each neutral or of one polarity, which sets the label."""
        polarity = self._rng.choice([NEGATIVE, NEUTRAL, POSITIVE])
        clause_polarities = [
            polarity,
            *self._rng.choices([polarity, NEUTRAL], k=self._rng.choice([1, 1, 2])),
        ]
        self._rng.shuffle(clause_polarities)
        tree, *remaining_clauses = (
            self._sample_clause(clause_polarity, is_first=index == 0)
            for index, clause_polarity in enumerate(clause_polarities)
        )
        for clause in remaining_clauses:
            labels = [child.label for child in (tree, clause) if child.polarity == polarity]
            for separator in self._rng.choice([[","], [","], [",", "and"], ["and"], [";"], ["--"]]):
                tree = tree.join_right(separator)
            tree = tree.join_right(clause, np.mean(labels or [clause.label], axis=0))
        return self._append_punctuation(tree)

    def generate_sentence_with_marker(
        self, markers_by_category: Sequence[Sequence[tuple[str, Float[np.ndarray, " classes"]]]]
    ) -> _Tree:
        """Attach an emoji, hashtag or rating, which changes only a neutral sentence's label."""
        tree = self._append_punctuation(self._sample_clause())
        marker, marker_label = self._rng.choice(self._rng.choice(markers_by_category))
        marker_tree = _Tree.from_word(marker, marker_label)
        if marker.isalpha():
            marker_tree = _Tree.from_word("#").join_right(marker_tree, marker_label)
        label = tree.label
        if tree.polarity == NEUTRAL and marker_tree.polarity != NEUTRAL:
            label = 0.7 * marker_tree.label + 0.3 * tree.label
        if self._rng.random() < 0.85:
            return tree.join_right(marker_tree, label)
        return marker_tree.join_right(tree, label)

    def _sample_clause(self, polarity: int | None = None, is_first: bool = True) -> _Tree:
        """Sample a clause of `polarity`. Unless `is_first`, usually lowercase its first word."""
        if polarity is None:
            polarity = self._rng.choice([NEGATIVE, NEGATIVE, NEUTRAL, POSITIVE, POSITIVE])
        cumulative_weights = self._cumulative_weights_by_polarity[polarity]
        tree_index = int(
            np.searchsorted(cumulative_weights, self._rng.random() * cumulative_weights[-1])
        )
        forest, probabilities = self._source_trees.take(tree_index)
        words, sizes = list(forest.words), forest.sizes
        labels = list(probabilities.astype(np.float32))
        if not is_first and words[0] != "I" and self._rng.random() < 0.85:
            words[0] = words[0].lower()
        if not self._has_terminal_punctuation[tree_index]:
            return _Tree(words, sizes.tolist(), labels)
        # Remove the punctuation leaf and its parent, and decrement the size of each other ancestor.
        contains_last_word = forest.starts + sizes == len(words)
        kept_nodes = np.delete(np.arange(len(sizes)), np.flatnonzero(contains_last_word)[-2:])
        non_root_labels = [labels[node] for node in kept_nodes[1:]]
        kept_sizes = (sizes - contains_last_word)[kept_nodes].tolist()
        return _Tree(words[:-1], kept_sizes, [labels[0], *non_root_labels])

    def _append_punctuation(self, tree: _Tree) -> _Tree:
        """Append "." or "!" to `tree`, with probability 0.8."""
        punctuation = self._rng.choices([".", "!", ""], [7, 1, 2])[0]
        return tree.join_right(punctuation) if punctuation else tree


def generate_compound_trees(
    source_trees: LabelledTrees,
    marker_lexicons: Sequence[SentimentLexicon],
    n_trees: int,
    rng: random.Random,
) -> LabelledTrees:
    """Generate contrasts, concessions, coordinations and sentences with a sentiment marker.

    Args:
        source_trees: The trees to sample clauses from.
        marker_lexicons: One lexicon for each category of marker (emoji, hashtag or rating). The
            non-empty categories are sampled uniformly.
        n_trees: The number of trees to generate.
        rng: The random number generator.

    Returns:
        The generated trees that have at most `MAX_SENTENCE_WORDS` words.
    """
    generator = _CompoundTreeGenerator(source_trees, rng)
    markers_by_category = [list(lexicon.items()) for lexicon in marker_lexicons if lexicon]
    generate_fns = [
        generator.generate_contrast,
        generator.generate_concession,
        generator.generate_coordination,
        lambda: generator.generate_sentence_with_marker(markers_by_category),
    ]
    trees = (generate_fn() for generate_fn in rng.choices(generate_fns, [8, 1, 4, 7], k=n_trees))
    return _concatenate_trees(tree for tree in trees if len(tree.words) <= MAX_SENTENCE_WORDS)


def swap_identity_terms(source_trees: LabelledTrees, rng: random.Random) -> LabelledTrees:
    """Replace each identity term with a random term of the same category.

    Args:
        source_trees: The trees to search for identity terms, ignoring case.
        rng: The random number generator.

    Returns:
        Only the trees that contain an identity term, with their labels unchanged.
    """
    substitutes_by_term = {
        term.lower(): terms for terms in IDENTITY_TERMS_BY_CATEGORY.values() for term in terms
    }
    is_term = np.array([word.lower() in substitutes_by_term for word in source_trees.forest.words])
    tree_indices = np.flatnonzero(np.add.reduceat(is_term, source_trees.forest.first_word_indices))
    forest, probabilities = source_trees.take(tree_indices)
    words = [rng.choice(substitutes_by_term.get(word.lower(), [word])) for word in forest.words]
    return LabelledTrees(Forest.from_sizes(words, forest.sizes), probabilities)


def _concatenate_trees(trees: Iterator[_Tree]) -> LabelledTrees:
    words, sizes, label_arrays = [], [], []
    for tree in trees:
        words += tree.words
        sizes += tree.sizes
        label_arrays.append(np.array(tree.node_labels, np.float16))
    return LabelledTrees(
        Forest.from_sizes(words, np.array(sizes, np.int32)), np.concatenate(label_arrays)
    )
