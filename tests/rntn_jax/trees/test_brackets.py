import nltk
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import build_chain_tree, format_brackets

from rntn_jax import InputError, format_trees, parse_forest
from rntn_jax.trees.brackets import MAX_TREE_WORDS

LABELS = st.integers(-1, 6)
WORDS = st.text("ab7é\\/*-`'\xa0😀", min_size=1, max_size=4)
TREES = st.recursive(st.tuples(LABELS, WORDS), lambda trees: st.tuples(LABELS, trees, trees))


@given(st.lists(TREES, max_size=4))
@settings(derandomize=True, deadline=None)
def test_parsing_matches_nltk_and_formatting_round_trips(trees):
    lines = [format_brackets(tree) for tree in trees]
    forest = parse_forest(lines)
    expected = [nltk.Tree.fromstring(line, leaf_pattern="[^ ()]+") for line in lines]
    nodes = [node for tree in expected for node in tree.subtrees()]
    assert forest.to_sentences() == [tree.leaves() for tree in expected]
    assert forest.labels.tolist() == [int(node.label()) for node in nodes]
    assert forest.sizes.tolist() == [len(node.leaves()) for node in nodes]
    assert forest.heights.tolist() == [node.height() - 2 for node in nodes]
    assert list(format_trees(forest)) == lines


@given(st.text("() \n01-aS.", max_size=30))
@settings(derandomize=True, deadline=None, max_examples=300)
def test_any_text_parses_to_valid_trees_or_is_rejected(text):
    try:
        forest = parse_forest(text)
    except InputError:
        return
    assert (2 * forest.lengths - 1).sum() == len(forest.sizes)
    assert forest.lengths.sum() == len(forest.words)


def test_a_very_deep_tree_needs_no_recursion():
    forest = parse_forest(build_chain_tree(10_000))
    assert forest.heights[0] == 9_999
    assert list(format_trees(forest)) == [build_chain_tree(10_000)]


def test_whitespace_is_ignored():
    forest = parse_forest("\n( 3.0\n  (2 a)\n\t(4 treat) )  (1 no)\n\n")
    assert list(format_trees(forest)) == ["(3 (2 a) (4 treat))", "(1 no)"]


@pytest.mark.parametrize("wrapper", ["{}", "(ROOT {})", "(TOP\n  {})", "( {} )"])
def test_parser_output_is_binarised_and_keeps_its_constituents(wrapper):
    tree = "(S (NP-SBJ (DT A) (JJ slow) (NN start)) (VP (VBZ hurts) (NP (-NONE- *T*))) (. .))"
    assert list(format_trees(parse_forest(wrapper.format(tree)))) == [
        "(-1 (-1 (-1 A) (-1 (-1 slow) (-1 start))) (-1 (-1 hurts) (-1 .)))"
    ]


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        ("(4 (3 a) (2 b) (1 c) (0 d))", "(4 (3 a) (-1 (2 b) (-1 (1 c) (0 d))))"),
        ("(4 (3 (2 (1 a) (0 (2 b)))))", "(4 (1 a) (0 b))"),
        ("(-1 (3 (2 a) (1 (2 b) (2 c))))", "(3 (2 a) (1 (2 b) (2 c)))"),
    ],
)
def test_labelled_trees_are_binarised_and_added_nodes_have_no_label(tree, expected):
    assert list(format_trees(parse_forest(tree))) == [expected]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("(3 (2 a) (3 b)", "lacks a closing bracket"),
        ("(3 a))", "no opening bracket"),
        ("(5 a)", "'5' is not one of 0 to 4"),
        ("(3 (x a) (3 b))", "'x' is not one of"),
        ("(3 (2 a) b)", "1 children and 1 words"),
        ("(3 (2 a) (2))", "0 children and 0 words"),
        ("(3 two words)", "2 words"),
        ("()", "no words"),
        ("3|3|0", "STree.txt"),
        ("plain text", "expected a bracketed tree"),
        pytest.param(build_chain_tree(MAX_TREE_WORDS + 1), "limit", id="huge"),
    ],
)
def test_a_malformed_tree_is_rejected_with_its_line_number(line, message):
    with pytest.raises(InputError, match=f"trees.txt, line 2: .*{message}"):
        parse_forest(["(2 fine)", line, "(2 fine)"], "trees.txt", n_classes=5)
