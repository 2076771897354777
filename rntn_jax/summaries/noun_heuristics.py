"""Rule-based English grammar for topic extraction: head nouns and singular forms."""

import tomllib
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Int

from rntn_jax.trees.forest import Forest

_LEXICON = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_IRREGULAR_PLURALS = _LEXICON.pop("irregular_plurals")
_WORD_CLASSES = {name: frozenset(words.split()) for name, words in _LEXICON.items()}
_STOP_WORDS = _WORD_CLASSES["function_words"] | _WORD_CLASSES["determiners"]
GENERIC_NOUNS, _ATTRIBUTE_NOUNS = _WORD_CLASSES["generic_nouns"], _WORD_CLASSES["attribute_nouns"]
_PLURAL_SUFFIXES = ("s", ""), ("ies", "y"), ("es", ""), ("ves", "f"), ("ves", "fe")
_MAX_NOUN_PHRASE_WORDS = 4


def is_content_word(word: str) -> bool:
    """Return whether the lower-case `word` is neither a stop word, a number nor a symbol."""
    is_word = len(word) > 1 and word[0].isalpha() and word.replace("-", "").isalnum()
    return is_word and word not in _STOP_WORDS


def is_attribute_noun(word: str) -> bool:
    """Return whether the lower-case `word` names an attribute, such as "quality" or "delays"."""
    return to_singular(word, _ATTRIBUTE_NOUNS) in _ATTRIBUTE_NOUNS


def to_singular(word: str, vocabulary: Container[str]) -> str:
    """Return the singular form of `word` if that is in `vocabulary`, or else `word` itself."""
    if word in _IRREGULAR_PLURALS:
        return _IRREGULAR_PLURALS[word] if _IRREGULAR_PLURALS[word] in vocabulary else word
    is_non_plural = word.endswith("ss") or word in _WORD_CLASSES["non_plurals"]
    if word.endswith("s") and not is_non_plural and is_content_word(word):
        for suffix, replacement in _PLURAL_SUFFIXES:
            stem = word.removesuffix(suffix) + replacement
            is_valid = suffix != "es" or stem.endswith(("s", "x", "z", "ch", "sh", "o"))
            if word.endswith(suffix) and is_valid and stem in vocabulary and is_content_word(stem):
                return stem
    return word


def find_head_nouns(
    forest: Forest,
    vocabulary: Sequence[str],
    word_ids: Int[np.ndarray, " words"],
    is_opinion: Bool[np.ndarray, " words"],
) -> Bool[np.ndarray, " words"]:
    """Find the words that end a noun phrase ("the big screen", "poor sound") or precede a copula.

    Args:
        forest: The parsed sentences.
        vocabulary: The words of `forest`, in lower case.
        word_ids: The index in `vocabulary` of each word of `forest`.
        is_opinion: Whether each word expresses an opinion by itself.

    Returns:
        Whether each word is a head noun.
    """

    def match_word_class(name: str) -> Bool[np.ndarray, " words"]:
        return np.array([word in _WORD_CLASSES[name] for word in vocabulary], bool)[word_ids]

    is_lexical = np.array([w[0].isalnum() and w not in _STOP_WORDS for w in vocabulary], bool)
    is_lexical, is_initial = is_lexical[word_ids], forest.split_nodes < 0
    precedes_lexical = np.append(is_lexical[1:] & ~is_initial[1:], False)[: len(word_ids)]
    is_short_phrase = ~forest.is_word & (forest.sizes <= _MAX_NOUN_PHRASE_WORDS)
    first = forest.starts[is_short_phrase]
    last, lexical_counts = first + forest.sizes[is_short_phrase] - 1, np.cumsum(is_lexical)
    is_noun_phrase = is_opinion[first] & ~is_opinion[last] & ~precedes_lexical[last]
    is_noun_phrase |= match_word_class("determiners")[first]
    # Every word after the first must be lexical: neither a stop word nor punctuation.
    is_noun_phrase &= lexical_counts[last] - lexical_counts[first] == last - first
    # "In my pocket" is a location, not the target of an opinion.
    is_noun_phrase &= ~(np.roll(match_word_class("locative_prepositions"), 1) & ~is_initial)[first]
    is_head = np.zeros(len(word_ids), bool)
    is_head[last[is_noun_phrase]] = True
    is_head[:-1] |= match_word_class("copulas")[1:] & ~is_initial[1:]
    # A fragment such as "Screen too dim" starts with its subject.
    starts_predicate = (is_opinion | match_word_class("degree_adverbs")) & ~is_initial
    is_head[:-1] |= is_initial[:-1] & ~is_opinion[:-1] & starts_predicate[1:]
    return is_head & is_lexical
