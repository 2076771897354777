"""Splitting of an input stream into chunks, the unit of work of a device or a worker process."""

from collections.abc import Callable, Iterable, Iterator

CHARACTERS_PER_WORD = 6
# The chunk size bounds a stream's memory. It starts small, so that a short input also runs in
# parallel and the first results have low latency.
_INITIAL_CHUNK_CHARACTERS = 40_000
_MAX_CHUNK_CHARACTERS = 160_000


def split_into_chunks[Item](
    items: Iterable[Item], count_characters: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Split `items` lazily into chunks whose capacity grows by 25% each, up to a maximum.

    Args:
        items: Texts or forests.
        count_characters: Returns the size of an item, in characters.

    Yields:
        Non-empty lists of consecutive items. A chunk ends with the item that reaches its capacity.
    """
    chunk, size, capacity = [], 0, min(_INITIAL_CHUNK_CHARACTERS, _MAX_CHUNK_CHARACTERS)
    for item in items:
        chunk.append(item)
        size += count_characters(item) + CHARACTERS_PER_WORD  # an empty text also uses memory
        if size >= capacity:
            yield chunk
            chunk, size, capacity = [], 0, min(capacity + capacity // 4, _MAX_CHUNK_CHARACTERS)
    if chunk:
        yield chunk
