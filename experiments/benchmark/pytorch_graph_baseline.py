"""The PyTorch baseline on a GPU: all members in one batch, and each step as one CUDA graph."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from experiments.benchmark.cases import Case, InitialState
from experiments.benchmark.pytorch_network import LevelBatch, TreeNetwork, iter_level_batches
from rntn_jax.trees.forest import Forest

_WORDS_PER_PREDICTION_BATCH = 16384
_DEPTHS_PER_GRAPH = 2  # minibatches that share a graph are padded to the deepest of them
_LEARNING_RATE = 0.01
# Each minibatch's indices, its graph's input buffer, and the function that replays that graph.
_CapturedSteps = list[tuple[Tensor, Tensor, Callable[[], Tensor]]]


class GraphBaseline:
    """Its minibatches are built and copied to the device before the timed passes.

    On a CPU, as in tests, it runs the same steps with no graph.
    """

    def __init__(self, case: Case, forest: Forest, state: InitialState, device: str) -> None:
        self._device, self._batch_size = device, case.batch_size
        self._network = TreeNetwork(case, state.weights, case.ensemble).to(device)
        self._params = list(self._network.parameters())
        self._accumulators = [torch.full_like(param, 1e-6) for param in self._params]
        prediction_size = _WORDS_PER_PREDICTION_BATCH * len(forest) // len(forest.words)
        self._training_steps = self._capture_steps(
            self._train_batch, iter_level_batches(forest, state.word_ids, case.batch_size)
        )
        self._prediction_steps = self._capture_steps(
            self._predict_batch, iter_level_batches(forest, state.word_ids, max(prediction_size, 1))
        )

    def train_epoch(self) -> float:
        """Return the summed loss of the last minibatch, which synchronises with the device."""
        for indices, input_buffer, replay_step in self._training_steps:
            input_buffer.copy_(indices)
            loss = replay_step()
        return loss.item()

    def predict_nodes(self) -> Tensor:
        """Return the ensemble's probabilities on the host, as padded rows by classes."""
        probabilities = []
        for indices, input_buffer, replay_step in self._prediction_steps:
            input_buffer.copy_(indices)
            probabilities.append(replay_step().clone())
        return torch.cat(probabilities).cpu()

    def _train_batch(self, batch: LevelBatch) -> Tensor:
        logits = self._network(batch)
        # With its own reduction, `cross_entropy` would run in a single thread block.
        loss = functional.cross_entropy(
            logits.flatten(0, 1),
            batch.labels.repeat(len(logits)),
            ignore_index=-1,
            reduction="none",
        ).sum()
        gradients = torch.autograd.grad(loss / self._batch_size, self._params)
        # One transposed gradient would make `_foreach_*` launch a kernel for each tensor.
        gradients = tuple(gradient.contiguous() for gradient in gradients)
        with torch.no_grad():
            torch._foreach_addcmul_(self._accumulators, gradients, gradients)
            denominators = torch._foreach_sqrt(self._accumulators)
            torch._foreach_addcdiv_(self._params, gradients, denominators, -_LEARNING_RATE)
        return loss.detach()

    @torch.no_grad()
    def _predict_batch(self, batch: LevelBatch) -> Tensor:
        return self._network(batch).softmax(-1).mean(0)

    def _capture_steps(
        self, run_step: Callable[[LevelBatch], Tensor], batches: Iterable[LevelBatch]
    ) -> _CapturedSteps:
        batches_by_depth = defaultdict(list)
        for batch in batches:
            batches_by_depth[len(batch.levels) // _DEPTHS_PER_GRAPH].append(batch)
        steps = []
        for group in batches_by_depth.values():
            rows, sizes = _pad_batches(group)
            rows = rows.to(self._device)
            input_buffer = rows[0].clone()
            words, *levels, labels = input_buffer.split(sizes)
            replay_step = _capture_graph(run_step, LevelBatch(words, levels, labels))
            steps += [(indices, input_buffer, replay_step) for indices in rows]
        return steps


def _pad_batches(batches: Sequence[LevelBatch]) -> tuple[Tensor, list[int]]:
    """Return one row of indices for each batch, and the sizes of its words, levels and labels."""
    node_counts = [[len(b.words), *(len(level) // 2 for level in b.levels)] for b in batches]
    widths = [max(counts) for counts in itertools.zip_longest(*node_counts, fillvalue=0)]
    level_starts, n_rows = np.cumsum(widths) - widths, sum(widths)
    rows = []
    for batch, counts in zip(batches, node_counts, strict=True):
        levels = zip(level_starts, counts, strict=False)
        padded_rows = torch.cat([start + torch.arange(count) for start, count in levels])
        children, labels = torch.zeros(n_rows, 2, dtype=torch.int64), torch.full([n_rows], -1)
        labels[padded_rows] = batch.labels
        if batch.levels:
            children[padded_rows[counts[0] :]] = padded_rows[torch.cat(batch.levels)].view(-1, 2)
        words = functional.pad(batch.words, (0, widths[0] - counts[0]))
        rows.append(torch.cat([words, children[widths[0] :].ravel(), labels]))
    return torch.stack(rows), [widths[0], *(2 * width for width in widths[1:]), n_rows]


def _capture_graph(
    run_step: Callable[[LevelBatch], Tensor], batch: LevelBatch
) -> Callable[[], Tensor]:
    """Return a function that repeats `run_step(batch)` on the batch's current contents."""
    if not batch.words.is_cuda:
        return lambda: run_step(batch)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # capture requires a warm-up on a side stream
        run_step(batch)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = run_step(batch)

    def replay_step() -> Tensor:
        graph.replay()
        return output

    return replay_step
