"""A constituency parser head, trained on the treebank over the frozen encoder's states.

Like the bundled parser, it is a pointer network. From each gap between words, it points to the
start of the left phrase and the end of the right phrase that are joined at that gap.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from tqdm import trange
from transformers import get_linear_schedule_with_warmup

from experiments.bundle.teacher.subword_batching import SubwordBatch, enable_mixed_precision
from experiments.treebank.parser_training import compute_gold_child_sizes
from rntn_jax.parser.cky import decode_best_trees
from rntn_jax.trees.forest import Forest

_STATE_DIM, _POINTER_DIM, _DROPOUT = 128, 64, 0.25
_N_EPOCHS, _LEARNING_RATE, _WEIGHT_DECAY, _MOMENTUM = 7, 0.005, 0.1, 0.9


class ParserBatch(NamedTuple):
    """A training batch for `ParserHead`.

    Attributes:
        subword_batch: The encoded sentences.
        word_states: The encoder's features for each word.
        gold_trees: The target tree of each sentence.
    """

    subword_batch: SubwordBatch
    word_states: Float[Tensor, "words features"]
    gold_trees: Forest


class ParserHead(nn.Module):
    """A bidirectional LSTM with two pointers per gap, over `input_dim` features per word."""

    def __init__(self, input_dim: int) -> None:
        super().__init__()
        self.input_projection = nn.Sequential(
            nn.BatchNorm1d(input_dim, momentum=None, affine=False),
            nn.Linear(input_dim, 2 * _STATE_DIM),
            nn.Dropout(_DROPOUT),
        )
        self.end_embedding = nn.Parameter(torch.zeros(2 * _STATE_DIM))  # follows the last word
        self.lstm = nn.LSTM(
            2 * _STATE_DIM, _STATE_DIM, 2, batch_first=True, dropout=_DROPOUT, bidirectional=True
        )
        self.query_key_projection = nn.Sequential(
            nn.Dropout(_DROPOUT),
            nn.Linear(4 * _STATE_DIM, 2 * _STATE_DIM),
            nn.GELU(),
            nn.Linear(2 * _STATE_DIM, 4 * _POINTER_DIM),
        )

    def forward(
        self, batch: SubwordBatch, word_states: Float[Tensor, "words features"]
    ) -> Float[Tensor, "2 sentences gaps gaps"]:
        """Return each gap's log-probabilities for its left phrase's start and right phrase's end.

        Args:
            batch: The encoded sentences.
            word_states: The encoder's features for each word of `batch`.
        """
        gaps, lengths = torch.arange(batch.lengths.max() + 1), torch.tensor(batch.lengths)
        inputs = self.end_embedding.repeat(len(lengths), len(gaps), 1)
        with enable_mixed_precision():
            inputs[gaps < lengths[:, None]] = self.input_projection(word_states).float()
            right_states = inputs + self.lstm(inputs)[0]
            left_states = nn.functional.pad(right_states[:, :-1], (0, 0, 1, 0))
            queries_and_keys = self.query_key_projection(
                torch.cat([left_states, right_states], dim=2)
            ).float()
        queries, keys = queries_and_keys.unflatten(2, (4, _POINTER_DIM)).movedim(2, 0).chunk(2)
        logits = queries @ keys.mT * _POINTER_DIM**-0.5
        is_valid_start = (gaps < gaps[:, None]).expand_as(logits[0])
        is_valid_end = (gaps > gaps[:, None]) & (gaps <= lengths[:, None, None])
        is_valid = torch.stack([is_valid_start, is_valid_end])
        return logits.masked_fill(~is_valid, -1e9).log_softmax(dim=3)

    def parse_batch(
        self, batch: SubwordBatch, word_states: Float[Tensor, "words features"]
    ) -> Int[np.ndarray, " nodes"]:
        """Decode the trees that maximise the expected number of correct spans.

        Args:
            batch: The encoded sentences.
            word_states: The encoder's features for each word of `batch`.

        Returns:
            The node sizes of all the trees, in preorder.
        """
        start_probabilities, end_probabilities = self(batch, word_states).exp().numpy()
        sentence_indices, starts, lengths = _compute_word_positions(batch)
        ends = np.minimum(starts + np.arange(1, lengths.max() + 1)[:, None], lengths)
        span_scores = end_probabilities[sentence_indices, starts, ends] * (starts > 0)
        span_scores += start_probabilities[sentence_indices, ends, starts] * (ends < lengths)
        return decode_best_trees(span_scores, batch.lengths)


def train_parser_head(parser_head: ParserHead, batches: Sequence[ParserBatch]) -> None:
    """Train `parser_head` in place on `batches`, with Muon for matrices and Adam for vectors."""
    parameters, n_steps = list(parser_head.train().parameters()), _N_EPOCHS * len(batches)
    matrices, vectors = (
        [parameter for parameter in parameters if parameter.ndim == ndim] for ndim in (2, 1)
    )
    optimisers = [
        torch.optim.SGD(matrices, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY),
        torch.optim.Adam(vectors, _LEARNING_RATE),
    ]
    momentum_buffers = [torch.zeros_like(matrix) for matrix in matrices]
    schedulers = [
        get_linear_schedule_with_warmup(optimiser, n_steps // 30, n_steps)
        for optimiser in optimisers
    ]
    for _ in trange(_N_EPOCHS, desc="Training the teacher's parser head", disable=None):
        for batch, word_states, trees in (batches[index] for index in torch.randperm(len(batches))):
            start_log_probabilities, end_log_probabilities = parser_head(batch, word_states)
            sentence_indices, gaps, _lengths = _compute_word_positions(batch)
            left_sizes, right_sizes = compute_gold_child_sizes(trees).T
            log_likelihoods = (
                start_log_probabilities[sentence_indices, gaps, gaps - left_sizes]
                + end_log_probabilities[sentence_indices, gaps, gaps + right_sizes]
            )
            (-log_likelihoods[gaps > 0].sum() / len(gaps)).backward()
            for matrix, momentum in zip(matrices, momentum_buffers, strict=True):
                assert matrix.grad is not None
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                matrix.grad.copy_(_orthogonalise_update(matrix.grad.lerp(momentum, _MOMENTUM)))
            for optimiser_or_scheduler in *optimisers, *schedulers:
                optimiser_or_scheduler.step()
            parser_head.zero_grad()
    parser_head.eval()


def _orthogonalise_update(update: Float[Tensor, "rows columns"]) -> Float[Tensor, "rows columns"]:
    """Apply Muon's Newton-Schulz iteration to `update`, and scale it to the RMS of Adam's update.

    `torch.optim.Muon` iterates in bfloat16, which is slow on CPUs without native support.
    """
    if len(update) > update.shape[1]:
        return _orthogonalise_update(update.T).T
    update = update / (update.norm() + 1e-7)
    for _ in range(3):
        gram_matrix = update @ update.T
        update = (
            3.4445 * update + (2.0315 * gram_matrix @ gram_matrix - 4.775 * gram_matrix) @ update
        )
    return 0.2 * update.shape[1] ** 0.5 * update


def _compute_word_positions(batch: SubwordBatch) -> Int[np.ndarray, "3 words"]:
    """Return each word's sentence index, its index in that sentence, and that sentence's length."""
    sentence_indices, word_indices = np.nonzero(
        np.arange(batch.lengths.max()) < batch.lengths[:, None]
    )
    return np.stack([sentence_indices, word_indices, batch.lengths[sentence_indices]])
