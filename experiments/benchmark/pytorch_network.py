"""The same networks in PyTorch, batched by level."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from experiments.benchmark.cases import Case
from rntn_jax.trees.forest import Forest, concatenate_ranges


class LevelBatch(NamedTuple):
    """Trees whose nodes are ordered by height, the words first.

    Attributes:
        words: Each word's row of the word vectors.
        levels: For each height, the rows of its phrases' children, in pairs.
        labels: Each node's label.
    """

    words: Tensor
    levels: list[Tensor]
    labels: Tensor


class TreeNetwork(torch.nn.Module):
    """One member or, given `n_members`, that many copies along a leading axis of every tensor."""

    def __init__(
        self, case: Case, weights: dict[str, np.ndarray], n_members: int | None = None
    ) -> None:
        super().__init__()
        self.case = case
        self._member_shape = () if n_members is None else (n_members,)
        self._apply_affine = torch.addmm if n_members is None else torch.baddbmm
        weights = dict(weights)
        if "tensor" in weights:  # one matrix product then serves both terms
            tensor = weights.pop("tensor").reshape(2 * case.dim, -1)
            weights["weight"] = np.hstack([weights["weight"], tensor])
        bias_padding = weights["weight"].shape[1] - len(weights["bias"])
        weights["bias"] = np.pad(weights["bias"], (0, bias_padding))[None]
        weights["class_bias"] = weights["class_bias"][None]
        self.weights = torch.nn.ParameterDict(
            {
                name: torch.tensor(array).repeat(*self._member_shape, 1, 1)
                for name, array in weights.items()
            }
        )

    def forward(self, batch: LevelBatch) -> Tensor:
        """Return every node's logits."""
        dim, weight, bias = self.case.dim, self.weights["weight"], self.weights["bias"]
        if self._member_shape:  # a CUDA graph cannot capture a sparse gradient
            vectors = self.weights["words"].index_select(1, batch.words)
        else:
            vectors = functional.embedding(batch.words, self.weights["words"], sparse=True)
        is_lstm = self.case.composition.endswith("lstm")
        states, memories = vectors.tanh(), vectors
        for rows in batch.levels:
            inputs = states.index_select(-2, rows).view(*self._member_shape, -1, 2 * dim)
            preactivation = self._apply_affine(bias, inputs, weight)
            if is_lstm:
                parents, memory = self._compose_lstm(preactivation, memories.index_select(-2, rows))
                memories = torch.cat([memories, memory], -2)
            else:
                parents = self._compose_states(preactivation, inputs)
            states = torch.cat([states, parents], -2)
        class_weight, class_bias = self.weights["class_weight"], self.weights["class_bias"]
        return self._apply_affine(class_bias, states, class_weight.mT)

    def _compose_states(self, preactivation: Tensor, inputs: Tensor) -> Tensor:
        dim, rank = self.case.dim, self.case.rank
        if self.case.composition == "gated":
            gates, cp_preactivation = preactivation.split([3 * dim, dim + 2 * int(rank)], -1)
            child_gates, update_gate = gates.sigmoid().split([2 * dim, dim], -1)
            gated_children = (child_gates * inputs).view(*self._member_shape, -1, 2, dim).sum(-2)
            return torch.addcmul(gated_children, update_gate, self._compose_cp(cp_preactivation))
        if self.case.composition == "cp":
            return self._compose_cp(preactivation)
        if rank == 0:
            return preactivation.tanh()
        linear_term, factors = preactivation.split([dim, preactivation.shape[-1] - dim], -1)
        slices = factors.view(*factors.shape[:-1], -1, dim)
        if rank != "full":
            return (linear_term + (slices * slices).sum(-2)).tanh()
        operands = linear_term.reshape(-1, 1, dim), inputs.view(-1, 1, 2 * dim)
        total = torch.baddbmm(*operands, slices.flatten(0, -3), alpha=0.05)
        return total.view(linear_term.shape).tanh()

    def _compose_cp(self, preactivation: Tensor) -> Tensor:
        linear_term, a, b = preactivation.split([self.case.dim, *[int(self.case.rank)] * 2], -1)
        return self._apply_affine(linear_term, a * b, self.weights["mixer"]).tanh()

    def _compose_lstm(self, preactivation: Tensor, memories: Tensor) -> tuple[Tensor, Tensor]:
        dim, pair_shape = self.case.dim, (*self._member_shape, -1, 2, self.case.dim)
        gates, candidate = preactivation.split([4 * dim, preactivation.shape[-1] - 4 * dim], -1)
        update = self._compose_cp(candidate) if "mixer" in self.weights else candidate.tanh()
        forget_gates, input_gate, output_gate = gates.sigmoid().split([2 * dim, dim, dim], -1)
        retained_memory = (forget_gates.view(pair_shape) * memories.view(pair_shape)).sum(-2)
        memory = torch.addcmul(retained_memory, input_gate, update)
        return output_gate * memory.tanh(), memory


def iter_level_batches(
    forest: Forest, word_ids: np.ndarray, batch_size: int
) -> Iterator[LevelBatch]:
    """Yield the trees of `forest`, `batch_size` at a time, on the CPU."""
    node_rows = np.empty(len(forest.sizes), np.int64)
    for start in range(0, len(forest), batch_size):
        roots = forest.roots[start : start + batch_size]
        nodes = concatenate_ranges(roots, 2 * forest.sizes[roots] - 1)
        nodes = nodes[np.argsort(forest.heights[nodes], kind="stable")]
        node_rows[nodes] = np.arange(len(nodes))
        words, *levels = np.split(nodes, np.cumsum(np.bincount(forest.heights[nodes]))[:-1])
        yield LevelBatch(
            torch.tensor(word_ids[forest.starts[words]], dtype=torch.int64),
            [torch.tensor(node_rows[forest.children[level]].ravel()) for level in levels],
            torch.tensor(forest.labels[nodes], dtype=torch.int64),
        )
