"""The stratified split of a labelled corpus into class-weighted training and held-out texts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from rntn_jax.labels.label_set import LabelIds, LabelSet
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import UNLABELLED
from rntn_jax.trees.targets import Targets

# A class of one text may be a typo, and should not get the total weight of a normal class.
_MIN_TRAINING_CLASS_SIZE = 5
_MAX_HELD_OUT_PROBABILITIES = 4_000_000  # sentences × classes, all in memory during validation
_PUNCTUATION = {*".,;:!?'`-", "!?", "?!", "...", "--", "``", "''", "-LRB-", "-RRB-", r"\*", r"\/"}


class HoldoutSplit(NamedTuple):
    """Training and held-out texts, weighted so that all classes have the same total weight.

    Attributes:
        training: The texts to train on. A class of fewer than 5 texts has proportionally less
            weight.
        held_out: The texts to validate on. Empty if the classes are too small to hold any out.
        label_set: The classes that the targets of both corpora index.
    """

    training: Corpus
    held_out: Corpus
    label_set: LabelSet

    @classmethod
    def from_corpus(cls, corpus: Corpus, label_set: LabelSet, fraction: float, seed: int) -> Self:
        """Hold out a random sample of each class, so that no duplicate of it is trained on.

        Args:
            corpus: Texts with class indices as their text targets or root labels.
            label_set: The classes that those indices refer to.
            fraction: The fraction of each class's distinct texts to hold out, rounded down.
            seed: The random seed of the sample.

        Returns:
            The split, which copies the data. `held_out` has one instance of each sampled text.
        """
        first_indices = find_first_duplicate_indices(corpus)
        candidates = np.random.default_rng(seed).permutation(np.unique(first_indices))
        is_held_out = _select_held_out_texts(corpus, candidates, len(label_set), fraction)
        training = _balance_classes(corpus[~is_held_out[first_indices]], _MIN_TRAINING_CLASS_SIZE)
        return cls(training, _balance_classes(corpus[is_held_out]), label_set)

    @property
    def validation(self) -> Corpus:
        """The corpus to score: `held_out`, or `training` if that is empty."""
        return self.held_out if len(self.held_out) else self.training


def iter_text_words(corpus: Corpus) -> Iterator[Sequence[str]]:
    """Yield the words of each text in `corpus`."""
    words = iter(corpus.forest.words)
    return (list(islice(words, n_words)) for n_words in corpus.n_words.tolist())


def find_first_duplicate_indices(corpus: Corpus) -> Int[np.ndarray, "texts"]:
    """Find duplicate texts, ignoring case and punctuation.

    Args:
        corpus: The texts to compare.

    Returns:
        For each text, the index of the first text that has the same words, which may be itself.
    """
    index_by_hash: dict[int, int] = {}
    first_indices = []
    for index, words in enumerate(iter_text_words(corpus)):
        words = [word for word in words if word not in _PUNCTUATION] or words
        first_indices.append(index_by_hash.setdefault(hash(" ".join(words).lower()), index))
    return np.array(first_indices, np.int64)


def compute_class_weights(labels: LabelIds, min_class_size: int = 1) -> Float[np.ndarray, "items"]:
    """Compute example weights that give every class the same total weight.

    Args:
        labels: A class index for each item, or `UNLABELLED`.
        min_class_size: The items of a smaller class are weighted as if it had this size.

    Returns:
        Weights with a mean of 1. An unlabelled item has weight 1.
    """
    is_labelled = labels != UNLABELLED
    class_sizes = np.bincount(labels[is_labelled]).clip(min_class_size)[labels[is_labelled]]
    weights = np.ones(len(labels), np.float32)
    weights[is_labelled] = len(class_sizes) / (class_sizes * (1 / class_sizes).sum())
    return weights


def compute_effective_sample_size(labels: LabelIds) -> float:
    """Compute the size of a class-balanced sample that is as informative as `labels`.

    Args:
        labels: A class index for each item.

    Returns:
        The effective sample size under class weights: 118 for classes of 1,500 and 30 items.
    """
    return len(labels) / float(np.mean(compute_class_weights(labels) ** 2))


def _select_held_out_texts(
    corpus: Corpus, candidates: Int[np.ndarray, "distinct_texts"], n_classes: int, fraction: float
) -> Bool[np.ndarray, "texts"]:
    """Select the first `fraction` of each class's shuffled `candidates`.

    The count is rounded down, so that every class keeps at least one training text. The total is
    limited by `_MAX_HELD_OUT_PROBABILITIES`.
    """
    labels = corpus.effective_text_targets.values[candidates]
    quantiles = np.empty(len(candidates))  # each text's rank within its class, scaled to (0, 1]
    for label in np.unique(labels):
        class_indices = np.flatnonzero(labels == label)
        quantiles[class_indices] = (1 + np.arange(len(class_indices))) / len(class_indices)
    order = np.argsort(quantiles, kind="stable")  # interleaves the classes
    selected_indices = candidates[order[quantiles[order] <= fraction]]
    n_sentences = corpus.n_sentences[selected_indices]
    is_within_limit = n_classes * (n_sentences.cumsum() - n_sentences) < _MAX_HELD_OUT_PROBABILITIES
    return np.isin(np.arange(len(corpus)), selected_indices[is_within_limit])


def _balance_classes(corpus: Corpus, min_class_size: int = 1) -> Corpus:
    """Apply class weights to the text targets of `corpus`, or to its roots if it has none."""
    labels = corpus.effective_text_targets.values
    text_weights = compute_class_weights(labels, min_class_size)
    if corpus.text_targets is not None:
        return replace(corpus, text_targets=Targets(labels, text_weights))
    node_weights = np.ones(len(corpus.forest.labels), np.float32)
    node_weights[corpus.forest.roots] = text_weights
    return replace(corpus, node_targets=Targets(corpus.forest.labels, node_weights))
