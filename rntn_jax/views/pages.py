"""Results as an SVG image or an HTML page. Both are self-contained and work offline."""

import html
import inspect
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import jinja2

from rntn_jax.errors import InputError
from rntn_jax.results.predictions import Prediction, SentencePrediction
from rntn_jax.results.summary_results import Summary
from rntn_jax.views import display_text, layout, palette
from rntn_jax.views.node_annotations import NodeAnnotation, annotate_nodes, annotate_text

_MAX_TITLE_LENGTH = 400
_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_ENVIRONMENT.globals |= {"MAX_WIDTH": layout.MAX_WIDTH, "BAR_HEIGHT": layout.BAR_HEIGHT}
_ENVIRONMENT.filters["format_count"] = "{:,}".format
for _module in display_text, layout, palette:  # each function is a filter of the same name
    _ENVIRONMENT.filters.update(inspect.getmembers(_module, inspect.isroutine))


class _TextEntry(NamedTuple):
    """The template variables of one text."""

    id: str | None
    title: str
    prediction: Prediction
    styles: Sequence[palette.ClassStyle]
    annotation: NodeAnnotation | None
    category: str | None  # the polarity, or the label if classes are unordered; the filter's key


def render_svg(predictions: Sequence[Prediction], ids: Sequence[object] | None = None) -> str:
    """Render predictions and their trees as one SVG image.

    Args:
        predictions: The predictions to draw, from top to bottom.
        ids: An identifier to display for each prediction, converted with `str`.

    Returns:
        The SVG document. It has no script or style sheet, so any document can embed it.

    Raises:
        InputError: If `ids` and `predictions` differ in length.
    """
    entries = _build_entries(predictions, ids)
    return _ENVIRONMENT.get_template("image.svg.jinja").render(entries=entries)


def render_html(predictions: Sequence[Prediction], ids: Sequence[object] | None = None) -> str:
    """Render predictions as one self-contained HTML page, with a searchable list of the texts.

    Args:
        predictions: The predictions to list. Selecting one on the page shows its trees.
        ids: An identifier to display for each prediction, converted with `str`.

    Returns:
        The HTML document.

    Raises:
        InputError: If `ids` and `predictions` differ in length.
    """
    return _render_page("explanation.html.jinja", list(_build_entries(predictions, ids)))


def render_summary(summary: Summary, predictions: Sequence[Prediction] | None = None) -> str:
    """Render a summary as one self-contained HTML page.

    Args:
        summary: The summary to render.
        predictions: One for each of `summary.examples`. Defaults to `summary.example_predictions`.

    Returns:
        The HTML document.

    Raises:
        InputError: If `predictions` and `summary.examples` differ in length.
    """
    predictions = summary.example_predictions if predictions is None else predictions
    entries = list(_build_entries(predictions, [example.id for example in summary.examples]))
    return _render_page("summary.html.jinja", entries, summary)


def render_summary_iframe(summary: Summary) -> str:
    """Render the page of `summary` in an `<iframe>`, which isolates it from a notebook's styles."""
    page = html.escape(render_summary(summary))
    return f'<iframe srcdoc="{page}" style="width: 100%; height: 80vh; border: 0"></iframe>'


def _build_entries(
    predictions: Sequence[Prediction], ids: Sequence[object] | None
) -> Iterator[_TextEntry]:
    if ids is not None and len(ids) != len(predictions):
        raise InputError(f"`ids` has length {len(ids)}, but `predictions` has {len(predictions)}.")
    for prediction, raw_id in zip_longest(predictions, () if ids is None else ids):
        text_id = None if ids is None else display_text.truncate_text(str(raw_id), 200)
        title = display_text.format_title(prediction, _MAX_TITLE_LENGTH)
        styles = palette.build_class_styles(prediction.labels)
        annotation = annotate_text(prediction, styles)
        category = prediction.polarity or (annotation.style.name if annotation else None)
        yield _TextEntry(text_id, title, prediction, styles, annotation, category)


def _render_page(template: str, entries: list[_TextEntry], summary: Summary | None = None) -> str:
    """Embed the trees as JSON, which is small, for trees.js to draw at the viewport's width."""
    palettes = list(dict.fromkeys(entry.styles for entry in entries))
    records = [_serialise_entry(entry, palettes.index(entry.styles)) for entry in entries]
    for record, example in zip(records, summary.examples if summary else (), strict=False):
        record |= {"group": example.group, "opinions": example.opinions}
    palette_records = [list(map(_serialise_style, styles)) for styles in palettes]
    data = {"palettes": palette_records, "texts": records}
    return _ENVIRONMENT.get_template(template).render(entries=entries, data=data, summary=summary)


def _serialise_style(style: palette.ClassStyle) -> dict[str, Any]:
    """Serialise `style`. "colours" is (background, text) for low confidence, and then for high."""
    fills = palette.fade_colour(style.fill), style.fill
    colours = [(fill, palette.select_text_colour(fill)) for fill in fills]
    return {"name": style.name, "symbol": style.symbol, "colours": colours}


def _serialise_entry(entry: _TextEntry, palette_index: int) -> dict[str, Any]:
    score, sentences = entry.prediction.score, entry.prediction.sentences
    return {
        "id": entry.id,
        "category": entry.category,
        "score": score and round(score, 3),
        "paletteIndex": palette_index,
        "percentages": entry.annotation and _compute_percentages(entry.annotation),
        "sentences": [_serialise_sentence(sentence, entry.styles) for sentence in sentences],
    }


def _serialise_sentence(sentence: SentencePrediction, styles: Sequence[palette.ClassStyle]) -> list:
    """Return [words, nodes], in the format that `parsePhrases` in trees.js reads."""
    nodes, annotations = [], annotate_nodes(sentence, styles)
    for size, annotation in zip(sentence.tree.sizes.tolist(), annotations, strict=True):
        fields = size, styles.index(annotation.style), int(annotation.is_confident)
        nodes.append([*fields, annotation.flipped_children, *_compute_percentages(annotation)])
    return [display_text.SentenceDisplayText(sentence).words, nodes]


def _compute_percentages(annotation: NodeAnnotation) -> list[int]:
    return [round(100 * probability) for probability in annotation.probabilities]
