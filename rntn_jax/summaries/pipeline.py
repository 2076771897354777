"""The summary pipeline, from raw texts to a `Summary`.

The topics are known only after the last text. The pass over the input therefore writes features
of every word to a temporary file, from which the topics are extracted and counted. The file omits
the trees, which the examples need. Those of the first chunks are cached in memory, and examples
from later chunks, whose total size is bounded, are predicted a second time.
"""

import itertools
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from rntn_jax.errors import InputError
from rntn_jax.inference import chunking, input_validation
from rntn_jax.inference.batch_predictions import NodePredictionBatch
from rntn_jax.inference.pipeline import InferencePipeline, log_foreign_count
from rntn_jax.results.predictions import Prediction
from rntn_jax.results.summary_results import Summary
from rntn_jax.summaries.aggregation import TopicAggregator
from rntn_jax.summaries.groups import assign_groups, strip_time
from rntn_jax.summaries.sampling import sample_examples
from rntn_jax.summaries.spill_file import FeatureSpillFile
from rntn_jax.summaries.token_features import TokenFeatures, extract_token_features
from rntn_jax.summaries.topics import build_topic_matcher, tokenise_topics

_MAX_TOPICS = 200
_N_CACHED_CHUNKS = 8  # about 130,000 words


class _ChunkResult(NamedTuple):
    features: TokenFeatures
    n_foreign: int
    batch: NodePredictionBatch | None  # None after the first `_N_CACHED_CHUNKS` chunks


def summarise_texts(
    pipeline: InferencePipeline,
    texts: Iterable[str],
    ids: Iterable[object] | None,
    by: Iterable[object] | None,
    topics: Sequence[str] | None,
    n_topics: int,
) -> Summary:
    """Summarise `texts`, consuming them once.

    Args:
        pipeline: The inference pipeline of a sentiment model.
        texts: The texts to summarise.
        ids: An id for each text. None selects the index of a `Series`, or else 0, 1, 2, ...
        by: A group or a date for each text, or None for no groups.
        topics: The topics to report, or None to extract them from `texts`.
        n_topics: The maximum number of topics to extract.

    Returns:
        The summary, which holds no reference to `pipeline`.

    Raises:
        InputError: If the classes are not a sentiment scale, an argument is invalid, `ids` or `by`
            differs in length from `texts`, or the date format of `by` is ambiguous.
    """
    pipeline.model.labels.check_is_ordinal("A summary")
    if not isinstance(n_topics, int) or not 1 <= n_topics <= _MAX_TOPICS:
        raise InputError(f"`n_topics` must be from 1 to {_MAX_TOPICS}, not {n_topics!r}.")
    custom_topics = None if topics is None else tokenise_topics(topics)
    if ids is None and input_validation.is_series(texts):
        ids = texts.index  # type: ignore[attr-defined]
    id_reader = _ColumnReader(ids, "ids", default=map(str, itertools.count()))
    group_reader = _ColumnReader(by, "by", default=itertools.repeat(""))

    with tempfile.TemporaryFile() as file:
        spill_file, cached_batches = FeatureSpillFile(file), []
        chunks = enumerate(chunking.split_into_chunks(input_validation.validate_texts(texts), len))
        results = pipeline.map_on_workers(partial(_process_chunk, pipeline), chunks)
        for features, _, batch in log_foreign_count(results):
            if batch is not None:
                cached_batches.append(batch)
            chunk_ids = id_reader.read_cells(len(features.texts))
            group_values = list(map(strip_time, group_reader.read_cells(len(features.texts))))
            spill_file.write_chunk(features, chunk_ids, group_values)
        id_reader.check_is_exhausted()
        group_reader.check_is_exhausted()
        matcher = build_topic_matcher(spill_file, custom_topics, n_topics)
        grouping = assign_groups(spill_file.group_value_counts)
        aggregator = TopicAggregator(matcher.names, grouping)
        for chunk in spill_file:
            aggregator.add_chunk(chunk, matcher.find_mentions(chunk))
        examples = sample_examples(spill_file, matcher, grouping, aggregator.quoted_text_indices)

    return Summary(
        **vars(aggregator.compute_overall_statistics()),
        by=None if by is None else str(getattr(by, "name", None) or "group"),
        groups={} if by is None else aggregator.compute_group_statistics(),
        examples=examples,
        example_predictions=_predict_examples(pipeline, [e.text for e in examples], cached_batches),
    )


def _process_chunk(pipeline: InferencePipeline, chunk: tuple[int, list[str]]) -> _ChunkResult:
    """Predict one (index, texts) `chunk` and extract its features. A worker runs this."""
    index, texts = chunk
    batch = pipeline.predict_nodes(texts)
    cached_batch = batch if index < _N_CACHED_CHUNKS else None
    return _ChunkResult(extract_token_features(batch), batch.n_foreign, cached_batch)


def _predict_examples(
    pipeline: InferencePipeline, texts: list[str], cached_batches: list[NodePredictionBatch]
) -> list[Prediction]:
    """Return a prediction for each of `texts`, running the model only on the uncached ones."""
    cached_texts = {text for batch in cached_batches for text in batch.parsed.texts}
    uncached_texts = [text for text in texts if text not in cached_texts]
    batches = [*cached_batches, *pipeline.map_chunks(pipeline.predict_nodes, uncached_texts)]
    prediction_by_text = {p.text: p for batch in batches for p in batch.to_predictions()}
    return [prediction_by_text[text] for text in texts]


class _ColumnReader:
    """Reads one cell for each text from the argument `name`, or from `default` if it is None."""

    def __init__(self, values: Iterable[object] | None, name: str, default: Iterator[str]) -> None:
        if values is not None:
            input_validation.check_is_column(values, f"`{name}`")
        self._cells = default if values is None else map(input_validation.to_cell_text, values)
        self._name, self._is_default = name, values is None

    def read_cells(self, n_cells: int) -> list[str]:
        """Return the next `n_cells` cells, or raise `InputError` if fewer remain."""
        if len(cells := list(itertools.islice(self._cells, n_cells))) < n_cells:
            raise InputError(f"There are more texts than values in `{self._name}`.")
        return cells

    def check_is_exhausted(self) -> None:
        """Raise `InputError` if the argument has unread cells."""
        if not self._is_default and next(self._cells, None) is not None:
            raise InputError(f"There are more values in `{self._name}` than texts.")
