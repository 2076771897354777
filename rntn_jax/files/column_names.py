"""Default column names, and matching of names regardless of case and separators."""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

TEXT_COLUMNS = (
    "text", "review", "review_text", "phrase", "sentence", "comment", "content", "body", "message",
    "tweet",
)  # fmt: skip
# The default column names for each role, in tiers of decreasing priority. A tier applies only if no
# column matches an earlier one, so `text` takes precedence over `comments`, which may be a count,
# and `label` over `stars`.
DEFAULT_NAMES = {
    "text": (
        TEXT_COLUMNS,
        ("review_body", "review_content", "comment_text", "tweet_text", "full_text"),
        ("texts", "reviews", "phrases", "sentences", "comments", "contents", "messages", "tweets"),
        ("feedback",),
    ),
    "label": (
        ("label", "sentiment", "class", "polarity", "target"),
        ("labels", "sentiments", "classes", "polarities", "targets"),
        ("stars", "star", "rating", "ratings", "star_rating"),
        ("score", "scores", "overall"),
    ),
    "id": (("id", "ids"), tuple(f"{name}_id" for name in TEXT_COLUMNS)),
}


def format_column_names(names: Sequence[str]) -> str:
    """Format the first 20 `names` for an error message, each truncated to 30 characters."""
    return ", ".join(repr(name[:30]) for name in names[:20])


@functools.lru_cache(maxsize=1024)
def normalise_column_name(name: str) -> str:
    """Return `name` case-folded and without whitespace, "_" or "-", for comparison."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name[:200]).casefold())


_NORMALISED_DEFAULT_NAMES = {
    normalise_column_name(name) for tiers in DEFAULT_NAMES.values() for t in tiers for name in t
}


def is_column_name(cell: str, normalised_names: Collection[str]) -> bool:
    """Return whether `cell` matches a default column name or one of `normalised_names`."""
    if len(cell) >= 40:  # skips the normalisation for most texts
        return False
    name = normalise_column_name(cell)
    return name in normalised_names or name in _NORMALISED_DEFAULT_NAMES


def match_columns(cells: list[str], name: str | None, tiers: Iterable[Iterable[str]]) -> list[int]:
    """Find the columns that have a name. A unique exact match has priority over normalised ones.

    Args:
        cells: A candidate header row.
        name: The name that the caller specified, or None to use `tiers`.
        tiers: Groups of default names, by decreasing priority. The first with a match applies.

    Returns:
        The indices of the matching `cells`.
    """
    if name is not None and cells.count(name) == 1:
        return [cells.index(name)]
    for tier in [[name]] if name else tiers:
        names = set(map(normalise_column_name, tier))
        if indices := [i for i, cell in enumerate(cells) if normalise_column_name(cell) in names]:
            return indices
    return []
