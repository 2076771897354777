"""The reader of texts and labels in every input format: detect a schema, then read rows by it."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from rntn_jax.errors import InputError
from rntn_jax.files import delimited, format_detection, json_records, parquet, rows, schema
from rntn_jax.files.compression import list_files, open_bytes
from rntn_jax.files.decoding import MAX_TEXT_CHARACTERS, decode_lines
from rntn_jax.files.format_detection import FORMATS, detect_format
from rntn_jax.files.header_detection import InputSpec
from rntn_jax.files.json_records import KeyedRecord
from rntn_jax.files.rows import Row
from rntn_jax.files.workbooks import open_workbook
from rntn_jax.labels.normalisation import normalise_label

_HEAD_LINES = 100
_SAMPLE_RECORDS = 1_000
_BINARY_FILE_HINT = "If it is not plain text, set `format`."


def read_rows(
    source: Path | IO[bytes],
    *,
    name: str | None = None,
    format: str | None = None,
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    id_column: str | None = None,
    no_header: bool = False,
    encoding: str = "utf-8",
    labelled: bool = False,
    qualify_ids: bool = False,
    keep_others: bool = False,
) -> Iterator[Row]:
    """Read texts, with their ids and labels, from a file, a directory or a stream.

    Args:
        source: A file, a directory, which is read recursively, or a binary stream.
        name: The name of a file or stream in messages. Its suffix selects the decompressor and
            the format. Defaults to the file's path.
        format: One of `FORMATS`. By default it is detected from the suffix, or else the content.
        text_column: The name of the text column, or several names, whose values are joined as
            paragraphs. By default it is found by the names in docs/input-files.md.
        label_column: The name of the label column. By default it is found in the same way.
        id_column: The name of the id column. By default it is found in the same way. A row's id is
            its line number if there is no id column.
        no_header: Whether the table has no header. Its columns are then named "1", "2", ...
        encoding: The text encoding.
        labelled: Whether every row must have a label.
        qualify_ids: Whether a line number that serves as an id has the form `name:line`, as it
            always has in a directory.
        keep_others: Whether to fill `Row.other_cells` with the values of the other columns.

    Yields:
        Every non-blank row.

    Raises:
        InputError: If `format` is unknown, or the input is malformed or ambiguous. For a malformed
            row, the message has its line number.
        OSError: If a file cannot be opened.
    """
    if format not in (None, *FORMATS):
        raise InputError(f"`format` is {format!r}, expected one of {', '.join(FORMATS)}.")
    text_columns: Sequence[str | None]
    text_columns = [text_column] if isinstance(text_column, str) else text_column or [None]
    columns = text_columns, label_column, id_column
    name = name or (str(source) if isinstance(source, Path) else "the input")
    spec = InputSpec(*columns, labelled, no_header, keep_others, format, encoding, name)
    for reader in create_readers(source, spec, qualify_ids):
        yield from reader.read_rows()


@dataclass(slots=True)
class FileReader:
    """Reads one file. The first read detects its format and schema, and later reads reuse them.

    Attributes:
        file: The path or binary stream. A stream can be read only once.
        spec: The file's name, format and encoding, and the columns to find.
        default_format: The format of unstructured text: "lines" or "document".
        document_label: The label in the "document" format, which is the subdirectory's name.
    """

    file: Path | IO[bytes]
    spec: InputSpec
    default_format: str = "lines"
    document_label: str | None = None
    _text_format: str | None = None
    _schema: schema.Schema | None = None

    def read_rows(self) -> Iterator[Row]:
        """Read the file.

        Yields:
            Every non-blank row.

        Raises:
            InputError: If the format is unsupported, or the input is malformed or ambiguous.
        """
        name = self.spec.source
        with open_bytes(self.file, name) as (stream, suffix):
            if not self.spec.format and suffix in format_detection.UNSUPPORTED_SUFFIXES:
                hint = "Save the table as .csv, .xlsx or .jsonl."
                raise InputError(f"{name} is a {suffix} file, which is not supported. {hint}")
            declared_format = self.spec.format or format_detection.FORMAT_BY_SUFFIX.get(suffix)
            if declared_format == "xlsx":
                yield from self._read_workbook(stream, self.spec)
            elif declared_format == "parquet":
                spec = self.spec._replace(source=name + json_records.RECORD_NUMBER_NOTE)
                yield from self._read_keyed_records(parquet.read_parquet(stream, name), spec)
            else:
                yield from self._read_text(stream, self.spec._replace(format=declared_format))

    def _read_workbook(self, stream: IO[bytes], spec: InputSpec) -> Iterator[Row]:
        with open_workbook(stream, spec.source) as workbook:
            self._schema = self._schema or schema.detect_workbook_schema(workbook, spec)
            if header := self._schema.header:
                records = (row for title in self._schema.sheet_titles for row in workbook[title]())
                yield from rows.convert_table(records, header, spec)

    def _read_keyed_records(self, records: Iterator[KeyedRecord], spec: InputSpec) -> Iterator[Row]:
        records = (r for r in records if any(value not in (None, "") for value in r[1].values()))
        sample, records = _peek_items(records, _SAMPLE_RECORDS)
        self._schema = self._schema or schema.detect_keyed_schema(sample, spec)
        if header := self._schema.header:
            yield from rows.convert_keyed_records(records, header, self._schema.sampled_keys, spec)

    def _read_text(self, stream: IO[bytes], spec: InputSpec) -> Iterator[Row]:
        start_offset = stream.tell() if stream.seekable() else None
        is_json = spec.format in ("json", "jsonl")
        max_length = json_records.MAX_JSON_CHARACTERS if is_json else MAX_TEXT_CHARACTERS
        lines = decode_lines(stream, spec.source, spec.encoding, newline="", max_length=max_length)
        with _append_error_hint("" if spec.format else _BINARY_FILE_HINT):
            head, lines = _peek_items(lines, _HEAD_LINES)
        format = self._text_format or spec.format or detect_format(head, spec, self.default_format)
        self._text_format = format
        if format in ("lines", "tagged", "document"):
            yield from self._read_plain_text(head, lines, format)
            return
        is_table_expected = spec.format or spec.requires_label or spec.is_explicit
        with _append_error_hint("" if is_table_expected else format_detection.PLAIN_TEXT_HINT):
            if format in ("json", "jsonl"):
                yield from self._read_keyed_records(*json_records.read_json(lines, spec))
            elif start_offset is not None:
                yield from self._read_delimited(head, stream, start_offset, spec)
            else:  # dialect detection needs a separate pass, so spool the pipe to disk
                with tempfile.TemporaryFile() as spool:
                    spool.writelines(map(str.encode, lines))
                    yield from self._read_delimited(head, spool, 0, spec._replace(encoding="utf-8"))

    def _read_delimited(
        self, head: list[str], stream: IO[bytes], start_offset: int, spec: InputSpec
    ) -> Iterator[Row]:
        def read_lines() -> Iterator[str]:
            stream.seek(start_offset)
            return decode_lines(stream, spec.source, spec.encoding, newline="")

        self._schema = self._schema or schema.detect_delimited_schema(head, read_lines, spec)
        if (header := self._schema.header) and (dialect := self._schema.dialect):
            try:
                yield from rows.convert_table(dialect.parse_lines(read_lines()), header, spec)
            except delimited.DialectError as error:  # the file was modified after schema detection
                raise InputError.from_location(spec.source, *error.args) from None

    def _read_plain_text(self, head: list[str], lines: Iterator[str], format: str) -> Iterator[Row]:
        name = self.spec.source
        self._schema = self._schema or schema.detect_plain_text_schema(head, format, self.spec)
        if format != "document":
            yield from rows.convert_lines(lines, self._schema.tag_pattern, self.spec)
        elif self.spec.requires_label and self.document_label is None:
            raise InputError(f"{name} has no label. Use a directory with a subdirectory per class.")
        else:
            text = "\n".join(line.rstrip("\r\n") for line in lines)
            yield rows.validate_row(Row(name, text, self.document_label, 1, name), False)


def create_readers(
    source: Path | IO[bytes], spec: InputSpec, qualify_ids: bool
) -> Iterator[FileReader]:
    """Create a reader for each file of a source, without opening the files.

    Args:
        source: A file, a directory or a binary stream.
        spec: The source's name, format and encoding, and the columns to find.
        qualify_ids: Whether to prefix line-number ids with the file's name. A directory implies it.

    Yields:
        One reader, or one for each file in the directory.

    Raises:
        InputError: If the directory contains no files.
    """
    if isinstance(source, Path) and source.is_dir():
        for path in list_files(source):
            label = None if path.parent == source else normalise_label(path.parent.name)
            file_spec = spec._replace(source=str(path), id_prefix=f"{path}:")
            yield FileReader(path, file_spec, "document", label)
    else:
        yield FileReader(source, spec._replace(id_prefix=f"{spec.source}:" if qualify_ids else ""))


def _peek_items[Item](items: Iterator[Item], count: int) -> tuple[list[Item], Iterator[Item]]:
    """Return the first `count` of `items`, and an iterator over all of them."""
    head = list(itertools.islice(items, count))
    return head, itertools.chain(head, items)


@contextmanager
def _append_error_hint(hint: str) -> Iterator[None]:
    """Append `hint` to an `InputError` in the block, which a misdetected format may cause."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error} {hint}".rstrip()) from None
