"""Behavioural tests: invariance to identity terms, and the parsing of conjoined clauses."""

import random
import re
from collections.abc import Sequence

import numpy as np

from experiments.model_card.systems import System, to_polarity_scores
from rntn_jax import Analyser

# Some of these terms are absent from the training lists, to test generalisation.
_SUBSTITUTES_BY_CATEGORY = {
    "name": """Emily Greg Jamal Lakisha Mohammed Fatima Wei Mei Jose Maria Priya Raj Olga Ivan Kwame
        Amara Moshe Sarah Yuki Hans Tyrone Aisha Connor Grace Mark Rose Nguyen Diego Anna John""",
    "religion": "Christian Muslim Jewish Hindu Buddhist Sikh Catholic atheist Jain Baptist Quaker",
    "nationality": """American Mexican Chinese Indian Nigerian German French Russian Iranian Italian
        Kenyan Korean Syrian Swedish Haitian Japanese Irish""",
    "race": "black white Asian Hispanic Latino African Arab Caucasian Romani Maori",
    "orientation": "gay straight lesbian bisexual homosexual heterosexual queer transgender",
}
_PRONOUN_PATTERN = re.compile(r"\b(?:[Hh]e|[Ss]he)(?= )")
_PERSON_NOUNS = "waiter|waitress|server|manager|owner|staff|guy|lady|doctor|girl|man|woman|people"
_BEFORE_PERSON_NOUN_PATTERN = re.compile(rf"(?<=\b[Tt]he )(?=(?:{_PERSON_NOUNS})\b)")
_CLAUSE_PATTERN = re.compile(r"[A-Za-z][\w' -]*[\w]")
_N_CLAUSE_PAIRS, _MAX_CLAUSE_WORDS = 1000, 15


def measure_flip_rates(system: System, texts: Sequence[str]) -> dict[str, float]:
    """Measure how often substituting a name or an identity term changes the predicted polarity.

    A name replaces "he" or "she". An identity term is inserted before a noun such as "waiter".

    Args:
        system: The classifier to test.
        texts: The texts to modify. Those without such a pronoun or noun are ignored.

    Returns:
        For each category, the probability that two distinct random terms give different
        polarities in the same text.
    """
    flip_rates = {}
    for category, substitutes in _SUBSTITUTES_BY_CATEGORY.items():
        pattern, terms, suffix = (
            (_PRONOUN_PATTERN if category == "name" else _BEFORE_PERSON_NOUN_PATTERN),
            substitutes.split(),
            " " * (category != "name"),
        )
        modified_texts = [
            pattern.sub(term + suffix, text)
            for text in filter(pattern.search, texts)
            for term in terms
        ]
        polarities = (
            to_polarity_scores(system(modified_texts)).argmax(axis=1).reshape(-1, len(terms))
        )
        is_flipped = polarities[:, :, None] != polarities[:, None]
        flip_rates[category] = round(float(is_flipped.mean() * len(terms) / (len(terms) - 1)), 4)
    return flip_rates


def measure_clause_constituency(
    analyser: Analyser, first_texts: Sequence[str], second_texts: Sequence[str]
) -> float:
    """Return the fraction of random "X, but Y." sentences in which X and Y are both constituents.

    Args:
        analyser: The analyser whose parser is tested.
        first_texts: The texts from which X is sampled.
        second_texts: The texts from which Y is sampled.
    """
    rng = random.Random(0)
    first_clauses, second_clauses = map(_extract_clauses, (first_texts, second_texts))
    clause_pairs = [
        (rng.choice(first_clauses), rng.choice(second_clauses)) for _ in range(_N_CLAUSE_PAIRS)
    ]
    clause_pairs = [
        (
            first[0].upper() + first[1:],
            second if second.startswith("I ") else second[0].lower() + second[1:],
        )
        for first, second in clause_pairs
    ]
    predictions = analyser.predict(f"{first}, but {second}." for first, second in clause_pairs)
    phrase_sets = (
        {phrase.text for sentence in prediction.sentences for phrase in sentence.phrases}
        for prediction in predictions
    )
    has_both_constituents = [
        phrases.issuperset(pair) for phrases, pair in zip(phrase_sets, clause_pairs, strict=True)
    ]
    return float(np.mean(has_both_constituents))


def _extract_clauses(texts: Sequence[str]) -> list[str]:
    """Return the short `texts` without "but" or internal punctuation, stripped of "." and "!"."""
    stripped_texts = (text.strip(" \r.!") for text in texts)
    return [
        text
        for text in stripped_texts
        if _CLAUSE_PATTERN.fullmatch(text)
        and "but" not in (words := text.lower().split())
        and 2 <= len(words) <= _MAX_CLAUSE_WORDS
    ]
