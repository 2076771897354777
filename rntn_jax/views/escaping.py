"""Escaping of untrusted text for terminals, XML and spreadsheets."""

import re

_LINE_BREAKS_AND_TABS = re.compile(r"[\t-\r\x85\u2028\u2029]+")
# Control codes, bidirectional overrides, and code points that are invalid in UTF-8 or XML.
_UNSAFE_CHARACTER = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_FORMULA_PREFIX = re.compile(r"\s*(?![+-]?[\d.]+$)[=+\-@]")


def sanitise_text(text: str) -> str:
    """Make text safe to print on one line of a terminal, or to encode as UTF-8 or XML.

    Args:
        text: Untrusted text.

    Returns:
        `text` with a space for each run of line breaks and tabs, and U+FFFD for each other control
        code, bidirectional override, surrogate or code point that XML forbids.
    """
    if text.isprintable():  # the fast path
        return text
    return _UNSAFE_CHARACTER.sub("\ufffd", _LINE_BREAKS_AND_TABS.sub(" ", text))


def escape_spreadsheet_cell(text: str) -> str:
    """Escape a cell of a CSV file, to prevent formula injection.

    Args:
        text: Untrusted text.

    Returns:
        `text` with each line sanitised, and a leading apostrophe if it would run as a formula.
    """
    text = "\n".join(map(sanitise_text, text.split("\n")))
    return "'" + text if _FORMULA_PREFIX.match(text) else text
