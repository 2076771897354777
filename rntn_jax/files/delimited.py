"""Delimited text, such as CSV and TSV: dialect detection, and parsing with the `csv` module."""

import contextlib
import csv
import itertools
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from rntn_jax.errors import InputError
from rntn_jax.files.column_names import TEXT_COLUMNS
from rntn_jax.files.decoding import MAX_TEXT_CHARACTERS
from rntn_jax.files.header_detection import InputSpec, Record, count_nonblank, is_blank

DELIMITERS = "\t,;|"
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*')  # Excel's directive that declares the delimiter

_IDENTIFIER = re.compile(r"[\w.:/@+-]+")  # an id or a label
_AMBIGUOUS_QUOTING_WARNING = (
    "%s has a quoted field that spans lines which could be separate rows. It is read as one text. "
    "If the file has no quoting, set its format to unquoted_tsv."
)
_logger = logging.getLogger(__name__)

LineReader = Callable[[], Iterator[str]]  # each call reads a file's lines again, from line 1


class DialectError(Exception):
    """A row that is invalid in a dialect. `args` is its line number and the cause."""


class Dialect(NamedTuple):
    """The syntax of a delimited file.

    Attributes:
        delimiter: The character between fields.
        quoting: How a quote is escaped in a quoted field, or "none" if fields are never quoted.
        skip_initial_space: Whether to ignore the spaces after a delimiter.
        start_line: The line on which the table starts. Earlier lines are a title, and are skipped.
    """

    delimiter: str
    quoting: Literal["doubled", "backslashed", "none"] = "doubled"
    skip_initial_space: bool = False
    start_line: int = 1

    def parse_lines(self, lines: Iterable[str], strict: bool = True) -> Iterator[Record]:
        """Parse lines of text in this dialect.

        Args:
            lines: A file's lines from line 1, with their terminators.
            strict: Whether invalid quoting is an error.

        Yields:
            The non-blank rows.

        Raises:
            DialectError: If `strict` is true and a field is too long or has invalid quoting.
        """
        csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_CHARACTERS + 1))
        lines = itertools.islice(lines, self.start_line - 1, None)
        if self.quoting == "backslashed":  # in Kaggle's files, any other backslash is literal
            escape = re.compile(rf'(\\[\\"\r\n{re.escape(self.delimiter)}])|\\')
            lines = (escape.sub(lambda match: match[1] or r"\\", line) for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL,
            escapechar="\\" if self.quoting == "backslashed" else None,
            skipinitialspace=self.skip_initial_space,
            strict=strict,
        )
        line_number = self.start_line
        try:
            for cells in reader:
                if not is_blank(cells):
                    yield line_number, cells
                line_number = self.start_line + reader.line_num
        except csv.Error as error:
            if strict:
                raise DialectError(line_number, _format_csv_error(error)) from None


def parse_head(head: Sequence[str], delimiter: str, skip_spaces: bool = False) -> list[Record]:
    """Parse a file's first lines leniently, before its dialect is known.

    Args:
        head: The first lines.
        delimiter: The candidate delimiter.
        skip_spaces: Whether to ignore the spaces after a delimiter.

    Returns:
        The non-blank rows.
    """
    records = list(Dialect(delimiter, "doubled", skip_spaces).parse_lines(head, strict=False))
    if delimiter != "\t":
        return records
    # In a file without quoting, an unbalanced quote would merge the following lines into one field.
    raw_records = Dialect(delimiter, "none").parse_lines(head, strict=False)
    unquoted_records = [(n, [cell.strip('"') for cell in cells]) for n, cells in raw_records]
    return max(records, unquoted_records, key=compute_width_consistency)


def compute_width_consistency(records: Sequence[Record]) -> float:
    """Return the fraction of `records` that have the modal width and several non-blank cells."""
    width_counts = Counter(len(cells) for _, cells in records if count_nonblank(cells) > 1)
    return max(width_counts.values(), default=0) / max(len(records), 1)


def is_table(head: Sequence[str], delimiter: str) -> bool:
    """Return whether `delimiter` splits the lines `head` into columns, and is not punctuation."""
    records = parse_head(head, delimiter)
    if compute_width_consistency(records) < (0.6 if len(records) > 3 else 1):
        return False
    rows = {tuple(cells) for _, cells in records if count_nonblank(cells) > 1}
    columns = zip(*rows, strict=False)
    has_identifiers = any(all(map(_IDENTIFIER.fullmatch, column)) for column in columns)
    if delimiter == "\t":
        has_number = any(cell.isdigit() for cells in rows for cell in cells)
        return len(rows) > 2 or (has_identifiers and (len(rows) > 1 or has_number))
    data_columns = zip(*(map(str.strip, cells) for _, cells in records[1:]), strict=False)
    if len(rows) > 2 and any(all(map(str.isdigit, column)) for column in data_columns):
        return True
    n_unspaced_rows = sum(not _has_space_after_delimiter(cells) for cells in rows)
    return n_unspaced_rows > 0.8 * len(rows) and len(rows) > (1 if has_identifiers else 4)


def detect_dialect(head: list[str], read_lines: LineReader, spec: InputSpec) -> Dialect | None:
    """Find the header row, and the first dialect in which every row has the header's width.

    Log a warning if a quoted field of a tab-separated file could also be several unquoted rows.

    Args:
        head: The file's first lines.
        read_lines: Returns all the file's lines, from line 1, each time that it is called.
        spec: The file's name, its format and the columns to find. The formats "csv" and "tsv"
            only set the preferred delimiter.

    Returns:
        The dialect, which starts at the header's line, or None if the file has no rows.

    Raises:
        InputError: If there is no header, a column is missing, or no dialect is valid.
    """
    delimiters = {"csv": ",\t;|", "unquoted_tsv": "\t"}.get(spec.format or "tsv", DELIMITERS)
    if sep_match := SEP_LINE.fullmatch("".join(head[:1])):
        delimiters, head = sep_match[1], ["\n", *head[1:]]
    delimiter = max(delimiters, key=lambda candidate: _score_delimiter(head, candidate, spec))
    if not (records := parse_head(head, delimiter, skip_spaces=True)):
        if not sep_match and any(line.strip(f'{DELIMITERS}" \r\n') for line in read_lines()):
            raise InputError(f"{spec.source} has no header in its first {len(head)} lines.")
        return None
    header_line, names = spec.select_header_row(records)
    spec.resolve_header(header_line, names)  # report a missing column before an invalid row
    if spec.format == "unquoted_tsv":
        return _select_dialect([Dialect("\t", "none", start_line=header_line)], read_lines, spec)
    candidates = delimiter
    if len(names) == 1:
        candidates = _filter_single_column_delimiters(names, head[header_line:], delimiters)
    rankings = [_rank_dialects(head[header_line - 1 :], d, spec) for d in candidates]
    interleaved = itertools.chain(*itertools.zip_longest(*rankings))
    dialects = [dialect._replace(start_line=header_line) for dialect in interleaved if dialect]
    return _select_dialect(dialects, read_lines, spec)


def _has_space_after_delimiter(cells: Sequence[str]) -> bool:
    return any(cell.startswith(" ") for cell in cells[1:])


def _score_delimiter(head: Sequence[str], delimiter: str, spec: InputSpec) -> tuple[float, ...]:
    """Return a sort key: a header ranks first, then consistent widths, then unspaced fields."""
    header_row = spec.find_header_row(parse_head(head, delimiter, skip_spaces=True))
    if header_row and not spec.no_header:
        return 1, count_nonblank(header_row[1]), len(header_row[1])
    records = parse_head(head, delimiter)
    # With this lower bound, a delimiter that splits few rows ties with one that splits none.
    consistency = max(round(compute_width_consistency(records), 1), 0.4)
    is_punctuation = any(_has_space_after_delimiter(cells) for _, cells in records)
    return 0, consistency, delimiter == "\t" or not is_punctuation


def _filter_single_column_delimiters(names: list[str], lines: list[str], delimiters: str) -> str:
    """Return the `delimiters` to try for a header of one name, which implies no delimiter.

    If some split the data `lines` into columns, return only those, so that the rows are rejected
    as too wide and are not read as one column.
    """
    could_be_title = not InputSpec(TEXT_COLUMNS).has_text_column(names)
    candidates = [delimiter for delimiter in delimiters if could_be_title or delimiter == ","]
    return "".join(d for d in candidates if len(lines) > 2 and is_table(lines, d)) or delimiters


def _rank_dialects(head: Sequence[str], delimiter: str, spec: InputSpec) -> list[Dialect]:
    """List the dialects by priority. The first is what `csv`, pandas and spreadsheets write."""
    first_rows = [] if spec.no_header else parse_head(head, delimiter)[:1]
    is_header_spaced = any(_has_space_after_delimiter(cells) for _, cells in first_rows)
    dialects = [
        Dialect(delimiter, "doubled", is_header_spaced),
        Dialect(delimiter, "backslashed", is_header_spaced),
        Dialect(delimiter, "doubled", not is_header_spaced),
    ]
    # If most rows have a quoted field, a quoting error indicates corruption, not an unquoted file.
    n_quoted_lines = sum(bool(re.search(r'(^|\t)"[^\t]*"(\t|\s*$)', line)) for line in head[1:])
    if delimiter == "\t" and n_quoted_lines <= len(head[1:]) / 2:
        dialects.append(Dialect(delimiter, "none"))
    return dialects


def _select_dialect(dialects: list[Dialect], read_lines: LineReader, spec: InputSpec) -> Dialect:
    """Return the first of `dialects` in which every row of the file is valid."""
    is_tab_separated = all(dialect.delimiter == "\t" for dialect in dialects)
    errors = []
    for dialect in dialects:
        try:
            n_rows = _validate_and_count_rows(read_lines(), dialect, spec.no_header)
        except DialectError as error:
            errors.append(error.args)
            continue
        if is_tab_separated and dialect != dialects[-1] and dialects[-1].quoting == "none":
            with contextlib.suppress(DialectError):
                if _validate_and_count_rows(read_lines(), dialects[-1], spec.no_header) > n_rows:
                    _logger.warning(_AMBIGUOUS_QUOTING_WARNING, spec.source)
        return dialect
    # The dialect that failed at the highest line number is the most likely one.
    raise InputError.from_location(spec.source, *max(errors, key=lambda args: args[0]))


def _validate_and_count_rows(lines: Iterable[str], dialect: Dialect, no_header: bool) -> int:
    """Count the rows after the first, whose width they must have, ignoring trailing blank cells."""
    records = dialect.parse_lines(lines)
    _, names = next(records, (0, []))
    n_columns = len(names)
    while n_columns and not no_header and not names[n_columns - 1].strip():
        n_columns -= 1
    n_rows = 0
    for line_number, cells in records:
        n_rows += 1
        if len(cells) == n_columns:
            continue
        reference_row = "the first row" if no_header else "the header"
        cause = f"the row has {len(cells)} field(s) where {reference_row} has {len(names)}."
        if len(cells) < n_columns:
            raise DialectError(line_number, cause)
        if len(names) == 1 or not is_blank(cells[n_columns:]):
            if len(cells) <= len(names):
                cause = "the row overflows into a column with no name."
            hint = f"A text that contains {dialect.delimiter!r} must be in quotes."
            raise DialectError(line_number, f"{cause} {hint}")
    return n_rows


def _format_csv_error(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a field is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters."
    hint = 'Put the field in quotes, and write each quote inside it as "".'
    return f"a quote is not closed, or text follows the closing quote. {hint}"
