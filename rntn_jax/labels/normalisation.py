"""Normalisation and parsing of the surface forms of a label."""

import re
import unicodedata

_INTEGER = re.compile(r"\+?(-?\d+)(?:\.0+|,00?)?(?:e\+?0+)?")
# The missing values of NumPy, pandas and spreadsheets.
_MISSING_LABEL = re.compile(r"|nan|<na>|#n/a|#name\?|#[a-z/0]+!")
_RATING = re.compile(r"([-+]?\d{1,15}(?:\.\d+)?) ?(?:stars?|[★*])?", re.ASCII)
_GRADE_BY_NAME = {
    "very negative": -2,
    **dict.fromkeys(["negative", "neg", "bad", "false", "no"], -1),
    **dict.fromkeys(["neutral", "neu", "mixed"], 0),
    **dict.fromkeys(["positive", "pos", "good", "true", "yes"], 1),
    "very positive": 2,
}


def normalise_label(cell: str) -> str | None:
    """Apply Unicode NFKC, collapse whitespace, and write integers canonically: "1.0" becomes "1".

    Args:
        cell: A label as it appears in a table.

    Returns:
        The normalised label, or None if `cell` is empty or a missing value such as "NaN".
    """
    label = " ".join(unicodedata.normalize("NFKC", cell).replace("−", "-").split())
    if match := _INTEGER.fullmatch(label.lower()):
        return match[1]
    return None if _MISSING_LABEL.fullmatch(label.lower()) else label


def to_label_key(label: str) -> str:
    """Return `label` case-folded, with spaces for underscores. Equal keys denote one class."""
    return " ".join(label.casefold().replace("_", " ").split())


def parse_grade(label: str) -> int | None:
    """Return the grade, from -2 to 2, of a `label` that is a standard sentiment name, or None."""
    return _GRADE_BY_NAME.get(to_label_key(label).replace("-", " "))


def parse_rating(label: str) -> float | None:
    """Return the number in a `label` such as `-1`, `3.5`, `4 stars` or `★★☆`, or None."""
    key = to_label_key(label)
    if match := _RATING.fullmatch(key):
        return float(match[1])
    return len(re.findall("[★⭐*]", key)) if re.fullmatch("[★☆⭐*\ufe0f]+", key) else None
