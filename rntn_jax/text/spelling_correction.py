"""Candidate corrections for elongated and misspelt words."""

import re
from collections.abc import Iterator
from itertools import product
from string import ascii_lowercase

_ELONGATION = re.compile(r"([a-z])\1{2,}")
_LETTER_RUN = re.compile(r"([a-z])\1*")
_VOWELS = "aeiouy"
_MAX_REPEATED_RUNS, _MAX_LENGTH = 5, 20
# A shorter word is one edit from too many other words, and a shorter name from "great" or "bad".
_MIN_LENGTH, _MIN_CAPITALISED_LENGTH = 6, 8


def is_elongated(word: str) -> bool:
    """Return whether `word` is alphabetic and repeats a letter three or more times in a row."""
    return word.isalpha() and bool(_ELONGATION.search(word.lower()))


def generate_spelling_candidates(word: str) -> Iterator[str]:
    """Generate the strings of which `word` may be an elongation or a typo.

    >>> "good" in generate_spelling_candidates("GOOOOD")
    True
    >>> "terrible" in generate_spelling_candidates("terible")
    True

    Args:
        word: A token. It has no candidates unless it consists of ASCII letters. Typos are corrected
            in words of 6 to 20 letters, or 8 to 20 if capitalised.

    Yields:
        Lower-case candidates. Most are not words, so the caller must filter them by a vocabulary.
    """
    if not (word.isascii() and word.isalpha()):
        return
    if is_elongated(word):
        yield from _generate_shortened_forms(word.lower())
    elif (_MIN_CAPITALISED_LENGTH if word.istitle() else _MIN_LENGTH) <= len(word) <= _MAX_LENGTH:
        yield from _generate_typo_corrections(word.lower())


def _generate_shortened_forms(word: str) -> Iterator[str]:
    """Yield every form of `word` in which each run of a letter is reduced to length 1 or 2."""
    runs = [match[0] for match in _LETTER_RUN.finditer(word)]
    if sum(len(run) > 1 for run in runs) <= _MAX_REPEATED_RUNS and len(runs) <= _MAX_LENGTH:
        yield from map("".join, product(*({run[:1], run[:2]} for run in runs)))


def _generate_typo_corrections(word: str) -> Iterator[str]:
    """Yield the corrections of one common typo in `word`.

    Errors in the first letter and consonant substitutions are rare, so they are not considered.
    """
    for i in range(1, len(word)):
        prefix, letter, suffix = word[:i], word[i], word[i + 1 :]
        yield prefix + suffix[:1] + letter + suffix[1:]
        yield from [f"{prefix}{insertion}{letter}{suffix}" for insertion in ascii_lowercase]
        if letter in _VOWELS:
            yield from [f"{prefix}{vowel}{suffix}" for vowel in _VOWELS]
        if letter in _VOWELS or letter == prefix[-1]:
            yield prefix + suffix
        if letter == prefix[-1]:  # the wrong letter may be doubled, as in "dissapointed"
            undoubled = prefix + suffix
            yield from (undoubled[: j + 1] + undoubled[j:] for j in range(len(undoubled)))
    yield word + word[-1]
