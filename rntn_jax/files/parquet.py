"""Streaming input and output of Parquet files, with the optional dependency pyarrow."""

import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import IO, Any

from rntn_jax.errors import InputError

_ROW_GROUP_SIZE = 20_000
_ARROW_TYPES = {str: "string", bool: "bool", int: "int64", float: "double", date: "date32"}


def read_parquet(stream: IO[bytes], source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Read a Parquet file in batches.

    Args:
        stream: The file's content. It is buffered in memory if it is not seekable.
        source: The file's name in error messages.

    Yields:
        Each record's number, from 1, and its values by column name.

    Raises:
        InputError: If pyarrow is not installed, or the file is invalid.
    """
    pyarrow = _import_pyarrow(f"read {source}")
    stream = stream if stream.seekable() else io.BytesIO(stream.read())
    try:
        batches = pyarrow.parquet.ParquetFile(stream).iter_batches(1024, use_threads=False)
        yield from enumerate((record for batch in batches for record in batch.to_pylist()), start=1)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{source} is not a valid Parquet file: {error}") from None


def write_parquet(path: Path, columns: Mapping[str, type], rows: Iterable[Sequence[Any]]) -> None:
    """Write a Parquet file, one row group at a time.

    Args:
        path: The output file.
        columns: Each column's type by name: `str`, `bool`, `int`, `float`, `date` or `datetime`.
        rows: Each row's cells, in the order of `columns`. A cell has its column's type or is None.

    Raises:
        InputError: If pyarrow is not installed.
    """
    pyarrow = _import_pyarrow("write Parquet")
    arrow_types = [_ARROW_TYPES.get(cell_type, "timestamp[us]") for cell_type in columns.values()]
    schema = pyarrow.schema(zip(columns, arrow_types, strict=True))
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for row_group in itertools.batched(rows, _ROW_GROUP_SIZE, strict=False):
            writer.write_table(pyarrow.table(list(zip(*row_group, strict=True)), schema=schema))


def _import_pyarrow(operation: str) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"To {operation}, run: pip install pyarrow") from None
    return pyarrow
