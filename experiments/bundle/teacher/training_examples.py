"""The teacher's training examples: the treebank's nodes, and texts with text-level gold labels."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool

from experiments.bundle.source_datasets import POLARITY_CLASS_MASK, SourceDatasets
from experiments.bundle.teacher.span_classifier import SpanTrainingExample
from experiments.datasets.general_domain import LabelledTexts
from rntn_jax.labels.label_set import FIVE_CLASSES
from rntn_jax.text import split_sentences
from rntn_jax.trees.forest import Forest

_PHRASE_WEIGHT = 0.07  # a root has weight 1


def build_training_stages(datasets: SourceDatasets) -> list[list[SpanTrainingExample]]:
    """Build the examples of the teacher's two training stages.

    Args:
        datasets: The source of the labelled trees and texts.

    Returns:
        A stage with all the sentence-level data, and a shorter one that oversamples DynaSent.
    """
    tree_examples = list(_iter_tree_examples(datasets.gold_trees))
    factual_examples = list(_iter_text_examples(datasets.factual_sentences, POLARITY_CLASS_MASK))
    opinion_examples = [
        example
        for dataset in datasets.opinion_datasets
        for example in _iter_text_examples(dataset, POLARITY_CLASS_MASK)
    ]
    rated_examples = list(
        _iter_text_examples(datasets.rated_texts, np.eye(len(FIVE_CLASSES), dtype=bool))
    )
    return [
        2 * tree_examples + 2 * factual_examples + opinion_examples + rated_examples,
        tree_examples[::4] + 2 * factual_examples,
    ]


def _iter_tree_examples(trees: Forest) -> Iterator[SpanTrainingExample]:
    """Yield one example per tree, with a span for each node."""
    for tree in (trees[index] for index in range(len(trees))):
        weights = np.where(tree.sizes == tree.sizes[0], 1, _PHRASE_WEIGHT)
        class_mask = tree.labels[:, None] == np.arange(len(FIVE_CLASSES))
        yield SpanTrainingExample(
            tree.words, np.stack([tree.starts, tree.sizes], axis=1), class_mask, weights
        )


def _iter_text_examples(
    dataset: LabelledTexts, class_mask_by_label: Bool[np.ndarray, "labels classes"]
) -> Iterator[SpanTrainingExample]:
    """Yield one example per text, with two spans: with and without any final "." or "!"."""
    for text, label in zip(*dataset, strict=True):
        words = [word for sentence in split_sentences(text) for word in sentence.words]
        sizes = [len(words), len(words) - (words[-1] in (".", "!") and len(words) > 1)]
        spans = np.array([(0, size) for size in sizes])
        yield SpanTrainingExample(
            words, spans, np.array([class_mask_by_label[label]] * 2), np.full(2, 0.5)
        )
