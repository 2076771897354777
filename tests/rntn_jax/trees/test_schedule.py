import numpy as np
import pytest
from support import build_chain_tree, build_forest, generate_random_trees

from rntn_jax import pack, parse_forest
from rntn_jax.trees.schedule import compute_max_levels


@pytest.mark.parametrize("seed", range(25))
def test_every_phrase_is_scheduled_once_and_after_its_children(seed):
    rng = np.random.default_rng(seed)
    forest = build_forest(generate_random_trees(seed, rng.integers(1, 30, 20).tolist()))
    batch_of_tree, width = rng.integers(-1, 4, len(forest)), int(rng.integers(1, 12))
    schedule, nodes = pack(forest, batch_of_tree, width=width, n_batches=4)
    batch_of_node = np.repeat(batch_of_tree, 2 * forest.lengths - 1)

    for batch, (children, slots, starts, n_levels) in enumerate(zip(*schedule, strict=True)):
        batch_nodes = np.flatnonzero(batch_of_node == batch)
        np.testing.assert_array_equal(np.sort(nodes[batch][nodes[batch] >= 0]), batch_nodes)
        is_word = forest.is_word[batch_nodes]
        n_words, n_phrases = is_word.sum(), (~is_word).sum()
        phrases = nodes[batch, schedule.capacity :][:n_phrases]
        children = children[:n_phrases]
        np.testing.assert_array_equal(nodes[batch][children], forest.children[phrases])
        np.testing.assert_array_equal(slots[children].ravel(), np.arange(2 * n_phrases))
        for start, end in zip(starts[:n_levels], [*starts[1:n_levels], n_phrases], strict=False):
            assert 0 < end - start <= width
            assert children[start:end].max() < schedule.capacity + start
        max_height = int(forest.heights[batch_nodes].max(initial=0))
        assert n_levels <= compute_max_levels(max_height, int(n_words), width)


def test_the_level_count_is_the_maximum_height_when_the_width_suffices():
    forest = parse_forest([build_chain_tree(11), *["(2 (2 a) (2 b))"] * 30])
    assert pack(forest, width=4).schedule.n_levels == [10]


def test_insufficient_capacity_raises():
    with pytest.raises(ValueError, match="`capacity` is 8, but a minibatch requires 11"):
        pack(parse_forest(build_chain_tree(11)), capacity=8)


def test_pack_reproduces_the_docstring_example():
    schedule, nodes = pack(parse_forest("(1 (2 not) (3 (2 very) (3 good)))"), width=1)
    assert nodes.tolist() == [[1, 3, 4, 2, 0, -1, -1]]
    assert schedule.children.tolist() == [[[1, 2], [0, 3], [7, 7], [7, 7]]]
    assert schedule.parent_slots.tolist() == [[2, 0, 1, 3, 8, 8, 8]]
    assert schedule.level_starts.tolist() == [[0, 1]]
