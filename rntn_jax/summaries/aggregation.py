"""Polarity counts for each topic and group, and the selection of quotes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rntn_jax.labels.polarity import NEGATIVE, NEUTRAL, POLARITIES, POSITIVE
from rntn_jax.results.summary_results import Quote, SummaryStatistics, Topic
from rntn_jax.summaries.groups import Grouping
from rntn_jax.summaries.spill_file import FeatureChunk
from rntn_jax.summaries.token_features import NO_POLARITY
from rntn_jax.summaries.topics import Mentions
from rntn_jax.text.markup import strip_markup

_QUOTES_PER_POLARITY = 3
_IDEAL_QUOTE_WORDS = 12
_LENGTH_PENALTY = 0.25
# A row of totals has a count for each polarity and for `NO_POLARITY`, then the sum of the scores.
_SCORE_COLUMN = NO_POLARITY + 1


class _QuoteCandidate(NamedTuple):
    ranking_score: float
    text_index: int  # in the entire input
    quote: Quote


class TopicAggregator:
    """Accumulates counts, scores and the highest-ranked quotes over the chunks of the input.

    Args:
        topic_names: The name of each topic that `Mentions.topic_indices` refers to.
        grouping: The group of each group value.
    """

    def __init__(self, topic_names: Sequence[str], grouping: Grouping) -> None:
        self._topic_names, self._grouping = topic_names, grouping
        self._index_by_group = {g: i for i, g in enumerate(dict.fromkeys(grouping.values()))}
        n_groups = len(self._index_by_group)
        self._text_totals = np.zeros((n_groups, _SCORE_COLUMN + 1))
        self._topic_totals = np.zeros((n_groups, len(topic_names), _SCORE_COLUMN + 1))
        # The best candidates so far, by topic index and polarity.
        self._quotes = defaultdict[tuple[int, int], list[_QuoteCandidate]](list)
        # The ranking score that a new quote must exceed. Neutral mentions are never quoted.
        self._thresholds = np.full((len(topic_names), len(POLARITIES)), -np.inf)
        self._thresholds[:, NEUTRAL] = np.inf

    def add_chunk(self, chunk: FeatureChunk, mentions: Mentions) -> None:
        """Add the texts of `chunk`, and the `mentions` of topics in them, to the totals."""
        groups = [self._grouping[value] for value in chunk.group_values]
        group_indices = np.array([self._index_by_group[group] for group in groups], int)
        np.add.at(self._text_totals, (group_indices, chunk.features.text_polarities), 1)
        np.add.at(self._text_totals, (group_indices, _SCORE_COLUMN), chunk.features.text_scores)
        row_indices = group_indices[mentions.text_indices], mentions.topic_indices
        np.add.at(self._topic_totals, (*row_indices, mentions.polarities), 1)
        np.add.at(self._topic_totals[..., _SCORE_COLUMN], row_indices, mentions.scores)
        self._update_quotes(chunk, mentions)

    def compute_overall_statistics(self) -> SummaryStatistics:
        """Return the statistics of all the texts, with quotes."""
        text_totals, topic_totals = self._text_totals.sum(axis=0), self._topic_totals.sum(axis=0)
        return self._compute_statistics(text_totals, topic_totals, (POSITIVE, NEGATIVE))

    def compute_group_statistics(self) -> dict[str, SummaryStatistics]:
        """Return each group's statistics by name, without quotes."""
        statistics = map(self._compute_statistics, self._text_totals, self._topic_totals)
        return dict(zip(self._index_by_group, statistics, strict=True))

    @property
    def quoted_text_indices(self) -> set[int]:
        """The indices, in the entire input, of the texts that contain a selected quote."""
        return {c.text_index for candidates in self._quotes.values() for c in candidates}

    def _compute_statistics(
        self,
        text_totals: Float[np.ndarray, " columns"],
        topic_totals: Float[np.ndarray, "topics columns"],
        quote_polarities: Sequence[int] = (),
    ) -> SummaryStatistics:
        overall_mention_counts = self._topic_totals[..., :_SCORE_COLUMN].sum(axis=(0, 2))
        topics = []
        for i in np.argsort(-overall_mention_counts, kind="stable").tolist():
            n_mentions = int(topic_totals[i, :_SCORE_COLUMN].sum())
            totals = topic_totals[i, [POSITIVE, NEGATIVE, _SCORE_COLUMN]]
            praise, complaint, score = (_compute_mean(total, n_mentions) for total in totals)
            quotes = [c.quote for polarity in quote_polarities for c in self._quotes[i, polarity]]
            topics.append(Topic(self._topic_names[i], n_mentions, praise, complaint, score, quotes))
        counts = text_totals[:_SCORE_COLUMN].astype(int).tolist()
        polarity_counts = dict(zip(POLARITIES, counts[:NO_POLARITY], strict=True))
        mean_score = _compute_mean(text_totals[_SCORE_COLUMN], sum(polarity_counts.values()))
        return SummaryStatistics(sum(counts), polarity_counts, mean_score, topics)

    def _update_quotes(self, chunk: FeatureChunk, mentions: Mentions) -> None:
        """Keep the highest-ranked distinct sentences for each topic and polarity.

        The ranking score is the weaker of the opinion's score and its sentence's, both signed by
        the opinion's polarity, minus a penalty for a length far from `_IDEAL_QUOTE_WORDS`.
        """
        features, (topics, sentences, text_indices, polarities, scores) = chunk.features, mentions
        signs = polarities - NEUTRAL
        strengths = np.minimum(signs * scores, signs * features.sentence_scores[sentences])
        length_ratios = features.sentence_lengths[sentences] / _IDEAL_QUOTE_WORDS
        ranking_scores = strengths - _LENGTH_PENALTY * np.abs(np.log(length_ratios))
        for i in np.flatnonzero(ranking_scores > self._thresholds[topics, polarities]).tolist():
            topic, polarity, text_index = topics[i], polarities[i], int(text_indices[i])
            if ranking_scores[i] <= self._thresholds[topic, polarity]:  # raised inside this loop
                continue
            start, end = features.sentence_spans[sentences[i]]
            text = " ".join(strip_markup(features.texts[text_index][start:end]).text.split())
            candidates = self._quotes[topic, polarity]
            if any(text.casefold() == c.quote.text.casefold() for c in candidates):
                continue
            score, global_index = round(float(scores[i]), 4), chunk.text_offset + text_index
            quote = Quote(chunk.ids[text_index], text, POLARITIES[polarity], score)
            candidates.append(_QuoteCandidate(ranking_scores[i], global_index, quote))
            candidates.sort(key=lambda candidate: -candidate.ranking_score)
            del candidates[_QUOTES_PER_POLARITY:]
            if len(candidates) == _QUOTES_PER_POLARITY:
                self._thresholds[topic, polarity] = candidates[-1].ranking_score


def _compute_mean(total: float, count: int) -> float | None:
    return round(float(total) / count, 4) if count else None
