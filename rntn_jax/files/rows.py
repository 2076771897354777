"""Conversion of table rows, keyed records and tagged lines to `Row`s, by a detected schema."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from rntn_jax.errors import InputError
from rntn_jax.files.column_names import is_column_name, normalise_column_name
from rntn_jax.files.decoding import MAX_TEXT_CHARACTERS
from rntn_jax.files.header_detection import Header, InputSpec, Record, is_blank
from rntn_jax.files.json_records import KeyedRecord, parse_numbers
from rntn_jax.files.workbooks import UNCALCULATED
from rntn_jax.labels.normalisation import normalise_label

_SURROGATE = re.compile("[\ud800-\udfff]")
_MULTIPLE_TABLES_HINT = "Save each table in a separate file."


class Row(NamedTuple):
    """One input text, with its id, label and location.

    Attributes:
        id: The value of the id column or, if there is none, the line number.
        text: The text. Multiple text columns are joined by blank lines.
        label: The normalised label ("1" for " 1.0"), or None if there is none.
        line: The number of the line on which the row starts, from 1.
        source: The file's name in error messages.
        other_cells: The values of the other columns by name, if `keep_others` was set.
        is_typed: Whether `other_cells` has the file's native types (JSON, Parquet), not strings.
        id_is_string: Whether the file declares the id as a string, even if it is numeric.
    """

    id: str
    text: str
    label: str | None
    line: int
    source: str = ""
    other_cells: Mapping[str, Any] = MappingProxyType({})
    is_typed: bool = False
    id_is_string: bool = False


def convert_table(records: Iterable[Record], header: Header, spec: InputSpec) -> Iterator[Row]:
    """Convert the rows of a delimited file or a sheet.

    Args:
        records: The non-blank rows. Title rows, the header and repeats of the header are skipped.
        header: The detected header.
        spec: The file's name and the column options.

    Yields:
        A `Row` for each data row.

    Raises:
        InputError: If a row is a different header, overflows the named columns, lacks a required
            label or text, has too long a text, or uses a formula that has no cached value.
    """
    has_header, width = not spec.no_header, len(header.names)
    normalised_names = _normalise_names(header.names)
    n_columns = len(normalised_names) if has_header else width
    can_repeat_header = has_header and n_columns > 1  # as in concatenated files
    is_text_last = has_header and max(header.text_indices) == n_columns - 1
    unique_names = _deduplicate_names(header.names if has_header else [""] * width)
    passthrough_columns = {unique_names[i]: i for i in header.passthrough_indices if i < n_columns}
    if has_header:
        records = itertools.dropwhile(lambda record: record[0] <= header.line_number, records)
    for line_number, cells in records:
        cells = cells + [""] * (width - len(cells))
        if can_repeat_header and is_column_name(cells[header.text_indices[0]], normalised_names):
            if (row_names := _normalise_names(cells)) == normalised_names:
                continue
            is_header = spec.has_text_column(cells) and spec.count_matched_roles(cells) > 1
            if is_header or set(row_names) == set(normalised_names):
                cause = f"a second header has different columns. {_MULTIPLE_TABLES_HINT}"
                raise InputError.from_location(spec.source, line_number, cause)
        if is_text_last and not is_blank(cells[n_columns : n_columns + 1]):
            cause = "the text overflows into a column with no name. Join the cells, or name it."
            raise InputError.from_location(spec.source, line_number, cause)
        row = _build_row(cells, header, line_number, spec)
        # Kaggle's table of phrases has a valid row with a numeric id and a blank text.
        if spec.requires_label and not row.text.strip() and not re.search(r"\d", row.id):
            cause = "the row has a label but no text. If it contains totals or units, delete it."
            raise InputError.from_location(spec.source, line_number, cause)
        if spec.keep_others:
            other_cells = {name: cells[i] for name, i in passthrough_columns.items()}
            other_cells |= {str(n): c for n, c in enumerate(cells[n_columns:], n_columns + 1) if c}
            if UNCALCULATED in other_cells.values():
                other_cells |= {name: "" for name, c in other_cells.items() if c == UNCALCULATED}
            row = Row(row.id, row.text, row.label, row.line, row.source, other_cells)
        yield row


def convert_keyed_records(
    records: Iterable[KeyedRecord], header: Header, sampled_keys: Collection[str], spec: InputSpec
) -> Iterator[Row]:
    """Convert JSON or Parquet records.

    Args:
        records: The non-empty records.
        header: The detected header, whose names are keys.
        sampled_keys: Every key of the records from which `header` was detected.
        spec: The file's name and the column options.

    Yields:
        A `Row` for each record.

    Raises:
        InputError: If a record has its text under a key outside `sampled_keys`, lacks a required
            label, has too long a text, or has a value that `extract_cells` rejects.
    """
    passthrough_indices = header.passthrough_indices
    id_and_text_keys = [key for i, key in enumerate(header.names) if i not in passthrough_indices]
    id_key = None if header.id_index is None else header.names[header.id_index]
    for line_number, record in records:
        if new_keys := [key for key in record if key not in sampled_keys]:
            texts = (record.get(_find_key(record, header.names[i])) for i in header.text_indices)
            if all(text is None for text in texts) and spec.has_text_column(new_keys):
                cause = f"the text has a different key than before. {_MULTIPLE_TABLES_HINT}"
                raise InputError.from_location(spec.source, line_number, cause)
        cells = extract_cells(record, header, line_number, spec.source)
        row = _build_row(cells, header, line_number, spec)
        if spec.keep_others:
            excluded_keys = {_find_key(record, key) for key in id_and_text_keys}
            other_cells = {k: parse_numbers(v) for k, v in record.items() if k not in excluded_keys}
            id_is_string = id_key is not None and type(record.get(id_key)) is str
            row = row._replace(other_cells=other_cells, is_typed=True, id_is_string=id_is_string)
        yield row


def extract_cells(record: dict[str, Any], header: Header, line: int, source: str) -> list[str]:
    """Convert the text, id and label values of a JSON or Parquet record to strings.

    Args:
        record: The values by key.
        header: The detected header, whose names are keys.
        line: The record's line number in error messages.
        source: The file's name in error messages.

    Returns:
        One cell for each column of `header`, which is "" if it is missing or is not selected.

    Raises:
        InputError: If a selected value is not a scalar, or contains an unpaired surrogate.
    """
    cells = [""] * len(header.names)
    for i in (*header.text_indices, header.id_index, header.label_index):
        if i is None or (value := record.get(_find_key(record, header.names[i]))) is None:
            continue
        if isinstance(value, dict | list | bytes):
            cause = f"{header.names[i]!r} must be a string or a number."
            raise InputError.from_location(source, line, cause)
        cells[i] = str(value)
        if _SURROGATE.search(cells[i]):
            cause = f"{header.names[i]!r} contains an unpaired Unicode surrogate."
            raise InputError.from_location(source, line, cause)
    return cells


def convert_lines(
    lines: Iterable[str], tag_pattern: re.Pattern[str] | None, spec: InputSpec
) -> Iterator[Row]:
    """Convert a file that has one text per line.

    Args:
        lines: The file's lines.
        tag_pattern: Matches the label to remove from each line. None if lines have no labels.
        spec: The options, of which `source`, `id_prefix` and `requires_label` apply.

    Yields:
        A `Row` for each non-blank line.

    Raises:
        InputError: If a line does not match `tag_pattern`, or `validate_row` rejects it.
    """
    for line_number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        text, label = line.rstrip("\r\n"), None
        if tag_pattern:
            if not (tags := tag_pattern.findall(text)):
                cause = "the line has no label, unlike the other lines."
                raise InputError.from_location(spec.source, line_number, cause)
            text, label = tag_pattern.sub("", text).strip(), normalise_label(" ".join(tags))
        row = Row(f"{spec.id_prefix}{line_number}", text, label, line_number, spec.source)
        yield validate_row(row, spec.requires_label)


def validate_row(row: Row, requires_label: bool) -> Row:
    """Validate a row's text and label.

    Args:
        row: The row to validate.
        requires_label: Whether a missing label is an error.

    Returns:
        `row`, unchanged.

    Raises:
        InputError: If the text exceeds `MAX_TEXT_CHARACTERS`, or a required label is missing.
    """
    if len(row.text) > MAX_TEXT_CHARACTERS:
        cause = f"the text is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters."
        raise InputError.from_location(row.source, row.line, cause)
    if requires_label and row.label is None:
        raise InputError.from_location(row.source, row.line, "the row has no label.")
    return row


def _build_row(cells: list[str], header: Header, line_number: int, spec: InputSpec) -> Row:
    _, _, text_indices, id_index, label_index = header
    texts = [cells[i] for i in text_indices]
    row_id = f"{spec.id_prefix}{line_number}" if id_index is None else cells[id_index].strip()
    label = None if label_index is None else normalise_label(cells[label_index])
    if UNCALCULATED in (*texts, row_id) or (spec.requires_label and label == UNCALCULATED):
        cause = "a formula has no saved value. Open the workbook in a spreadsheet, and save it."
        raise InputError.from_location(spec.source, line_number, cause)
    # The blank line makes the sentence splitter separate a title from the first sentence.
    text = texts[0] if len(texts) == 1 else "\n\n".join(filter(str.strip, texts))
    return validate_row(Row(row_id, text, label, line_number, spec.source), spec.requires_label)


def _find_key(record: dict[str, Any], name: str) -> str:
    """Return the key of `record` that matches `name` after normalisation, or else `name`."""
    if name in record:
        return name
    normalised_name = normalise_column_name(name)
    return next((key for key in record if normalise_column_name(key) == normalised_name), name)


def _deduplicate_names(names: list[str]) -> list[str]:
    """Return a unique name for each column. An unnamed column gets its position, from 1."""
    unique_names: dict[str, None] = {}
    for position, name in enumerate(names, start=1):
        unique_name = name.strip() or str(position)
        while unique_name in unique_names:
            unique_name += f"_{position}"
        unique_names[unique_name] = None
    return list(unique_names)


def _normalise_names(names: list[str]) -> list[str]:
    """Normalise each of `names`, and drop the trailing empty ones."""
    return "\0".join(map(normalise_column_name, names)).rstrip("\0").split("\0")
