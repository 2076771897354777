"""The inference pipeline, from raw texts to batches of predictions.

`InferencePipeline.map_chunks` runs in the caller's process. It validates the texts, splits them
into chunks and distributes those over the workers. A worker applies one stage to a chunk: sentence
splitting, the language filter and parsing (`parse_chunk`), then the model (`predict_texts`,
`predict_nodes` or `embed_texts`).
"""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from jaxtyping import Float

from rntn_jax.inference.batch_predictions import (
    NodePredictionBatch,
    ParsedTextBatch,
    TextPredictionBatch,
)
from rntn_jax.inference.chunking import CHARACTERS_PER_WORD, split_into_chunks
from rntn_jax.inference.input_validation import validate_texts
from rntn_jax.inference.language_filter import LanguageFilter
from rntn_jax.model.ensemble import Model
from rntn_jax.model.prediction import compute_text_probabilities
from rntn_jax.parser import Parser
from rntn_jax.results.predictions import Prediction
from rntn_jax.runtime.worker_pool import map_on_devices
from rntn_jax.text import Sentence, display, split_sentences
from rntn_jax.text.hashtags import split_hashtags
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.vocabulary import Vocabulary

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class InferencePipeline:
    """The stages of inference. It is thread-safe, and its bound methods are picklable.

    Attributes:
        model: The ensemble that classifies trees.
        parser: The parser that builds a tree for each sentence.
        any_language: Whether to disable the language filter.
    """

    model: Model
    parser: Parser
    any_language: bool = False

    def map_chunks[Result](
        self, stage: Callable[[list[str]], Result], texts: Iterable[str]
    ) -> Iterator[Result]:
        """Validate `texts`, and apply `stage` to chunks of them in parallel.

        Args:
            stage: A picklable function of one chunk, such as `self.predict_texts`.
            texts: The texts, which are consumed only a few chunks ahead of the results.

        Returns:
            A lazy iterator over each chunk's result, in order. It raises `InputError` for `texts`
            that `validate_texts` rejects.
        """
        return self.map_on_workers(stage, split_into_chunks(validate_texts(texts), len))

    def map_on_workers[Chunk, Result](
        self, stage: Callable[[Chunk], Result], chunks: Iterable[Chunk]
    ) -> Iterator[Result]:
        """Apply the picklable `stage` lazily to `chunks` in parallel, preserving their order.

        A model with a custom composition uses threads only, as a worker process may be unable to
        unpickle it.
        """
        use_worker_processes = not self.model.architecture.has_custom_composition
        return map_on_devices(stage, chunks, use_worker_processes=use_worker_processes)

    def parse_chunk(self, texts: Sequence[str], *, any_language: bool) -> ParsedTextBatch:
        """Split `texts` into sentences, apply the language filter, split hashtags and parse.

        Args:
            texts: One chunk of validated texts.
            any_language: Whether to skip the language filter.

        Returns:
            The sentences and trees of each text. A foreign text has none.
        """
        sentences_by_text, is_foreign = [], []
        for text in texts:
            sentences = split_sentences(text)
            is_foreign.append(not any_language and self._language_filter.is_foreign(sentences))
            sentences_by_text.append([] if is_foreign[-1] else self._split_hashtags(sentences))
        forest = self.parser.parse([s.words for s in itertools.chain(*sentences_by_text)])
        corpus = Corpus(forest, np.array(list(map(len, sentences_by_text)), np.int64))
        return ParsedTextBatch(texts, sentences_by_text, corpus, is_foreign)

    def parse_corpus(self, texts: Sequence[str]) -> Corpus:
        """Return the unlabelled trees of one chunk of `texts`, without the language filter."""
        return self.parse_chunk(texts, any_language=True).corpus

    def predict_texts(self, texts: Sequence[str]) -> TextPredictionBatch:
        """Parse one chunk of `texts`, and return their document-level predictions."""
        parsed = self.parse_chunk(texts, any_language=self.any_language)
        probabilities = self.model.verdicts(parsed.corpus)
        return TextPredictionBatch.from_parsed_texts(parsed, self.model.labels, probabilities)

    def predict_nodes(self, texts: Sequence[str]) -> NodePredictionBatch:
        """Parse one chunk of `texts`, and return the predictions for them and all their nodes."""
        return self._predict_parsed_texts(self.parse_chunk(texts, any_language=self.any_language))

    def embed_texts(self, texts: Sequence[str]) -> Float[np.ndarray, "texts features"]:
        """Return the mean root state of each of one chunk of `texts`, concatenated over members."""
        corpus = self.parse_corpus(texts)
        states = np.hstack(list(self.model.states(corpus.forest, corpus.forest.roots)))
        totals = np.zeros((len(texts), states.shape[1]), states.dtype)
        np.add.at(totals, np.arange(len(texts)).repeat(corpus.n_sentences), states)
        return totals / corpus.n_sentences.clip(1)[:, None].astype(states.dtype)

    def stream_trees(self, forests: Iterable[Forest]) -> Iterator[Prediction]:
        """Lazily predict each tree of each of `forests` as one text, using threads only."""
        chunks = split_into_chunks(
            filter(None, forests), lambda forest: CHARACTERS_PER_WORD * len(forest.words)
        )
        return itertools.chain.from_iterable(map_on_devices(self._predict_forests, chunks))

    @cached_property
    def _language_filter(self) -> LanguageFilter:
        vectors = self.model.vectors
        pretrained_vocabulary = Vocabulary() if vectors is None else vectors.vocabulary
        return LanguageFilter(self.model.vocabulary, pretrained_vocabulary)

    def _split_hashtags(self, sentences: Sequence[Sentence]) -> list[Sentence]:
        return [split_hashtags(sentence, self.parser.lexicon.get_rank) for sentence in sentences]

    def _predict_parsed_texts(self, parsed: ParsedTextBatch) -> NodePredictionBatch:
        corpus, label_set, readout = parsed.corpus, self.model.labels, self.model.readout
        outputs = self.model.compute_mean_outputs(corpus.forest)
        probabilities = compute_text_probabilities(outputs[corpus.forest.roots], corpus, readout)
        text_predictions = TextPredictionBatch.from_parsed_texts(parsed, label_set, probabilities)
        return NodePredictionBatch(parsed, text_predictions, readout.merge_outputs(outputs))

    def _predict_forests(self, forests: list[Forest]) -> list[Prediction]:
        forest = Forest.concatenate(forests)
        texts, sentences = zip(*map(_join_words, forest.to_sentences()), strict=True)
        parsed = ParsedTextBatch(texts, sentences, Corpus.of(forest), [False] * len(texts))
        return self._predict_parsed_texts(parsed).to_predictions()


class _HasForeignCount(Protocol):
    @property
    def n_foreign(self) -> int: ...


def log_foreign_count[Batch: _HasForeignCount](batches: Iterable[Batch]) -> Iterator[Batch]:
    """Yield `batches` unchanged, then log one warning if their total `n_foreign` is positive."""
    n_foreign = 0
    for batch in batches:
        n_foreign += batch.n_foreign
        yield batch
    if n_foreign:
        message = "%d text(s) are in a language that the model cannot read, so they have no label."
        _logger.warning(message, n_foreign)


def _join_words(words: list[str]) -> tuple[str, list[Sentence]]:
    """Return the display forms of `words` joined by spaces, and that text's single sentence."""
    display_words = [display(word) for word in words]
    starts = itertools.accumulate((len(word) + 1 for word in display_words), initial=0)
    spans = [(start, next_start - 1) for start, next_start in itertools.pairwise(starts)]
    return " ".join(display_words), [Sentence(words, spans)]
