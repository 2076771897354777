"""Records from JSON Lines and from JSON documents."""

import io
import itertools
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from rntn_jax.errors import InputError
from rntn_jax.files.header_detection import InputSpec

MAX_JSON_CHARACTERS = 1_000_000_000
RECORD_NUMBER_NOTE = " (counting a record as a line)"  # follows the file's name in error messages
_MAX_NUMBER_LENGTH = 40
_EXAMPLE_RECORD = '{"text": "A fine film."}'

KeyedRecord = tuple[int, dict[str, Any]]  # the line or record number, and the values by key


class _NumberLiteral(str):
    """The source text of a JSON number, which an id or a label must preserve."""


# NaN and Infinity are decoded as missing values.
_decode_json = json.JSONDecoder(
    parse_int=_NumberLiteral, parse_float=_NumberLiteral, parse_constant=lambda _: None
).decode


def read_json(lines: Iterable[str], spec: InputSpec) -> tuple[Iterator[KeyedRecord], InputSpec]:
    """Read JSON Lines lazily, or a single JSON document eagerly.

    Args:
        lines: The file's lines.
        spec: The file's name, and the columns, which determine where a document's records are.

    Returns:
        The records, and `spec` with the name under which to report their line or record numbers.
        Numeric values are left as strings for `parse_numbers`.

    Raises:
        InputError: If the JSON is invalid, or a record is neither an object nor a string.
    """
    nonblank_lines = ((n, line) for n, line in enumerate(lines, start=1) if line.strip())
    head = list(itertools.islice(nonblank_lines, 2))
    numbered_lines = itertools.chain(head, nonblank_lines)
    if not head or (len(head) > 1 and _is_valid_json(head[0][1])):
        values = ((n, _parse_json(line, spec.source, n)) for n, line in numbered_lines)
        return (_to_record(value, spec.source, n) for n, value in values), spec
    buffer, previous_line_number = io.StringIO(), 0
    for line_number, line in numbered_lines:
        buffer.write("\n" * (line_number - previous_line_number - 1) + line.rstrip("\r\n") + "\n")
        previous_line_number = line_number
    items = _extract_items(_parse_json(buffer.getvalue(), spec.source, 1), spec)
    spec = spec._replace(source=spec.source + RECORD_NUMBER_NOTE)
    return (_to_record(item, spec.source, n) for n, item in enumerate(items, start=1)), spec


def parse_numbers(value: Any) -> Any:
    """Convert the number literals in a record's value to `int` and `float`, recursively.

    Args:
        value: A value from a JSON or Parquet record.

    Returns:
        The converted value. A literal that is too long or overflows a float stays a string, and a
        non-finite float becomes None.
    """
    if isinstance(value, _NumberLiteral):
        if len(value) > _MAX_NUMBER_LENGTH or not math.isfinite(float(value)):
            return str(value)
        return int(value) if value.lstrip("-").isdigit() else float(value)
    if isinstance(value, dict):
        return {key: parse_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(parse_numbers, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _is_valid_json(line: str) -> bool:
    try:
        _decode_json(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse_json(text: str, source: str, start_line: int) -> Any:
    try:
        return _decode_json(text.rstrip())
    except (ValueError, RecursionError) as error:
        line_number = start_line + getattr(error, "lineno", 1) - 1
        expected = f"one JSON object per line, such as {_EXAMPLE_RECORD}, or one array of objects"
        cause = f"expected {expected} ({getattr(error, 'msg', error)})."
        raise InputError.from_location(source, line_number, cause) from None


def _extract_items(document: Any, spec: InputSpec) -> list[Any]:
    """Return the items of a top-level or wrapped array, or the rows of an object of columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    columns = list(document.values())
    has_text = spec.has_text_column(list(document))
    arrays = {key: value for key, value in document.items() if isinstance(value, list)}
    record_keys = [key for key, array in arrays.items() if array and isinstance(array[0], dict)]
    other_keys = [key for key in document if key not in record_keys]
    if len(record_keys) == 1 and not spec.has_text_column(other_keys):
        return arrays[record_keys[0]]
    if has_text and len(arrays) == len(columns) and len(set(map(len, columns))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if has_text and all(isinstance(column, dict) for column in columns):  # pandas' default layout
        index = dict.fromkeys(itertools.chain(*columns))
        return [{key: column.get(row) for key, column in document.items()} for row in index]
    return [document]


def _to_record(item: Any, source: str, line_number: int) -> KeyedRecord:
    if isinstance(item, dict):
        return line_number, item
    if isinstance(item, str | None):
        return line_number, {"text": item}
    cause = f"expected a string, or an object such as {_EXAMPLE_RECORD}."
    raise InputError.from_location(source, line_number, cause)
