"""Detection of texts in a language that a model does not support.

Out-of-vocabulary words alone are insufficient: names, slang and typos are also unknown, and an
English vocabulary contains "die", "war" and "que". They only select the candidate texts, which a
language identifier then classifies.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from rntn_jax.text import Sentence
from rntn_jax.trees.vocabulary import UNKNOWN, Vocabulary

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

_N_COMMON_WORDS = 3_000
_MAX_KNOWN_WORD_RANK = 18_000  # rarer words include foreign ones from titles and quotations
_MAX_COMMON_FRACTION = 0.5
_MIN_UNKNOWN_FRACTION = 0.1
_MIN_ODDS = 25  # of the most probable language, against the sum of the supported languages

_WORDS_PER_SAMPLE = 10
_MIN_SAMPLE_PROBABILITY = 0.4
_MIN_SAMPLE_FRACTION = 0.005  # a large vocabulary has a few sequences of foreign names
_NO_LANGUAGE = "zxx"
_NIGERIAN_PIDGIN = "pcm"  # a frequent misclassification of English slang

_PUNCTUATION = frozenset(", . ! ? : ; ... -- - ' 's `` '' & -LRB- -RRB-".split())  # noqa: SIM905
_ASCII_WORD = re.compile(r"[A-Za-z]+(?:['-][A-Za-z]+)*")
_ADDRESS_SYMBOL = re.compile(r"[/@_]")
_REPEATED_CHARACTER = re.compile(r"(.)\1{2,}")
_LAST_LATIN_LETTER = "\u024f"
_identifier_lock = threading.Lock()


class LanguageFilter:
    """Classifies each text independently as foreign or not. It is thread-safe.

    Args:
        trained_vocabulary: The words in the model's training data.
        pretrained_vocabulary: The words of its pretrained vectors, most frequent first.
    """

    def __init__(self, trained_vocabulary: Vocabulary, pretrained_vocabulary: Vocabulary) -> None:
        self._trained_vocabulary = trained_vocabulary
        self._pretrained_vocabulary = pretrained_vocabulary
        word_lists = trained_vocabulary.words, pretrained_vocabulary.words[:_N_COMMON_WORDS]
        self._word_lists = [list(filter(_is_word, words)) for words in word_lists]
        lowercase_words = {word.lower() for words in self._word_lists for word in words}
        self._common_words = lowercase_words | {word.capitalize() for word in lowercase_words}

    def is_foreign(self, sentences: Sequence[Sentence]) -> bool:
        """Return whether the text that consists of `sentences` is in an unsupported language."""
        tokens = [word for s in sentences for word in s.words if word not in _PUNCTUATION]
        if sum(map(self._common_words.__contains__, tokens)) > _MAX_COMMON_FRACTION * len(tokens):
            return False  # the fast path, which most texts take
        words = _normalise_words(tokens)
        if not self._has_many_unknown_words(words) or not self.languages:
            return False
        ranking = _rank_languages(words)
        _, max_probability = ranking[0]
        supported_codes = self.languages | {_NO_LANGUAGE}
        supported_probability = sum(p for code, p in ranking if code in supported_codes)
        return max_probability >= _MIN_ODDS * supported_probability

    @cached_property
    def languages(self) -> frozenset[str]:
        """The codes of the languages in the model's vocabulary. Empty if none is identified."""
        codes = {code for words in self._word_lists for code in _detect_languages(words)}
        if "en" in codes:
            codes.add(_NIGERIAN_PIDGIN)
        return frozenset(codes - {_NO_LANGUAGE})

    def _has_many_unknown_words(self, words: Sequence[str]) -> bool:
        n_common = sum(word.lower() in self._common_words for word in words)
        if not words or n_common > _MAX_COMMON_FRACTION * len(words):
            return False
        candidates = [word for word in words if not _is_name_or_emoticon(word)]
        is_unknown = self._trained_vocabulary.encode(candidates) == UNKNOWN
        ranks = self._pretrained_vocabulary.encode(candidates)
        is_unknown &= (ranks == UNKNOWN) | (ranks > _MAX_KNOWN_WORD_RANK)
        return bool(is_unknown.sum() >= _MIN_UNKNOWN_FRACTION * len(words))


def _normalise_words(tokens: Sequence[str]) -> list[str]:
    """Drop hashtags, mentions and non-words, apply NFKC, and collapse elongations ("sooo")."""
    pairs = pairwise(["", *tokens])
    words = [token for previous, token in pairs if previous not in ("#", "@") and _is_word(token)]
    return _REPEATED_CHARACTER.sub(r"\1", unicodedata.normalize("NFKC", " ".join(words))).split()


def _is_word(token: str) -> bool:
    """Return whether `token` is not punctuation, a number, a product code or an address."""
    if token.isascii():
        return token.isalpha() or bool(_ASCII_WORD.fullmatch(token))
    # In a script without spaces, one token is a clause, which may include digits.
    return any(map(str.isalpha, token)) and not _ADDRESS_SYMBOL.search(token)


def _is_name_or_emoticon(word: str) -> bool:
    """Test for a capitalised Latin `word`, or one distinct letter of any script, as in "(ツ)"."""
    is_name = word[0].isupper() and not word.isupper() and word[0] <= _LAST_LATIN_LETTER
    return is_name or len(set(filter(str.isalpha, word))) < 2


def _detect_languages(words: Sequence[str]) -> list[str]:
    """Classify `words` in small samples, so that a minority language is also detected."""
    starts = range(0, len(words), _WORDS_PER_SAMPLE)
    top_languages = (_rank_languages(words[i : i + _WORDS_PER_SAMPLE])[0] for i in starts)
    counts = Counter(code for code, p in top_languages if p >= _MIN_SAMPLE_PROBABILITY)
    return [code for code, count in counts.items() if count >= _MIN_SAMPLE_FRACTION * len(starts)]


def _rank_languages(words: Sequence[str]) -> list[tuple[str, float]]:
    """Return each language's code and probability for `words`, most probable first."""
    with _identifier_lock:  # `cache` alone would let each thread load a copy
        identifier = _load_identifier()
    return identifier.rank(" ".join(words).lower())


@cache
def _load_identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
