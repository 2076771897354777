"""A trained parser: parsing, and conversion to and from named arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched, chain
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from rntn_jax.errors import InputError
from rntn_jax.parser.cky import decode_best_trees
from rntn_jax.parser.inference import QuantisedWeights, quantise_weights, score_spans
from rntn_jax.parser.lexicon import Lexicon
from rntn_jax.parser.network import Dimensions, get_weight_shapes
from rntn_jax.parser.sequence_packing import compute_context_lengths, pack_sentences
from rntn_jax.runtime.backends import get_default_backend
from rntn_jax.runtime.devices import PerDeviceCache
from rntn_jax.text import MAX_SENTENCE_WORDS
from rntn_jax.trees.forest import Forest

_SENTENCES_PER_CHUNK = 2048
_SENTENCES_PER_CHART = 256  # of similar length, and few enough to fit the CPU cache


@dataclass(frozen=True, eq=False, repr=False)
class Parser:
    """An unlabelled binary constituency parser. It is thread-safe.

    Attributes:
        lexicon: The known words and suffixes.
        dims: The network's sizes.
        word_vectors: One row for the unknown word, then one for each of `lexicon.words`.
        weights: The arrays that `network.get_weight_shapes` lists.
    """

    lexicon: Lexicon
    dims: Dimensions
    word_vectors: Float[np.ndarray, "words word_dim"]
    weights: Mapping[str, Float[np.ndarray, "..."]]

    def parse(self, sentences: Sequence[Sequence[str]]) -> Forest:
        """Parse sentences on JAX's default device.

        Args:
            sentences: Each sentence's treebank tokens, as from `rntn_jax.text.split_sentences`.

        Returns:
            For each sentence, the unlabelled tree with the highest expected count of correct spans.

        Raises:
            InputError: If a sentence is empty or has more than `MAX_SENTENCE_WORDS` words.
        """
        if invalid_lengths := [n for n in map(len, sentences) if not 1 <= n <= MAX_SENTENCE_WORDS]:
            raise InputError(
                f"Cannot parse a sentence of {invalid_lengths[0]} words: the length must be 1 to "
                f"{MAX_SENTENCE_WORDS}. Split the text with rntn_jax.text.split_sentences."
            )
        chunks = batched(sentences, _SENTENCES_PER_CHUNK, strict=False)
        return Forest.concatenate(map(self._parse_chunk, chunks))

    def _parse_chunk(self, sentences: Sequence[Sequence[str]]) -> Forest:
        lengths = np.array([len(sentence) for sentence in sentences])
        order = np.argsort(-lengths)
        lengths = lengths[order]
        words = list(chain.from_iterable(sentences[index] for index in order.tolist()))

        layout = pack_sentences(lengths, get_default_backend().parser_rows)
        features = layout.scatter_values(self.lexicon.encode_words(words))
        context_lengths = layout.scatter_values(compute_context_lengths(lengths))
        score_batch = partial(score_spans, self._device_weights.get_local())
        with jax.default_device(None):  # so that all devices share one trace
            batch_scores = list(map(score_batch, features, context_lengths))
        scores = np.hstack(batch_scores).reshape(MAX_SENTENCE_WORDS, -1)

        boundaries = np.arange(_SENTENCES_PER_CHART, len(lengths), _SENTENCES_PER_CHART)
        chart_slots = np.split(layout.slots, np.cumsum(lengths)[boundaries - 1])
        sizes = [
            decode_best_trees(scores[: chart_lengths[0]].take(slots, axis=1), chart_lengths)
            for slots, chart_lengths in zip(chart_slots, np.split(lengths, boundaries), strict=True)
        ]
        return Forest.from_sizes(words, np.concatenate(sizes))[np.argsort(order)]

    @cached_property
    def _device_weights(self) -> PerDeviceCache[QuantisedWeights]:
        # Not a classmethod, which cloudpickle would serialise by value with its globals.
        return PerDeviceCache(partial(quantise_weights, self.word_vectors, self.weights))

    def to_arrays(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return the named float16 arrays, and a JSON-serialisable configuration."""
        arrays = {"word_vectors": self.word_vectors, **self.weights}
        config = {
            "dims": self.dims._asdict(),
            "words": list(self.lexicon.words),
            "suffixes": list(self.lexicon.suffixes),
        }
        return {name: array.astype(np.float16) for name, array in arrays.items()}, config

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], config: Mapping[str, Any]) -> "Parser":
        """Build a parser from the result of `to_arrays`.

        Args:
            arrays: The float16 weights and word vectors, by name.
            config: The "dims", "words" and "suffixes".

        Returns:
            The parser.

        Raises:
            InputError: If `config` is invalid, or an array is missing, unexpected, of the wrong
                shape or dtype, or not finite.
        """
        lexicon, dims = _read_config(config)
        shapes = get_weight_shapes(dims, len(lexicon.suffixes))
        shapes["word_vectors"] = (1 + len(lexicon.words), dims.word)
        if mismatched_names := sorted(shapes.keys() ^ arrays.keys()):
            raise InputError(f"The parser's arrays {mismatched_names} are missing or unexpected.")
        for name, shape in shapes.items():
            array = arrays[name]
            if array.shape != shape:
                raise InputError(f"The parser's {name} has shape {array.shape}, not {shape}.")
            if array.dtype != np.float16 or not np.isfinite(array).all():
                raise InputError(f"The parser's {name} must contain finite float16 values.")
        weight_names = shapes.keys() - {"word_vectors"}
        weights = {name: arrays[name].astype(np.float32) for name in weight_names}
        return cls(lexicon, dims, arrays["word_vectors"], weights)


def _read_config(config: object) -> tuple[Lexicon, Dimensions]:
    match config:
        case {"dims": dict(dims), "words": list(words), "suffixes": list(suffixes)} if (
            dims.keys() == set(Dimensions._fields)
            and all(type(size) is int and size > 0 for size in dims.values())
            and all(isinstance(entry, str) for entry in chain(words, suffixes))
        ):
            return Lexicon(words, suffixes), Dimensions(**dims)
    raise InputError("The parser's configuration lacks valid dims, words or suffixes.")
