"""Computes each member's accuracy on its training devices, without transferring parameters."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, UInt

from rntn_jax.core.indexing import take_rows
from rntn_jax.core.network import Params, TreeBatch, VectorTable, classify_states, encode_trees
from rntn_jax.labels.metrics import compute_class_accuracy
from rntn_jax.model.batching import iter_prediction_batches
from rntn_jax.model.ensemble import Model
from rntn_jax.model.prediction import compute_text_probabilities
from rntn_jax.runtime.sharding import REPLICATED, EnsembleSharding
from rntn_jax.trees.corpus import Corpus


class _BatchStack(NamedTuple):
    """Stacked batches, and the rows to classify in each, padded to one length with other rows.

    If two batches score the rows [1, 4] and [3], then `rows` is [[1, 4], [3, 0]].
    """

    trees: TreeBatch
    rows: Int[Any, "batches scored_rows"]


# The stacks, the index of each scored node in their outputs, and of each root in the scored nodes.
_Inputs = tuple[list[_BatchStack], Array, Array]


def _stack_batches(batches: list[TreeBatch], is_scored: Bool[np.ndarray, "nodes"]) -> _BatchStack:
    trees = jax.tree.map(lambda *arrays: np.stack(arrays), *batches)
    row_mask = is_scored[trees.nodes] & (trees.nodes >= 0)
    rows = np.argsort(~row_mask, axis=1, kind="stable")[:, : row_mask.sum(axis=1).max()]
    return _BatchStack(trees, rows.astype(np.int32))


class Validator:
    """A corpus that is scheduled once, and scored after every epoch.

    Only roots and nodes with a target are classified, which for long texts is one node in forty.

    Args:
        model: The source of the network, the vocabulary and the readout.
        corpus: The texts and their targets.
        sharding: The assignment of members to devices.
    """

    def __init__(self, model: Model, corpus: Corpus, sharding: EnsembleSharding) -> None:
        self._corpus, self._readout, self._sharding = corpus, model.readout, sharding
        forest, backend = corpus.forest, sharding.backend
        network, fold = model.build_network(backend), model.select_fold(backend)
        is_scored = corpus.effective_node_targets.has_target
        is_scored[forest.roots] = True
        scored_nodes = np.flatnonzero(is_scored)
        self._node_targets = corpus.effective_node_targets.take(scored_nodes)

        batches_by_shape: dict[tuple, list[TreeBatch]] = {}
        for batch in iter_prediction_batches(fold, forest, model.encode_words(forest), backend):
            batches_by_shape.setdefault(tuple(map(np.shape, batch.schedule)), []).append(batch)
        stacks = [_stack_batches(batches, is_scored) for batches in batches_by_shape.values()]
        output_nodes = np.concatenate(
            [np.take_along_axis(trees.nodes, rows, axis=1).ravel() for trees, rows in stacks]
        )
        order = np.argsort(output_nodes)  # `output_indices` selects `scored_nodes`, in that order
        output_indices = order[np.isin(output_nodes[order], scored_nodes)].astype(np.int32)
        root_indices = np.searchsorted(scored_nodes, forest.roots).astype(np.int32)
        self._inputs = sharding.put_arrays((stacks, output_indices, root_indices))

        def predict_nodes(
            params: Params, table: VectorTable | None, inputs: _Inputs
        ) -> tuple[UInt[Array, "scored_nodes"], Float[Array, "trees outputs"]]:
            """Return each scored node's predicted class, and the outputs at the roots."""

            def classify_batch(batch: _BatchStack) -> Float[Array, "scored_rows outputs"]:
                states = encode_trees(network, params, table, batch.trees)
                return classify_states(params, take_rows(states, batch.rows)).T

            stacks, output_indices, root_indices = inputs
            stack_outputs = [jax.lax.collapse(jax.lax.map(classify_batch, s), 0, 2) for s in stacks]
            outputs = jnp.exp(jnp.vstack(stack_outputs)[output_indices])
            node_classes = self._readout.merge_outputs(outputs).argmax(axis=1)
            return node_classes.astype(np.min_scalar_type(len(model.labels))), outputs[root_indices]

        self._predict_nodes = sharding.compile_per_member(predict_nodes, REPLICATED, REPLICATED)

    def compute_accuracy(
        self, params: Params, table: VectorTable | None
    ) -> Float[np.ndarray, "members 2"]:
        """Return each member's accuracy on texts and on labelled nodes.

        Args:
            params: The members' parameters, sharded over the devices.
            table: The pretrained vectors, replicated on the devices, or None.
        """
        corpus, readout = self._corpus, self._readout
        predictions = self._predict_nodes(params, table, self._inputs)
        node_classes, root_outputs = self._sharding.get_members(predictions)
        members = (compute_text_probabilities(outputs, corpus, readout) for outputs in root_outputs)
        text_classes = np.array([probabilities.argmax(axis=1) for probabilities in members])
        text_accuracies = compute_class_accuracy(text_classes, corpus.effective_text_targets)
        node_accuracies = compute_class_accuracy(node_classes, self._node_targets)
        return np.stack([text_accuracies, node_accuracies], axis=1)
