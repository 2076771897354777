"""Escaping and unescaping of tokens in the Penn Treebank (PTB) convention."""

import re
import unicodedata

OPENING_BRACKET, CLOSING_BRACKET = "-LRB-", "-RRB-"
_MAX_NORMALISED_LENGTH = 100

# The sentiment treebank escapes square brackets and braces as parentheses.
_ESCAPES = str.maketrans(
    {"/": r"\/", "*": r"\*"}
    | dict.fromkeys("([{", OPENING_BRACKET)
    | dict.fromkeys(")]}", CLOSING_BRACKET)
    | dict.fromkeys(map(chr, range(0xD800, 0xE000)), "\ufffd")  # UTF-8 cannot encode surrogates
)
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_UNESCAPES = {r"\/": "/", r"\*": "*"} | _BRACKETS
_ESCAPE_SEQUENCE = re.compile("|".join(map(re.escape, _UNESCAPES)))


def escape_token(token: str) -> str:
    """Return `token` NFC-normalised and PTB-escaped. `token` may already be escaped."""
    if token.isascii() and token.isalnum():
        return token
    token = display(token)
    if len(token) <= _MAX_NORMALISED_LENGTH:  # NFC is quadratic in consecutive combining marks
        token = unicodedata.normalize("NFC", token)
    return token.translate(_ESCAPES)


def display(word: str) -> str:
    """Return the treebank token `word` unescaped: `-LRB-` becomes `(`."""
    return _ESCAPE_SEQUENCE.sub(lambda match: _UNESCAPES[match[0]], word)
