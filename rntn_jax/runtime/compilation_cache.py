"""JAX's persistent compilation cache, in a private directory of bounded size.

JAX neither checksums an entry nor replaces a corrupt one, and its own size limit needs a lock
file, which a read-only cache cannot provide. This module therefore maintains the directory.
"""

import contextlib
import functools
import os
import stat
import warnings
import zlib
from pathlib import Path

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from rntn_jax.runtime.cache import get_cache_directory

_MAX_CACHE_BYTES = 32 * 2**20  # every process checksums the whole cache at startup
_MIN_COMPILE_SECONDS = 0.05  # excludes most single operations
_COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"  # follows the write of an entry


@functools.cache
def enable_compilation_cache() -> None:
    """Enable JAX's cache in `executables/` under the cache directory, once per process.

    No-op if the user has disabled JAX's cache or set another directory, or if the directory is
    inaccessible or not private. It is also a no-op in a multi-host run, where a cache hit on one
    host could leave the others waiting for its part of the compilation.
    """
    options = jax.config.values
    if not options["jax_enable_compilation_cache"] or jax.distributed.is_initialized():
        return
    try:
        directory = get_cache_directory().absolute() / "executables"
        # A worker process inherits its parent's directory.
        if options["jax_compilation_cache_dir"] not in (None, str(directory)):
            return
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_private(directory):
            return
        _delete_corrupt_entries(directory)
    except (OSError, ImportError):  # training on trees does not require platformdirs
        return

    def update_after_compilation(event: str, duration_secs: float, **_: object) -> None:
        if event == _COMPILE_EVENT:
            with contextlib.suppress(OSError):  # read-only, or modified by another process
                _evict_and_checksum_entries(directory)

    jax.monitoring.register_event_duration_secs_listener(update_after_compilation)
    # After either error JAX compiles, as for a cache miss.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if options["jax_persistent_cache_min_compile_time_secs"] == 1:  # JAX's default
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _MIN_COMPILE_SECONDS)
    jax.config.update("jax_persistent_cache_enable_xla_caches", "none")  # they have no size limit
    jax.config.update("jax_compilation_cache_dir", str(directory))
    reset_cache()  # an earlier compilation may have recorded that there is no cache


def _is_private(directory: Path) -> bool:
    """Return whether no other user can write to `directory` or replace it, and so inject code."""
    if not hasattr(os, "getuid"):
        return True
    status, parent = directory.stat(), directory.parent.stat()
    shared_write_bits = stat.S_IWOTH | (0 if parent.st_gid == os.getgid() else stat.S_IWGRP)
    is_replaceable = parent.st_mode & shared_write_bits and not parent.st_mode & stat.S_ISVTX
    is_owned = status.st_uid == os.getuid() and parent.st_uid in (0, os.getuid())
    return is_owned and not is_replaceable and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _delete_corrupt_entries(directory: Path) -> None:
    """Delete each entry whose checksum is wrong, or missing because its write was interrupted."""
    for entry in directory.glob("*-cache"):
        with contextlib.suppress(FileNotFoundError):
            if _get_checksum_path(entry).read_bytes() == _compute_checksum(entry):
                continue
        _delete_entry(entry)


def _evict_and_checksum_entries(directory: Path) -> None:
    """Delete the oldest entries beyond `_MAX_CACHE_BYTES`, and record new entries' checksums."""
    total_bytes = 0
    for entry in sorted(directory.glob("*-cache"), key=os.path.getmtime, reverse=True):
        total_bytes += entry.stat().st_size
        if total_bytes > _MAX_CACHE_BYTES:
            _delete_entry(entry)
        elif not _get_checksum_path(entry).exists():
            _get_checksum_path(entry).write_bytes(_compute_checksum(entry))


def _delete_entry(entry: Path) -> None:
    entry.unlink(missing_ok=True)
    _get_checksum_path(entry).unlink(missing_ok=True)


def _get_checksum_path(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.crc32")


def _compute_checksum(entry: Path) -> bytes:
    return zlib.crc32(entry.read_bytes()).to_bytes(4)
