"""The output formats of `rntn predict`. Every writer streams its results."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TextIO

from rntn_jax.errors import InputError
from rntn_jax.files import parquet, workbooks
from rntn_jax.files.rows import Row
from rntn_jax.files.type_inference import cast_cell
from rntn_jax.labels.label_set import LabelSet
from rntn_jax.results.predictions import Phrase, Prediction
from rntn_jax.trees.brackets import format_trees
from rntn_jax.views.escaping import escape_spreadsheet_cell, sanitise_text

Results = Iterable[tuple[Row, Prediction]]

_MAX_DISPLAY_CHARACTERS = 100


class OutputLayout(NamedTuple):
    """The rows and columns to write for each result.

    Attributes:
        label_set: The model's classes.
        sentences: Whether to write every sentence.
        phrases: Whether to write every sentence, phrase and word.
        id_type: The type of the id column.
        other_columns: The type of each passthrough column, by its name in the input.
    """

    label_set: LabelSet
    sentences: bool
    phrases: bool
    id_type: type
    other_columns: Mapping[str, type]

    @property
    def has_spans(self) -> bool:
        """Whether sentences or phrases are written as well as texts."""
        return self.sentences or self.phrases

    @property
    def has_polarity(self) -> bool:
        """Whether the classes are ordered, so that predictions have a polarity and a score."""
        return self.label_set.positions is not None

    @property
    def column_types(self) -> dict[str, type]:
        """The type of each output column. A conflicting passthrough name is prefixed `input_`."""
        columns: dict[str, type] = {"id": self.id_type}
        if self.has_spans:
            columns |= {"unit": str, "start": int, "end": int}
        columns |= {"label": str} | {f"P({name})": float for name in self.label_set.names}
        columns["text"] = str
        if self.has_polarity:
            columns |= {"polarity": str, "score": float}
        for input_name, column_type in self.other_columns.items():
            name = input_name
            while name in columns or (name != input_name and name in self.other_columns):
                name = f"input_{name}"
            columns[name] = column_type
        return columns


def write_table(output: TextIO, results: Results, layout: OutputLayout) -> None:
    """Write `results` to `output` in `layout`, with fixed column widths so that rows can stream."""
    names = [sanitise_text(name) for name in layout.label_set.names]
    label_width = max(5, *map(len, names))
    names += ["polarity", " score"] if layout.has_polarity else []
    widths = [max(len(name), 5) for name in names]

    def write_line(row_id: str, label: str, cells: Iterable[str], text: str) -> None:
        columns = "  ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=False))
        output.write(f"{row_id:<8}  {label:<{label_width}}  {columns}  {text}\n")

    write_line("id", "label", names, "text")
    for row, prediction in results:
        for unit, span in _iter_spans(prediction, layout):
            text = " ".join(span.text[: _MAX_DISPLAY_CHARACTERS + 1].split())
            cells = [f"{probability:.3f}" for probability in span.probabilities.values()]
            write_line(
                sanitise_text(row.id) if unit == "text" else f"  {span.start}:{span.end}",
                sanitise_text(span.label),
                [*cells, span.polarity or "", "" if span.score is None else f"{span.score:+z.2f}"],
                sanitise_text(text) + "…" * (len(span.text) > _MAX_DISPLAY_CHARACTERS),
            )


def write_jsonl(output: TextIO, results: Results, layout: OutputLayout) -> None:
    """Write `results` to `output` as one JSON object per line, with the spans in `layout`."""
    encode_json = json.JSONEncoder(default=str).encode  # dates are written as strings
    for row, prediction in results:
        record = prediction.to_dict(sentences=layout.sentences, phrases=layout.phrases)
        passthrough = {"input": row.other_cells} if row.other_cells else {}
        output.write(encode_json({"id": row.id} | record | passthrough) + "\n")


def write_csv(output: TextIO, results: Results, layout: OutputLayout) -> None:
    """Write `results` to `output` as CSV in `layout`, escaped against formula injection."""

    def format_cell(cell: Any) -> Any:
        if isinstance(cell, str):
            return escape_spreadsheet_cell(cell)
        return f"{cell:z.6f}" if isinstance(cell, float) else cell

    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(format_cell, layout.column_types))
    writer.writerows(map(format_cell, cells) for cells in flatten_results(results, layout))


def write_trees(output: TextIO, results: Results, layout: OutputLayout) -> None:
    """Write each sentence of `results` to `output` as a labelled tree. `layout` is ignored."""
    for _, prediction in results:
        for sentence in prediction.sentences:
            output.writelines(sanitise_text(line) + "\n" for line in format_trees(sentence.tree))


TEXT_WRITERS = {"table": write_table, "jsonl": write_jsonl, "csv": write_csv, "trees": write_trees}
TYPED_WRITERS = {"xlsx": workbooks.write_workbook, "parquet": parquet.write_parquet}


def flatten_results(results: Results, layout: OutputLayout) -> Iterator[list[Any]]:
    """Convert results to the rows of a table.

    Args:
        results: Each input row with its prediction.
        layout: The spans and columns to write.

    Yields:
        The cells of each text and span, in the order and the types of `layout.column_types`.

    Raises:
        InputError: If a row has a column that `layout` lacks, which can happen with piped input.
    """
    other_columns = layout.other_columns
    for row, prediction in results:
        if not row.other_cells.keys() <= other_columns.keys():
            name = next(name for name in row.other_cells if name not in other_columns)
            cause = f"the first rows had no column {name!r}. Pass a file with --input, not a pipe."
            raise InputError.from_location(row.source, row.line, cause)
        passthrough = [cast_cell(row.other_cells.get(name), t) for name, t in other_columns.items()]
        row_id = layout.id_type(row.id)
        for unit, span in _iter_spans(prediction, layout):
            location = [unit, span.start, span.end] if layout.has_spans else []
            cells = [row_id, *location, span.label or None, *span.probabilities.values(), span.text]
            polarity_cells = [span.polarity, span.score] if layout.has_polarity else []
            yield cells + polarity_cells + passthrough


def _iter_spans(prediction: Prediction, layout: OutputLayout) -> Iterator[tuple[str, Phrase]]:
    """Yield the unit ("text", "sentence" or "phrase") and the prediction of each output row."""
    fields = prediction.label or "", prediction.probabilities, prediction.polarity, prediction.score
    yield "text", Phrase(0, len(prediction.text), prediction.text, *fields)
    for sentence in prediction.sentences if layout.has_spans else ():
        yield "sentence", sentence.get_phrase(0)
        if layout.phrases:
            yield from (("phrase", phrase) for phrase in sentence.phrases[1:])
