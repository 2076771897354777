import numpy as np
import pytest

from rntn_jax.model import word_vectors
from rntn_jax.model.word_vectors import WordVectors

WORDS = ["so", "good", "great", "god", "terrible", "disappointed", "definitely", "received", "rare"]
WORDS += ["awesome", "batter", "until", "excellent"]
VECTORS = WordVectors.quantise(WORDS, np.eye(len(WORDS)))


def look_up_word(word):
    return [None, *WORDS][VECTORS.encode(["so", word])[1]]


@pytest.mark.parametrize(
    ("typo", "expected"),
    [
        ("sooooo", "so"),
        ("GOOOOD", "good"),
        ("teeeerribleee", "terrible"),
        ("terible", "terrible"),
        ("Dissapointed", "disappointed"),
        ("definately", "definitely"),
        ("recieved", "received"),
        ("awsome", "awesome"),
        ("untill", "until"),
        ("excellente", "excellent"),
    ],
)
def test_a_typo_is_corrected(typo, expected):
    assert look_up_word(typo) == expected


@pytest.mark.parametrize("word", ["Greta", "Graeat", "graet", "matter", "banter", "zzzz", "gööööd"])
def test_names_short_words_and_distant_words_are_not_corrected(word):
    assert look_up_word(word) is None


def test_a_typo_is_corrected_only_to_a_frequent_word(monkeypatch):
    monkeypatch.setattr(word_vectors, "_MAX_CORRECTION_RANK", 5)
    assert look_up_word("terible") == "terrible"
    assert look_up_word("awsome") is None
    assert look_up_word("awesome") == "awesome"


def test_a_word_with_too_many_letter_runs_is_unknown():
    assert look_up_word("aaabbb" * 5000) is None
