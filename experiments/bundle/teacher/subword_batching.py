"""Subword encoding and batching of treebank-tokenised sentences, for a transformer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import emoji
import numpy as np
import torch
from jaxtyping import Bool, Int
from tokenizers import Tokenizer
from torch import Tensor

from experiments.datasets.detokenise import to_surface_forms

_START_ID, _PADDING_ID = 0, 1  # RoBERTa's <s> and <pad>
_MAX_SUBWORDS = 200


class SubwordEncoding(NamedTuple):
    """One encoded sentence.

    Attributes:
        input_ids: The subword ids, starting with <s>.
        word_bounds: The indices of each word's first and last subword. A subword can overlap two
            words, as "don" does in "do n't".
    """

    input_ids: Int[np.ndarray, " subwords"]
    word_bounds: Int[np.ndarray, "words 2"]


class SubwordBatch(NamedTuple):
    """Encoded sentences, padded to the same length.

    Attributes:
        input_ids: The subword ids.
        attention_mask: False at padding.
        word_bounds: The indices of each word's first and last subword in the flattened `input_ids`.
        lengths: The word count of each sentence.
    """

    input_ids: Int[Tensor, "sentences subwords"]
    attention_mask: Bool[Tensor, "sentences subwords"]
    word_bounds: Int[Tensor, "words 2"]
    lengths: Int[np.ndarray, " sentences"]

    @classmethod
    def from_encodings(cls, encodings: Sequence[SubwordEncoding]) -> "SubwordBatch":
        """Pad and stack `encodings`."""
        padded_length = max(len(encoding.input_ids) for encoding in encodings)
        input_ids = np.full((len(encodings), padded_length), _PADDING_ID)
        for row, encoding in zip(input_ids, encodings, strict=True):
            row[: len(encoding.input_ids)] = encoding.input_ids
        word_bounds = np.concatenate(
            [
                encoding.word_bounds + row_index * padded_length
                for row_index, encoding in enumerate(encodings)
            ]
        )
        lengths = np.array([len(encoding.word_bounds) for encoding in encodings])
        return cls(
            torch.tensor(input_ids),
            torch.tensor(input_ids != _PADDING_ID),
            torch.tensor(word_bounds),
            lengths,
        )


def encode_subwords(
    tokenizer: Tokenizer, sentences: Sequence[Sequence[str]]
) -> list[SubwordEncoding]:
    """Encode `sentences` as subwords, and align each word with its subwords.

    Args:
        tokenizer: The encoder's subword tokeniser.
        sentences: Treebank-tokenised sentences. They are detokenised first, to match the
            encoder's pretraining data.

    Returns:
        One encoding for each sentence, truncated to `_MAX_SUBWORDS` subwords after <s>. A word
        beyond that limit is aligned with the last subword.
    """
    surface_forms = [
        [_normalise_word(word) for word in to_surface_forms(words)] for words in sentences
    ]
    raw_encodings = tokenizer.encode_batch(
        ["".join(words) for words in surface_forms], add_special_tokens=False
    )
    encodings = []
    for words, raw_encoding in zip(surface_forms, raw_encodings, strict=True):
        subword_starts, subword_ends = np.array(raw_encoding.offsets[:_MAX_SUBWORDS]).T
        word_ends = np.cumsum([len(word) for word in words])
        word_starts = word_ends - [len(word.lstrip()) for word in words]
        first_subwords = np.searchsorted(subword_ends, word_starts, "right")
        last_subwords = np.searchsorted(subword_starts, word_ends) - 1
        word_bounds = 1 + np.stack(
            [np.minimum(first_subwords, last_subwords), last_subwords], axis=1
        )
        encodings.append(
            SubwordEncoding(np.array([_START_ID, *raw_encoding.ids[:_MAX_SUBWORDS]]), word_bounds)
        )
    return encodings


def batch_by_length(
    encodings: Sequence[SubwordEncoding], subwords_per_batch: int
) -> Iterator[list[int]]:
    """Group sentences of similar length into batches, to minimise padding.

    Args:
        encodings: The encoded sentences.
        subwords_per_batch: A batch ends when its padded size reaches this number.

    Yields:
        Each batch's indices into `encodings`, shortest sentences first.
    """
    batch_indices: list[int] = []
    subword_counts = [len(encoding.input_ids) for encoding in encodings]
    for index in np.argsort(subword_counts, kind="stable").tolist():
        batch_indices.append(index)
        if len(batch_indices) * subword_counts[index] >= subwords_per_batch:
            yield batch_indices
            batch_indices = []
    if batch_indices:
        yield batch_indices


def enable_mixed_precision() -> torch.autocast:
    """Return a bfloat16 autocast context, disabled without AVX-512 BF16, where it is slower."""
    return torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def _normalise_word(word: str) -> str:
    """Append an emoji's name, and lowercase an all-caps `word` of over three characters.

    An all-caps word would be split into many uninformative subwords.
    """
    if not word.isascii() and emoji.is_emoji(symbol := word.strip()):
        return f" {symbol} ({emoji.demojize(symbol, ('', '')).replace('_', ' ')})"
    return word.lower() if word.isupper() and len(word) > 3 else word
