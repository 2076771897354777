"""Packing of sentences into fixed-width rows, so that one compilation serves every length."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Shaped

from rntn_jax.text import MAX_SENTENCE_WORDS
from rntn_jax.trees.forest import concatenate_ranges

ROW_WIDTH = MAX_SENTENCE_WORDS + 1  # an empty slot follows each sentence


class RowLayout(NamedTuple):
    """The positions of packed words.

    Attributes:
        slots: Each word's flat index in an array of `shape`.
        shape: The number of batches, of rows per batch and of slots per row.
    """

    slots: Int[np.ndarray, "words"]
    shape: tuple[int, int, int]

    def scatter_values(
        self, values: Shaped[np.ndarray, "words *features"]
    ) -> Shaped[np.ndarray, "batches rows width *features"]:
        """Return each word's entry of `values` in its slot, with zeros in the empty slots."""
        packed = np.zeros((np.prod(self.shape), *values.shape[1:]), values.dtype)
        packed[self.slots] = values
        return packed.reshape(*self.shape, *values.shape[1:])


def pack_sentences(lengths: Int[np.ndarray, "sentences"], rows_per_batch: int) -> RowLayout:
    """Assign each sentence to the fullest row that can hold it (best-fit bin packing).

    Args:
        lengths: Each sentence's word count, at most `MAX_SENTENCE_WORDS`.
        rows_per_batch: The batch size. Empty rows pad the last batch.

    Returns:
        The layout of the sentences' words, in their input order.
    """
    rows_by_capacity: list[list[int]] = [[] for _ in range(ROW_WIDTH + 1)]
    first_slots, n_rows = [], 0
    for n_slots in (lengths + 1).tolist():
        capacity = next((n for n in range(n_slots, ROW_WIDTH) if rows_by_capacity[n]), ROW_WIDTH)
        if capacity == ROW_WIDTH:
            rows_by_capacity[capacity].append(n_rows)
            n_rows += 1
        row = rows_by_capacity[capacity].pop()
        rows_by_capacity[capacity - n_slots].append(row)
        first_slots.append((row + 1) * ROW_WIDTH - capacity)
    shape = -(-n_rows // rows_per_batch), rows_per_batch, ROW_WIDTH
    return RowLayout(concatenate_ranges(np.array(first_slots), lengths), shape)


def compute_context_lengths(lengths: Int[np.ndarray, "sentences"]) -> Int[np.ndarray, "words 2"]:
    """Count the words left and right of the gap before each word, in sentences of `lengths`."""
    left_counts = concatenate_ranges(np.zeros_like(lengths), lengths)
    return np.stack([left_counts, lengths.repeat(lengths) - left_counts], axis=1).astype(np.int32)
