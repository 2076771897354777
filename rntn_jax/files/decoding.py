"""Decoding of byte streams to lines of text, with errors that report the line number."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

from rntn_jax.errors import InputError

MAX_TEXT_CHARACTERS = 10_000_000

# "surrogateescape" maps each undecodable byte to a lone surrogate, so its line can be reported.
# A NUL indicates UTF-16 or binary data that was decoded as UTF-8.
_UNDECODABLE = re.compile("[\x00\udc80-\udcff]")
_ENCODING_HINT = "Save the file as UTF-8, or set `encoding` (cp1252, utf-16, ...)."


def decode_lines(
    stream: IO[bytes],
    source: object,
    encoding: str = "utf-8",
    *,
    newline: str | None = None,
    max_length: int = MAX_TEXT_CHARACTERS,
) -> Iterator[str]:
    """Decode a binary stream line by line.

    Args:
        stream: The stream to read from its current position. It is left open.
        source: The stream's name in error messages.
        encoding: The name of a Python text codec.
        newline: As for `open`. None translates CRLF and CR to LF, and "" preserves them.
        max_length: The maximum number of characters in a line.

    Yields:
        Each line, with its terminator and without a BOM. U+0085 and U+2028 do not end a line.

    Raises:
        InputError: If `encoding` is unknown, or a line has an undecodable byte, a NUL or more than
            `max_length` characters.
    """
    try:
        codec = codecs.lookup(encoding).name
        text_stream = io.TextIOWrapper(stream, codec, errors="surrogateescape", newline=newline)
    except LookupError:
        raise InputError(f"`encoding` is {encoding!r}, which is not a text encoding.") from None
    line_number = 0
    try:
        while line := text_stream.readline(max_length + 1):
            line_number += 1
            if len(line) > max_length:
                cause = f"the line is longer than the limit of {max_length:,} characters."
                raise InputError.from_location(source, line_number, cause)
            if ("\x00" in line or not line.isascii()) and (match := _UNDECODABLE.search(line)):
                cause = f"byte 0x{ord(match[0]) & 0xFF:02X} is not valid {codec}."
                if match[0] == "\x00":
                    cause = "a NUL byte suggests UTF-16 or a binary file."
                raise InputError.from_location(source, line_number, f"{cause} {_ENCODING_HINT}")
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{source} is not valid {codec}. {_ENCODING_HINT}") from None
    finally:
        if not stream.closed:
            text_stream.detach()  # otherwise its finaliser closes `stream`
