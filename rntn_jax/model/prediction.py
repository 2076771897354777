"""Node outputs for one batch, computed on a device, and text probabilities, pooled on the host."""

from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from rntn_jax.core.indexing import take_rows
from rntn_jax.core.network import (
    Network,
    Params,
    TreeBatch,
    VectorTable,
    classify_states,
    encode_trees,
)
from rntn_jax.core.readout import MIN_PROBABILITY, Readout, pool_sentences
from rntn_jax.runtime.backends import Backend, map_members
from rntn_jax.trees.corpus import Corpus

OutputKind = Literal["probabilities", "mean_probabilities", "states"]


@partial(jax.jit, static_argnames=("network", "backend", "kind"))
def predict_batch(
    network: Network,
    backend: Backend,
    params: Params,
    table: VectorTable | None,
    batch: TreeBatch,
    kind: OutputKind = "probabilities",
) -> Float[Array, "members outputs rows"]:
    """Run every member of an ensemble on a batch.

    Args:
        network: The network's static structure.
        backend: How to map over members, and the matmul precision.
        params: The parameters, with a leading member axis.
        table: The pretrained word vectors, if any.
        batch: The scheduled trees.
        kind: Selects each member's softmax outputs, their mean (with a member axis of size 1), or
            each member's node vectors.

    Returns:
        The selected values at each row of `batch`.
    """
    # Gathering before the loop over members avoids a copy of each member's entire word table.
    n_members, n_words, dim = params.words.shape
    rows = n_words * np.arange(n_members)[:, None] + batch.word_ids[None]
    params = params._replace(words=take_rows(params.words.reshape(-1, dim), rows))
    batch = batch._replace(word_ids=jnp.arange(len(batch.word_ids)))

    def run_member(member: Params) -> Float[Array, "outputs rows"]:
        states = encode_trees(network, member, table, batch)
        return states.T if kind == "states" else jnp.exp(classify_states(member, states))

    outputs = map_members(backend, run_member, params)
    return outputs.mean(axis=0, keepdims=True) if kind == "mean_probabilities" else outputs


def compute_text_probabilities(
    root_outputs: Float[np.ndarray, "trees outputs"], corpus: Corpus, readout: Readout
) -> Float[np.ndarray, "texts classes"]:
    """Pool the outputs of each text's sentences into class probabilities.

    Args:
        root_outputs: The output probabilities at the root of each tree of `corpus`.
        corpus: The grouping of trees into texts.
        readout: The pooling rule, and the mapping from outputs to classes.

    Returns:
        Each text's probabilities: its root's if it has one sentence, and uniform if it has none.
    """
    text_outputs = np.ones((len(corpus), root_outputs.shape[1]), root_outputs.dtype)
    has_one_sentence = corpus.n_sentences == 1
    text_outputs[has_one_sentence] = root_outputs[corpus.first_tree_indices[has_one_sentence]]
    for index in np.flatnonzero(corpus.n_sentences > 1):
        start, n_sentences = corpus.first_tree_indices[index], corpus.n_sentences[index]
        log_probabilities = np.log(root_outputs[start : start + n_sentences].clip(MIN_PROBABILITY))
        n_distinct = corpus.n_distinct_sentences[index, ...]
        logits = pool_sentences(log_probabilities, np.ones(n_sentences, bool), n_distinct, readout)
        unnormalised = np.exp(logits - logits.max())
        text_outputs[index] = unnormalised / unnormalised.sum()
    probabilities = readout.merge_outputs(text_outputs)
    probabilities[corpus.n_sentences == 0] = 1 / probabilities.shape[1]
    return probabilities
