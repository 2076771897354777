"""Where the time of a training step goes on a GPU."""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import jax

from experiments.benchmark.cases import Case
from experiments.benchmark.timing import measure_seconds
from experiments.benchmark.training_step import build_training_loop
from rntn_jax.errors import InputError
from rntn_jax.trees.forest import Forest

HEADER = ("kernel", "µs a step")
_LISTED_KERNEL_COUNT = 10


def profile_step(case: Case, forest: Forest, rounds: int) -> list[tuple[Any, ...]]:
    """Return rows under `HEADER`: a step's wall time, its kernels' total, and the slowest."""
    train_members, state, stack = build_training_loop(case, forest)
    if jax.default_backend() != "gpu":
        raise InputError("--only=profile needs a GPU. --only=kernels does not.")
    stack, n_steps = jax.device_put(stack), len(stack.distinct_words)

    def run_epoch() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(train_members(state, stack))

    epoch_seconds = median([measure_seconds(run_epoch) for _ in range(1 + rounds)][1:])
    with tempfile.TemporaryDirectory() as directory:
        with jax.profiler.trace(directory):
            run_epoch()
        kernel_seconds = _sum_kernel_seconds(next(Path(directory).rglob("*.xplane.pb")))
    slowest = sorted(kernel_seconds.items(), key=lambda item: -item[1])[:_LISTED_KERNEL_COUNT]
    rows = [(f"wall time: {case}", epoch_seconds), ("all kernels", sum(kernel_seconds.values()))]
    return [(name, round(1e6 * seconds / n_steps, 1)) for name, seconds in rows + slowest]


def _sum_kernel_seconds(trace_path: Path) -> dict[str, float]:
    planes = jax.profiler.ProfileData.from_file(str(trace_path)).planes
    gpu_lines = (line for plane in planes if "GPU" in plane.name for line in plane.lines)
    seconds: dict[str, float] = defaultdict(float)
    for stream in (line for line in gpu_lines if "Stream" in line.name):
        for event in stream.events:
            seconds[event.name] += event.duration_ns / 1e9
    return seconds
