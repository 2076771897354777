"""The features of each text, sentence and word that a summary is computed from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from rntn_jax.inference.batch_predictions import NodePredictionBatch
from rntn_jax.labels.opinion_spans import find_opinion_phrases
from rntn_jax.labels.polarity import NEUTRAL, PolarityScores
from rntn_jax.summaries.noun_heuristics import find_head_nouns, is_attribute_noun

NO_POLARITY = 3  # the index after those of the three polarities


class TokenFeatures(NamedTuple):
    """The features of one chunk of texts.

    Attributes:
        texts: The original texts.
        text_polarities: Each text's index in `POLARITIES`, or `NO_POLARITY` if it has no label.
        text_scores: Each text's score, or 0 if it has no label.
        text_indices: The index in `texts` of each sentence's text.
        sentence_lengths: Each sentence's number of words.
        sentence_spans: Each sentence's character range [start, end) in its text.
        sentence_scores: Each sentence's score.
        vocabulary: The chunk's words in lower case, with one entry for each original casing.
        word_ids: Each word's index in `vocabulary`.
        opinion_polarities: The polarity of the opinion about each word (row 0), and about the
            bigram that the word ends (row 1).
        opinion_scores: The scores of the same opinions.
        is_noun: Whether each word is the head of a noun phrase.
        is_opinion: Whether each word expresses an opinion by itself.
    """

    texts: Sequence[str]
    text_polarities: Int[np.ndarray, " texts"]
    text_scores: Float[np.ndarray, " texts"]
    text_indices: Int[np.ndarray, " sentences"]
    sentence_lengths: Int[np.ndarray, " sentences"]
    sentence_spans: Int[np.ndarray, "sentences 2"]
    sentence_scores: Float[np.ndarray, " sentences"]
    vocabulary: list[str]
    word_ids: Int[np.ndarray, " words"]
    opinion_polarities: Int[np.ndarray, "2 words"]
    opinion_scores: Float[np.ndarray, "2 words"]
    is_noun: Bool[np.ndarray, " words"]
    is_opinion: Bool[np.ndarray, " words"]


def extract_token_features(batch: NodePredictionBatch) -> TokenFeatures:
    """Reduce `batch`, a sentiment model's predictions for one chunk, to its features."""
    parsed, text_predictions, node_probabilities = batch
    forest, label_set = parsed.corpus.forest, text_predictions.label_set
    has_words = text_predictions.has_words
    text_sentiment = PolarityScores.from_probabilities(text_predictions.probabilities, label_set)
    node_sentiment = PolarityScores.from_probabilities(node_probabilities, label_set)
    node_polarities = node_sentiment.probabilities.argmax(axis=1).astype(np.int8)
    leaves = np.flatnonzero(forest.is_word)
    target_nodes = np.stack([leaves, forest.split_nodes])
    opinion_nodes = find_opinion_phrases(forest, node_sentiment.probabilities)[target_nodes]

    id_by_word = {word: i for i, word in enumerate(dict.fromkeys(forest.words))}
    word_ids = np.fromiter(map(id_by_word.__getitem__, forest.words), np.int32, len(forest.words))
    vocabulary = [word.lower() for word in id_by_word]
    is_attribute = np.fromiter(map(is_attribute_noun, vocabulary), bool)
    is_opinion = (node_polarities[leaves] != NEUTRAL) & ~is_attribute[word_ids]
    spans = [(s.spans[0][0], s.spans[-1][1]) for sentences in parsed.sentences for s in sentences]
    return TokenFeatures(
        parsed.texts,
        np.where(has_words, text_sentiment.probabilities.argmax(axis=1), NO_POLARITY),
        text_sentiment.scores * has_words,
        np.arange(len(parsed.texts)).repeat(parsed.corpus.n_sentences),
        forest.lengths,
        np.array(spans, np.int32).reshape(-1, 2),
        node_sentiment.scores[forest.roots],
        vocabulary,
        word_ids,
        node_polarities[opinion_nodes],
        node_sentiment.scores[opinion_nodes].astype(np.float32),
        find_head_nouns(forest, vocabulary, word_ids, is_opinion),
        is_opinion,
    )
