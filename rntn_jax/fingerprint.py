"""SHA-256 digests of data and settings, for use as cache and checkpoint keys."""

import dataclasses
import hashlib
import json
from pathlib import Path

import numpy as np


def compute_fingerprint(value: object) -> str:
    """Compute the SHA-256 digest of the JSON encoding of `value`, with sorted keys.

    Args:
        value: JSON-serialisable data, which may also contain NumPy arrays, dataclasses and paths.
            A path is hashed by the content of its file.

    Returns:
        The hexadecimal digest.

    Raises:
        TypeError: `value` contains an object of any other type.
    """
    digest = hashlib.sha256()
    for chunk in json.JSONEncoder(sort_keys=True, default=_to_serialisable).iterencode(value):
        digest.update(chunk.encode())
    return digest.hexdigest()


def compute_file_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _to_serialisable(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        buffer = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data  # usually zero-copy
        return [value.dtype.name, value.shape, hashlib.sha256(buffer).hexdigest()]
    if isinstance(value, Path):
        return compute_file_sha256(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"Cannot fingerprint a value of type {type(value).__name__}.")
