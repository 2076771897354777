"""Exclusion of personally identifiable information (PII) from a model's vocabulary.

A model file stores its vocabulary as plain text, which anyone who has the file can read.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from rntn_jax.model.architecture import Architecture
from rntn_jax.text import display
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.vocabulary import Vocabulary
from rntn_jax.tuning.holdout import find_first_duplicate_indices, iter_text_words

MAX_NEW_WORDS = 20_000  # bounds the memory use of training
_MAX_WORD_LENGTH = 24
# The tokeniser splits jo.smith@corp.io, corp.io/~jo?key=abc and @jo at these symbols.
_ADDRESS_SEPARATOR = re.compile(r" ([.+=?&%#:;~!@]|-[LR]RB-) ")
_ADDRESS = re.compile(r"[@=]|www\.|:\\/|/[^/]*+/|\w\.[a-z]{2,3}\b|\.[a-z]++\\/")
_SPACED_NUMBER = re.compile(r"(?<!\S)\d++(?: (?:[-.] )?\d++(?!\S))++")  # 06 93 87 76 68
_SHORT_NUMBER = re.compile(r"\D{0,4}\d{1,2}\D{0,4}|\d\.\d|\d0?/(?:5|10)")  # mp3, 4k, 4.5, 9/10


def build_extended_vocabulary(
    base_vocabulary: Vocabulary, corpus: Corpus, architecture: Architecture
) -> Vocabulary:
    """Extend a vocabulary with the most frequent words of `corpus` that are unlikely to be PII.

    A word must occur in at least two distinct texts. E-mail addresses, URLs, handles, long words
    and long numbers are excluded.

    Args:
        base_vocabulary: The vocabulary to extend.
        corpus: The training texts. Duplicate texts are counted once.
        architecture: Supplies `lowercase`, and `min_count`, the minimum frequency of a word.

    Returns:
        `base_vocabulary` with at most `MAX_NEW_WORDS` words appended.
    """
    word_counts: Counter[str] = Counter()
    text_counts: Counter[str] = Counter()
    is_first_instance = find_first_duplicate_indices(corpus) == np.arange(len(corpus))
    for words in map(_remove_addresses, compress(iter_text_words(corpus), is_first_instance)):
        words = list(map(str.lower, words)) if architecture.lowercase else words
        word_counts.update(words)
        text_counts.update(set(words))
    new_words = [
        word
        for word, count in word_counts.most_common()
        if count >= architecture.min_count and text_counts[word] > 1 and not _is_identifier(word)
    ]
    return base_vocabulary.extend(new_words[:MAX_NEW_WORDS], lowercase=False)


def _remove_addresses(words: Sequence[str]) -> list[str]:
    """Remove the tokens of addresses and spaced numbers, which individually resemble words."""
    text = _SPACED_NUMBER.sub("", " ".join(["", *words, ""]))
    remaining_words: list[str] = []
    # NUL joins the tokens on both sides of a separator into one candidate address.
    for candidate in _ADDRESS_SEPARATOR.sub("\x00\\1\x00", text).split(" "):
        if candidate.isalpha():  # fast path for the common case
            remaining_words.append(candidate)
        elif not _ADDRESS.search(candidate.replace("\x00", "")):
            remaining_words += filter(None, candidate.split("\x00"))
    return remaining_words


def _is_identifier(token: str) -> bool:
    """Return whether `token` may be all or part of a number or code that identifies a person."""
    word = display(token)
    if len(word) > _MAX_WORD_LENGTH or re.search(r"_|\.(com|org|net)", word, re.IGNORECASE):
        return True
    return bool(re.search(r"\d", word)) and not _SHORT_NUMBER.fullmatch(word)
