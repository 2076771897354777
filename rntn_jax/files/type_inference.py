"""Inference of the narrowest lossless type of each passthrough column, and casts to that type."""

import contextlib
import json
import re
from collections.abc import Iterable
from datetime import date, datetime
from typing import Any

from rntn_jax.files.rows import Row

_SCALAR_TYPES = {str, bool, int, float, date, datetime}
_BOOLEANS = {"True": True, "False": False}
_MAX_EXACT_INTEGER = 10**15 - 1  # a spreadsheet rounds to 15 significant digits
_NUMBER_OR_DATE = re.compile(r"-?\d[-\d.: ]{0,24}", re.ASCII)


def scan_columns(rows: Iterable[Row], *, infer_types: bool) -> tuple[int, type, dict[str, type]]:
    """Count rows, and collect the names and types of their passthrough columns.

    Args:
        rows: The rows, which are consumed.
        infer_types: Whether to infer types from the values. Otherwise every type is `str`.

    Returns:
        The number of rows, the type of the ids (`int` or `str`), and the type of each key of
        `Row.other_cells`, in order of first occurrence.
    """
    types_by_column: dict[str, set[type]] = {}
    n_rows, has_integer_ids = 0, infer_types
    for row in rows:
        n_rows += 1
        if has_integer_ids:
            has_integer_ids = not row.id_is_string and _infer_type(_parse_cell(row.id)) is int
        for name, cell in row.other_cells.items():
            types = types_by_column.setdefault(name, set())
            if infer_types and str not in types and cell is not None and cell != "":
                types.add(_infer_type(cell if row.is_typed else _parse_cell(cell)))
    column_types = {name: _find_common_type(types) for name, types in types_by_column.items()}
    return n_rows, int if has_integer_ids else str, column_types


def cast_cell(cell: Any, column_type: type) -> Any:
    """Cast a cell to its column's type.

    Args:
        cell: A value of `Row.other_cells`, or None.
        column_type: The type that `scan_columns` inferred.

    Returns:
        The value, or None if it is missing. "" is missing unless `column_type` is `str`.
    """
    if column_type is str:
        return None if cell is None else format_cell(cell)
    if cell is None or cell == "":
        return None
    value = _parse_cell(cell) if isinstance(cell, str) else cell
    return float(value) if column_type is float else value


def format_cell(cell: Any) -> str:
    """Return `cell` as a string: JSON for a container or a Boolean, and "" for None."""
    if isinstance(cell, dict | list | bool):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def _parse_cell(cell: str) -> Any:
    """Parse `cell` only if its value round-trips, so that "007" and "1.10" remain strings."""
    if _NUMBER_OR_DATE.fullmatch(cell):
        for parse_value in int, float, date.fromisoformat, datetime.fromisoformat:
            with contextlib.suppress(ValueError):
                if str(value := parse_value(cell)) == cell:
                    return value
    return _BOOLEANS.get(cell, cell)


def _infer_type(value: Any) -> type:
    """Return the type of `value` if both Excel and Parquet store it losslessly, or else `str`."""
    if isinstance(value, date) and value.year < 1900:  # before Excel's epoch
        return str
    if isinstance(value, datetime):  # neither format stores a time zone per cell
        return datetime if value.tzinfo is None else str
    is_too_large = isinstance(value, int) and abs(value) > _MAX_EXACT_INTEGER
    return type(value) if type(value) in _SCALAR_TYPES and not is_too_large else str


def _find_common_type(types: set[type]) -> type:
    if types == {int, float}:
        return float
    return types.pop() if len(types) == 1 else str
