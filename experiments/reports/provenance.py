"""The information needed to reproduce a run: the command, versions, hardware and checksums."""

import importlib.metadata
import platform
import re
import shlex
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import joblib

from experiments.common import script
from experiments.datasets.sources import SAMPLE, Source, locate_dataset
from rntn_jax.fingerprint import compute_file_sha256, compute_fingerprint

_PACKAGES = ("rntn-jax", "jax", "optax", "numpy", "scipy", "scikit-learn", "gensim", "matplotlib")


def collect_provenance(extra_entries: Mapping[str, str]) -> dict[str, str]:
    """Return the command, seed, time, versions and hardware, followed by `extra_entries`."""
    versions = [f"Python {platform.python_version()}"] + [
        f"{name} {distribution.version}"
        for name in _PACKAGES
        for distribution in list(importlib.metadata.distributions(name=name))[:1]
    ]
    return {
        "Command": shlex.join(["python", *sys.orig_argv[1:]]),
        "Seed": str(script.SEED.value),
        "Written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "Versions": ", ".join(versions),
        "Hardware": describe_hardware(),
        **extra_entries,
    }


def describe_hardware() -> str:
    """Return the core count, the CPU model and the operating system."""
    cpuinfo = Path("/proc/cpuinfo")  # on Linux, `platform` reports only the architecture
    match = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    cpu_model = match[1] if match else platform.processor()
    n_cores = joblib.cpu_count()
    return f"{n_cores} {'core' if n_cores == 1 else 'cores'} of {cpu_model}, {platform.system()}"


def format_dataset_checksum(source: Source, content: object) -> str:
    """Format the name and checksum of the dataset that --data selects.

    Args:
        source: The dataset's description, used to locate it.
        content: The parsed dataset, which is hashed if it was not read from a single file.

    Returns:
        The result of `format_checksum`.
    """
    location = script.DATA.value
    path = Path(SAMPLE) if location == SAMPLE else locate_dataset(source, location)
    return format_checksum(path, content)


def format_checksum(path: Path, content: object) -> str:
    """Format the name and SHA-256 checksum of an input.

    Args:
        path: The input file or directory.
        content: The data parsed from `path`, which is hashed instead if `path` is not a file.

    Returns:
        A string such as "trees.zip, SHA-256 5c61…".
    """
    if path.is_file():
        return f"{path.name}, SHA-256 {compute_file_sha256(path)}"
    return f"{path.name}, SHA-256 of the parsed content {compute_fingerprint(content)}"
