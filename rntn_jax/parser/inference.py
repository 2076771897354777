"""The quantised network for inference: its first layer is a lookup table, and its matmuls are int8.

On a CPU an int8 matmul is up to four times as fast as a floating-point one, and its sums are exact.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Float16, Int, Int8

from rntn_jax.core.indexing import take_rows
from rntn_jax.parser import network

_INT8_MAX = 127
_EPSILON = 1e-30


class _QuantisedDense(NamedTuple):
    """A dense layer that computes `inputs @ (codes * scales) + bias`."""

    codes: Int8[Any, "inputs outputs"]
    scales: Float[Any, "outputs"]
    bias: Float[Any, "outputs"]

    @classmethod
    def from_kernel(
        cls, kernel: Float[np.ndarray, "inputs outputs"], bias: Float[np.ndarray, "outputs"]
    ) -> "_QuantisedDense":
        scales = np.abs(kernel).max(axis=0).clip(_EPSILON) / _INT8_MAX
        return cls(np.rint(kernel / scales).astype(np.int8), scales, bias)

    def __call__(
        self, inputs: Int8[Array, "*batch inputs"], max_abs: Array | int = 1
    ) -> Float[Array, "*batch outputs"]:
        """Apply the layer to `inputs`, which `_quantise_activations` produced with `max_abs`."""
        sums = jnp.dot(inputs, self.codes, preferred_element_type=jnp.int32)
        with jax.numpy_rank_promotion("allow"):
            scales = self.scales * (max_abs / _INT8_MAX)
            return sums.astype(scales.dtype) * scales + self.bias


class QuantisedWeights(NamedTuple):
    """A parser's weights, in the form that `score_spans` reads.

    Attributes:
        input_projections: What each word, then each suffix, then each shape adds to the first
            layer's gates, in each direction.
        feature_offsets: The first rows of the words, suffixes and shapes in `input_projections`.
        lstm_layers: Indexed by layer and direction. Above the first layer, each reads its input and
            its state as one vector.
        gap_layer: The hidden layer at each gap.
        pointer_layer: The projection to queries and keys.
    """

    input_projections: Float[Any, "2 features gates"]
    feature_offsets: Int[Any, "3"]
    lstm_layers: list[list[_QuantisedDense]]
    gap_layer: _QuantisedDense
    pointer_layer: _QuantisedDense


def quantise_weights(
    word_vectors: Float16[np.ndarray, "words word_dim"], weights: Mapping[str, np.ndarray]
) -> QuantisedWeights:
    """Quantise a `Parser`'s `weights`, and project its `word_vectors` onto the first gates."""
    kernels, recurrent_kernels = weights["lstm.kernel"], weights["lstm.recurrent"]
    matrices = [recurrent_kernels[0], *np.concatenate([kernels, recurrent_kernels], axis=2)[1:]]
    biases = weights["lstm.bias"].copy()
    biases[0] += np.einsum("s,wsg->wg", weights["input.bias"], kernels[0])
    quantise_layer = _QuantisedDense.from_kernel
    return QuantisedWeights(
        _compute_input_projections(word_vectors, dict(weights)),
        np.cumsum([0, len(word_vectors), len(weights["suffixes"])], dtype=np.int32),
        [list(map(quantise_layer, *layer)) for layer in zip(matrices, biases, strict=True)],
        quantise_layer(weights["gap.kernel"], weights["gap.bias"]),
        quantise_layer(weights["roles.kernel"], weights["roles.bias"]),
    )


@jax.jit
def score_spans(
    weights: QuantisedWeights,
    features: Int[Array, "rows width 3"],
    context_lengths: Int[Array, "rows width 2"],
) -> Float[Array, "sizes rows width"]:
    """Compute `network.compute_span_probabilities` for each row of a batch.

    The layers are batched explicitly because every new process traces them, and `vmap` would
    trace each one again.

    Args:
        weights: The quantised weights.
        features: Each slot's word, suffix and shape IDs.
        context_lengths: The number of its sentence's words to the left and right of each gap.

    Returns:
        Probabilities at [size - 1, row, start].
    """
    state_dim, is_word = len(weights.lstm_layers[0][0].codes), context_lengths[..., 1].T > 0
    n_features = weights.input_projections.shape[1]
    table = weights.input_projections.reshape(2 * n_features, -1)  # a slice would be copied

    def compute_gates(layer: int, direction: int, inputs: Array, state: Array) -> Array:
        dense = weights.lstm_layers[layer][direction]
        if layer > 0:
            return dense(jnp.concatenate([inputs, state], axis=1))
        table_rows = jnp.unstack(direction * n_features + inputs, axis=1)
        return sum((take_rows(table, rows) for rows in table_rows), dense(state))

    states = features.swapaxes(0, 1) + weights.feature_offsets[None, None]
    for layer in range(len(weights.lstm_layers)):
        states = network.run_bilstm(
            partial(compute_gates, layer), states, is_word, state_dim, _quantise_activations
        )
    gaps = jax.nn.relu(weights.gap_layer(network.get_gap_states(states)))
    max_abs = gaps.max(axis=-1, keepdims=True).clip(_EPSILON)
    queries_and_keys = weights.pointer_layer(_quantise_activations(gaps, max_abs), max_abs)
    logits = jax.vmap(network.compute_pointer_logits, (1, 0))(queries_and_keys, context_lengths)
    return jax.vmap(network.compute_span_probabilities, out_axes=1)(logits, context_lengths)


@jax.jit
def _compute_input_projections(
    word_vectors: Float16[Array, "words word_dim"], weights: network.Weights
) -> Float[Array, "2 features gates"]:
    """Compute one row per feature value, as the gates are linear in a word's three features."""
    embeddings = jnp.concatenate([weights["suffixes"], weights["shapes"]])
    # A block-diagonal matrix. Importing jax.scipy for `block_diag` would slow every startup.
    word_rows = jnp.pad(word_vectors.astype(embeddings.dtype), ((0, 0), (0, embeddings.shape[1])))
    suffix_and_shape_rows = jnp.pad(embeddings, ((0, 0), (word_vectors.shape[1], 0)))
    features = jnp.concatenate([word_rows, suffix_and_shape_rows])
    kernels = weights["input.kernel"], weights["lstm.kernel"][0]
    return jnp.einsum("fi,is,wsg->wfg", features, *kernels, precision="highest")


def _quantise_activations(
    values: Float[Array, "*shape"], max_abs: Array | int = 1
) -> Int8[Array, "*shape"]:
    return jnp.round(values * (_INT8_MAX / max_abs)).astype(jnp.int8)
