"""The bracketed format: the treebank's labelled trees, and the output of parsers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from rntn_jax.errors import InputError
from rntn_jax.trees.forest import UNLABELLED, Forest

MAX_TREE_WORDS = 100_000
MAX_CLASSES = 1_000

# An opening bracket with its tag, a closing bracket, or a word. Only ASCII whitespace is a
# separator, because three of the treebank's words contain a no-break space.
_TOKEN_PATTERN = re.compile(r"(\()\s*([^\s()]*)|(\))|([^\s()]+)", re.ASCII)
_LABEL_PATTERN = re.compile(r"-?\d{1,9}(\.0*)?", re.ASCII)


@dataclass(slots=True)
class _Node:
    tag: str
    line_number: int
    start: int  # the words [start, end) lie under the node
    end: int = 0
    child_starts: list[int] = field(default_factory=list)
    n_bare_words: int = 0


def parse_trees(
    lines: Iterable[str], source: object = "<text>", *, n_classes: int = MAX_CLASSES
) -> Iterator[tuple[int, Forest]]:
    """Parse bracketed trees lazily.

    A tree whose tags are numbers is a sentiment tree, and -1 marks a node with no label. Any other
    tree is a parser's, and all its nodes are unlabelled. Both are binarised: a unary chain keeps
    its topmost label, and the nodes that are added under an n-ary node are unlabelled.

    Args:
        lines: The text. A tree may span lines if its later lines are indented more than its first.
        source: The input's name in error messages.
        n_classes: The exclusive upper bound on labels.

    Yields:
        The 1-based number of the line on which a tree starts, and the tree as a forest.

    Raises:
        InputError: If a tree is malformed, has an invalid label or exceeds `MAX_TREE_WORDS`.
    """
    words: list[str] = []
    nodes: list[_Node] = []
    open_nodes: list[_Node] = []
    tree_indent = 0
    for line_number, line in enumerate(lines, start=1):
        indent = len(line) - len(line.lstrip())
        if open_nodes and indent <= tree_indent and line.startswith("(", indent):
            break
        for token in _TOKEN_PATTERN.finditer(line.strip()):
            opening, tag, closing, word = token.groups()
            if opening:
                if open_nodes:
                    open_nodes[-1].child_starts.append(len(words))
                else:
                    tree_indent = indent
                nodes.append(_Node(tag, line_number, len(words)))
                open_nodes.append(nodes[-1])
            elif not open_nodes:
                cause = _describe_unexpected_token(closing or word)
                raise InputError.from_location(source, line_number, cause)
            elif closing:
                open_nodes.pop().end = len(words)
                if not open_nodes:
                    yield nodes[0].line_number, _build_tree(words, nodes, source, n_classes)
                    words, nodes = [], []
            elif open_nodes[-1].tag != "-NONE-":  # the Penn Treebank's traces are not words
                open_nodes[-1].child_starts.append(len(words))
                open_nodes[-1].n_bare_words += 1
                words.append(word)
            if len(words) > MAX_TREE_WORDS or len(nodes) > 5 * MAX_TREE_WORDS:
                cause = f"the tree is larger than the limit of {MAX_TREE_WORDS:,} words."
                raise InputError.from_location(source, nodes[0].line_number, cause)
    if open_nodes:
        cause = "the tree that starts here lacks a closing bracket."
        raise InputError.from_location(source, nodes[0].line_number, cause)


def parse_forest(
    lines: str | Iterable[str], source: object = "<text>", *, n_classes: int = MAX_CLASSES
) -> Forest:
    """Parse bracketed trees such as `(3 (2 a) (4 treat))`, and binarise them.

    Numeric tags are class indices, with -1 for no label. A tree with other tags is unlabelled.

    Args:
        lines: A string, or an iterable of lines such as an open file.
        source: The input's name in error messages.
        n_classes: The exclusive upper bound on labels.

    Returns:
        All the trees, in order.

    Raises:
        InputError: If a tree is malformed, has an invalid label or exceeds `MAX_TREE_WORDS`.
    """
    if isinstance(lines, str):
        lines = lines.split("\n")
    return Forest.concatenate(tree for _, tree in parse_trees(lines, source, n_classes=n_classes))


def format_trees(forest: Forest) -> Iterator[str]:
    """Format trees in the treebank's bracketed format.

    Args:
        forest: The trees. An unlabelled node is written with the tag -1.

    Yields:
        One line for each tree, without a newline.
    """
    words = iter(forest.words)
    parts: list[str] = []
    ends: list[int] = []  # the end word index of each open phrase
    nodes = zip(forest.labels.tolist(), forest.starts.tolist(), forest.sizes.tolist(), strict=True)
    for label, start, size in nodes:
        if size > 1:
            parts.append(f"({label}")
            ends.append(start + size)
            continue
        n_open = len(ends)
        while ends and ends[-1] == start + 1:
            ends.pop()
        parts.append(f"({label} {next(words)})" + ")" * (n_open - len(ends)))
        if not ends:
            yield " ".join(parts)
            parts = []


def _describe_unexpected_token(token: str) -> str:
    if token == ")":
        return "a closing bracket has no opening bracket."
    if re.fullmatch(r"\d+(\|\d+)+", token):
        return (
            "this is not a bracketed tree. It looks like the parent pointers of STree.txt: "
            "use the files of trainDevTestTrees_PTB.zip instead."
        )
    return f"expected a bracketed tree such as (3 (2 a) (3 treat)), but found {token[:40]!r}."


def _build_tree(words: list[str], nodes: list[_Node], source: object, n_classes: int) -> Forest:
    if not words:
        raise InputError.from_location(source, nodes[0].line_number, "the tree has no words.")
    tags = {node.tag for node in nodes}
    labels_by_tag = {tag: int(float(tag)) for tag in tags if _LABEL_PATTERN.fullmatch(tag)}
    for node in nodes if labels_by_tag else ():
        label = labels_by_tag.get(node.tag)
        if label is None or not UNLABELLED <= label < n_classes:
            cause = f"label {node.tag!r} is not one of 0 to {n_classes - 1}, or -1 for no label."
            raise InputError.from_location(source, node.line_number, cause)
        if not node.child_starts or (node.n_bare_words and len(node.child_starts) > 1):
            n_subtrees = len(node.child_starts) - node.n_bare_words
            cause = (
                f"a node labelled {label} has {n_subtrees} children and {node.n_bare_words} words. "
                "It needs children, or one word."
            )
            raise InputError.from_location(source, node.line_number, cause)
    return _binarise_tree(words, nodes, labels_by_tag)


def _binarise_tree(words: list[str], nodes: list[_Node], labels_by_tag: dict[str, int]) -> Forest:
    """Keep every constituent, collapse unary chains, and branch right under n-ary nodes."""
    # A span is (start, -end), which sorts into preorder.
    labels = {(start, -start - 1): UNLABELLED for start in range(len(words))}
    for node in reversed(nodes):  # so that a unary chain's topmost label is written last
        for start in node.child_starts:
            if start < node.end:
                labels.setdefault((start, -node.end), UNLABELLED)
        if (label := labels_by_tag.get(node.tag, UNLABELLED)) != UNLABELLED:
            labels[node.start, -node.end] = label
    spans = sorted(labels)
    sizes = np.array([-negated_end - start for start, negated_end in spans], np.int32)
    return Forest(words, sizes, np.array([labels[span] for span in spans], np.int32))
