import pytest

from experiments.treebank.parser_metrics import compute_bracket_f1
from rntn_jax.trees.brackets import parse_forest


def test_bracket_f1_excludes_words_and_roots():
    gold = parse_forest("(S (X a b) (X c d))\n(S (X a b) c)\n(S a)")
    predicted = parse_forest("(S a (X b (X c d)))\n(S a (X b c))\n(S a)")
    assert compute_bracket_f1(gold, predicted) == pytest.approx(1 / 3)
    assert compute_bracket_f1(gold, gold) == 1
