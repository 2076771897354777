"""Garbage-collector tuning, and the release of freed memory to the operating system."""

import ctypes
import gc
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_GC_THRESHOLD = 100_000  # exceeds a chunk's words and spans, which reference counting frees


def release_freed_memory() -> None:
    """Trim glibc's per-thread arenas, which retain hundreds of megabytes after a compilation."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def freeze_gc_after_imports() -> Iterator[None]:
    """Disable garbage collection in the block, then freeze all objects and raise the threshold.

    Every collection would otherwise traverse the objects that imports create. No-op if JAX is
    already imported, as the process then belongs to another application.
    """
    if "jax" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD)
        gc.enable()
