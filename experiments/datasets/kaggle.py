"""Review tables: the three files of "Bag of Words Meets Bags of Popcorn", or a custom table."""

import io
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from experiments.datasets.sources import ArchiveMember
from rntn_jax.errors import InputError
from rntn_jax.files.format_detection import FORMAT_BY_SUFFIX
from rntn_jax.files.tables import Row, read_rows

ReviewRecord = tuple[str, str, int | None, str | None]  # id, text, label and film

TRAIN_FILE_STEM = "labeledTrainData"
_FILE_STEMS = (TRAIN_FILE_STEM, "testData", "unlabeledTrainData")
_TABLE_SUFFIXES = (*FORMAT_BY_SUFFIX, ".txt")
_TABLE_FILE_NAME = re.compile(
    rf"(.*)({'|'.join(map(re.escape, _TABLE_SUFFIXES))})(\.(zip|gz|bz2|xz))?", re.IGNORECASE
)
# Matches an error message's hint to use an option that `rntn` has and the experiments do not.
_UNSUPPORTED_OPTION_HINT = re.compile(r"[.;][^.;]*`(\w+_column|no_header|format|trees)`[^.;]*")
_LABEL_BY_NAME = {"0": 0, "neg": 0, "negative": 0, "1": 1, "pos": 1, "positive": 1}


def is_table(file_name: str) -> bool:
    """Return whether `file_name` has the suffix of a table, optionally compressed."""
    return bool(_TABLE_FILE_NAME.fullmatch(file_name))


def match_file_stem(path: PurePosixPath) -> str | None:
    """Return the stem of the Kaggle file that `path` names, ignoring case, or None."""
    match = _TABLE_FILE_NAME.fullmatch(path.name)
    return next((stem for stem in _FILE_STEMS if match and match[1].lower() == stem.lower()), None)


def read_splits(
    members: Iterable[ArchiveMember], path: Path, encoding: str
) -> list[list[ReviewRecord]]:
    """Read Kaggle's files from the members of a directory or an archive.

    Args:
        members: The members for which `match_file_stem` returns a stem.
        path: The directory or archive, for error messages.
        encoding: The text encoding of the files.

    Returns:
        The train, test and unlabelled records. A missing file gives an empty list.

    Raises:
        InputError: A table is invalid, or two copies of a file have different records.
    """
    tables: dict[str | None, tuple[PurePosixPath, list[ReviewRecord]]] = {}
    for name, content in members:
        stem = match_file_stem(name)
        records = read_table(content, f"{path}/{name}", encoding, labelled=stem == TRAIN_FILE_STEM)
        # A file is often extracted next to its zip archive, so identical copies are allowed.
        first_name, first_records = tables.setdefault(stem, (name, records))
        if records != first_records:
            raise InputError(
                f"{path} contains both {first_name} and {name}, which differ. Remove one."
            )
    return [tables[stem][1] if stem in tables else [] for stem in _FILE_STEMS]


def read_table(
    content: bytes, file_name: str, encoding: str, *, labelled: bool
) -> list[ReviewRecord]:
    """Parse a table of reviews.

    Args:
        content: The bytes of the file, optionally compressed.
        file_name: The name for format detection and error messages. A .txt file is read as TSV.
        encoding: The text encoding of the file.
        labelled: Whether labels are required. Otherwise every row or none must have one.

    Returns:
        One record per row, without a film.

    Raises:
        InputError: The table is malformed or empty, or a label is missing or not binary.
    """
    table_format = "tsv" if ".txt" in PurePosixPath(file_name.lower()).suffixes else None
    stream = io.BytesIO(content)
    try:
        rows = list(
            read_rows(
                stream, name=file_name, format=table_format, encoding=encoding, labelled=labelled
            )
        )
    except InputError as error:
        raise InputError(_UNSUPPORTED_OPTION_HINT.sub("", str(error))) from None
    if not rows:
        raise InputError(f"{file_name} contains no reviews.")
    has_labels = any(row.label is not None for row in rows)
    return [
        (row.id, row.text, _parse_label(row, file_name) if has_labels else None, None)
        for row in rows
    ]


def _parse_label(row: Row, file_name: str) -> int:
    if (label_name := (row.label or "").lower()) not in _LABEL_BY_NAME:
        actual = "missing" if row.label is None else repr(row.label[:30])
        message = f"the sentiment is {actual}. It must be 0 or 1 (or negative or positive)."
        raise InputError.from_location(file_name, row.line, message)
    return _LABEL_BY_NAME[label_name]
