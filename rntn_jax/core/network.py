"""One member of an ensemble: word vectors, the fold, and a softmax classifier on every node."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int, Int8

from rntn_jax.core.composition import Composition, CompositionParams
from rntn_jax.core.fold import AnySchedule, Fold, FoldOptions
from rntn_jax.core.indexing import take_rows
from rntn_jax.core.level_fold import build_level_fold
from rntn_jax.core.readout import Readout


class Params(NamedTuple):
    """The trainable parameters of one member. In an ensemble, every array has a member axis first.

    A word's vector is its row of `words` plus its projected pretrained vector. The pretrained
    vectors are frozen, so words outside the training data stay consistent with those inside it.

    Attributes:
        words: The trainable word vectors.
        projection: The linear map from pretrained vectors to `dim`, or None if there are none.
        composition: The parameters of the composition.
        class_weight: The weight matrix of the classifier.
        class_bias: The bias of the classifier.
    """

    words: Float[Any, "vocabulary dim"]
    projection: Float[Any, "pretrained_dim dim"] | None
    composition: CompositionParams
    class_weight: Float[Any, "outputs dim"]
    class_bias: Float[Any, "outputs"]


class VectorTable(NamedTuple):
    """Pretrained vectors, quantised to int8: vector i is `codes[i] * scales[i]`.

    Attributes:
        codes: The quantised entries.
        scales: The multiplier of each vector.
    """

    codes: Int8[Any, "pretrained_words pretrained_dim"]
    scales: Float[Any, "pretrained_words"]


class TreeBatch(NamedTuple):
    """A minibatch of trees, in the row order of its schedule's node table.

    Attributes:
        schedule: The traversal order.
        word_ids: The index into `Params.words` of each word row. Padding holds 0.
        vector_ids: The index into the `VectorTable` of each word row. Padding holds 0.
        nodes: The forest's node index for each row. Padding holds -1.
    """

    schedule: AnySchedule
    word_ids: Int[Any, "*batches capacity"]
    vector_ids: Int[Any, "*batches capacity"]
    nodes: Int[Any, "*batches rows"]


class Network(NamedTuple):
    """The static configuration to which a compiled function is specialised.

    Attributes:
        composition: The cell.
        fold_options: The platform's options for the traversal.
        readout: The mapping from classifier outputs to classes and to text logits.
    """

    composition: Composition
    fold_options: FoldOptions = FoldOptions()
    readout: Readout = Readout()


class Dropout(NamedTuple):
    """Dropout on word vectors.

    Attributes:
        key: The PRNG key of one training step.
        rate: The probability that an entry is zeroed. It is rounded to a multiple of 1/256.
    """

    key: Array
    rate: float


def init_params(
    key: Array,
    composition: Composition,
    *,
    dim: int,
    n_words: int,
    n_outputs: int,
    pretrained_dim: int = 0,
) -> Params:
    """Return the initial parameters of one member.

    The scales were selected on the dev split, with and without pretrained vectors.

    Args:
        key: The PRNG key.
        composition: The cell, whose `init` provides its parameters.
        dim: The size of a word vector.
        n_words: The vocabulary size.
        n_outputs: The number of classifier outputs.
        pretrained_dim: The size of a pretrained vector, or 0 if there are none.
    """
    word_key, composition_key, class_key = jax.random.split(key, 3)
    class_weight = jax.random.normal(class_key, (n_outputs, dim)) / dim**0.5
    if pretrained_dim:
        words = jnp.zeros((n_words, dim))
        projection = 0.3 * jax.random.normal(word_key, (pretrained_dim, dim)) / pretrained_dim**0.5
    else:
        words, projection = 0.1 * jax.random.normal(word_key, (n_words, dim)), None
        class_weight *= 2.5
    composition_params = composition.init(composition_key, dim)
    return Params(words, projection, composition_params, class_weight, jnp.zeros(n_outputs))


def select_fold(composition: Composition, dim: int, options: FoldOptions) -> Fold:
    """Return the specialised fold of `composition` for `dim` and `options`, or the generic one."""
    specialise_fold = composition.specialise_fold
    specialised_fold = specialise_fold(composition, dim, options) if specialise_fold else None
    return specialised_fold or build_level_fold(composition, dim, options)


def fold_trees(
    composition: Composition,
    params: CompositionParams,
    word_vectors: Float[Array, "capacity dim"],
    schedule: AnySchedule,
    options: FoldOptions,
) -> Float[Array, "rows state"]:
    """Return the state of every row of the node table.

    Args:
        composition: The cell.
        params: Its parameters.
        word_vectors: A vector for each word row.
        schedule: One minibatch, packed by the fold that `select_fold` returns.
        options: The platform's options.

    Raises:
        InputError: If `composition.apply` returns a shape other than that of a word state.
    """
    word_states = jax.vmap(composition.leaf)(word_vectors)
    if options.vector_width > 1:
        # Fused with the fold's padding, the leaf function would not be vectorised.
        word_states = jax.lax.optimization_barrier(word_states)
    fold = select_fold(composition, word_vectors.shape[1], options)
    return fold.apply(params, word_states, schedule)


def encode_trees(
    network: Network,
    params: Params,
    table: VectorTable | None,
    batch: TreeBatch,
    dropout: Dropout | None = None,
) -> Float[Array, "rows dim"]:
    """Return the classifier's input for every row: the first `dim` entries of its state.

    Args:
        network: The static configuration.
        params: The parameters of one member.
        table: The pretrained vectors, if any.
        batch: One minibatch.
        dropout: The dropout on word vectors, or None for inference.
    """
    word_nodes = batch.nodes[: batch.schedule.capacity]
    vectors = _apply_dropout(take_rows(params.words, batch.word_ids), dropout, 0, word_nodes)
    if table is not None and params.projection is not None:
        codes, scales = (take_rows(jnp.asarray(array), batch.vector_ids) for array in table)
        pretrained_vectors = _apply_dropout(codes * scales[:, None], dropout, 1, word_nodes)
        vectors += pretrained_vectors @ params.projection
    states = fold_trees(
        network.composition, params.composition, vectors, batch.schedule, network.fold_options
    )
    return states[:, : vectors.shape[1]]


def classify_states(
    params: Params, states: Float[Array, "nodes dim"]
) -> Float[Array, "outputs nodes"]:
    """Return the log-probabilities that the classifier in `params` assigns to `states`.

    The node axis is last, so that a CPU can vectorise along it.
    """
    return jax.nn.log_softmax(params.class_weight @ states.T + params.class_bias[:, None], axis=0)


def _apply_dropout(
    vectors: Float[Array, "words size"],
    dropout: Dropout | None,
    stream_index: int,
    node_indices: Int[Any, "words"],
) -> Float[Array, "words size"]:
    """Apply dropout with one key per node, so that masks are independent of layout and sharding."""
    if dropout is None or not dropout.rate:
        return vectors
    stream_key, size = jax.random.fold_in(dropout.key, stream_index), vectors.shape[1]

    def draw_random_bytes(node_index: Array) -> Array:
        node_key = jax.random.fold_in(stream_key, node_index)
        return jax.random.bits(node_key, (-(-size // 4),), jnp.uint32).view(jnp.uint8)[:size]

    threshold = min(round(256 * dropout.rate), 255)
    keep_mask = jax.vmap(draw_random_bytes)(node_indices) >= threshold
    return jnp.where(keep_mask, vectors * (256 / (256 - threshold)), 0)
