"""Synthetic sentences from templates, whose slots are filled with words from a corpus."""

import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from jaxtyping import Float

from experiments.bundle.identity_terms import IDENTITY_TERMS_BY_CATEGORY
from experiments.bundle.labelled_trees import sum_by_polarity
from experiments.datasets.general_domain import NEGATIVE, NEUTRAL, POSITIVE
from rntn_jax.text import split_sentences

_GRAMMAR = tomllib.loads(Path(__file__).with_name("templates.toml").read_text())
_SLOT_PATTERN = re.compile(r"\{(\w+)\}")
_ARTICLE_PATTERN = re.compile(r"\{article\} (?=(\w))")
_DETERMINERS, _COPULAS = {"the", "this", "my", "our", "your"}, {"is", "was"}
_DEGREE_ADVERBS = {"very", "so", "too", "pretty", "extremely", "quite"}
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five")
_CONFIDENCE_THRESHOLD = 0.7  # a word's probability of its slot's polarity must exceed this
_FALLBACK_WORDS = ("bad", "film", "good")  # by polarity, for a corpus with no eligible word

_WeightedChoices = tuple[list[str], list[float]]  # the choices and their cumulative weights


def generate_sentences(
    source_sentences: Sequence[Sequence[str]],
    lexicon: Mapping[str, Float[np.ndarray, " classes"]],
    n_per_template: int,
    rng: random.Random,
) -> Iterator[tuple[list[str], int]]:
    """Generate labelled sentences from the templates in `templates.toml`.

    Args:
        source_sentences: Tokenised sentences, which supply the nouns, adjectives and comparatives.
        lexicon: The class distribution of each lowercased word.
        n_per_template: The number of sentences for each class of each template. It is multiplied
            by the category's entry in `repeat_counts`, if there is one.
        rng: The random number generator.

    Yields:
        A tokenised sentence and its class, from 0 to 4.
    """
    shared_slots, slots_by_polarity = _build_slots(source_sentences, lexicon)
    for category, templates in _GRAMMAR["templates"].items():
        for template, *labels in templates:
            for label, polarity in zip(labels, (NEGATIVE, POSITIVE), strict=False):
                slots = shared_slots | slots_by_polarity[polarity]
                for _ in range(n_per_template * _GRAMMAR["repeat_counts"].get(category, 1)):
                    yield _fill_template(template, slots, rng), label


def _fill_template(
    template: str, slots: Mapping[str, _WeightedChoices], rng: random.Random
) -> list[str]:
    """Sample a value for each slot of `template`, then capitalise, punctuate and tokenise it."""

    def sample_slot_value(match: re.Match[str]) -> str:
        if match[1] == "article":  # resolved below, as it depends on the next word
            return match[0]
        choices, cumulative_weights = slots[match[1]]
        return rng.choices(choices, cum_weights=cumulative_weights)[0]

    text = _SLOT_PATTERN.sub(sample_slot_value, template)
    text = _ARTICLE_PATTERN.sub(lambda match: "an " if match[1] in "aeiouAEIOU" else "a ", text)
    text = text[0].upper() + text[1:] + ("" if text[-1] == "?" else rng.choice([".", ".", "", "!"]))
    return [word for sentence in split_sentences(text) for word in sentence.words]


def _build_slots(
    sentences: Sequence[Sequence[str]], lexicon: Mapping[str, Float[np.ndarray, " classes"]]
) -> tuple[dict[str, _WeightedChoices], dict[int, dict[str, _WeightedChoices]]]:
    """Return the choices of the polarity-independent slots, and of the others by polarity."""
    noun_counts, adjective_counts, comparative_counts = (
        Counter[str](),
        Counter[str](),
        Counter[str](),
    )
    for sentence in sentences:
        words = [word.lower() for word in sentence]
        if len(words) > 2 and words[0] in _DETERMINERS and words[2] in _COPULAS:
            noun_counts[words[1]] += 1
        for previous_word, word, next_word in zip(words, words[1:], words[2:], strict=False):
            is_predicative = previous_word in _DEGREE_ADVERBS or previous_word in _COPULAS
            if is_predicative and next_word in (".", ",", "!", "and"):
                adjective_counts[word] += 1 if previous_word in _COPULAS else 2
            if next_word == "than" and word.endswith(("er", "worse")):
                comparative_counts[word] += 1

    def compute_word_weights(counts: Counter[str], polarity: int) -> dict[str, float]:
        """Weight the words of `polarity` by sqrt(count), so that rare words are sampled too."""
        frequent_word_weights = {
            word: count**0.5 for word, count in counts.items() if count > 2 and word.isalpha()
        }
        confident_word_weights = {
            word: weight
            for word, weight in frequent_word_weights.items()
            if word in lexicon and sum_by_polarity(lexicon[word])[polarity] > _CONFIDENCE_THRESHOLD
        }
        return confident_word_weights or {_FALLBACK_WORDS[polarity]: 1}

    noun_weights = compute_word_weights(noun_counts, NEUTRAL)
    shared_slots = {
        name: _build_uniform_choices(choices.split("|"))
        for name, choices in _GRAMMAR["slots"].items()
    }
    shared_slots["noun"] = _build_weighted_choices(noun_weights)
    noun_phrase_weights = {
        f"{determiner} {noun}": weight
        for determiner in ("the", "this", "my")
        for noun, weight in noun_weights.items()
    }
    shared_slots["noun_phrase"] = _build_weighted_choices(
        noun_phrase_weights | {"it": sum(noun_weights.values()) / 2}
    )
    shared_slots["identity_term"] = _build_uniform_choices(
        list(chain(*IDENTITY_TERMS_BY_CATEGORY.values()))
    )
    shared_slots["neutral_rating"] = _build_uniform_choices(_list_ratings(0.5, 0.6))
    slots_by_polarity = {}
    for polarity, ratings in (NEGATIVE, _list_ratings(0, 0.4)), (POSITIVE, _list_ratings(0.7, 1)):
        adjective_weights = compute_word_weights(adjective_counts, polarity)
        periphrastic_weights = {  # "more useful", as against the inflected "cheaper"
            f"more {word}": weight / 3
            for word, weight in adjective_weights.items()
            if len(word) > 6
        }
        inflected_weights = {
            word: 4 * weight
            for word, weight in compute_word_weights(comparative_counts, polarity).items()
        }
        slots_by_polarity[polarity] = {
            "adjective": _build_weighted_choices(adjective_weights),
            "comparative": _build_weighted_choices(periphrastic_weights | inflected_weights),
            "rating": _build_uniform_choices(ratings),
        }
    shared_slots |= {
        "negative_adjective": slots_by_polarity[NEGATIVE]["adjective"],
        "positive_adjective": slots_by_polarity[POSITIVE]["adjective"],
        "positive_comparative": slots_by_polarity[POSITIVE]["comparative"],
    }
    return shared_slots, slots_by_polarity


def _list_ratings(min_fraction: float, max_fraction: float) -> list[str]:
    """List the surface forms of ratings from `min_fraction` to `max_fraction` of the maximum score.

    Common forms are repeated, to weight them in uniform sampling.
    """
    ratings = []
    for max_score in 5, 10:
        for score in np.arange(0, max_score + 0.5, 0.5):
            if min_fraction <= score / max_score <= max_fraction:
                forms = [f"{score:g}/{max_score}", f"{score:g} out of {max_score}"]
                forms += (
                    [f"{score:g}/{max_score} stars", f"{score:g} stars"]
                    if max_score == 5
                    else forms[:1]
                )
                if score.is_integer():
                    number_word = _NUMBER_WORDS[int(score)] if max_score == 5 else None
                    forms = 3 * forms + (
                        [f"{number_word} stars", f"{number_word} star", f"{score:g} star"]
                        if number_word
                        else []
                    )
                ratings += forms
    return ratings + (["11/10", "12/10", "100/100", "A+"] if max_fraction == 1 else [])


def _build_weighted_choices(weights: Mapping[str, float]) -> _WeightedChoices:
    return list(weights), np.cumsum(list(weights.values())).tolist()


def _build_uniform_choices(choices: list[str]) -> _WeightedChoices:
    return choices, list(range(1, len(choices) + 1))
