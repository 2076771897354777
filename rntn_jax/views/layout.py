"""The pixel layout of a sentence's tree in an SVG image.

The words wrap like text. Below them, each node is a bar as wide as its words, with an edge to each
child. A node that spans several lines is drawn once, on the line where its left child ends, so the
size of the layout is linear in the sentence's length at any depth. The root's bar is always last.
"""

import string
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from rntn_jax.results.predictions import SentencePrediction
from rntn_jax.views.display_text import SentenceDisplayText, truncate_text
from rntn_jax.views.node_annotations import NodeAnnotation, annotate_nodes
from rntn_jax.views.palette import ClassStyle

MAX_WIDTH = 920
BAR_HEIGHT = 20
_LEVEL_HEIGHT = 28
_WORD_ROW_HEIGHT = 26
_LINE_GAP = 24
_WORD_GAP = 5
_MIN_WORD_WIDTH = 50
_EM_WIDTHS = (  # by character; the default is 0.8 for each terminal cell
    dict.fromkeys(string.ascii_lowercase + string.digits, 0.63)
    | dict.fromkeys("fijlrt.,:;'’!()I ", 0.36)
    | dict.fromkeys("mwMW@%…—", 1.0)
)


class Bar(NamedTuple):
    """The rectangle that represents a node.

    Attributes:
        node: The node's preorder index.
        annotation: The node's prediction.
        text: The node's text, truncated.
        x: The left edge, in pixels.
        y: The top edge, in pixels.
        width: The width, in pixels.
        children: The bars on the same line to which edges are drawn.
        is_clipped: Whether the node starts on an earlier line, and whether it ends on a later one.
        is_detached: Whether this is the root of a multi-line sentence, drawn below the last line.
    """

    node: int
    annotation: NodeAnnotation
    text: str
    x: int
    y: int
    width: int
    children: Sequence["Bar"] = ()
    is_clipped: tuple[bool, bool] = (False, False)
    is_detached: bool = False


def estimate_text_width(text: str, font_size: int) -> int:
    """Overestimate the pixel width of `text` at `font_size`, as the viewer's font is unknown."""
    return round(font_size * sum(_EM_WIDTHS.get(char) or 0.8 * cell_len(char) for char in text))


def compute_tree_layout(
    sentence: SentencePrediction, styles: Sequence[ClassStyle]
) -> tuple[list[Bar], int, int]:
    """Compute the position of every node of a sentence.

    Args:
        sentence: The prediction for a sentence.
        styles: The style of each class, in display order.

    Returns:
        A bar for each node, and the width and height of their bounding box in pixels.
    """
    tree, annotations = sentence.tree, annotate_nodes(sentence, styles)
    display_text = SentenceDisplayText(sentence)
    words = [truncate_text(word.strip(), 28) for word in display_text.words]
    word_widths = [max(_MIN_WORD_WIDTH, estimate_text_width(word, 15) + 8) for word in words]
    # `split_nodes[i]` is the lowest common ancestor of words i and i + 1.
    leaves, split_nodes = np.flatnonzero(tree.is_word).tolist(), tree.split_nodes[1:].tolist()

    bars, height = [], -_LINE_GAP  # there is no gap above the first line
    lines = list(_wrap_words(word_widths, tree.sizes[split_nodes].tolist()))
    for line in lines:
        x_offsets = accumulate((word_widths[i] + _WORD_GAP for i in line), initial=0)
        y = height + _LINE_GAP + _WORD_ROW_HEIGHT
        frontier = [  # the bars of this line that have no parent yet
            Bar(leaves[i], annotations[leaves[i]], words[i], x, y, word_widths[i])
            for i, x in zip(line, x_offsets, strict=False)
        ]
        bars += frontier
        # In reverse preorder, a node comes after all its descendants.
        for node in sorted(split_nodes[line.start : line.stop], reverse=True):
            if node == 0 and len(lines) > 1:
                continue
            start, size = tree.starts[node], tree.sizes[node]
            subtree = range(node, node + 2 * size - 1)
            children = [bar for bar in frontier if bar.node in subtree]
            x, right = min(bar.x for bar in children), max(bar.x + bar.width for bar in children)
            y = max(bar.y for bar in children) + _LEVEL_HEIGHT
            text = display_text.format_phrase(node, 120)
            is_clipped = start < line.start, start + size > line.stop
            bars.append(Bar(node, annotations[node], text, x, y, right - x, children, is_clipped))
            frontier = [bar for bar in frontier if bar.node not in subtree] + bars[-1:]
        height = max(bar.y for bar in frontier) + BAR_HEIGHT
    width = max(bar.x + bar.width for bar in bars)
    if len(lines) > 1:
        text, y = display_text.format_phrase(0, 120), height + _LINE_GAP // 2
        bars.append(Bar(0, annotations[0], text, 0, y, width, is_detached=True))
        height = y + BAR_HEIGHT
    return bars, width, height


def _wrap_words(word_widths: Sequence[int], split_sizes: Sequence[int]) -> Iterator[range]:
    """Yield the word indices of each line, breaking in its last quarter at the largest node.

    `split_sizes[i]` is the number of words in the lowest common ancestor of words i and i + 1.
    """
    offsets = np.cumsum([0, *(width + _WORD_GAP for width in word_widths)])
    start, n_words = 0, len(word_widths)
    while (max_end := int(offsets.searchsorted(offsets[start] + MAX_WIDTH, "right")) - 1) < n_words:
        max_end = max(start + 1, min(max_end, n_words - 3))  # avoid orphaned final punctuation
        candidate_ends = range(max_end, (start + 3 * max_end) // 4, -1)
        # Compare logarithms of sizes, or a right-branching tree would break every line early.
        end = max(candidate_ends, key=lambda end: split_sizes[end - 1].bit_length())
        yield range(start, end)
        start = end
    yield range(start, n_words)
