"""The user's cache of downloads and of results that are slow to compute."""

import atexit
import functools
import logging
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from rntn_jax.errors import InputError
from rntn_jax.files.atomic import check_output, write_atomically, write_text
from rntn_jax.fingerprint import compute_file_sha256, compute_fingerprint
from rntn_jax.runtime.cache import get_cache_directory

_logger = logging.getLogger(__name__)


def get_or_create_cached_file(
    name: str, dependencies: object, write_fn: Callable[[Path], object]
) -> Path:
    """Return the path of a cached file, creating the file if it is missing or corrupt.

    Args:
        name: The end of the file name, with its extension.
        dependencies: All the data and settings that the content depends on. Their fingerprint is
            the cache key.
        write_fn: Writes the content to the path that it receives. Called only on a cache miss.

    Returns:
        A path in the cache directory, or in a temporary directory if the cache is not writable.
    """
    path = get_cache_directory() / f"{compute_fingerprint(dependencies)[:20]}-{name}"
    if _has_valid_digest(path):
        return path
    writable_path = resolve_writable_path(path)
    if writable_path == path or not _has_valid_digest(writable_path):
        with write_atomically(writable_path) as temporary_path:
            write_fn(temporary_path)
            write_text(_get_digest_path(writable_path), compute_file_sha256(temporary_path))
    return writable_path


def resolve_writable_path(path: Path) -> Path:
    """Return `path` if it is writable, or else a temporary path that is deleted at process exit."""
    try:
        check_output(path, overwrite=True)
    except (InputError, OSError):
        return _create_fallback_directory(path.parent) / path.name
    return path


@functools.cache
def _create_fallback_directory(cache_directory: Path) -> Path:
    _logger.warning(
        "The cache directory %s is not writable. Set RNTN_CACHE to another directory.",
        cache_directory,
    )
    temporary_directory = tempfile.mkdtemp(prefix="rntn-cache-")
    atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
    return Path(temporary_directory)


def _has_valid_digest(path: Path) -> bool:
    """Compare `path` with its SHA-256 file: truncated text or a corrupt vector would still load."""
    try:
        return _get_digest_path(path).read_bytes() == compute_file_sha256(path).encode()
    except OSError:
        return False


def _get_digest_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")
