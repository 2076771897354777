"""Conversion of a user's labelled texts or trees to a training corpus and its label set."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rntn_jax.errors import InputError
from rntn_jax.labels import scale_inference
from rntn_jax.labels.label_set import FIVE_CLASSES, LabelSet, normalise_labels
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest, concatenate_ranges
from rntn_jax.trees.targets import Targets

_logger = logging.getLogger(__name__)
_MAX_WORDS_PER_TEXT = 3_000  # the memory use of training grows with its largest minibatch


def validate_labels(labels: Iterable[object]) -> list[str]:
    """Check the labels of training texts, which is much faster than parsing the texts.

    Args:
        labels: One label per text.

    Returns:
        The normalised labels.

    Raises:
        InputError: A label is missing or an outlier, or there are too few or too many classes.
    """
    normalised_labels = normalise_labels(labels)
    _check_class_count(LabelSet.from_labels(normalised_labels))
    scale_inference.check_no_outlier_labels(normalised_labels, "Correct it, or remove the row.")
    return normalised_labels


def build_text_corpus(chunks: Iterable[Corpus], labels: Sequence[str]) -> tuple[Corpus, LabelSet]:
    """Attach `labels` to parsed texts, and drop the texts that have no words.

    Args:
        chunks: The parsed texts, in consecutive unlabelled corpora.
        labels: One label per text, from `validate_labels`.

    Returns:
        A corpus with text targets, and the label set that they index. A dropped text, such as a
        spreadsheet's totals row, contributes no class.

    Raises:
        InputError: The numbers of texts and labels differ, or fewer than two classes remain.
    """
    corpus = Corpus.concatenate(_compact_chunks(chunks))
    if len(corpus) != len(labels):
        raise InputError(f"There are {len(corpus)} texts but {len(labels)} labels.")
    nonempty_indices = np.flatnonzero(corpus.n_sentences)
    if not len(nonempty_indices):
        raise InputError("No text has any words.")
    if n_empty := len(corpus) - len(nonempty_indices):
        _logger.warning("%d text(s) have no words, so they are excluded from training.", n_empty)
    labels = [labels[i] for i in nonempty_indices.tolist()]
    label_set = LabelSet.from_labels(labels)
    _check_class_count(label_set)
    targets = Targets(label_set.encode(labels))
    return Corpus(corpus.forest, corpus.n_sentences[nonempty_indices], targets), label_set


def build_tree_corpus(
    forest: Forest, classes: Sequence[str] | None, model_label_set: LabelSet
) -> tuple[Corpus, LabelSet]:
    """Resolve the classes of labelled trees, and make each tree a text.

    Args:
        forest: Trees whose labels are class indices.
        classes: The class names, or None to infer them. If they are a coarser ordinal scale than
            that of the labels, the labels are merged into them.
        model_label_set: The base model's classes, from which the labels' classes are inferred.

    Returns:
        A corpus with node labels, and the label set that they index.

    Raises:
        InputError: No node has a label, a label is out of range, or `classes` are not two or more
            distinct names.
    """
    inferred_set = scale_inference.infer_tree_label_set(forest, model_label_set)
    label_set = inferred_set if classes is None else LabelSet.from_names(classes)
    is_mergeable = inferred_set.compute_merge_matrix(label_set) is not None
    if classes is None and model_label_set.keys == FIVE_CLASSES.keys:
        scale_inference.check_tree_labels(forest, FIVE_CLASSES)  # a sixth class is probably a typo
    elif forest.labels.max() >= len(label_set) and is_mergeable:
        scale_inference.check_tree_labels(forest, FIVE_CLASSES)
        forest = replace(forest, labels=label_set.targets(forest.labels, inferred_set).values)
    scale_inference.check_tree_labels(forest, label_set)
    _check_class_count(label_set)
    return Corpus.of(forest), label_set


def segment_long_texts(corpus: Corpus) -> Corpus:
    """Split each text of over `_MAX_WORDS_PER_TEXT` words into segments of consecutive sentences.

    Args:
        corpus: The training texts.

    Returns:
        A corpus whose segments inherit their text's label, and divide its weight equally.
    """
    if (targets := corpus.text_targets) is None:
        return corpus
    n_segments = np.ceil(corpus.n_words / _MAX_WORDS_PER_TEXT).astype(int)
    n_segments = np.minimum(n_segments, corpus.n_sentences)
    text_indices = np.repeat(np.arange(len(corpus)), n_segments)
    # For 7 sentences in 3 segments, the sentence offsets are 7 × [0, 1, 2] // 3 = [0, 2, 4].
    segment_indices = concatenate_ranges(np.zeros_like(n_segments), n_segments)
    offsets = corpus.n_sentences[text_indices] * segment_indices // n_segments[text_indices]
    first_tree_indices = corpus.first_tree_indices[text_indices] + offsets
    n_sentences = np.diff(first_tree_indices, append=len(corpus.forest))
    targets = Targets(targets.values, targets.effective_weights / n_segments).take(text_indices)
    return replace(corpus, n_sentences=n_sentences, text_targets=targets)


def _check_class_count(label_set: LabelSet) -> None:
    if len(label_set) < 2:
        raise InputError(f"Training needs at least two classes, but the labels are {label_set}.")


def _compact_chunks(chunks: Iterable[Corpus]) -> Iterator[Corpus]:
    """Reduce the memory of unlabelled `chunks`: intern their words, and store labels as int8."""
    interned_words: dict[str, str] = {}
    for chunk in chunks:
        words = list(map(interned_words.setdefault, chunk.forest.words, chunk.forest.words))
        forest = Forest(words, chunk.forest.sizes, chunk.forest.labels.astype(np.int8))
        yield Corpus(forest, chunk.n_sentences)
