"""A model's predictions for a text, its sentences and their phrases."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from rntn_jax import views
from rntn_jax.errors import InputError
from rntn_jax.labels.label_set import LabelSet
from rntn_jax.labels.opinion_spans import find_opinion_phrases
from rntn_jax.labels.polarity import PolarityScores, compute_polarities_and_scores
from rntn_jax.trees.forest import Forest


class Phrase(NamedTuple):
    """The prediction for one node of a tree: a word, a phrase or a sentence.

    Attributes:
        start: The index of its first character in the original text.
        end: The index after its last character.
        text: The original text's characters [start, end).
        label: The most probable class.
        probabilities: The probability of each class, by name.
        polarity: "negative", "neutral" or "positive". None unless the classes are a scale.
        score: The expected class, from -1 to 1. None unless the classes are a scale.
    """

    start: int
    end: int
    text: str
    label: str
    probabilities: dict[str, float]
    polarity: str | None = None
    score: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class SentencePrediction:
    """A sentence's tree, with the class probabilities of each of its nodes.

    Attributes:
        tree: A forest of one tree, labelled with each node's most probable class.
        spans: Each word's character range [start, end) in `text`.
        node_probabilities: Each node's class probabilities, in preorder. Node 0 is the root.
        text: The entire text that contains this sentence.
        labels: The model's classes.
    """

    tree: Forest
    spans: list[tuple[int, int]]
    node_probabilities: Float[np.ndarray, "nodes classes"]
    text: str
    labels: LabelSet

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, in the order of the columns of `node_probabilities`."""
        return self.labels.names

    def get_phrase(self, node: int) -> Phrase:
        """Return the prediction for the node of `tree` whose preorder index is `node`."""
        first_word, n_words = self.tree.starts[node], self.tree.sizes[node]
        start, end = self.spans[first_word][0], self.spans[first_word + n_words - 1][1]
        row = self.node_probabilities[node]
        probabilities = dict(zip(self.classes, row.tolist(), strict=True))
        label, (polarity, score) = self.classes[row.argmax()], self._polarities_and_scores[node]
        return Phrase(start, end, self.text[start:end], label, probabilities, polarity, score)

    @cached_property
    def phrases(self) -> list[Phrase]:
        """Every phrase and word, in preorder."""
        return [self.get_phrase(node) for node in range(len(self.tree.sizes))]

    @property
    def label(self) -> str:
        """The root's most probable class."""
        return self.get_phrase(0).label

    @property
    def probabilities(self) -> dict[str, float]:
        """The root's probability of each class, by name."""
        return self.get_phrase(0).probabilities

    @property
    def polarity(self) -> str | None:
        """The root's polarity. None unless the classes are a scale."""
        return self.get_phrase(0).polarity

    @property
    def score(self) -> float | None:
        """The root's expected class, from -1 to 1. None unless the classes are a scale."""
        return self.get_phrase(0).score

    def find_opinion(self, first_word: int, last_word: int) -> Phrase:
        """Return the opinion phrase about the words at `first_word` to `last_word`, inclusive."""
        tree = self.tree
        contains_words = (tree.starts <= first_word) & (last_word < tree.starts + tree.sizes)
        polarity_scores = PolarityScores.from_probabilities(self.node_probabilities, self.labels)
        opinion_nodes = find_opinion_phrases(tree, polarity_scores.probabilities)
        return self.get_phrase(int(opinion_nodes[np.flatnonzero(contains_words)[-1]]))

    def to_prediction(self) -> "Prediction":
        """Return a `Prediction` for a text that consists of only this sentence."""
        _, _, text, label, probabilities, polarity, score = self.get_phrase(0)
        return Prediction(text, self.labels, probabilities, label, [self], polarity, score)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.get_phrase(0).text!r}, label={self.label!r})"

    def _repr_html_(self) -> str:
        return views.render_svg([self.to_prediction()])

    @cached_property
    def _polarities_and_scores(self) -> list[tuple[str | None, float | None]]:
        return compute_polarities_and_scores(self.node_probabilities, self.labels)


@dataclass(frozen=True, eq=False)
class Prediction:
    """The prediction for a text, with its sentences and their phrases.

    A text that is foreign or has no words has no label, polarity, score or sentences.

    Attributes:
        text: The original text.
        labels: The model's classes.
        probabilities: The probability of each class, by name.
        label: The most probable class.
        sentences: The prediction for each sentence, in order.
        polarity: The most probable of "negative", "neutral" and "positive". None unless the
            classes are a scale.
        score: The expected class, from -1 to 1. None unless the classes are a scale.
        is_foreign: Whether the text is in a language that the model does not support.
    """

    text: str
    labels: LabelSet
    probabilities: dict[str, float]
    label: str | None
    sentences: list[SentencePrediction]
    polarity: str | None = None
    score: float | None = None
    is_foreign: bool = False

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, in the model's order."""
        return self.labels.names

    def about(self, start: int, end: int) -> Phrase:
        """Find the phrase that expresses the opinion about `text[start:end]`.

        Args:
            start: The index of the span's first character in `text`.
            end: The index after its last character.

        Returns:
            A phrase of the sentence that has the largest number of words in the span.

        Raises:
            InputError: If the classes are not a sentiment scale, or the span is empty, is out of
                range or overlaps no word.
        """
        self.labels.check_is_ordinal("An opinion")
        if not 0 <= start < end <= len(self.text):
            raise InputError(f"Expected 0 <= start < end <= {len(self.text)}, not {start}, {end}.")
        overlaps = [
            [i for i, span in enumerate(sentence.spans) if span[0] < end and start < span[1]]
            for sentence in self.sentences
        ]
        if not any(overlaps):
            raise InputError(f"The span {self.text[start:end]!r:.60} contains no parsed word.")
        pairs = zip(self.sentences, overlaps, strict=True)
        sentence, word_indices = max(pairs, key=lambda pair: len(pair[1]))
        return sentence.find_opinion(word_indices[0], word_indices[-1])

    def to_dict(self, *, sentences: bool = False, phrases: bool = False) -> dict[str, Any]:
        """Convert the prediction to JSON-serialisable values.

        Args:
            sentences: Whether to add the key "sentences", with the `Phrase` fields of each root.
            phrases: Whether to add the key "phrases" to each sentence. It implies `sentences`.

        Returns:
            A dictionary with "label", "probabilities", "polarity", "score" and the optional keys.
        """
        record: dict[str, Any] = {"label": self.label, "probabilities": dict(self.probabilities)}
        if sentences or phrases:
            record["sentences"] = [sentence.get_phrase(0)._asdict() for sentence in self.sentences]
        if phrases:
            for sentence_record, sentence in zip(record["sentences"], self.sentences, strict=True):
                sentence_record["phrases"] = [phrase._asdict() for phrase in sentence.phrases]
        return record | {"polarity": self.polarity, "score": self.score}

    def _repr_html_(self) -> str:
        return views.render_svg([self])
