"""A command's input: positional arguments, files and directories, or standard input."""

import contextlib
import io
import itertools
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from rntn_jax.errors import InputError, LabelError
from rntn_jax.files.compression import COMPRESSED_SUFFIXES, list_files, open_bytes
from rntn_jax.files.decoding import decode_lines
from rntn_jax.files.format_detection import FORMAT_BY_SUFFIX, UNSUPPORTED_SUFFIXES
from rntn_jax.files.header_detection import InputSpec
from rntn_jax.files.rows import Row
from rntn_jax.files.tables import FileReader, create_readers
from rntn_jax.files.type_inference import scan_columns
from rntn_jax.trees.brackets import parse_trees
from rntn_jax.trees.forest import Forest

_STDIN_PATH = Path("-")
_ARGUMENTS_NAME = "the arguments"
_FILE_SUFFIXES = (*FORMAT_BY_SUFFIX, *UNSUPPORTED_SUFFIXES, *COMPRESSED_SUFFIXES, ".txt", ".cvs")
_PIPE_LOOKAHEAD_ROWS = 1_000


class PrescannedInput(NamedTuple):
    """A command's rows, with the count and the column types from a first pass.

    Attributes:
        rows: An iterator over all the rows.
        n_rows: The number of rows, or None if an input is a pipe.
        id_type: The type of the ids: `int` or `str`.
        other_columns: The type of each passthrough column, by name.
    """

    rows: Iterator[Row]
    n_rows: int | None
    id_type: type
    other_columns: dict[str, type]


def prescan_input(
    args: Namespace, keep_others: bool = False, infer_types: bool = False
) -> PrescannedInput:
    """Read the input files once, so that an error in them is raised before any output is written.

    The second pass reuses each file's schema. A pipe cannot be read twice: its first
    `_PIPE_LOOKAHEAD_ROWS` rows determine its columns, and `infer_types` buffers all its rows.

    Args:
        args: The parsed command line.
        keep_others: Whether to read the passthrough columns.
        infer_types: Whether to infer the types of the ids and of those columns.

    Returns:
        The rows, with their count and column types.

    Raises:
        InputError: If the input is missing or malformed.
    """
    readers = [] if args.trees else _create_readers(args, keep_others, requires_label=False)

    def read_rows() -> Iterator[Row]:
        return (row for row, _ in read_trees(args)) if args.trees else _read_rows(args, readers)

    if all(path.is_file() or path.is_dir() for path in _get_input_paths(args)):
        return PrescannedInput(read_rows(), *scan_columns(read_rows(), infer_types=infer_types))
    rows = read_rows()
    if args.trees or not keep_others:
        return PrescannedInput(rows, None, str, {})
    head = list(itertools.islice(rows, None if infer_types else _PIPE_LOOKAHEAD_ROWS))
    _, id_type, other_columns = scan_columns(head, infer_types=infer_types)
    return PrescannedInput(itertools.chain(head, rows), None, id_type, other_columns)


def read_trees(args: Namespace) -> Iterator[tuple[Row, Forest]]:
    """Read the input as bracketed trees.

    Args:
        args: The parsed command line.

    Yields:
        Each tree, after a row with its location and no text. The row's id is the line on which the
        tree starts, as `file:line` if there are several files.

    Raises:
        InputError: If the input is missing or malformed.
    """
    paths = _get_input_paths(args)
    qualify_ids = len(paths) > 1 or any(path.is_dir() for path in paths)

    def parse_lines(lines: Iterator[str], name: str) -> Iterator[tuple[Row, Forest]]:
        id_prefix = f"{name}:" if qualify_ids else ""
        for line_number, tree in parse_trees(lines, name):
            yield Row(f"{id_prefix}{line_number}", "", None, line_number, name), tree

    yield from parse_lines(itertools.chain.from_iterable(_decode_arguments(args)), _ARGUMENTS_NAME)
    for source, name in map(_resolve_source, _expand_directories(paths)):
        with open_bytes(source, name) as (stream, _):
            yield from parse_lines(decode_lines(stream, name, args.encoding), name)


@contextlib.contextmanager
def load_labelled_texts(args: Namespace) -> Iterator[tuple[list[str], list[str]]]:
    """Load all the labelled texts, and add the file and line to a `LabelError` in the block.

    Args:
        args: The parsed command line.

    Yields:
        The texts, and their labels.

    Raises:
        InputError: If the input is missing or malformed, or the block raises `LabelError`.
    """
    rows = list(_read_rows(args, _create_readers(args, keep_others=False, requires_label=True)))
    with _locate_label_errors(rows):
        yield [row.text for row in rows], [str(row.label) for row in rows]


@contextlib.contextmanager
def load_labelled_trees(args: Namespace) -> Iterator[Forest]:
    """Load all the labelled trees, and add the file and line to a `LabelError` in the block.

    Args:
        args: The parsed command line.

    Yields:
        The trees, as one forest.

    Raises:
        InputError: If the input is missing or malformed, or the block raises `LabelError`.
    """
    rows_and_trees = list(read_trees(args))
    forest = Forest.concatenate(tree for _, tree in rows_and_trees)
    rows = [row for row, _ in rows_and_trees]
    del rows_and_trees  # frees the individual trees while the block runs
    with _locate_label_errors(rows):
        yield forest


def check_output_is_not_input(args: Namespace) -> None:
    """Check that `args.out` is not an input, under any path or link.

    Args:
        args: The parsed command line.

    Raises:
        InputError: If `args.out` is an input file or the model, or is inside an input directory.
    """
    for directory in filter(Path.is_dir, args.files + args.input):
        if args.out.resolve().is_relative_to(directory.resolve()):
            raise InputError(f"--out would replace an input in {directory}, or become one later.")
    if not args.out.is_file():
        return
    # `train` may fine-tune a model in place.
    model_paths = [args.model] if args.model and args.command != "train" else []
    for path in [*_expand_directories(_get_input_paths(args)), *model_paths]:
        with contextlib.suppress(OSError):  # a missing model is reported when it is loaded
            input_stat = os.fstat(sys.stdin.fileno()) if path == _STDIN_PATH else path.stat()
            if os.path.samestat(input_stat, args.out.stat()):
                raise InputError(f"--out would replace an input, {args.out}. Choose another name.")


def _create_readers(args: Namespace, keep_others: bool, requires_label: bool) -> list[FileReader]:
    columns = args.text_column or [None], args.label_column, args.id_column
    spec = InputSpec(*columns, requires_label, args.no_header, keep_others, args.input_format)
    paths = _get_input_paths(args)
    readers: list[FileReader] = []
    for source, name in map(_resolve_source, paths):
        source_spec = spec._replace(encoding=args.encoding, source=name)
        readers += create_readers(source, source_spec, qualify_ids=len(paths) > 1)
    return readers


def _read_rows(args: Namespace, readers: list[FileReader]) -> Iterator[Row]:
    """Yield a row for each positional text in `args`, and then the rows of `readers`."""
    for position, lines in enumerate(_decode_arguments(args), start=1):
        yield Row(str(position), "".join(lines), None, position, _ARGUMENTS_NAME)
    for reader in readers:
        yield from reader.read_rows()


@contextlib.contextmanager
def _locate_label_errors(rows: list[Row]) -> Iterator[None]:
    try:
        yield
    except LabelError as error:
        row = rows[error.index]
        raise InputError.from_location(row.source, row.line, error.cause) from None


def _get_input_paths(args: Namespace) -> list[Path]:
    """Validate and return the paths to read, which are none if the texts are arguments."""
    paths = args.files + args.input
    if args.texts and paths:
        raise InputError("Pass --input or texts as arguments, not both.")
    for text in args.texts:
        _check_is_not_file_name(text)
    if not args.texts and not paths:
        if sys.stdin.isatty():
            raise InputError("There is no input. Pass a text in quotes, --input FILE, or a pipe.")
        return [_STDIN_PATH]
    for path in paths:
        if path != _STDIN_PATH and not path.exists():
            raise InputError(f"{path} does not exist.")
    return paths


def _check_is_not_file_name(text: str) -> None:
    # Unlike Path.exists, os.path.exists does not raise if `text` is too long to be a file name.
    if os.path.exists(text) and any(map(str.isalnum, text)):  # noqa: PTH110
        raise InputError(f"{text} is a file or directory. To read it, pass --input {text}")
    is_short = len(text.split()) <= 3
    has_path_prefix = text.startswith(("/", "./", "../", "~/", ".\\")) or text[1:3] == ":\\"
    has_file_suffix = text.lower().endswith(_FILE_SUFFIXES)
    if (has_file_suffix and (is_short or has_path_prefix)) or (is_short and _has_suffix_typo(text)):
        hint = "Pass a file with --input, or a text like this one on standard input."
        raise InputError(f"{text} looks like a file name, but no such file exists. {hint}")


def _has_suffix_typo(text: str) -> bool:
    """Return whether a file differs from `text` only in suffix, as reviews.csv from reviews.cs."""
    stem, suffix = os.path.splitext(text)  # noqa: PTH122
    is_path_like = suffix[1:].isalnum() or "/" in stem
    return is_path_like and any(os.path.isfile(stem + s) for s in _FILE_SUFFIXES)  # noqa: PTH113


def _expand_directories(paths: list[Path]) -> list[Path]:
    return [file for path in paths for file in (list_files(path) if path.is_dir() else [path])]


def _resolve_source(path: Path) -> tuple[Path | IO[bytes], str]:
    """Return the file or stream that `path` denotes, and its name in messages."""
    return (sys.stdin.buffer, "standard input") if path == _STDIN_PATH else (path, str(path))


def _decode_arguments(args: Namespace) -> Iterator[Iterator[str]]:
    """Yield the lines of each positional text, decoded as UTF-8 regardless of the locale."""
    for position, text in enumerate(args.texts, start=1):
        yield decode_lines(io.BytesIO(os.fsencode(text)), f"argument {position}")
