"""The PyTorch baseline on a CPU: one member, with row-sparse updates of the word vectors."""

import torch
from torch import Tensor
from torch.nn import functional

from experiments.benchmark.cases import Case, InitialState
from experiments.benchmark.pytorch_network import TreeNetwork, iter_level_batches
from rntn_jax.trees.forest import Forest

_WORDS_PER_PREDICTION_BATCH = 4000


class CpuBaseline:
    """Unlike rntn-jax's, its timed passes exclude building minibatches and looking up words."""

    def __init__(self, case: Case, forest: Forest, state: InitialState, n_threads: int) -> None:
        torch.set_num_threads(n_threads)
        torch.sparse.check_sparse_tensor_invariants.disable()
        self._network = TreeNetwork(case, state.weights)
        self._optimizer = torch.optim.Adagrad(self._network.parameters(), lr=0.01)
        self._batch_size = case.batch_size
        prediction_size = _WORDS_PER_PREDICTION_BATCH * len(forest) // len(forest.words)
        self._training_batches, self._prediction_batches = (
            list(iter_level_batches(forest, state.word_ids, size))
            for size in (case.batch_size, max(prediction_size, case.batch_size))
        )

    def train_epoch(self) -> float:
        """Return the summed loss of the last minibatch."""
        for batch in self._training_batches:
            loss = functional.cross_entropy(
                self._network(batch), batch.labels, ignore_index=-1, reduction="sum"
            )
            self._optimizer.zero_grad()
            (loss / self._batch_size).backward()
            self._optimizer.step()
        return loss.item()

    @torch.inference_mode()
    def predict_nodes(self) -> Tensor:
        """Return the probabilities, as classes by nodes."""
        batches = self._prediction_batches
        return torch.cat([self._network(batch).T.softmax(0) for batch in batches], 1)
