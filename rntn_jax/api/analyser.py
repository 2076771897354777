"""The public interface for inference on raw text: `load` and `Analyser`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, overload

import numpy as np
from jaxtyping import Float

from rntn_jax.files.model_file import load_model, save_model
from rntn_jax.inference.batch_predictions import build_columns, concatenate_probabilities
from rntn_jax.inference.input_validation import is_series
from rntn_jax.inference.pipeline import InferencePipeline, log_foreign_count
from rntn_jax.model.architecture import CustomComposition
from rntn_jax.model.ensemble import Model
from rntn_jax.parser import Parser
from rntn_jax.results.predictions import Prediction
from rntn_jax.results.summary_results import Summary
from rntn_jax.runtime.configuration import configure_jax
from rntn_jax.summaries.pipeline import summarise_texts
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest

BUNDLED_MODEL = Path(__file__).parents[1] / "bundled.safetensors"


def load(
    path: str | PathLike | None = None,
    composition: CustomComposition | None = None,
    *,
    any_language: bool = False,
) -> "Analyser":
    """Load a model file.

    Args:
        path: The model file. Defaults to the bundled model.
        composition: The custom composition that the model was trained with, if any.
        any_language: Whether to label texts in languages that the model does not support.

    Returns:
        An analyser with the file's model and parser. If the file has no parser, the bundled
        parser is used.

    Raises:
        InputError: If `path` is not a valid model file, or `composition` does not match it.
    """
    configure_jax()
    model, parser = load_model(BUNDLED_MODEL if path is None else Path(path), composition)
    return Analyser(model, parser or load().parser, any_language)


@dataclass(frozen=True, eq=False, repr=False)
class Analyser:
    """Predicts the class of texts and of all their phrases. It is thread-safe and picklable.

    Attributes:
        model: The ensemble that classifies trees.
        parser: The parser that builds a tree for each sentence.
        any_language: Whether to label texts in languages that the model does not support. If
            false, such a text has no label, and each call logs one warning with their count.
    """

    model: Model
    parser: Parser
    any_language: bool = False

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, in the order of the probability columns."""
        return self.model.classes

    @overload
    def predict(self, texts: str) -> Prediction: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[str]) -> list[Prediction]: ...
    def predict(self, texts: str | Iterable[str]) -> Prediction | list[Prediction]:
        """Predict the class of each text and of all its phrases.

        Args:
            texts: One string, or a list or column of strings. A missing value is an empty text.

        Returns:
            One `Prediction` for a string; otherwise a list of them, in the order of `texts`.

        Raises:
            InputError: If `texts` is a table, or an item is not a string or is too long.
        """
        return self.predict([texts])[0] if isinstance(texts, str) else list(self.stream(texts))

    def predict_proba(self, texts: Iterable[str]) -> Float[np.ndarray, "texts classes"]:
        """Predict each text's class probabilities.

        Args:
            texts: A list or column of strings. A missing value is an empty text.

        Returns:
            A row for each text and a column for each of `classes`. The row is uniform for a text
            that is foreign or has no words.

        Raises:
            InputError: If `texts` is not a list or column of strings, or a text is too long.
        """
        batches = self._pipeline.map_chunks(self._pipeline.predict_texts, texts)
        return concatenate_probabilities(list(log_foreign_count(batches)), len(self.classes))

    def predict_table(self, texts: Iterable[str]) -> Any:
        """Predict each text's class, as a table.

        Args:
            texts: A list or column of strings. A missing value is an empty text.

        Returns:
            The columns "label", "P(class)" for each class and, for a sentiment model, "polarity"
            and "score". For a pandas `Series` they are a `DataFrame` with its index; otherwise a
            dictionary.

        Raises:
            InputError: If `texts` is not a list or column of strings, or a text is too long.
        """
        batches = self._pipeline.map_chunks(self._pipeline.predict_texts, texts)
        columns = build_columns(list(log_foreign_count(batches)), self.model.labels)
        if is_series(texts):
            return sys.modules["pandas"].DataFrame(columns, index=texts.index)  # type: ignore[attr-defined]
        return columns

    def embed(self, texts: Iterable[str]) -> Float[np.ndarray, "texts features"]:
        """Compute a feature vector for each text. The language filter is not applied.

        Args:
            texts: A list or column of strings. A missing value is an empty text.

        Returns:
            The mean root state of each text's sentences, concatenated over the members, so there
            are `n_members * dim` features. The row is zero for a text that has no words.

        Raises:
            InputError: If `texts` is not a list or column of strings, or a text is too long.
        """
        empty = np.zeros((0, self.model.n_members * self.model.architecture.dim), np.float32)
        embeddings = self._pipeline.map_chunks(self._pipeline.embed_texts, texts)
        return np.concatenate([empty, *embeddings])

    def stream(
        self, texts: Iterable[str], *, quiet: bool = False, sentences: bool = True
    ) -> Iterator[Prediction]:
        """Predict lazily, consuming `texts` only a few chunks ahead of the results.

        Args:
            texts: An iterable of strings. A missing value is an empty text.
            quiet: Whether to suppress the final warning that counts the foreign texts.
            sentences: Whether to fill each prediction's `sentences`. False is faster.

        Yields:
            A `Prediction` for each text, in order.

        Raises:
            InputError: If `texts` is not an iterable of strings, or a text is too long.
        """
        stage: Any = self._pipeline.predict_nodes if sentences else self._pipeline.predict_texts
        batches = self._pipeline.map_chunks(stage, texts)
        for batch in batches if quiet else log_foreign_count(batches):
            yield from batch.to_predictions()

    def summarise(
        self,
        texts: Iterable[str],
        *,
        ids: Iterable[object] | None = None,
        by: Iterable[object] | None = None,
        topics: Sequence[str] | None = None,
        n_topics: int = 20,
    ) -> Summary:
        """Summarise what `texts` praise and complain about, in one pass and bounded memory.

        Args:
            texts: An iterable of strings. A missing value is an empty text.
            ids: An id for each text. Defaults to the index of a `Series`, or else to 0, 1, 2, ...
            by: A group or a date for each text. Dates are grouped by month.
            topics: The topics to report. By default they are extracted from `texts`.
            n_topics: The maximum number of topics to extract, from 1 to 200.

        Returns:
            The polarity counts and topics, overall and for each group.

        Raises:
            InputError: If the classes are not a sentiment scale, an argument is invalid, `ids` or
                `by` differs in length from `texts`, or the date format of `by` is ambiguous.
        """
        return summarise_texts(self._pipeline, texts, ids, by, topics, n_topics)

    def stream_trees(self, trees: Iterable[Forest]) -> Iterator[Prediction]:
        """Predict lazily on parsed trees. The language filter is not applied.

        Args:
            trees: Forests, each with any number of trees.

        Returns:
            An iterator with a `Prediction` for each tree, whose text is the tree's words joined
            by spaces.
        """
        return self._pipeline.stream_trees(trees)

    def parse(self, texts: Iterable[str]) -> Iterator[Corpus]:
        """Parse `texts` lazily into unlabelled trees. The language filter is not applied.

        Args:
            texts: An iterable of strings. A missing value is an empty text.

        Returns:
            An iterator with a `Corpus` for each chunk of consecutive texts.

        Raises:
            InputError: During iteration, if an item of `texts` is not a string or is too long.
        """
        return self._pipeline.map_chunks(self._pipeline.parse_corpus, texts)

    def save(self, path: str | PathLike) -> None:
        """Write the model and the parser to one file at `path`, replacing any existing file."""
        save_model(path, self.model, self.parser)

    def __repr__(self) -> str:
        return f"Analyser(classes={self.classes}, members={self.model.n_members})"

    @cached_property
    def _pipeline(self) -> InferencePipeline:
        return InferencePipeline(self.model, self.parser, self.any_language)
