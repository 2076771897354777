"""An encoder with a span classification head: one forward pass labels every node of a tree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from tokenizers import Tokenizer
from torch import Tensor, nn
from tqdm import tqdm
from transformers import PreTrainedModel, get_linear_schedule_with_warmup

from experiments.bundle.teacher.subword_batching import (
    SubwordBatch,
    batch_by_length,
    enable_mixed_precision,
    encode_subwords,
)
from rntn_jax.labels.label_set import FIVE_CLASSES

_HEAD_DIM = 256
_MAX_EMBEDDED_SPAN_SIZE = 12  # longer spans use this size's embedding
_SUBWORDS_PER_BATCH = 480
_ENCODER_LEARNING_RATE, _HEAD_LEARNING_RATE = 4e-5, 1e-3
_LATER_STAGE_RATE_SCALE = 0.5  # multiplies the learning rates in each stage after the first


class SpanTrainingExample(NamedTuple):
    """A text with a set of target classes for some of its spans.

    Attributes:
        words: The tokenised text.
        spans: Each span's first word index and word count.
        class_mask: Whether each class is a correct label for each span.
        weights: Each span's weight in the loss.
    """

    words: Sequence[str]
    spans: Int[np.ndarray, "spans 2"]
    class_mask: Bool[np.ndarray, "spans classes"]
    weights: Float[np.ndarray, " spans"]


class EncoderStates(NamedTuple):
    """The encoder's hidden states, indexed by `sentence_index * padded_length + subword_index`.

    Attributes:
        embeddings: The context-independent input embeddings.
        last_layer: The output of the last layer.
        lower_layers: The embeddings and every third layer below the last, which encode more syntax.
    """

    embeddings: Float[Tensor, "subwords hidden"]
    last_layer: Float[Tensor, "subwords hidden"]
    lower_layers: Sequence[Float[Tensor, "subwords hidden"]]

    def pool_word_states(self, batch: SubwordBatch) -> Float[Tensor, "words features"]:
        """Concatenate `lower_layers`, averaging each word's first and last subword in `batch`."""
        return torch.cat(
            [layer[batch.word_bounds].mean(dim=1) for layer in self.lower_layers], dim=1
        )


class SpanClassifier(nn.Module):
    """A five-class sentiment classifier for arbitrary spans, on top of a RoBERTa `encoder`."""

    def __init__(self, encoder: PreTrainedModel) -> None:
        super().__init__()
        self.encoder, hidden_dim = encoder, encoder.config.hidden_size
        self.context_projection = nn.Linear(hidden_dim, 3 * _HEAD_DIM)
        self.embedding_projection = nn.Linear(hidden_dim, _HEAD_DIM)
        self.span_size_embedding = nn.Embedding(_MAX_EMBEDDED_SPAN_SIZE + 1, _HEAD_DIM)
        self.output_layer = nn.Linear(_HEAD_DIM, len(FIVE_CLASSES))
        nn.init.zeros_(self.span_size_embedding.weight)

    def encode_batch(self, batch: SubwordBatch) -> EncoderStates:
        """Run the encoder on `batch`, and return its hidden states in float32."""
        layers = self.encoder(
            batch.input_ids, batch.attention_mask, output_hidden_states=True
        ).hidden_states
        *lower_layers, last_layer = (layer.flatten(0, 1).float() for layer in layers)
        return EncoderStates(lower_layers[0], last_layer, lower_layers[::3])

    def forward(
        self, batch: SubwordBatch, states: EncoderStates, spans: Int[np.ndarray, "spans 2"]
    ) -> Float[Tensor, "spans classes"]:
        """Classify each span from its size, its first and last subwords, and its mean subword.

        Args:
            batch: The encoded sentences.
            states: The result of `encode_batch(batch)`.
            spans: Each span's first word index, counted across the batch, and its word count.

        Returns:
            Log-probabilities.
        """
        starts, sizes = torch.tensor(spans, dtype=torch.long).T
        first_subwords = batch.word_bounds[starts, 0]
        last_subwords = batch.word_bounds[starts + sizes - 1, 1]
        with enable_mixed_precision():
            content_features, start_features, end_features = (
                self.context_projection(states.last_layer).float().chunk(3, dim=1)
            )
            content_features = content_features + self.embedding_projection(states.embeddings)
        prefix_sums = nn.functional.pad(content_features.double().cumsum(0), (0, 0, 1, 0))
        span_sums = (prefix_sums[last_subwords + 1] - prefix_sums[first_subwords]).float()
        span_means = span_sums / (last_subwords + 1 - first_subwords)[:, None]
        span_features = (
            span_means
            + start_features[first_subwords]
            + end_features[last_subwords]
            + self.span_size_embedding(sizes.clip(max=_MAX_EMBEDDED_SPAN_SIZE))
        )
        return self.output_layer(nn.functional.gelu(span_features)).log_softmax(dim=1)


def fine_tune_classifier(
    classifier: SpanClassifier,
    tokenizer: Tokenizer,
    examples: Sequence[SpanTrainingExample],
    n_frozen_layers: int,
    is_first_stage: bool,
) -> None:
    """Train `classifier` in place for one epoch, and leave it in evaluation mode.

    Args:
        classifier: The network to train.
        tokenizer: The encoder's subword tokeniser.
        examples: The training examples, which are shuffled with PyTorch's global generator.
        n_frozen_layers: The number of lowest encoder layers to freeze, besides the embeddings.
        is_first_stage: If false, the learning rates are multiplied by `_LATER_STAGE_RATE_SCALE`.
    """
    encoder = classifier.train().encoder
    for frozen_module in encoder.embeddings, encoder.encoder.layer[:n_frozen_layers]:
        frozen_module.requires_grad_(False).eval()
    head_parameters = [
        parameter
        for name, parameter in classifier.named_parameters()
        if not name.startswith("encoder.")
    ]
    encoder_parameters = list(encoder.encoder.layer[n_frozen_layers:].parameters())
    rate_scale = 1 if is_first_stage else _LATER_STAGE_RATE_SCALE
    parameter_groups = [
        {"params": encoder_parameters, "lr": rate_scale * _ENCODER_LEARNING_RATE},
        {"params": head_parameters, "lr": rate_scale * _HEAD_LEARNING_RATE},
    ]
    optimiser = torch.optim.AdamW(parameter_groups, betas=(0.9, 0.98), fused=True)

    examples = [examples[index] for index in torch.randperm(len(examples))]
    encodings = encode_subwords(tokenizer, [example.words for example in examples])
    batches = list(batch_by_length(encodings, _SUBWORDS_PER_BATCH))
    scheduler = get_linear_schedule_with_warmup(optimiser, len(batches) // 20, len(batches))
    for batch_index in tqdm(torch.randperm(len(batches)), "Training the teacher", disable=None):
        batch = SubwordBatch.from_encodings([encodings[index] for index in batches[batch_index]])
        batch_examples = [examples[index] for index in batches[batch_index]]
        with enable_mixed_precision():
            states = classifier.encode_batch(batch)
        spans = _concatenate_spans(batch, batch_examples)
        _compute_loss(classifier(batch, states, spans), batch_examples).backward()
        nn.utils.clip_grad_norm_(encoder_parameters + head_parameters, 1.0)
        optimiser.step()
        scheduler.step()
        optimiser.zero_grad()
    classifier.eval()


def _concatenate_spans(
    batch: SubwordBatch, examples: Sequence[SpanTrainingExample]
) -> Int[np.ndarray, "spans 2"]:
    """Concatenate the spans of `examples`, with word indices counted across `batch`."""
    word_offsets = np.cumsum(batch.lengths) - batch.lengths
    examples_with_offsets = zip(examples, word_offsets, strict=True)
    return np.concatenate(
        [np.add(example.spans, [offset, 0]) for example, offset in examples_with_offsets]
    )


def _compute_loss(
    log_probabilities: Float[Tensor, "spans classes"], examples: Sequence[SpanTrainingExample]
) -> Float[Tensor, ""]:
    """Return the weighted negative log marginal likelihood of the target classes, per example."""
    _, _, class_masks, weights = zip(*examples, strict=True)
    is_excluded = torch.tensor(~np.concatenate(class_masks))
    losses = -log_probabilities.masked_fill(is_excluded, -torch.inf).logsumexp(dim=1)
    return (losses * torch.tensor(np.concatenate(weights))).sum() / len(examples)
