"""A prediction as a coloured tree in the terminal, with one line for each node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.columns import Columns
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.text import Text

from rntn_jax.results.predictions import Prediction, SentencePrediction
from rntn_jax.trees.forest import Forest
from rntn_jax.views import display_text
from rntn_jax.views.node_annotations import annotate_nodes, annotate_text
from rntn_jax.views.palette import ClassStyle, build_class_styles, select_text_colour

_SPARKLINE_BLOCKS = "▁▂▃▄▅▆▇█"
_MAX_SPARKLINE_CLASSES = 11  # with more, a line shows only the predicted class's probability


def render_terminal(prediction: Prediction, id: object = None) -> RenderableType:
    """Render a prediction for `rich.console.Console.print`.

    Args:
        prediction: The prediction for a text.
        id: An identifier to display before the text, converted with `str`.

    Returns:
        The text's label and class probabilities, followed by the tree of each sentence.
    """
    styles = build_class_styles(prediction.labels)
    id_prefix = "" if id is None else f"[{display_text.truncate_text(str(id), 80)}] "
    title = Text.assemble((id_prefix, "dim"), (display_text.format_title(prediction, 300), "bold"))
    if (annotation := annotate_text(prediction, styles)) is None:
        return Group(title, Text(display_text.describe_missing_label(prediction), "dim"))
    heading = Text.assemble(_format_chip(annotation.style.name, annotation.fill), " ", title)
    legend = Columns(
        Text.assemble(_format_chip(style.symbol, style.fill), f" {style.name} {probability:.0%}")
        for style, probability in zip(styles, annotation.probabilities, strict=True)
    )
    trees = (_SentenceTree(sentence, styles) for sentence in prediction.sentences)
    return Group(heading, legend, *trees)


@dataclass(frozen=True)
class _SentenceTree:
    """A renderable tree that, unlike `rich.tree.Tree`, fits the terminal's width at any depth."""

    sentence: SentencePrediction
    styles: Sequence[ClassStyle]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        sentence_text = display_text.SentenceDisplayText(self.sentence)
        symbol_width = max(cell_len(style.symbol) for style in self.styles)
        guides = _iter_guides(self.sentence.tree, max_depth=max(2, (options.max_width - 40) // 2))
        yield Text()
        for node, annotation in enumerate(annotate_nodes(self.sentence, self.styles)):
            # Most nodes are neutral. They are uncoloured, to emphasise the others.
            colours = _format_style(annotation.fill) if annotation.style.polarity_group else "none"
            line = Text(no_wrap=True, overflow="ellipsis")
            line.append(f" {annotation.style.symbol.center(symbol_width)} ", colours)
            line.append(f"{annotation.probability:5.0%} ")
            line.append(_format_sparkline(annotation.probabilities) + next(guides), "dim")
            flip_marker = "  ⇅ flips" if annotation.flipped_children else ""
            available_width = max(8, options.max_width - line.cell_len - len(flip_marker))
            phrase = Text(sentence_text.format_phrase(node, available_width), colours)
            phrase.truncate(available_width, overflow="ellipsis")  # a character may be 2 cells wide
            yield line.append(phrase).append(flip_marker, "bold magenta")


def _format_chip(label: str, fill: str) -> tuple[str, str]:
    return f" {label} ", _format_style(fill)


def _format_style(fill: str) -> str:
    return f"{select_text_colour(fill)} on {fill}"


def _format_sparkline(probabilities: Sequence[float]) -> str:
    if len(probabilities) > _MAX_SPARKLINE_CLASSES:
        return ""
    levels = (round(probability * (len(_SPARKLINE_BLOCKS) - 1)) for probability in probabilities)
    return "".join(_SPARKLINE_BLOCKS[level] for level in levels) + "  "


def _iter_guides(tree: Forest, max_depth: int) -> Iterator[str]:
    """Yield each node's guide lines, in preorder. Beyond `max_depth`, the outermost are elided."""
    stack = [("", "", 0)]
    for is_word in tree.is_word.tolist():
        indent, branch, depth = stack.pop()
        yield indent + branch if depth <= max_depth else "⋯" + indent[1:] + branch
        if not is_word:
            indent = (indent + {"": "", "├ ": "│ ", "└ ": "  "}[branch])[-2 * (max_depth - 1) :]
            stack += (indent, "└ ", depth + 1), (indent, "├ ", depth + 1)
