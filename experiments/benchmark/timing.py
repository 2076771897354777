"""Measurement of time and memory."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence


def measure_seconds(fn: Callable[..., object], *arguments: object) -> float:
    """Return the wall time of `fn(*arguments)`."""
    start_time = time.perf_counter()
    fn(*arguments)
    return time.perf_counter() - start_time


def format_median_and_range(values: Sequence[float], spec: str = ".1f") -> str:
    """Format `values` as "3.0 (2.0–9.0)", with the format specification `spec`."""
    return f"{statistics.median(values):{spec}} ({min(values):{spec}}–{max(values):{spec}})"


def get_peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    """Return the peak resident memory of the processes that `who` selects for `getrusage`."""
    return resource.getrusage(who).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
