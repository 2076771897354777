"""Locating and downloading datasets, and reading archives without extracting them."""

import contextlib
import lzma
import os
import sys
import tarfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rntn_jax.errors import InputError
from rntn_jax.fingerprint import compute_file_sha256

SAMPLE = "sample"  # the value of `--data` that selects a synthetic dataset
MAX_UNCOMPRESSED_BYTES = 2 * 1024**3
_MANIFEST_PATH = Path(__file__).with_name("published.toml")

ArchiveMember = tuple[PurePosixPath, bytes]  # a file's relative path and its content


class Source(NamedTuple):
    """A downloadable dataset.

    Attributes:
        url: The URL of the file.
        sha256: The expected SHA-256 of the file, in hexadecimal.
        names: The names, without suffixes, that the archive or its extracted directory may have.
    """

    url: str
    sha256: str
    names: tuple[str, ...]


def locate_dataset(source: Source, data: str | None) -> Path:
    """Find a dataset's archive or directory, downloading it if necessary.

    Args:
        source: The dataset.
        data: The value of `--data`. None searches the directory `RNTN_DATA` if that variable is
            set, and otherwise downloads to the cache.

    Returns:
        The local path.

    Raises:
        InputError: `data` does not exist, `RNTN_DATA` lacks the dataset, or the download fails.
    """
    if data is not None:
        path = Path(data).expanduser()
        if not path.exists():
            raise InputError(f"--data={data} does not exist.")
        return path
    if data_directory := os.environ.get("RNTN_DATA"):
        for name in source.names:
            for path in sorted(Path(data_directory).expanduser().glob(f"{name}*")):
                if path.name.partition(".")[0] == name:
                    return path
        raise InputError(
            f"RNTN_DATA={data_directory} does not contain {source.names[0]}. "
            f"{_format_download_hint(source)}"
        )
    return _download_file(source, source.url.rpartition("/")[2])


def locate_published_file(dataset: str, file_name: str) -> Path:
    """Find a file listed in published.toml, and verify its checksum.

    Args:
        dataset: The name of a table in published.toml.
        file_name: A key of that table's `files`.

    Returns:
        `RNTN_DATA`/`dataset`/`file_name` if that variable is set, otherwise a cached download.

    Raises:
        InputError: The file is missing, its checksum is wrong, or the download fails.
    """
    entry = tomllib.loads(_MANIFEST_PATH.read_text())[dataset]
    url_path, sha256 = entry["files"][file_name]
    source = Source(f"{entry['base_url']}/{url_path}", sha256, (f"{dataset}/{file_name}",))
    if not (data_directory := os.environ.get("RNTN_DATA")):
        return _download_file(source, f"{dataset}-{file_name}")
    path = Path(data_directory).expanduser() / dataset / file_name
    if not path.is_file() or compute_file_sha256(path) != sha256:
        raise InputError(
            f"{path} is missing or has the wrong SHA-256 checksum. Download it from {source.url}"
        )
    return path


def read_members(path: Path, predicate: Callable[[PurePosixPath], bool]) -> Iterator[ArchiveMember]:
    """Read files from a directory or an archive, without writing to disk.

    Args:
        path: A directory, a zip archive or a tar archive.
        predicate: Takes a file's relative path, and returns whether to read the file.

    Yields:
        The relative path and the content of each selected file.

    Raises:
        InputError: The archive is invalid, or its members exceed `MAX_UNCOMPRESSED_BYTES` in total.
    """
    total_bytes = 0
    try:
        for name, n_bytes, read_content in _iter_members(path):
            total_bytes += n_bytes
            if total_bytes > MAX_UNCOMPRESSED_BYTES and not path.is_dir():
                raise InputError(
                    f"The uncompressed size of {path} exceeds {MAX_UNCOMPRESSED_BYTES >> 30} GiB."
                )
            # macOS archives contain an AppleDouble metadata file, "._NAME", for each file.
            if not name.name.startswith("._") and predicate(name):
                yield name, read_content()
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} is not a directory or a valid zip or tar archive.") from error


def _iter_members(path: Path) -> Iterator[tuple[PurePosixPath, int, Callable[[], bytes]]]:
    """Yield each file's relative path, its size in bytes, and a function that reads it."""
    if path.is_dir():
        for file_path in sorted(path.rglob("*")):
            if file_path.is_file():
                name = PurePosixPath(file_path.relative_to(path).as_posix())
                yield name, file_path.stat().st_size, file_path.read_bytes
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as zip_file:
            for info in zip_file.infolist():
                if not info.is_dir():
                    yield PurePosixPath(info.filename), info.file_size, zip_file.open(info).read
    else:
        with tarfile.open(path) as tar_file:
            for member in tar_file:
                if member.isfile() and (stream := tar_file.extractfile(member)):
                    yield PurePosixPath(member.name), member.size, stream.read


def _download_file(source: Source, file_name: str) -> Path:
    """Download `source` to `file_name` in the cache, unless it is there with the right checksum."""
    import pooch

    from experiments.common.cache import resolve_writable_path
    from rntn_jax.runtime.cache import get_cache_directory

    path = get_cache_directory() / file_name
    with contextlib.suppress(OSError):
        if compute_file_sha256(path) == source.sha256:
            return path
    directory, known_hash = resolve_writable_path(path).parent, f"sha256:{source.sha256}"
    try:
        downloaded_path = pooch.retrieve(
            source.url, known_hash, file_name, directory, progressbar=sys.stderr.isatty()
        )
    except (OSError, ValueError) as error:  # pooch raises ValueError for a checksum mismatch
        raise InputError(
            f"Could not download {file_name}: {error}\n{_format_download_hint(source)}"
        ) from error
    return Path(downloaded_path)


def _format_download_hint(source: Source) -> str:
    return (
        f"Download it from {source.url} to the directory that RNTN_DATA names, "
        "or pass --data=PATH. --data=sample uses a small synthetic dataset."
    )
