"""Training a parser on a forest's brackets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, Int

from rntn_jax.parser import network
from rntn_jax.parser.lexicon import WORD, Lexicon, get_suffix
from rntn_jax.parser.network import Weights
from rntn_jax.parser.parser import Parser
from rntn_jax.parser.sequence_packing import compute_context_lengths, pack_sentences
from rntn_jax.text import MAX_SENTENCE_WORDS
from rntn_jax.trees.forest import Forest, concatenate_ranges
from rntn_jax.trees.vocabulary import UNKNOWN


@dataclass(frozen=True)
class ParserSettings:
    """Hyperparameters for `train_parser_epochs`.

    Attributes:
        dims: The network's sizes.
        epochs: The number of passes over the training trees.
        rows_per_batch: The batch size in packed rows. 16 rows hold about 50 sentences.
        learning_rate: The peak of a schedule with linear warm-up and decay.
        weight_decay: Muon's decoupled weight decay.
        dropout: The dropout rate before and after each LSTM layer.
        word_dropout: The probability that a word ID is replaced by `UNKNOWN`.
        augmentation_rate: The probability that a sentence is lowercased and, independently, that
            its terminal punctuation is removed.
        n_tuned_words: The number of most frequent words that also get a trainable vector.
        n_suffixes: The number of most frequent suffixes that get an embedding.
    """

    dims: network.Dimensions = network.Dimensions()
    epochs: int = 16
    rows_per_batch: int = 16
    learning_rate: float = 0.02
    weight_decay: float = 0.1
    dropout: float = 0.15
    word_dropout: float = 0.1
    augmentation_rate: float = 0.15
    n_tuned_words: int = 1000
    n_suffixes: int = 1000


class _Batch(NamedTuple):
    features: Int[np.ndarray, "rows width 3"]
    context_lengths: Int[np.ndarray, "rows width 2"]
    child_sizes: Int[np.ndarray, "rows width 2"]


def train_parser_epochs(
    forest: Forest,
    words: Sequence[str],
    vectors: Float[np.ndarray, "words pretrained_dim"],
    settings: ParserSettings,
    seed: int = 0,
) -> Iterator[Parser]:
    """Train a parser, one epoch per iteration.

    Args:
        forest: The gold trees. Those longer than `MAX_SENTENCE_WORDS` are skipped.
        words: The parser's vocabulary in lower case, most frequent first.
        vectors: A pretrained vector for each of `words`. They stay frozen under a learned
            projection, so the parser generalises to words that `forest` lacks.
        settings: The hyperparameters.
        seed: The seed for initialisation, shuffling, augmentation and dropout.

    Yields:
        The parser after each epoch.
    """
    forest = forest[np.flatnonzero(forest.lengths <= MAX_SENTENCE_WORDS)]
    suffixes = Counter(map(get_suffix, forest.words)).most_common(settings.n_suffixes)
    lexicon = Lexicon(words, [suffix for suffix, _ in suffixes])
    pretrained = jnp.asarray(np.pad(vectors, ((1, 0), (0, 0))), jnp.float32)  # row 0 is UNKNOWN

    rng = np.random.default_rng(seed)
    weights = _init_weights(rng, settings, len(suffixes), vectors.shape[1])
    n_batches = pack_sentences(forest.lengths, settings.rows_per_batch).shape[0]
    optimiser = _build_optimiser(settings, settings.epochs * n_batches)
    state = jax.jit(optimiser.init)(weights)

    @partial(jax.jit, donate_argnums=(0, 1))
    def train_step(weights: Weights, state: optax.OptState, *inputs: object) -> tuple:
        updates, state = optimiser.update(jax.grad(_compute_loss)(weights, *inputs), state, weights)
        return optax.apply_updates(weights, updates), state

    for _ in range(settings.epochs):
        for batch in _iter_epoch_batches(rng, forest, lexicon, settings):
            masks = _sample_dropout_masks(rng, settings)
            weights, state = train_step(weights, state, pretrained, batch, masks)
        yield _export_parser(weights, lexicon, settings.dims, pretrained)


def compute_gold_child_sizes(forest: Forest) -> Int[np.ndarray, "words 2"]:
    """Return the left and right child sizes at the gap before each word of `forest`, or zeros."""
    children = forest.children[~forest.is_word]
    sizes = np.zeros((len(forest.words), 2), np.int32)
    sizes[forest.starts[children[:, 1]]] = forest.sizes[children]
    return sizes


def _iter_epoch_batches(
    rng: np.random.Generator, forest: Forest, lexicon: Lexicon, settings: ParserSettings
) -> Iterator[_Batch]:
    """Return one epoch's shuffled batches, augmented to resemble informal text."""
    forest = forest[rng.permutation(len(forest))]
    lengths = forest.lengths
    is_lowercased, drops_punctuation = rng.random((2, len(forest))) < settings.augmentation_rate
    pairs = zip(forest.words, is_lowercased.repeat(lengths), strict=True)
    features = lexicon.encode_words(
        [word.lower() if is_lower else word for word, is_lower in pairs]
    )
    features[rng.random(len(features)) < settings.word_dropout, WORD] = UNKNOWN

    last_words = [forest.words[end - 1] for end in np.cumsum(lengths)]
    drops_punctuation &= np.isin(last_words, [".", "!", "?"]) & (lengths > 1)
    lengths = lengths - drops_punctuation
    word_indices = concatenate_ranges(forest.first_word_indices, lengths)
    context_lengths = compute_context_lengths(lengths)
    child_sizes = np.minimum(compute_gold_child_sizes(forest)[word_indices], context_lengths)
    columns = features[word_indices], context_lengths, child_sizes
    layout = pack_sentences(lengths, settings.rows_per_batch)
    return map(_Batch, *map(layout.scatter_values, columns))


def _init_weights(
    rng: np.random.Generator, settings: ParserSettings, n_suffixes: int, pretrained_dim: int
) -> Weights:
    shapes = network.get_weight_shapes(settings.dims, n_suffixes) | {
        "projection.kernel": (pretrained_dim, settings.dims.word),
        "tuned_words": (1 + settings.n_tuned_words, settings.dims.word),
    }
    weights = {}
    for name, shape in shapes.items():
        stddev = shape[-2] ** -0.5 if _is_matrix(name) else 0.1
        weights[name] = jnp.asarray(rng.normal(0, stddev, shape), jnp.float32)
    return weights


def _is_matrix(name: str) -> bool:
    return name.endswith((".kernel", ".recurrent"))


def _build_optimiser(settings: ParserSettings, n_steps: int) -> optax.GradientTransformation:
    """Return Muon for the matrices, with Adam for the biases and embeddings."""
    n_warmup_steps = n_steps // 30
    warmup = optax.linear_schedule(0, settings.learning_rate, n_warmup_steps)
    decay = optax.linear_schedule(settings.learning_rate, 0, n_steps - n_warmup_steps)
    last_two_axes = optax.contrib.MuonDimensionNumbers(-2, -1)
    return optax.contrib.muon(
        optax.join_schedules([warmup, decay], [n_warmup_steps]),
        ns_steps=3,
        beta=0.9,
        weight_decay=settings.weight_decay,
        consistent_rms=0.2,
        muon_weight_dimension_numbers=lambda weights: {
            name: last_two_axes if _is_matrix(name) else None for name in weights
        },
    )


def _sample_dropout_masks(
    rng: np.random.Generator, settings: ParserSettings
) -> Float[np.ndarray, "rows masks bilstm_dim"]:
    """Sample masks that are constant across a row's slots (Gal and Ghahramani, 2016)."""
    shape = (settings.rows_per_batch, settings.dims.layers + 1, 2 * settings.dims.state)
    return (rng.random(shape) >= settings.dropout) / np.float32(1 - settings.dropout)


def _embed_words(
    weights: Weights, pretrained: Float[Array, "words pretrained_dim"], word_ids: Int[Array, "n"]
) -> Float[Array, "n word_dim"]:
    tuned_vectors = weights["tuned_words"].at[word_ids].get(mode="fill", fill_value=0)
    return pretrained[word_ids] @ weights["projection.kernel"] + tuned_vectors


def _compute_loss(
    weights: Weights, pretrained: Array, batch: _Batch, dropout_masks: Array
) -> Float[Array, ""]:
    """Compute the mean cross-entropy per slot of the gold child sizes."""

    def compute_row_loss(row: _Batch, masks: Array) -> Float[Array, "width"]:
        features, context_lengths, sizes = map(jnp.asarray, row)
        vectors = _embed_words(weights, pretrained, features[:, WORD])
        logits = network.compute_child_size_logits(
            weights, vectors, features, context_lengths, masks
        )
        gold = jax.nn.one_hot(sizes.T - 1, logits.shape[1], axis=1)  # all zeros for size 0
        return -(gold * jax.nn.log_softmax(logits, axis=1)).sum(axis=(0, 1))

    return jax.vmap(compute_row_loss)(batch, dropout_masks).mean()


def _export_parser(
    weights: Weights, lexicon: Lexicon, dims: network.Dimensions, pretrained: Array
) -> Parser:
    """Return the parser as it is stored: in float16, with projected word vectors."""
    vectors = _embed_words(weights, pretrained, jnp.arange(len(pretrained)))
    names = network.get_weight_shapes(dims, len(lexicon.suffixes))
    arrays = {name: np.asarray(weights[name]) for name in names}
    return Parser.from_arrays(*Parser(lexicon, dims, np.asarray(vectors), arrays).to_arrays())
