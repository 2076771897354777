"""The probability of each span of a sentence, from a bidirectional LSTM.

In a binary tree, each gap between two words separates the children of exactly one phrase. At each
gap, a pointer network predicts the sizes of those two children, by attending to the gaps where they
start and end. Every span but the root is a child, so it is predicted exactly once.

Unless a shape has a `rows` axis, a function handles one row of packed sentences (see
`sequence_packing`), and `vmap` adds the batch. A slot holds a word and the gap before it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, Shaped

from rntn_jax.core.compositions import sigmoid
from rntn_jax.core.indexing import take_rows
from rntn_jax.parser.lexicon import N_SHAPES, SHAPE, SUFFIX

Weights = dict[str, Any]
_MASKED_LOGIT = -1e9  # finite, so that a gap whose logits are all masked yields no NaN


class Dimensions(NamedTuple):
    """The network's sizes. The field names are model-file keys.

    Attributes:
        word: The size of a word vector.
        spelling: The size of the embeddings of a word's suffix and shape.
        state: The size of the LSTM state in each direction.
        layers: The number of LSTM layers.
        pointer: The size of each query and key.
    """

    word: int = 64
    spelling: int = 32
    state: int = 48
    layers: int = 2
    pointer: int = 32


def get_weight_shapes(dims: Dimensions, n_suffixes: int) -> dict[str, tuple[int, ...]]:
    """Return each weight's shape, for a network of size `dims` with `n_suffixes` known suffixes.

    The names are model-file keys: "roles" is the projection to queries and keys. The leading axes
    of an LSTM weight are the layer and the direction.
    """
    bilstm_dim, gate_dim = 2 * dims.state, 4 * dims.state
    return {
        "suffixes": (1 + n_suffixes, dims.spelling),
        "shapes": (N_SHAPES, dims.spelling),
        "input.kernel": (dims.word + dims.spelling, bilstm_dim),
        "input.bias": (bilstm_dim,),
        "lstm.kernel": (dims.layers, 2, bilstm_dim, gate_dim),
        "lstm.recurrent": (dims.layers, 2, dims.state, gate_dim),
        "lstm.bias": (dims.layers, 2, gate_dim),
        "gap.kernel": (bilstm_dim, bilstm_dim),
        "gap.bias": (bilstm_dim,),
        "roles.kernel": (bilstm_dim, 4 * dims.pointer),
        "roles.bias": (4 * dims.pointer,),
    }


def compute_child_size_logits(
    weights: Weights,
    word_vectors: Float[Array, "width word_dim"],
    features: Int[Array, "width 3"],
    context_lengths: Int[Array, "width 2"],
    dropout_masks: Float[Array, "masks #bilstm_dim"],
) -> Float[Array, "2 sizes width"]:
    """Run the floating-point network, for training. `inference` has the quantised equivalent.

    Args:
        weights: The arrays that `get_weight_shapes` lists.
        word_vectors: Each slot's word vector.
        features: Each slot's word, suffix and shape IDs.
        context_lengths: The number of its sentence's words to the left and right of each gap.
        dropout_masks: A multiplier for each LSTM layer's input, then one for the last's output.

    Returns:
        The logits of `compute_pointer_logits`.
    """

    def apply_dense(name: str, inputs: Float[Array, "n inputs"]) -> Float[Array, "n outputs"]:
        return inputs @ weights[f"{name}.kernel"] + weights[f"{name}.bias"][None]

    def compute_gates(layer: int, direction: int, projections: list[Array], state: Array) -> Array:
        return projections[direction] + state @ weights["lstm.recurrent"][layer, direction]

    embeddings = weights["suffixes"][features[:, SUFFIX]] + weights["shapes"][features[:, SHAPE]]
    states = apply_dense("input", jnp.concatenate([word_vectors, embeddings], axis=1))
    is_word, state_dim = context_lengths[:, 1] > 0, states.shape[1] // 2
    for layer, kernels in enumerate(weights["lstm.kernel"]):
        inputs = states * dropout_masks[layer, None]
        directions = zip(kernels, weights["lstm.bias"][layer], strict=True)
        projections = [inputs @ kernel + bias[None] for kernel, bias in directions]
        states = run_bilstm(partial(compute_gates, layer), projections, is_word, state_dim)
    gaps = jax.nn.relu(apply_dense("gap", get_gap_states(states * dropout_masks[-1:])))
    return compute_pointer_logits(apply_dense("roles", gaps), context_lengths)


def run_bilstm[Inputs](
    compute_gates: Callable[[int, Inputs, Array], Array],
    inputs: Inputs,
    is_word: Bool[Array, "width *rows"],
    state_dim: int,
    encode_state: Callable[[Array], Array] = jnp.asarray,
) -> Shaped[Array, "width *rows bilstm_dim"]:
    """Run one LSTM layer over the slots in both directions.

    Args:
        compute_gates: Maps the direction (0 forward, 1 backward), one slot's input and the previous
            state to the preactivations of the input, forget and output gates and the candidate.
        inputs: A pytree of arrays whose leading axis is the slot.
        is_word: False for an empty slot, which resets the cell between sentences.
        state_dim: The size of the state in each direction.
        encode_state: Converts a state to the dtype in which it is stored.

    Returns:
        Each slot's forward and backward states, concatenated.
    """

    def run_step(direction: int, carry: tuple[Array, Array], slot: tuple[Inputs, Array]) -> tuple:
        (state, cell), (slot_input, mask) = carry, slot
        *gates, candidate = jnp.split(compute_gates(direction, slot_input, state), 4, axis=-1)
        input_gate, forget_gate, output_gate = map(sigmoid, gates)
        cell = jnp.where(mask, forget_gate * cell + input_gate * jnp.tanh(candidate), 0)
        state = encode_state(output_gate * jnp.tanh(cell))
        return (state, cell), state

    zeros = jnp.zeros((*is_word.shape[1:], state_dim), jnp.float32)
    initial_carry, slots = (encode_state(zeros), zeros), (inputs, is_word[..., None])
    forward: Array = jax.lax.scan(partial(run_step, 0), initial_carry, slots)[1]
    backward: Array = jax.lax.scan(partial(run_step, 1), initial_carry, slots, reverse=True)[1]
    return jnp.concatenate([forward, backward], axis=-1)


def get_gap_states(
    states: Shaped[Array, "width *rows bilstm_dim"],
) -> Shaped[Array, "width *rows bilstm_dim"]:
    """Return, from `states`, the forward state before each gap and the backward state after it."""
    forward, backward = jnp.split(states, 2, axis=-1)
    shifted = jnp.concatenate([jnp.zeros_like(forward[:1]), forward[:-1]])
    return jnp.concatenate([shifted, backward], axis=-1)


def compute_pointer_logits(
    queries_and_keys: Float[Array, "width projections"], context_lengths: Int[Array, "width 2"]
) -> Float[Array, "2 sizes width"]:
    """Compute logits for the sizes of the children to the left and right of each gap.

    Indexing by size instead of by slot makes even the rounding independent of a sentence's offset.

    Args:
        queries_and_keys: Each gap's left query, right query, left key and right key, concatenated.
        context_lengths: The number of its sentence's words to the left and right of each gap.

    Returns:
        Logits at [child_index, size - 1, gap], masked where the child would exceed the sentence.
    """
    width = len(queries_and_keys)
    queries, keys = jnp.split(queries_and_keys.reshape(width, 4, -1), 2, axis=1)
    logits = jnp.einsum("gsd,tsd->sgt", queries, keys, precision="highest") * keys.shape[-1] ** -0.5

    child_index, size, gap = np.ogrid[:2, 1:width, :width]
    target = (gap + np.where(child_index, size, -size)).clip(0, width - 1)
    logits = take_rows(
        logits.ravel(), np.ravel_multi_index((child_index, gap, target), logits.shape)
    )
    return jnp.where(size <= context_lengths.T[:, None], logits, _MASKED_LOGIT)


def compute_span_probabilities(
    logits: Float[Array, "2 sizes width"], context_lengths: Int[Array, "width 2"]
) -> Float[Array, "sizes width"]:
    """Compute the probability that each span is a left child or a right child.

    Args:
        logits: The result of `compute_pointer_logits`.
        context_lengths: The number of its sentence's words to the left and right of each gap.

    Returns:
        Probabilities at [size - 1, start].
    """
    width = len(context_lengths)
    is_between_words = context_lengths[None, None, :, 0] > 0
    left, right = jax.nn.softmax(logits, axis=1) * is_between_words
    size, start = np.ogrid[1:width, :width]
    end = np.minimum(start + size, width - 1)
    return right + take_rows(left.ravel(), (size - 1) * width + end)
