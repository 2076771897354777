"""The teacher's entry point: training on first use, batched pseudo-labelling, and caching."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from tqdm import tqdm

from experiments.bundle.labelled_trees import LabelledTrees
from experiments.bundle.source_datasets import SourceDatasets
from experiments.bundle.teacher.parser_head import ParserBatch, ParserHead, train_parser_head
from experiments.bundle.teacher.quantisation import quantise_encoder
from experiments.bundle.teacher.span_classifier import SpanClassifier, fine_tune_classifier
from experiments.bundle.teacher.subword_batching import (
    SubwordBatch,
    batch_by_length,
    encode_subwords,
)
from experiments.bundle.teacher.training_examples import build_training_stages
from experiments.common.cache import get_or_create_cached_file
from experiments.treebank.pretrained import roberta
from rntn_jax.runtime.devices import count_usable_cores
from rntn_jax.trees.forest import Forest

# RoBERTa's last two layers are specialised for its pretraining objective, and are omitted.
_N_LAYERS, _N_FROZEN_LAYERS = 10, 3
_SUBWORDS_PER_BATCH = 512
_SENTENCES_PER_CHUNK = 10_000
# The cache files' key for each attribute of `SpanClassifier` and `ParserHead`, where it differs.
_FILE_KEY_BY_ATTRIBUTE = {
    "context_projection": "in_context",
    "embedding_projection": "alone",
    "span_size_embedding": "sizes",
    "output_layer": "classes",
    "input_projection": "narrow",
    "end_embedding": "edge",
    "query_key_projection": "roles",
}


class Teacher:
    """A parser and span classifier that is trained on first use, unless its weights are cached.

    Args:
        datasets: The training data. Synthetic data selects a small, randomly initialised encoder.
        seed: The random seed for initialisation and training.
    """

    def __init__(self, datasets: SourceDatasets, seed: int = 0) -> None:
        self._datasets, self._seed = datasets, seed
        self._training_stages = build_training_stages(datasets)
        self._cache_key = [self._training_stages, _N_LAYERS, _N_FROZEN_LAYERS, seed]

    def label_sentences(self, sentences: Sequence[Sequence[str]]) -> LabelledTrees:
        """Parse `sentences` and pseudo-label every node, caching the result of each chunk.

        Args:
            sentences: Tokenised sentences.

        Returns:
            One tree for each sentence, in input order.
        """
        starts = range(0, len(sentences), _SENTENCES_PER_CHUNK)
        chunks = (sentences[start : start + _SENTENCES_PER_CHUNK] for start in starts)
        progress_bar = tqdm(chunks, "Labelling", len(starts), delay=1, disable=None)
        return LabelledTrees.concatenate(map(self._load_or_label_chunk, progress_bar))

    def _load_or_label_chunk(self, sentences: Sequence[Sequence[str]]) -> LabelledTrees:
        def write_labels(path: Path) -> None:
            forest, probabilities = self._label_chunk(sentences)
            np.savez(path, sizes=forest.sizes, probabilities=probabilities)

        lines = [" ".join(words) for words in sentences]
        with np.load(
            get_or_create_cached_file("labels.npz", [self._cache_key, lines], write_labels)
        ) as archive:
            words = [word for sentence in sentences for word in sentence]
            return LabelledTrees(
                Forest.from_sizes(words, archive["sizes"]), archive["probabilities"]
            )

    def _label_chunk(self, sentences: Sequence[Sequence[str]]) -> LabelledTrees:
        tokenizer, classifier, parser_head = self._components
        encodings = encode_subwords(tokenizer, sentences)

        @torch.inference_mode()
        def label_batch(indices: list[int]) -> LabelledTrees:
            batch = SubwordBatch.from_encodings([encodings[index] for index in indices])
            states = classifier.encode_batch(batch)
            words = [word for index in indices for word in sentences[index]]
            forest = Forest.from_sizes(
                words, parser_head.parse_batch(batch, states.pool_word_states(batch))
            )
            spans = np.stack([forest.starts, forest.sizes], axis=1)
            return LabelledTrees(forest, classifier(batch, states, spans).exp().numpy())

        # One single-threaded batch per core is faster than intra-op parallelism.
        batch_indices = list(batch_by_length(encodings, _SUBWORDS_PER_BATCH))
        n_threads = torch.get_num_threads()
        with ThreadPoolExecutor(
            count_usable_cores(), initializer=partial(torch.set_num_threads, 1)
        ) as executor:
            labelled_trees = LabelledTrees.concatenate(executor.map(label_batch, batch_indices))
        torch.set_num_threads(n_threads)
        return labelled_trees.take(np.argsort(np.concatenate(batch_indices)))

    @cached_property
    def _components(self) -> tuple[Tokenizer, SpanClassifier, ParserHead]:
        """The tokeniser, the trained and quantised classifier, and the trained parser head."""
        torch.manual_seed(self._seed)
        tokenizer, encoder = (
            _build_small_encoder(self._datasets) if self._datasets.is_synthetic else _load_roberta()
        )
        classifier, trees = SpanClassifier(encoder), self._datasets.gold_trees
        for stage, examples in enumerate(self._training_stages):
            train_fn = partial(
                fine_tune_classifier, classifier, tokenizer, examples, _N_FROZEN_LAYERS, stage == 0
            )
            self._load_or_train_network(f"teacher-{stage}.pt", classifier, train_fn)
        encodings = encode_subwords(tokenizer, trees.to_sentences())
        quantise_encoder(classifier, SubwordBatch.from_encodings(encodings[:64]))

        @torch.no_grad()
        def build_parser_batch(indices: list[int]) -> ParserBatch:
            batch = SubwordBatch.from_encodings([encodings[index] for index in indices])
            word_states = classifier.encode_batch(batch).pool_word_states(batch)
            return ParserBatch(batch, word_states, trees[np.array(indices)])

        parser_head = ParserHead(build_parser_batch([0]).word_states.shape[1])
        batches = map(build_parser_batch, batch_by_length(encodings, 2 * _SUBWORDS_PER_BATCH))
        self._load_or_train_network(
            "brackets.pt", parser_head, lambda: train_parser_head(parser_head, list(batches))
        )
        return tokenizer, classifier, parser_head

    def _load_or_train_network(
        self, file_name: str, network: torch.nn.Module, train_fn: Callable[[], None]
    ) -> None:
        """Load the cached weights into `network`. On a cache miss, call `train_fn` first."""
        file_keys = {key: _to_file_key(key) for key in network.state_dict()}

        def write_weights(path: Path) -> None:
            torch.manual_seed(self._seed)
            train_fn()
            torch.save({file_keys[key]: value for key, value in network.state_dict().items()}, path)

        weights = torch.load(get_or_create_cached_file(file_name, self._cache_key, write_weights))
        network.eval().load_state_dict({key: weights[file_keys[key]] for key in file_keys})


def _to_file_key(state_dict_key: str) -> str:
    attribute, separator, suffix = state_dict_key.partition(".")
    return _FILE_KEY_BY_ATTRIBUTE.get(attribute, attribute) + separator + suffix


def _load_roberta() -> tuple[Tokenizer, transformers.PreTrainedModel]:
    transformers.logging.set_verbosity_error()  # suppress the warning about the omitted weights
    encoder = transformers.AutoModel.from_pretrained(
        roberta.REPOSITORY,
        revision=roberta.REVISION,
        num_hidden_layers=_N_LAYERS,
        add_pooling_layer=False,
        attention_probs_dropout_prob=0.0,
    )
    return roberta.InputVectors.download().tokenizer, encoder


def _build_small_encoder(
    datasets: SourceDatasets,
) -> tuple[Tokenizer, transformers.PreTrainedModel]:
    """Build a tokeniser and an untrained encoder, so that synthetic data needs no download."""
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        datasets.film_reviews, special_tokens=["<s>", "<pad>"], show_progress=False
    )
    config = transformers.RobertaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        num_hidden_layers=_N_FROZEN_LAYERS + 1,
        num_attention_heads=2,
        intermediate_size=32,
    )
    return tokenizer, transformers.RobertaModel(config, add_pooling_layer=False)
