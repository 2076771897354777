"""The reader of word vectors in the word2vec text, word2vec binary and GloVe formats."""

import contextlib
import gzip
import itertools
import re
import zlib
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
from jaxtyping import Float

from rntn_jax.errors import InputError
from rntn_jax.files.decoding import decode_lines
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.text.ptb_escaping import escape_token

_WORD2VEC_HEADER = re.compile(r"\s*(\d+)\s+(\d+)\s*")  # the number of vectors, and their dimension
_Entry = tuple[str, Float[np.ndarray, "dim"]]
_EntriesAndCount = tuple[Iterator[_Entry], int | None]


def read_word_vectors(file: str | PathLike, encoding: str = "utf-8") -> WordVectors:
    """Read pretrained word vectors in a word2vec or GloVe format.

    Args:
        file: The path. It is decompressed if it ends in `.gz`. It is read in word2vec's binary
            format if it ends in `.bin` or `.bin.gz`, and otherwise as text.
        encoding: The encoding of the words.

    Returns:
        The quantised vectors, with Penn Treebank escapes in the words ("-LRB-" for "("). A
        duplicate word keeps its first vector.

    Raises:
        InputError: If the file is malformed, truncated or empty, or a vector is not finite.
        OSError: If the file cannot be opened.
    """
    path = Path(file)
    vectors: dict[str, Float[np.ndarray, "dim"]] = {}
    open_file: Any = gzip.open if path.suffix == ".gz" else open
    read_entries = _read_binary_entries if ".bin" in path.suffixes[-2:] else _read_text_entries
    try:
        with open_file(path, "rb") as stream:
            entries, declared_count = read_entries(stream, path, encoding)
            entry_count = 0
            for word, vector in entries:
                if not np.isfinite(vector).all():
                    raise InputError(f"{path}: the vector of {word!r} is not finite.")
                vectors.setdefault(escape_token(word), vector)
                entry_count += 1
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not a valid gzip file.") from error
    if declared_count not in (None, entry_count):
        raise InputError(f"{path} has {entry_count:,} vectors, but declares {declared_count:,}.")
    if not vectors:
        raise InputError(f"{path} contains no word vectors.")
    return WordVectors.quantise(list(vectors), np.stack(list(vectors.values())))


def _read_text_entries(stream: IO[bytes], path: Path, encoding: str) -> _EntriesAndCount:
    """Return the entries, and the count that the header declares. GloVe files have no header."""
    source = f"{path} (read as text; a binary file must be named *.bin)"
    numbered_lines = enumerate(decode_lines(stream, source, encoding), start=1)
    lines = ((line_number, line) for line_number, line in numbered_lines if line.strip())
    if not (first_line := next(lines, None)):
        return iter(()), None
    if header := _WORD2VEC_HEADER.fullmatch(first_line[1]):
        return (_parse_line(*line, int(header[2]), path) for line in lines), int(header[1])
    dim = max(len(_split_fields(first_line[1])) - 1, 1)
    return (_parse_line(*line, dim, path) for line in itertools.chain([first_line], lines)), None


def _split_fields(line: str, max_splits: int = -1) -> list[str]:
    """Split `line` at ASCII spaces and tabs only, as some files have a vector for U+00A0."""
    # Splitting from the right preserves GloVe's words that contain spaces, such as ". . .".
    return line.rstrip().replace("\t", " ").rsplit(" ", max_splits)


def _parse_line(line_number: int, line: str, dim: int, path: Path) -> _Entry:
    word, *values = _split_fields(line, dim)
    with contextlib.suppress(ValueError):
        if len(values) == dim and not re.search(r" -?\d*\.\d+$", word):
            return word, np.array(values, np.float32)
    cause = f"expected a word and then {dim} numbers, separated by spaces."
    raise InputError.from_location(path, line_number, cause)


def _read_binary_entries(stream: IO[bytes], path: Path, encoding: str) -> _EntriesAndCount:
    """Return the entries, and the count that the header declares."""
    if not (header := _WORD2VEC_HEADER.fullmatch(stream.readline(100).decode("ascii", "replace"))):
        cause = "expected a word2vec header: the number of vectors and their dimension."
        raise InputError.from_location(path, 1, cause)
    return _parse_binary_entries(stream.read(), int(header[2]), encoding), int(header[1])


def _parse_binary_entries(content: bytes, dim: int, encoding: str) -> Iterator[_Entry]:
    word_start, vector_bytes = 0, 4 * dim
    while 0 <= (word_end := content.find(b" ", word_start)) < len(content) - vector_bytes:
        # The original word2vec tool truncates long words in the middle of a multi-byte character.
        word = content[word_start:word_end].decode(encoding, "replace").lstrip("\n")
        word_start = word_end + 1 + vector_bytes
        yield word, np.frombuffer(content, "<f4", dim, word_end + 1)
