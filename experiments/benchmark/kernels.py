"""The kernels that a training step launches on an H100, found by compiling with no GPU."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import jax
from jax.experimental import topologies

from experiments.benchmark.cases import Case
from experiments.benchmark.training_step import build_training_loop
from rntn_jax.errors import InputError
from rntn_jax.trees.forest import Forest

HEADER = ("case", "kernels a step", "scatters", "registers", "spilled bytes")
# NVIDIA's figures for the SXM card, as a GpuTargetConfigProto.
_H100 = """
platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 l2_cache_size: 52428800
  device_memory_size: 85000000000 memory_bandwidth: 3350000000000
}
"""
_COMPUTATION = re.compile(r"^(ENTRY )?%?([\w.-]+) [^\n]*\{\n(.*?)^\}", re.M | re.S)
_OPERATION = re.compile(r" = .*? ([a-z][\w-]*)\(")
_FREE_OPERATIONS = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast"}


def count_kernels(case: Case, forest: Forest) -> tuple[Any, ...]:
    """Return a row under `HEADER`. Registers and spills are those of each Pallas kernel.

    Call this in a new process: it changes global configuration and redirects standard output.
    """
    jax.config.update("jax_platforms", "cpu")
    train_members, state, stack = build_training_loop(case, forest)
    sharding = jax.sharding.make_single_device_sharding(_describe_h100())
    argument_types = jax.tree.map(
        lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding),
        (state, stack),
    )
    os.environ["MOSAIC_GPU_DUMP_PTXAS"] = "1"
    with tempfile.TemporaryFile("w+") as log_file:
        os.dup2(log_file.fileno(), sys.stdout.fileno())  # native code prints the log
        hlo = train_members.lower(*argument_types).compile().as_text()
        log_file.seek(0)
        ptxas_log = log_file.read()
    launches, n_steps = list(iter_launches(hlo)), len(stack.distinct_words)
    return (
        str(case),
        round(sum(count for _, count in launches) / n_steps),
        round(sum(count for name, count in launches if "scatter" in name) / n_steps),
        ", ".join(re.findall(r"Used (\d+) registers", ptxas_log)),
        ", ".join(re.findall(r"stack frame, (\d+) bytes spill stores", ptxas_log)),
    )


def iter_launches(hlo: str) -> Iterator[tuple[str, int]]:
    """Yield the name and execution count of each instruction of optimised HLO that is a kernel."""
    computations = _COMPUTATION.findall(hlo)
    bodies = {name: body for _, name, body in computations}

    def visit_computation(name: str, count: int) -> Iterator[tuple[str, int]]:
        for line in bodies[name].splitlines():
            (operation,) = _OPERATION.findall(line)[:1]
            if operation == "while":
                (trip_count,) = re.findall(r'"known_trip_count":\{"n":"(\d+)"', line)
                body_name = re.findall(r"body=%?([\w.-]+)", line)[0]
                yield from visit_computation(body_name, count * int(trip_count))
            elif operation == "call":
                yield from visit_computation(re.findall(r"to_apply=%?([\w.-]+)", line)[0], count)
            elif operation not in _FREE_OPERATIONS:
                yield line.partition(" = ")[0].strip(), count

    return visit_computation(next(name for is_entry, name, _ in computations if is_entry), 1)


def _describe_h100() -> jax.Device:
    try:
        topology = topologies.get_topology_desc(
            "h100", "cuda", target_config=_H100, topology="1x1x1"
        )
    except (RuntimeError, NotImplementedError) as error:
        raise InputError(f"Compiling for a GPU needs pip install '.[cuda]': {error}") from None
    return topology.devices[0]
