import random
from itertools import combinations

import pytest

from rntn_jax.views.layout import BAR_HEIGHT, MAX_WIDTH, compute_tree_layout
from rntn_jax.views.palette import build_class_styles


def generate_bracketed_tree(rng, n_words):
    if n_words == 1:
        return f"(2 {rng.choice('aW映') * rng.choice([1, 3, 5, 8, 90])})"
    n_left = rng.randrange(1, n_words)
    left, right = (generate_bracketed_tree(rng, size) for size in (n_left, n_words - n_left))
    return f"(3 {left} {right})"


@pytest.mark.parametrize("n_words", [1, 2, 3, 9, 20, 50, 64])
def test_every_node_has_one_bar_and_no_bars_overlap(build_prediction, n_words):
    rng = random.Random(n_words)
    prediction = build_prediction(generate_bracketed_tree(rng, n_words) for _ in range(5))
    styles = build_class_styles(prediction.labels)
    for sentence in prediction.sentences:
        bars, width, height = compute_tree_layout(sentence, styles)
        assert sorted(bar.node for bar in bars) == list(range(2 * n_words - 1))
        assert width <= MAX_WIDTH and max(bar.y for bar in bars) + BAR_HEIGHT == height
        for a, b in combinations(bars, 2):
            assert abs(a.y - b.y) > BAR_HEIGHT or a.x + a.width < b.x or b.x + b.width < a.x
        for bar in bars:
            if bar.children and not any(bar.is_clipped):
                expected_children = set(sentence.tree.children[bar.node])
                assert {child.node for child in bar.children} == expected_children
