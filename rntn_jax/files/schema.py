"""The schema of an input file, and its detection for each kind of format."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rntn_jax.errors import InputError
from rntn_jax.files.column_names import TEXT_COLUMNS, normalise_column_name
from rntn_jax.files.delimited import Dialect, LineReader, detect_dialect
from rntn_jax.files.format_detection import find_tag_pattern
from rntn_jax.files.header_detection import MAX_TITLE_ROWS, Header, InputSpec, Record
from rntn_jax.files.json_records import KeyedRecord
from rntn_jax.files.rows import extract_cells
from rntn_jax.files.workbooks import Workbook

_SAMPLE_ROWS = 100
_NON_TEXT_VALUE = re.compile(r"[-+\s.,/:%]*\d[-+\s.,/:%\d]*|true|false", re.IGNORECASE)


class Schema(NamedTuple):
    """What is detected about a file of a known format, before its rows are read.

    Attributes:
        header: The header and the selected columns. None for plain text or an empty table.
        dialect: The dialect of a delimited file.
        sheet_titles: The sheets to read from a workbook.
        sampled_keys: Every key of the first JSON or Parquet records, before normalisation.
        tag_pattern: The pattern that matches each line's label in the "tagged" format.
    """

    header: Header | None = None
    dialect: Dialect | None = None
    sheet_titles: Sequence[str] = ()
    sampled_keys: Collection[str] = ()
    tag_pattern: re.Pattern[str] | None = None


def detect_delimited_schema(head: list[str], read_lines: LineReader, spec: InputSpec) -> Schema:
    """Detect the dialect and the columns of delimited text. This scans the entire file.

    Args:
        head: The file's first lines.
        read_lines: Returns all the file's lines, from line 1, each time that it is called.
        spec: The file's name and the columns to find.

    Returns:
        The schema, with `header` and `dialect` unless the file has no rows.

    Raises:
        InputError: If no dialect is valid, a column is missing, or the text column is numeric.
    """
    dialect = detect_dialect(head, read_lines, spec)
    records = dialect.parse_lines(read_lines()) if dialect else ()
    if not (sample := list(itertools.islice(records, _SAMPLE_ROWS))):
        return Schema()
    return Schema(_resolve_table_header(sample[0], sample, spec), dialect)


def detect_workbook_schema(workbook: Workbook, spec: InputSpec) -> Schema:
    """Detect the sheet that contains the table, and its columns.

    Args:
        workbook: The open workbook.
        spec: The file's name and the columns to find.

    Returns:
        The schema, with `sheet_titles`, and with `header` unless the workbook has no rows.

    Raises:
        InputError: If several sheets have a text column, a column is missing, or the text column
            is numeric.
    """

    def has_table(title: str, sheet_spec: InputSpec) -> bool:
        records = itertools.islice(workbook[title](), MAX_TITLE_ROWS + 1)
        return any(spec.no_header or sheet_spec.has_text_column(cells) for _, cells in records)

    titles = [title for title in workbook if has_table(title, spec)]
    if not spec.is_explicit:  # a sheet of notes may have a lower-tier name, such as "Comments"
        titles = [title for title in titles if has_table(title, InputSpec(TEXT_COLUMNS))] or titles
    if len(titles) > 1:
        names = ", ".join(map(repr, titles))
        raise InputError(f"{spec.source} has texts on several sheets ({names}). Keep one per file.")
    titles = titles or list(workbook)  # without a table, the error message lists any sheet's cells
    records = (record for title in titles for record in workbook[title]())
    if not (sample := list(itertools.islice(records, _SAMPLE_ROWS))):
        return Schema()
    header = _resolve_table_header(spec.select_header_row(sample), sample, spec)
    return Schema(header, sheet_titles=titles)


def detect_keyed_schema(sample: list[KeyedRecord], spec: InputSpec) -> Schema:
    """Detect the columns of JSON or Parquet records.

    Args:
        sample: The first non-empty records. The union of their keys is the header.
        spec: The file's name and the columns to find.

    Returns:
        The schema, with `header` and `sampled_keys` unless `sample` is empty.

    Raises:
        InputError: If a column is missing, the text column is numeric, or a value is invalid.
    """
    if not sample:
        return Schema()
    keys = dict.fromkeys(key for _, record in sample for key in record)
    explicit_names = {*spec.text_columns, spec.label_column, spec.id_column}
    unique_keys = {k if k in explicit_names else normalise_column_name(k): k for k in keys}
    header = spec.resolve_header(sample[0][0], list(unique_keys.values()))
    records = [(n, extract_cells(record, header, n, spec.source)) for n, record in sample]
    _check_text_column(records, header, spec)
    return Schema(header, sampled_keys=keys)


def detect_plain_text_schema(head: list[str], format: str, spec: InputSpec) -> Schema:
    """Detect the tag pattern of plain text, and check that no column is requested.

    Args:
        head: The file's first lines.
        format: "lines", "tagged" or "document".
        spec: The file's name and the column options.

    Returns:
        The schema, with `tag_pattern` if `format` is "tagged".

    Raises:
        InputError: If `spec` requires columns or labels that the file does not have.
    """
    if spec.is_explicit or (spec.requires_label and format == "lines"):
        raise InputError(f"{spec.source} is read as plain text, so it has no labels or columns.")
    if format != "tagged":
        return Schema()
    if not (tag_pattern := find_tag_pattern(head)):
        raise InputError(f"{spec.source} has no label at the start or the end of its lines.")
    return Schema(tag_pattern=tag_pattern)


def _resolve_table_header(header_row: Record, sample: list[Record], spec: InputSpec) -> Header:
    line_number, names = header_row
    if spec.no_header:  # a sheet's rows omit their trailing empty cells
        names = names + [""] * (max(len(cells) for _, cells in sample) - len(names))
    header = spec.resolve_header(line_number, names)
    _check_text_column([r for r in sample if r[0] > line_number], header, spec)
    return header


def _check_text_column(sample: list[Record], header: Header, spec: InputSpec) -> None:
    """Reject a text column in which over 80% of the values are numeric, unless it was named.

    A column called `review` may contain ratings. A numeric `text_column` does not count as a name,
    because it may have matched a value in the first row of a table that has no header.
    """
    if spec.no_header or any(name and not name.isdigit() for name in spec.text_columns):
        return
    i = header.text_indices[0]
    texts = [(n, cells[i]) for n, cells in sample if i < len(cells) and cells[i].strip()]
    if sum(bool(_NON_TEXT_VALUE.fullmatch(text)) for _, text in texts) > 0.8 * len(texts):
        line_number, text = texts[0]
        cause = f"the column {header.names[i]!r} has no words, but values such as {text[:30]!r}."
        hint = "Specify the text column with `text_column`, or pass `no_header` if it has no name."
        raise InputError.from_location(spec.source, line_number, f"{cause} {hint}")
