"""The specification of an input, and detection of its header row and its columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rntn_jax.errors import InputError
from rntn_jax.files.column_names import DEFAULT_NAMES, format_column_names, match_columns

MAX_TITLE_ROWS = 30

_NO_HEADER_HINT = "If there is no header, pass `no_header` and specify columns by position, from 1."

Record = tuple[int, list[str]]  # the number of the line on which a row starts, and its cells


class Header(NamedTuple):
    """A table's header row, and the zero-based indices of the selected columns.

    Attributes:
        line_number: The line on which the row starts.
        names: The row's cells. For a table without a header, these are the first data row's.
        text_indices: The text columns, in the order in which they are joined.
        id_index: The id column, or None if there is none.
        label_index: The label column, or None if there is none.
    """

    line_number: int
    names: list[str]
    text_indices: list[int]
    id_index: int | None
    label_index: int | None

    @property
    def passthrough_indices(self) -> list[int]:
        """The columns whose values cannot be recovered from a row's id and text."""
        excluded = {self.id_index, self.text_indices[0] if len(self.text_indices) == 1 else None}
        return [i for i in range(len(self.names)) if i not in excluded]


class InputSpec(NamedTuple):
    """The caller's description of an input. A column name of None selects the default names.

    Attributes:
        text_columns: The names of the text columns.
        label_column: The name of the label column.
        id_column: The name of the id column.
        requires_label: Whether every row must have a label.
        no_header: Whether the table has no header, so that its columns are named "1", "2", ...
        keep_others: Whether to fill `Row.other_cells`.
        format: One of `FORMATS`, or None to detect it.
        encoding: The text encoding.
        source: The file's name in messages. Its suffix selects the decompressor and the format.
        id_prefix: The prefix of the line number that is the id of a row without an id column.
    """

    text_columns: Sequence[str | None] = (None,)
    label_column: str | None = None
    id_column: str | None = None
    requires_label: bool = False
    no_header: bool = False
    keep_others: bool = False
    format: str | None = None
    encoding: str = "utf-8"
    source: str = ""
    id_prefix: str = ""

    @property
    def is_explicit(self) -> bool:
        """Whether the caller named a column or set `no_header`, and so expects a table."""
        return any([*self.text_columns, self.label_column, self.id_column, self.no_header])

    def has_text_column(self, cells: list[str]) -> bool:
        """Return whether one of `cells` is the name of a text column."""
        return any(match_columns(cells, name, DEFAULT_NAMES["text"]) for name in self.text_columns)

    def count_matched_roles(self, cells: list[str]) -> int:
        """Return for how many of the roles text, label and id `cells` has a column name."""
        has_label = bool(match_columns(cells, self.label_column, DEFAULT_NAMES["label"]))
        has_id = bool(match_columns(cells, self.id_column, DEFAULT_NAMES["id"]))
        return self.has_text_column(cells) + has_label + has_id

    def find_header_row(self, records: Sequence[Record]) -> Record | None:
        """Find the first row that names a text column and has only title rows above it.

        Args:
            records: The first non-blank rows of a table.

        Returns:
            The row, or None if there is none after at most `MAX_TITLE_ROWS` rows.
        """
        for i, (line_number, cells) in enumerate(records[: MAX_TITLE_ROWS + 1]):
            if self.has_text_column(cells) and not self._is_title(cells, records[i + 1 :]):
                # A data cell that equals "text" must not make the rows above it a title, so title
                # rows must be narrower. In a single column, a blank row must follow the title.
                follows_blank_row = i > 0 and line_number > records[i - 1][0] + 1
                width = max(count_nonblank(cells), 1 + follows_blank_row)
                follows_title = all(count_nonblank(row) < width for _, row in records[:i])
                return records[i] if follows_title or self.count_matched_roles(cells) > 1 else None
        return None

    def _is_title(self, cells: list[str], next_records: Sequence[Record]) -> bool:
        """Return whether `cells`, such as ["Reviews"], is a title above a wider header row."""
        width = count_nonblank(cells)
        next_rows = (row for _, row in next_records[:MAX_TITLE_ROWS])
        wider_row = next((row for row in next_rows if count_nonblank(row) > width), [])
        has_more_roles = self.count_matched_roles(wider_row) > self.count_matched_roles(cells)
        return self.has_text_column(wider_row) and (width == 1 or has_more_roles)

    def select_header_row(self, records: Sequence[Record]) -> Record:
        """Select the row to pass to `resolve_header`.

        Args:
            records: The first non-blank rows of a table. There must be at least one.

        Returns:
            The header row, or the first row with `no_header`. If no header is found, the first row
            with several cells, for the error message to list.
        """
        if self.no_header:
            return records[0]
        return self.find_header_row(records) or max(records, key=lambda r: count_nonblank(r[1]) > 1)

    def resolve_header(self, line_number: int, cells: list[str]) -> Header:
        """Resolve the text, id and label columns to indices.

        Args:
            line_number: The line on which the header row starts.
            cells: The header row or, with `no_header`, the first data row.

        Returns:
            The header with its column indices.

        Raises:
            InputError: If a required or explicitly named column is missing or ambiguous.
        """
        names = [str(i + 1) for i in range(len(cells))] if self.no_header else cells

        def find_column(role: str, name: str | None, tiers: Iterable[Sequence[str]]) -> int | None:
            indices = match_columns(names, name, tiers)
            if len(indices) == 1:
                return indices[0]
            if name or role == "text" or (role == "label" and self.requires_label):
                cause = self._format_column_error(cells, indices, role, name)
                raise InputError.from_location(self.source, line_number, cause)
            return None

        text_tiers = [["1"]] if self.no_header and len(cells) == 1 else DEFAULT_NAMES["text"]
        indices = [find_column("text", name, text_tiers) for name in self.text_columns]
        text_indices = [index for index in indices if index is not None]
        generic_ids, prefixed_ids = DEFAULT_NAMES["id"]
        text_column_id = f"{cells[text_indices[0]]} id"  # PhraseId has priority over SentenceId
        id_index = find_column("id", self.id_column, [generic_ids, [text_column_id], prefixed_ids])
        label_index = find_column("label", self.label_column, DEFAULT_NAMES["label"])
        return Header(line_number, cells, text_indices, id_index, label_index)

    def _format_column_error(
        self, cells: Sequence[str], matched_indices: list[int], role: str, name: str | None
    ) -> str:
        if matched_indices:
            names = " and ".join(repr(cells[i]) for i in matched_indices)
            return f"{names} could each be the {role} column. Choose one with `{role}_column`."
        names = format_column_names(cells)
        if self.no_header:
            return f"specify `{role}_column` as a position from 1 to {len(cells)}, among {names}."
        if name:
            cause = f"`{role}_column` is {name!r}, which is not among the columns: {names}."
            return f"{cause} {_NO_HEADER_HINT}" if name.isdigit() else cause
        expected = f"The header must have one of {', '.join(DEFAULT_NAMES[role][0])}"
        cause = f"no {role} column among {names}. {expected}; or set `{role}_column`."
        return f"{cause} {_NO_HEADER_HINT}" if role == "text" else cause


def is_blank(cells: Sequence[str]) -> bool:
    """Return whether all `cells` are empty or whitespace."""
    return not any(map(str.strip, cells))


def count_nonblank(cells: Sequence[str]) -> int:
    """Return the number of `cells` that are neither empty nor whitespace."""
    return sum(bool(cell.strip()) for cell in cells)
