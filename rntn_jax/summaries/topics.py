"""Extraction of topics from texts, and matching of their mentions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rntn_jax.errors import InputError
from rntn_jax.labels.polarity import NEUTRAL
from rntn_jax.summaries.noun_heuristics import GENERIC_NOUNS, is_content_word, to_singular
from rntn_jax.summaries.spill_file import FeatureChunk, FeatureSpillFile
from rntn_jax.summaries.token_features import TokenFeatures
from rntn_jax.text import split_sentences

_MIN_OCCURRENCES = 2
_MIN_NOUN_FRACTION = 0.3
_MAX_OPINION_FRACTION = 0.5
_MIN_COLLOCATION_FRACTION = 0.15  # a bigram's count, over the count of its rarer word
_MAX_BIGRAM_FRACTION = 0.55  # above this, a word is reported only as part of bigram topics
_MAX_CANDIDATE_WORDS = 2_000
_NOUN_WEIGHT = 0.25  # in a topic's score, a use as a noun relative to a use as an opinion's target

type NGram = tuple[int, ...]  # the ids of its words' lemmas, which are their singular forms


class Mentions(NamedTuple):
    """The mentions of topics in one chunk, at most one for each topic and sentence.

    Attributes:
        topic_indices: The index of each mention's topic in `TopicMatcher.names`.
        sentence_indices: The index of its sentence in the chunk.
        text_indices: The index of its text in the chunk.
        polarities: The index in `POLARITIES` of the opinion about it.
        scores: That opinion's score.
    """

    topic_indices: Int[np.ndarray, " mentions"]
    sentence_indices: Int[np.ndarray, " mentions"]
    text_indices: Int[np.ndarray, " mentions"]
    polarities: Int[np.ndarray, " mentions"]
    scores: Float[np.ndarray, " mentions"]


class TopicMatcher(NamedTuple):
    """Matches topics in texts, ignoring case and plural endings.

    Attributes:
        names: Each topic's display name.
        ngrams: Each topic's lemma ids.
        lemma_ids: For each word id, the id of its singular form.
    """

    names: list[str]
    ngrams: list[NGram]
    lemma_ids: Int[np.ndarray, " vocabulary"]

    def find_mentions(self, chunk: FeatureChunk) -> Mentions:
        """Return the first occurrence of each topic in each sentence of `chunk`."""
        features, lemmas = chunk.features, self.lemma_ids[chunk.features.word_ids]
        word_sentences = np.arange(len(features.sentence_lengths)).repeat(features.sentence_lengths)
        matches = [np.zeros((3, 0), int)]
        for topic_index, ngram in enumerate(self.ngrams):
            ends = np.flatnonzero(lemmas == ngram[-1])  # the index of each match's last word
            for offset, lemma in enumerate(reversed(ngram[:-1]), start=1):
                ends = ends[ends >= offset]
                is_same_sentence = word_sentences[ends - offset] == word_sentences[ends]
                ends = ends[is_same_sentence & (lemmas[ends - offset] == lemma)]
            ends = ends[np.unique(word_sentences[ends], return_index=True)[1]]
            matches.append(np.stack(np.broadcast_arrays(topic_index, int(len(ngram) > 1), ends)))
        topic_indices, is_multiword, ends = np.concatenate(matches, axis=1)
        sentences = word_sentences[ends]
        polarities = features.opinion_polarities[is_multiword, ends]
        scores = features.opinion_scores[is_multiword, ends]
        text_indices = features.text_indices[sentences]
        return Mentions(topic_indices, sentences, text_indices, polarities, scores)


def tokenise_topics(topics: Sequence[str]) -> dict[str, list[str]]:
    """Validate and tokenise custom topics.

    Args:
        topics: The topic names. Blank names are ignored.

    Returns:
        Each name's words, in lower case.

    Raises:
        InputError: If `topics` is not a list of strings, has only blank names, or has a name that
            contains no word.
    """
    if isinstance(topics, str) or not all(isinstance(topic, str) for topic in topics):
        raise InputError(f"`topics` must be a list of names, not {topics!r:.60}.")
    words_by_topic = {
        topic: [word.lower() for sentence in split_sentences(topic) for word in sentence.words]
        for topic in filter(str.strip, topics)
    }
    if not words_by_topic or not all(words_by_topic.values()):
        raise InputError("`topics` must name at least one topic, and each must contain a word.")
    return words_by_topic


def build_topic_matcher(
    spill_file: FeatureSpillFile, custom_topics: dict[str, list[str]] | None, n_topics: int
) -> TopicMatcher:
    """Build a matcher for custom topics, or else for topics extracted from the input.

    Args:
        spill_file: The features of the entire input. Its `id_by_word` gains any custom words.
        custom_topics: The result of `tokenise_topics`, or None to extract topics.
        n_topics: The maximum number of topics to extract.

    Returns:
        The matcher. An extracted topic is named with the most frequent form of each of its words.
    """
    custom_word_ids = list(map(spill_file.assign_word_ids, (custom_topics or {}).values()))
    id_by_word = spill_file.id_by_word
    vocabulary = list(id_by_word)
    lemma_ids = np.array([id_by_word[to_singular(w, id_by_word)] for w in vocabulary], np.int32)
    if custom_topics is not None:
        ngrams = [tuple(lemma_ids[word_ids].tolist()) for word_ids in custom_word_ids]
        return TopicMatcher(list(custom_topics), ngrams, lemma_ids)

    word_counts = np.zeros((len(vocabulary), 4))
    for chunk in spill_file:
        np.add.at(word_counts, chunk.features.word_ids, _stack_indicators(chunk.features))

    def find_most_frequent_form(lemma: int) -> str:
        forms = np.flatnonzero(lemma_ids == lemma).tolist()
        return vocabulary[max(forms, key=lambda form: (word_counts[form, 0], form == lemma))]

    lemma_counts = np.zeros_like(word_counts)
    np.add.at(lemma_counts, lemma_ids, word_counts)
    ngrams = _extract_topics(spill_file, lemma_ids, lemma_counts, n_topics)
    names = [" ".join(map(find_most_frequent_form, ngram)) for ngram in ngrams]
    return TopicMatcher(names, ngrams, lemma_ids)


def _stack_indicators(features: TokenFeatures) -> Float[np.ndarray, "words 4"]:
    """Return, for each word: 1, is a noun, is a noun with an opinion about it, is an opinion."""
    is_target = features.is_noun & (features.opinion_polarities[0] != NEUTRAL)
    return np.stack([np.ones(len(is_target)), features.is_noun, is_target, features.is_opinion], 1)


def _extract_topics(
    spill_file: FeatureSpillFile,
    lemma_ids: Int[np.ndarray, " vocabulary"],
    lemma_counts: Float[np.ndarray, "vocabulary 4"],
    n_topics: int,
) -> list[NGram]:
    """Return the `n_topics` nouns and bigrams that are most often the target of an opinion."""
    vocabulary = list(spill_file.id_by_word)
    counts, noun_counts, target_counts, opinion_counts = lemma_counts.T
    is_candidate = np.fromiter(map(is_content_word, vocabulary), bool)
    is_candidate &= counts >= _MIN_OCCURRENCES
    lemmas = np.flatnonzero(is_candidate & (opinion_counts <= _MAX_OPINION_FRACTION * counts))
    lemmas = lemmas[np.argsort(-counts[lemmas], kind="stable")[:_MAX_CANDIDATE_WORDS]]

    scores, bigram_counts = _score_bigrams(spill_file, lemma_ids, lemmas, counts)
    for lemma in lemmas[noun_counts[lemmas] >= _MIN_NOUN_FRACTION * counts[lemmas]].tolist():
        if vocabulary[lemma] not in GENERIC_NOUNS:
            scores[lemma,] = target_counts[lemma] + _NOUN_WEIGHT * noun_counts[lemma]
    ranking = sorted(scores, key=lambda ngram: (-scores[ngram], [vocabulary[i] for i in ngram]))
    counts_in_bigrams = np.zeros(len(vocabulary))
    for ngram in ranking[: 2 * n_topics]:
        counts_in_bigrams[list(ngram)] += bigram_counts.get(ngram, 0)
    is_standalone = counts_in_bigrams <= _MAX_BIGRAM_FRACTION * counts
    return [ngram for ngram in ranking if len(ngram) > 1 or is_standalone[ngram[0]]][:n_topics]


def _score_bigrams(
    spill_file: FeatureSpillFile,
    lemma_ids: Int[np.ndarray, " vocabulary"],
    candidate_lemmas: Int[np.ndarray, " candidates"],
    unigram_counts: Float[np.ndarray, " vocabulary"],
) -> tuple[dict[NGram, float], dict[NGram, float]]:
    """Return the scores and the counts of the bigrams of `candidate_lemmas` that act as nouns."""
    index_by_lemma = np.full(len(lemma_ids), -1)
    index_by_lemma[candidate_lemmas] = np.arange(len(candidate_lemmas))
    totals = np.zeros((len(candidate_lemmas), len(candidate_lemmas), 3), np.float32)
    for features, *_ in spill_file:
        indices = index_by_lemma[lemma_ids[features.word_ids]]
        is_bigram_end = (indices >= 0) & (np.roll(indices, 1) >= 0)
        is_bigram_end[np.cumsum(features.sentence_lengths) - features.sentence_lengths] = False
        ends = np.flatnonzero(is_bigram_end)
        np.add.at(totals, (indices[ends - 1], indices[ends]), _stack_indicators(features)[ends, :3])
    scores, counts = {}, {}
    for first, second in np.argwhere(totals[..., 0] >= _MIN_OCCURRENCES):
        count, noun_count, target_count = totals[first, second].tolist()
        bigram: NGram = int(candidate_lemmas[first]), int(candidate_lemmas[second])
        is_collocation = count >= _MIN_COLLOCATION_FRACTION * min(unigram_counts[i] for i in bigram)
        if is_collocation and first != second and noun_count >= 2 * _MIN_NOUN_FRACTION * count:
            scores[bigram], counts[bigram] = target_count + _NOUN_WEIGHT * noun_count, count
    return scores, counts
