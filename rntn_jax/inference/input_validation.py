"""Validation of the texts and columns that callers pass."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rntn_jax.errors import InputError
from rntn_jax.files.decoding import MAX_TEXT_CHARACTERS


def validate_texts(texts: Iterable[Any]) -> Iterator[str]:
    """Validate `texts` lazily, converting the cells of a column as the file readers do.

    Args:
        texts: An iterable of strings. A missing value becomes "". In a column of dtype `object`,
            a number becomes its string form.

    Yields:
        Each text, as a string.

    Raises:
        InputError: If `texts` is not a list or a column, or an item has another type or is longer
            than `MAX_TEXT_CHARACTERS`.
    """
    check_is_column(texts, "texts")
    has_object_dtype = str(getattr(texts, "dtype", "")) == "object"
    for i, text in enumerate(texts):
        if not isinstance(text, str):
            if not (is_missing(text) or (has_object_dtype and isinstance(text, int | float))):
                raise InputError(f"Text {i} is {text!r:.40}, not a string.")
            text = to_cell_text(text)
        if len(text) > MAX_TEXT_CHARACTERS:
            raise InputError(f"Text {i} is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
        yield text


def check_is_column(values: object, name: str) -> None:
    """Check that `values` is a one-dimensional iterable.

    Args:
        values: The argument to check.
        name: The argument's name, for the error message.

    Raises:
        InputError: If `values` is not iterable, or is a string or a table, whose items would be
            characters or column names.
    """
    is_table = isinstance(values, Mapping) or getattr(values, "ndim", 1) != 1
    if is_table or isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"Expected {name} as a list or a column, not a string or a table.")


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN or one of pandas' missing values."""
    if value is None or (isinstance(value, float) and value != value):
        return True
    return (pandas := sys.modules.get("pandas")) is not None and pandas.isna(value) is True


def to_cell_text(value: object) -> str:
    """Convert `value` to a string, which is empty if `value` is missing."""
    return "" if is_missing(value) else str(value)


def is_series(values: object) -> bool:
    """Return whether `values` is a pandas `Series`, without importing pandas."""
    return (pandas := sys.modules.get("pandas")) is not None and isinstance(values, pandas.Series)
