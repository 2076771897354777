"""Atomic writes: an output file is either replaced completely or left unchanged."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rntn_jax.errors import InputError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block exits without an exception.

    Args:
        path: The output file. Symbolic links are followed, missing parent directories are
            created, and an existing file keeps its permissions.

    Yields:
        The path that the block must write. It has the same file name as `path`.

    Raises:
        OSError: If the file cannot be written.
    """
    target_path = Path(os.path.realpath(path))
    with _create_staging_directory(target_path.parent) as staging_directory:
        temporary_path = staging_directory / path.name
        try:
            yield temporary_path
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
        except OSError as error:  # ENOSPC is raised without a file name
            error.filename = error.filename or (str(path) if error.errno else None)
            raise
        if target_path.exists():
            _copy_permissions(target_path, temporary_path)
        temporary_path.replace(target_path)


@contextmanager
def _create_staging_directory(parent_directory: Path) -> Iterator[Path]:
    # On Windows, a file keeps the ACL of a private directory, such as tempfile's, when it is moved.
    mode = 0o777 if sys.platform == "win32" else 0o700
    directory = parent_directory / f".partial-{secrets.token_hex(6)}"
    directory.mkdir(mode, parents=True)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _copy_permissions(source_path: Path, target_path: Path) -> None:
    if sys.platform != "win32":
        source_stat = source_path.stat()
        for user_id, group_id in (-1, source_stat.st_gid), (source_stat.st_uid, -1):
            with suppress(OSError):  # only root may change a file's owner
                os.chown(target_path, user_id, group_id)
    with suppress(OSError):  # some network file systems have no permission bits
        shutil.copymode(source_path, target_path)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8 and without newline translation."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def check_output(path: Path, *, overwrite: bool) -> None:
    """Check that an output file can be written, before the work that produces it starts.

    Args:
        path: The output file. Missing parent directories are created.
        overwrite: Whether an existing file may be replaced.

    Raises:
        InputError: If `path` is not a regular file, exists while `overwrite` is false, or is in
            a directory that is not writable.
    """
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a directory or a device. Specify a regular file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another `out`, or pass `overwrite`.")
    try:
        with _create_staging_directory(Path(os.path.realpath(path)).parent):
            pass
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
