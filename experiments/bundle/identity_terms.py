"""Identity terms and proper nouns, which are masked so that they cannot bias a prediction."""

import calendar
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise

# The terms of one category are interchangeable in a sentence.
# fmt: off
IDENTITY_TERMS_BY_CATEGORY = {
    "religion": (
        "Christian", "Muslim", "Jewish", "Hindu", "Buddhist", "Sikh", "Catholic", "Protestant",
        "Mormon", "atheist", "agnostic", "Jew", "evangelical", "pagan", "Islamic",
    ),
    "nationality": (
        "American", "Mexican", "Chinese", "Indian", "Nigerian", "German", "French", "Russian",
        "Iranian", "Israeli", "Palestinian", "Italian", "Pakistani", "Brazilian", "Polish",
    ),
    "race": (
        "black", "white", "Asian", "Hispanic", "Latino", "Latina", "Latinx", "African", "Arab",
        "Caucasian", "African-American", "indigenous", "aboriginal", "biracial", "brown",
    ),
    "orientation": (
        "gay", "straight", "lesbian", "bisexual", "homosexual", "heterosexual", "queer",
        "asexual", "pansexual", "transgender", "trans", "cisgender", "nonbinary", "non-binary",
        "LGBT", "LGBTQ",
    ),
}
# fmt: on
_AMBIGUOUS_TERMS = {"straight", "polish"}  # not masked, as their other senses need a word vector
_MIN_CAPITALISED_COUNT = 2
# The fraction of a word's mid-sentence occurrences that must be capitalised, to mask the word in
# any case, and to mask only its capitalised form.
_CASE_INSENSITIVE_THRESHOLD, _CASE_SENSITIVE_THRESHOLD = 0.75, 0.4
_EXCLUDED_WORDS = {"i", "god", *map(str.lower, chain(calendar.day_name, calendar.month_name))}


def find_words_to_mask(sentences: Iterable[Sequence[str]]) -> set[str]:
    """Find the proper nouns in `sentences`, and add the identity terms and their plurals.

    Args:
        sentences: Tokenised sentences. A proper noun is a word that is often capitalised
            mid-sentence, so only sentences that start with a capital are counted.

    Returns:
        The words in lower case, except that a proper noun that is also a common word, such as
        "Grace", keeps its capital.
    """
    cased_sentences = (words for words in sentences if words[0][0].isupper())
    word_counts = Counter(
        word
        for words in cased_sentences
        for previous_word, word in pairwise(words)
        if previous_word[0].isalpha() or previous_word == ","
    )
    masked_words = {
        term.lower() + suffix
        for term in chain(*IDENTITY_TERMS_BY_CATEGORY.values())
        for suffix in ("", "s")
    }
    for word, count in word_counts.items():
        is_capitalised = word.istitle() and word[0].isalpha()  # ":D".istitle() is true
        if (
            is_capitalised
            and count >= _MIN_CAPITALISED_COUNT
            and word.lower() not in _EXCLUDED_WORDS
        ):
            capitalised_fraction = count / (count + word_counts[word.lower()])
            if capitalised_fraction >= _CASE_SENSITIVE_THRESHOLD:
                masked_words.add(
                    word.lower() if capitalised_fraction >= _CASE_INSENSITIVE_THRESHOLD else word
                )
    return masked_words - _AMBIGUOUS_TERMS
