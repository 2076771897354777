"""Normalisation, tokenisation and sentence splitting of raw reviews."""

import re
import unicodedata
import warnings
from collections.abc import Callable

from bs4 import BeautifulSoup, UnusualUsageWarning
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

NEGATORS = frozenset(
    {"no", "not", "never", "none", "nor", "neither", "nobody", "noone", "nothing", "nowhere"}
    | {"cannot", "cant", "couldnt", "hasnt", "without"}
)
STOP_WORDS = ENGLISH_STOP_WORDS - NEGATORS

_TOKEN_PATTERN = re.compile(r"\w+(?:'\w+)*|[^\w\s]")
_LINE_BREAK_TAG = re.compile(r"<br ?/?>", re.IGNORECASE)
_LITERAL_LESS_THAN = re.compile(r"<(?![a-zA-Z/!][^<>]*>)")  # a "<" that does not start a tag
_ABBREVIATIONS = ("mr", "mrs", "ms", "dr", "st", "jr", "sr", "vs", "prof", "e.g", "i.e", "u.s")


def clean_review(review: str) -> str:
    """Strip HTML from `review`, lower-case it, straighten quotes and collapse whitespace."""
    text = _LINE_BREAK_TAG.sub(" ", review)
    if "<" in text or "&" in text:  # only about 10% of IMDB reviews need the HTML parser
        with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
            text = BeautifulSoup(_LITERAL_LESS_THAN.sub("&lt;", text), "html.parser").get_text(" ")
    text = unicodedata.normalize("NFC", text.lower())
    return " ".join(re.sub("[“”]", '"', re.sub("[‘’]", "'", text)).split())


def split_tokens(cleaned_text: str) -> list[str]:
    """Split `cleaned_text` into words, with their apostrophes, and punctuation characters."""
    return _TOKEN_PATTERN.findall(cleaned_text)


def is_word(token: str) -> bool:
    """Return whether `token` starts with a letter or a digit."""
    return token[0].isalnum()


def build_sentence_splitter() -> Callable[[str], list[str]]:
    """Build NLTK's Punkt splitter from fixed abbreviations, so that it needs no download."""
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types.update(_ABBREVIATIONS)
    return PunktSentenceTokenizer(parameters).tokenize
