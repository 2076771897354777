"""Detokenisation of treebank sentences, for evaluating models on raw text."""

import re
from collections.abc import Sequence

from rntn_jax.text import display

_ASCII_QUOTES = {"``": '"', "''": '"', "`": "'"}
_NO_SPACE_AFTER = {"``", "`", "-LRB-", "$", "#"}
_NO_SPACE_BEFORE = re.compile(r"[.,;:%]|[!?]+|''?|-RRB-|n't|'(s|re|ve|ll|d|m)", re.IGNORECASE)


def detokenise_sentence(words: Sequence[str]) -> str:
    """Join `words` into text, undoing PTB escapes and attaching punctuation and contractions."""
    return "".join(to_surface_forms(words))


def to_surface_forms(words: Sequence[str]) -> list[str]:
    """Return the unescaped form of each of `words`, with its leading space if it has one."""
    surface_forms = []
    for previous_word, word in zip([None, *words], words, strict=False):
        is_attached = (
            previous_word is None
            or previous_word in _NO_SPACE_AFTER
            or _NO_SPACE_BEFORE.fullmatch(word)
            or (previous_word.lower(), word) == ("can", "not")
        )
        separator = "" if is_attached else " "
        surface_forms.append(separator + (_ASCII_QUOTES.get(word) or display(word)))
    return surface_forms
