"""Streaming input and output of Excel workbooks."""

import contextlib
import functools
import io
import itertools
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from rntn_jax.errors import InputError
from rntn_jax.files.header_detection import Record, is_blank

MAX_WORKBOOK_BYTES = 1024**3
UNCALCULATED = "\0"  # the sentinel for a formula cell that has no cached value

_PARSE_ERRORS = (
    zipfile.BadZipFile, zlib.error, OSError, LookupError, SyntaxError, TypeError, ValueError,
)  # fmt: skip
_MAX_ROWS, _MAX_COLUMNS, _MAX_CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's limits
_NUMBER_FORMATS: dict[type, str] = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
_FORMAT_HINT = "Write CSV or Parquet instead."

Workbook = Mapping[str, Callable[[], Iterator[Record]]]


@contextlib.contextmanager
def open_workbook(stream: IO[bytes], source: str) -> Iterator[Workbook]:
    """Open an .xlsx workbook, and convert the parse errors raised in the block to `InputError`.

    Args:
        stream: The file's content. It is buffered in memory if it is not seekable.
        source: The file's name in error messages.

    Yields:
        For each sheet's title, a function that iterates over the sheet's non-blank rows.

    Raises:
        InputError: If the workbook is invalid, or exceeds `MAX_WORKBOOK_BYTES` uncompressed.
    """
    stream = stream if stream.seekable() else io.BytesIO(stream.read())

    @functools.cache  # this loads the workbook again, so it is called only for a cell with no value
    def find_formula_cells(title: str) -> set[str]:
        rows = _load_sheets(stream, data_only=False)[title].iter_rows()
        return {cell.coordinate for row in rows for cell in row if cell.data_type == "f"}

    try:
        if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{source} decompresses to more than {MAX_WORKBOOK_BYTES >> 30} GiB.")
        sheets = _load_sheets(stream, data_only=True)
        yield {t: functools.partial(_read_sheet, sheets[t], find_formula_cells) for t in sheets}
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        raise InputError(f"{source} is not a valid .xlsx workbook: {error}") from None


class _UnstyledArchive(zipfile.ZipFile):
    """Drops all styles but number formats: openpyxl rejects fills and fonts that Excel accepts."""

    def read(self, name: str | zipfile.ZipInfo, pwd: bytes | None = None) -> bytes:
        content = super().read(name, pwd)
        if name != "xl/styles.xml":
            return content
        styles = ElementTree.fromstring(content)
        styles[:] = [element for element in styles if element.tag.endswith(("numFmts", "cellXfs"))]
        return ElementTree.tostring(styles)


def _load_sheets(stream: IO[bytes], *, data_only: bool) -> dict[str, Any]:
    """Return the sheets by title, with cached values if `data_only` and otherwise formulas."""
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(stream, read_only=True, data_only=data_only)
    reader.archive = _UnstyledArchive(stream)
    with warnings.catch_warnings(action="ignore"):  # openpyxl warns about the dropped styles
        reader.read()
    for sheet in reader.wb.worksheets:
        sheet.reset_dimensions()  # some writers understate the dimensions, which would drop rows
    return {sheet.title: sheet for sheet in reader.wb.worksheets}


def _read_sheet(sheet: Any, find_formula_cells: Callable[[str], set[str]]) -> Iterator[Record]:
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.escape import unescape

    def format_cell(cell: Any) -> str:
        if cell.value is None:
            could_be_formula = cell is not EMPTY_CELL and cell.data_type != "str"
            is_formula = could_be_formula and cell.coordinate in find_formula_cells(sheet.title)
            return UNCALCULATED if is_formula else ""
        if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:  # an id such as 007
            return str(cell.value).zfill(len(cell.number_format))
        # An emoji is escaped as a surrogate pair, such as _xD83D__xDE00_.
        utf16_bytes = unescape(str(cell.value)).encode("utf-16", "surrogatepass")
        return utf16_bytes.decode("utf-16", "replace")

    for line_number, row in enumerate(sheet.iter_rows(), start=1):
        if not is_blank(cells := list(map(format_cell, row))):
            yield line_number, cells


def write_workbook(path: Path, columns: Mapping[str, type], rows: Iterable[Sequence[Any]]) -> None:
    """Write an .xlsx workbook with one sheet, in constant memory.

    Args:
        path: The output file.
        columns: Each column's type by name: `str`, `bool`, `int`, `float`, `date` or `datetime`.
        rows: Each row's cells, in the order of `columns`. A cell has its column's type or is None.
            Strings are never written as formulas or hyperlinks.

    Raises:
        InputError: If Excel's limit on columns, rows or characters per cell is exceeded.
    """
    import xlsxwriter

    if len(columns) > _MAX_COLUMNS:
        raise InputError(f"A sheet is limited to {_MAX_COLUMNS:,} columns. {_FORMAT_HINT}")
    with tempfile.TemporaryDirectory() as temporary_directory, path.open("wb") as file:
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": temporary_directory}
        with xlsxwriter.Workbook(file, options) as workbook:
            sheet = workbook.add_worksheet("results")
            styles = {t: workbook.add_format({"num_format": f}) for t, f in _NUMBER_FORMATS.items()}
            for i, (name, cell_type) in enumerate(columns.items()):
                width = 19 if cell_type is datetime else min(max(13, len(name) + 4), 60)
                sheet.set_column(i, i, 60 if name == "text" else width, styles.get(cell_type))
            sheet.set_row(0, None, workbook.add_format({"bold": True}))
            sheet.freeze_panes(1, 0)
            for row_index, row in enumerate(itertools.chain([list(columns)], rows)):
                _write_row(sheet, row_index, row)
            sheet.autofilter(0, 0, row_index, len(columns) - 1)


def _write_row(sheet: Any, row_index: int, row: Sequence[Any]) -> None:
    if row_index == _MAX_ROWS:
        raise InputError(f"A sheet is limited to {_MAX_ROWS:,} rows. {_FORMAT_HINT}")
    for column_index, cell in enumerate(row):
        if not isinstance(cell, str):
            sheet.write(row_index, column_index, cell)
        elif len(cell) > _MAX_CELL_CHARACTERS:
            cause = f"a cell is limited to {_MAX_CELL_CHARACTERS:,} characters"
            raise InputError(f"Row {row[0]!r:.40} is too long: {cause}. {_FORMAT_HINT}")
        elif cell.startswith("<r>") and cell.endswith("</r>"):  # write_string treats it as markup
            sheet.write_rich_string(row_index, column_index, cell[:1], cell[1:2], cell[2:])
        elif cell:
            sheet.write_string(row_index, column_index, cell)
