"""Byte streams from paths: directory listing and transparent decompression."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO

from rntn_jax.errors import InputError

_OPENER_BY_SUFFIX: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSED_SUFFIXES = (*_OPENER_BY_SUFFIX, ".zip")
_DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def list_files(directory: Path) -> list[Path]:
    """List the files in a directory recursively, except hidden and system files.

    Args:
        directory: The directory to search.

    Returns:
        The paths, sorted.

    Raises:
        InputError: If there are no such files.
    """
    paths = filter(Path.is_file, sorted(directory.rglob("*")))
    file_paths = [path for path in paths if not _is_ignored(path.relative_to(directory))]
    if not file_paths:
        raise InputError(f"The directory {directory} contains no files.")
    return file_paths


@contextmanager
def open_bytes(source: Path | IO[bytes], name: str) -> Iterator[tuple[IO[bytes], str]]:
    """Open a source as a binary stream, and decompress it if necessary.

    Args:
        source: A file, or a binary stream, which is left open.
        name: The source's name in error messages. Its suffix selects the decompressor.

    Yields:
        The decompressed stream and its lower-case suffix: ".csv" for `reviews.CSV.gz`.

    Raises:
        InputError: If the compressed data is corrupt, or a ZIP archive is encrypted or does not
            contain exactly one file.
    """
    path = PurePath(name.lower())
    with ExitStack() as stack:
        stream = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
        if path.suffix not in COMPRESSED_SUFFIXES:
            yield stream, path.suffix
            return
        try:
            if path.suffix == ".zip":
                stream, member_name = _open_single_member(zipfile.ZipFile(stream), name)
            else:
                stream, member_name = _OPENER_BY_SUFFIX[path.suffix](stream), path.stem
            yield stack.enter_context(stream), PurePath(member_name.lower()).suffix
        except _DECOMPRESSION_ERRORS as error:
            raise InputError(f"{name} is not a valid {path.suffix} file: {error}") from None


def _open_single_member(archive: zipfile.ZipFile, name: str) -> tuple[IO[bytes], str]:
    file_names = [member for member in archive.namelist() if not member.endswith("/")]
    members = [member for member in file_names if not _is_ignored(PurePath(member))]
    if len(members) != 1:
        raise InputError(f"{name} contains {len(members)} files, expected 1. Extract it first.")
    try:
        return archive.open(members[0]), members[0]
    except RuntimeError as error:  # encryption, or a compression method that zipfile lacks
        raise InputError(f"Cannot open {name}: {error}. Extract it first.") from None


def _is_ignored(path: PurePath) -> bool:
    """Return whether `path` is hidden, or is a metadata file of macOS, Windows or Office."""
    is_hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    return is_hidden or path.name.lower() in ("thumbs.db", "desktop.ini")
