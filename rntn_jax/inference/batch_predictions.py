"""A model's predictions for a chunk of texts, as arrays, and their conversion to results."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from rntn_jax.labels.label_set import LabelSet
from rntn_jax.labels.polarity import compute_polarities_and_scores
from rntn_jax.results.predictions import Prediction, SentencePrediction
from rntn_jax.text import Sentence
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest


class ParsedTextBatch(NamedTuple):
    """A chunk of texts, tokenised and parsed.

    Attributes:
        texts: The original texts.
        sentences: Each text's tokenised sentences. A foreign text has none.
        corpus: One tree for each sentence, grouped by text.
        is_foreign: Whether the language filter rejected each text.
    """

    texts: Sequence[str]
    sentences: Sequence[Sequence[Sentence]]
    corpus: Corpus
    is_foreign: Sequence[bool]


class TextPredictionBatch(NamedTuple):
    """Document-level predictions. It omits the trees, so it is cheap to send between processes.

    Attributes:
        texts: The original texts.
        label_set: The model's classes.
        probabilities: Each text's class probabilities.
        has_words: Whether each text has a parsed sentence, and therefore a label.
        is_foreign: Whether the language filter rejected each text.
    """

    texts: Sequence[str]
    label_set: LabelSet
    probabilities: Float[np.ndarray, "texts classes"]
    has_words: Bool[np.ndarray, " texts"]
    is_foreign: Sequence[bool]

    @classmethod
    def from_parsed_texts(
        cls, parsed: ParsedTextBatch, label_set: LabelSet, probabilities: np.ndarray
    ) -> "TextPredictionBatch":
        """Combine the `parsed` texts with their `probabilities` over the classes of `label_set`."""
        has_words = parsed.corpus.n_sentences > 0
        return cls(parsed.texts, label_set, probabilities, has_words, parsed.is_foreign)

    @property
    def n_foreign(self) -> int:
        """The number of texts that the language filter rejected."""
        return sum(self.is_foreign)

    def to_rows(self) -> list[tuple[str | None, str | None, float | None]]:
        """Return each text's label, polarity and score, which are None if it has no words."""
        labels = [self.label_set.names[i] for i in self.probabilities.argmax(axis=1).tolist()]
        polarity_scores = compute_polarities_and_scores(self.probabilities, self.label_set)
        rows = zip(self.has_words.tolist(), labels, polarity_scores, strict=True)
        return [
            (label, *pair) if has_words else (None, None, None) for has_words, label, pair in rows
        ]

    def to_predictions(self) -> list[Prediction]:
        """Return a `Prediction` for each text, with an empty list of sentences."""
        label_set = self.label_set
        by_class = (dict(zip(label_set.names, p, strict=True)) for p in self.probabilities.tolist())
        rows = zip(self.texts, by_class, self.to_rows(), self.is_foreign, strict=True)
        return [
            Prediction(text, label_set, probabilities, label, [], polarity, score, is_foreign)
            for text, probabilities, (label, polarity, score), is_foreign in rows
        ]


class NodePredictionBatch(NamedTuple):
    """Predictions for a chunk of texts and for every node of their trees.

    Attributes:
        parsed: The texts and their trees.
        text_predictions: The document-level predictions.
        node_probabilities: The class probabilities of each node of `parsed.corpus.forest`.
    """

    parsed: ParsedTextBatch
    text_predictions: TextPredictionBatch
    node_probabilities: Float[np.ndarray, "nodes classes"]

    @property
    def n_foreign(self) -> int:
        """The number of texts that the language filter rejected."""
        return self.text_predictions.n_foreign

    def to_predictions(self) -> list[Prediction]:
        """Return a `Prediction` for each text, with its sentences."""
        forest, node_labels = self.parsed.corpus.forest, self.node_probabilities.argmax(axis=1)
        node_ranges = pairwise([*forest.roots.tolist(), len(node_labels)])
        predictions = self.text_predictions.to_predictions()
        for prediction, sentences in zip(predictions, self.parsed.sentences, strict=True):
            text, label_set = prediction.text, prediction.labels
            for words, spans in sentences:
                nodes = slice(*next(node_ranges))
                tree = Forest(words, forest.sizes[nodes], node_labels[nodes])
                prediction.sentences.append(
                    SentencePrediction(tree, spans, self.node_probabilities[nodes], text, label_set)
                )
        return predictions


def concatenate_probabilities(
    batches: Sequence[TextPredictionBatch], n_classes: int
) -> Float[np.ndarray, "texts classes"]:
    """Concatenate the probabilities of zero or more `batches` into `n_classes` float64 columns."""
    return np.concatenate([np.zeros((0, n_classes)), *(batch.probabilities for batch in batches)])


def build_columns(batches: Sequence[TextPredictionBatch], label_set: LabelSet) -> dict[str, Any]:
    """Convert document-level predictions to a table with one row for each text.

    Args:
        batches: Zero or more batches, in order.
        label_set: The model's classes.

    Returns:
        The columns "label" and "P(class)" for each class, followed by "polarity" and "score" if
        `label_set` has polarities.
    """
    rows = [row for batch in batches for row in batch.to_rows()]
    probabilities = concatenate_probabilities(batches, len(label_set.names))
    columns: dict[str, Any] = {"label": [label for label, _, _ in rows]}
    columns |= {f"P({name})": probabilities[:, i] for i, name in enumerate(label_set.names)}
    if label_set.polarities is not None:
        columns["polarity"] = [polarity for _, polarity, _ in rows]
        columns["score"] = np.array([score for _, _, score in rows], float)
    return columns
