"""One member's training step, with a row-sparse update of the word vectors."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.tree_util import GetAttrKey, KeyPath
from jaxtyping import Float, Int, UInt32

from rntn_jax.core.indexing import take_rows
from rntn_jax.core.loss import Loss, cross_entropy, sum_losses
from rntn_jax.core.network import (
    Dropout,
    Network,
    Params,
    TreeBatch,
    VectorTable,
    classify_states,
    encode_trees,
)
from rntn_jax.core.readout import pool_sentences
from rntn_jax.trees.targets import Targets

# The PRNG implementation is fixed, so that a seed gives the same model under any JAX default.
to_prng_key = partial(jax.random.wrap_key_data, impl="threefry2x32")
_SHUFFLE_STREAM_INDEX = 2  # `jax.random.split` into two keys uses the indices 0 and 1


class Learner(NamedTuple):
    """The static configuration of a training step.

    Attributes:
        optimizer: The gradient transformation, including weight decay.
        batch_size: The divisor of the summed loss.
        loss_fn: The loss of one node or text.
        dropout_rate: The dropout rate for word vectors.
        data_axis: The mesh axis over which a minibatch is sharded, or None.
    """

    optimizer: optax.GradientTransformation
    batch_size: int
    loss_fn: Loss = cross_entropy
    dropout_rate: float = 0.0
    data_axis: str | None = None


class TrainState(NamedTuple):
    """The state that one member carries from step to step.

    Attributes:
        params: The current parameters.
        optimizer_state: The state of `Learner.optimizer`.
        key_data: The raw data of the PRNG key.
    """

    params: Params
    optimizer_state: optax.OptState
    key_data: UInt32[Any, "2"]


class Minibatch(NamedTuple):
    """Trees and their targets. A field that the corpus lacks is None, and adds no computation.

    Attributes:
        trees: The trees, whose `word_ids` index `distinct_words`.
        distinct_words: The unique indices into `Params.words` that the trees use, padded with an
            out-of-bounds index.
        node_targets: The target of each row of the node table.
        text_targets: The target of each text.
        text_roots: The row of the root of each sentence of each text, padded with -1.
    """

    trees: TreeBatch
    distinct_words: Int[Any, "*batches distinct_words"]
    node_targets: Targets | None
    text_targets: Targets | None = None
    text_roots: Int[Any, "*batches texts sentences"] | None = None


def init_state(learner: Learner, params: Params, key_data: UInt32[Any, "2"]) -> TrainState:
    """Return the state with `params`, `key_data` and a new state of `learner.optimizer`."""
    return TrainState(params, learner.optimizer.init(params), key_data)


def compute_minibatch_loss(
    network: Network,
    loss_fn: Loss,
    params: Params,
    table: VectorTable | None,
    minibatch: Minibatch,
    dropout: Dropout | None = None,
) -> Float[Array, ""]:
    """Return the loss, summed over all nodes and texts that have a target.

    Args:
        network: The static configuration.
        loss_fn: The loss of one node or text.
        params: The parameters, whose `words` are indexed by `minibatch.trees.word_ids`.
        table: The pretrained vectors, if any.
        minibatch: One minibatch.
        dropout: The dropout on word vectors, if any.
    """
    states = encode_trees(network, params, table, minibatch.trees, dropout)
    total_loss, readout = jnp.zeros((), states.dtype), network.readout

    def compute_loss(outputs: Float[Array, "outputs items"], targets: Targets) -> Float[Array, ""]:
        if readout.class_of_output is not None:
            outputs = jnp.log(readout.merge_outputs(jnp.exp(outputs.T))).T
        return sum_losses(loss_fn, outputs, targets)

    if minibatch.node_targets is not None:
        total_loss += compute_loss(classify_states(params, states), minibatch.node_targets)
    if minibatch.text_targets is not None and minibatch.text_roots is not None:
        roots = minibatch.text_roots
        root_outputs = classify_states(params, states[roots.ravel()]).T.reshape(*roots.shape, -1)
        sentence_mask = roots >= 0
        logits = pool_sentences(root_outputs, sentence_mask, sentence_mask.sum(axis=-1), readout)
        total_loss += compute_loss(jax.nn.log_softmax(logits).T, minibatch.text_targets)
    return total_loss


def train_step(
    network: Network,
    learner: Learner,
    table: VectorTable | None,
    state: TrainState,
    minibatch: Minibatch,
) -> tuple[TrainState, Float[Array, ""]]:
    """Update one member on one minibatch.

    The optimiser receives only the minibatch's rows of the word vectors and of their optimiser
    state, so weight decay and momentum apply to a word only in minibatches that contain it.

    Args:
        network: The static configuration of the model.
        learner: The static configuration of the step.
        table: The pretrained vectors, if any.
        state: The state before the step.
        minibatch: One minibatch, or one shard of it if `learner.data_axis` is set.

    Returns:
        The next state, and the loss, which is summed over nodes and averaged over texts.
    """
    key, dropout_key = jax.random.split(to_prng_key(state.key_data))
    dropout = Dropout(dropout_key, learner.dropout_rate)
    word_ids, n_words = minibatch.distinct_words, len(state.params.words)

    def is_per_word(path: KeyPath, array: Array) -> bool:
        return GetAttrKey("words") in path and array.shape[:1] == (n_words,)

    def gather_rows(path: KeyPath, array: Array) -> Array:
        return array.at[word_ids].get(mode="clip") if is_per_word(path, array) else array

    def scatter_rows(path: KeyPath, array: Array, updated: Array) -> Array:
        return array.at[word_ids].set(updated, mode="drop") if is_per_word(path, array) else updated

    def compute_mean_loss(params: Params) -> Array:
        total = compute_minibatch_loss(network, learner.loss_fn, params, table, minibatch, dropout)
        return total / learner.batch_size

    dense_state = state.params, state.optimizer_state
    params, optimizer_state = jax.tree.map_with_path(gather_rows, dense_state)
    loss, grads = jax.value_and_grad(compute_mean_loss)(params)
    if learner.data_axis is not None:
        loss, grads = jax.lax.psum((loss, grads), learner.data_axis)
    updates, optimizer_state = learner.optimizer.update(grads, optimizer_state, params)
    sparse_state = optax.apply_updates(params, updates), optimizer_state
    params, optimizer_state = jax.tree.map_with_path(scatter_rows, dense_state, sparse_state)
    return TrainState(params, optimizer_state, jax.random.key_data(key)), loss


def train_steps(
    network: Network,
    learner: Learner,
    state: TrainState,
    table: VectorTable | None,
    stack: Minibatch,
) -> tuple[TrainState, Float[Array, "batches"]]:
    """Run `train_step` on stacked minibatches in one compiled loop, in a random order.

    The order depends on the member's key: with a common order, the members would end each epoch
    with correlated errors.

    Args:
        network: The static configuration of the model.
        learner: The static configuration of a step.
        state: The state before the first step.
        table: The pretrained vectors, if any.
        stack: The minibatches, stacked along the first axis.

    Returns:
        The final state, and the loss of each step in execution order.
    """
    shuffle_key = jax.random.fold_in(to_prng_key(state.key_data), _SHUFFLE_STREAM_INDEX)

    def run_step(state: TrainState, index: Int[Array, ""]) -> tuple[TrainState, Float[Array, ""]]:
        minibatch = jax.tree.map(lambda array: take_rows(array, index), stack)
        return train_step(network, learner, table, state, minibatch)

    batch_order = jax.random.permutation(shuffle_key, len(stack.distinct_words))
    return jax.lax.scan(run_step, state, batch_order)
