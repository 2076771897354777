"""The sample of distinct sentences that the teacher pseudo-labels for the students."""

import random
import sys
from collections.abc import Iterable, Iterator
from itertools import islice

from experiments.bundle.source_datasets import HeldOutTexts, SourceDatasets
from experiments.datasets.detokenise import detokenise_sentence
from rntn_jax.text import split_sentences

_MAX_SENTENCES, _N_LONG_FILM_SENTENCES = 500_000, 15_000
_GENERAL_DOMAIN_LENGTHS = range(1, 31)
# Labelling time is proportional to the word count, so most sampled film sentences are short.
_SHORT_FILM_LENGTHS, _LONG_FILM_LENGTHS = range(2, 16), range(16, 36)


def sample_sentences(
    datasets: SourceDatasets, max_sentences: int = _MAX_SENTENCES
) -> list[list[str]]:
    """Sample distinct tokenised sentences that are not held out.

    Args:
        datasets: The source of the general-domain texts and the film reviews.
        max_sentences: The maximum sample size.

    Returns:
        The general-domain sentences and some long film-review sentences, shuffled with a fixed
        seed, followed by short film-review sentences, shortest first.
    """
    seen_keys: set[str] = set()

    def iter_unseen_sentences(texts: Iterable[str], allowed_lengths: range) -> Iterator[list[str]]:
        for words, _ in (sentence for text in texts for sentence in split_sentences(text)):
            if len(words) not in allowed_lengths:
                continue
            sentence_text = detokenise_sentence(words)
            if (
                sentence_text not in datasets.held_out_texts
                and (key := HeldOutTexts.normalise_text(sentence_text)) not in seen_keys
            ):
                seen_keys.add(key)
                yield list(map(sys.intern, words))

    sentences = list(iter_unseen_sentences(datasets.general_domain_texts, _GENERAL_DOMAIN_LENGTHS))
    sentences += islice(
        iter_unseen_sentences(datasets.film_reviews, _LONG_FILM_LENGTHS), _N_LONG_FILM_SENTENCES
    )
    random.Random(0).shuffle(sentences)
    if len(sentences) < max_sentences:
        sentences += sorted(
            iter_unseen_sentences(datasets.film_reviews, _SHORT_FILM_LENGTHS), key=len
        )
    return sentences[:max_sentences]
