"""Selection of the texts that a summary's page lists: the quoted ones and a random sample."""

from collections.abc import Set

import numpy as np

from rntn_jax.inference.chunking import CHARACTERS_PER_WORD
from rntn_jax.labels.polarity import POLARITIES
from rntn_jax.results.summary_results import Example
from rntn_jax.summaries.groups import Grouping
from rntn_jax.summaries.spill_file import FeatureSpillFile
from rntn_jax.summaries.topics import TopicMatcher

_MAX_TEXTS, _MAX_WORDS = 2_000, 50_000
_ROW_OVERHEAD_WORDS = 10  # the size of a text's row in the page's list, in words


def sample_examples(
    spill_file: FeatureSpillFile, matcher: TopicMatcher, grouping: Grouping, quoted_texts: Set[int]
) -> list[Example]:
    """Select up to `_MAX_TEXTS` texts and `_MAX_WORDS` words, with a fixed random seed.

    Args:
        spill_file: The features of the entire input.
        matcher: The topics whose mentions each example lists.
        grouping: The group of each group value.
        quoted_texts: The indices of the texts to select first.

    Returns:
        The examples, in input order. A text over a quarter of `_MAX_WORDS` is never selected.
    """
    selected_texts, examples = _select_texts(spill_file, quoted_texts), []
    for chunk in spill_file:
        text_indices = [i for i in range(len(chunk.ids)) if chunk.text_offset + i in selected_texts]
        if not text_indices:
            continue
        topics, _, mention_texts, polarities, _ = matcher.find_mentions(chunk)
        for i in text_indices:
            mentions = np.flatnonzero(mention_texts == i)
            opinions = {(matcher.names[topics[m]], POLARITIES[polarities[m]]) for m in mentions}
            group = grouping[chunk.group_values[i]]
            examples.append(Example(chunk.ids[i], chunk.features.texts[i], group, sorted(opinions)))
    return examples


def _select_texts(spill_file: FeatureSpillFile, quoted_texts: Set[int]) -> set[int]:
    """Return the indices, in the entire input, of the texts that fit the limits."""
    sizes = np.zeros(spill_file.n_texts)
    for features, text_offset, ids, _ in spill_file:
        n_words = np.bincount(features.text_indices, features.sentence_lengths, len(ids))
        n_characters = np.add(list(map(len, features.texts)), list(map(len, ids)))
        sizes[text_offset:][: len(ids)] = np.maximum(n_words, n_characters / CHARACTERS_PER_WORD)
    sizes += _ROW_OVERHEAD_WORDS
    sampling_keys = np.random.default_rng(0).random(len(sizes))
    sampling_keys[list(quoted_texts)] -= 1
    order = np.argsort(sampling_keys)
    order = order[sizes[order] <= _MAX_WORDS / 4][:_MAX_TEXTS]
    return set(order[np.cumsum(sizes[order]) <= _MAX_WORDS].tolist())
