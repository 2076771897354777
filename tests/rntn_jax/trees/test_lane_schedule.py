from itertools import pairwise

import numpy as np
import pytest
from support import build_forest, generate_random_trees

from rntn_jax import parse_forest
from rntn_jax.trees import lane_schedule
from rntn_jax.trees.lane_schedule import LANE_STRIDE, pack_lanes


def test_the_docstring_example(monkeypatch):
    monkeypatch.setattr(lane_schedule, "LANE_STRIDE", 2)
    forest = parse_forest(["(2 (2 not) (2 (2 very) (2 good)))", "(2 (2 a) (2 film))"])
    schedule, nodes = pack_lanes(forest, np.zeros(2, int), n_batches=1, capacity=5)
    assert schedule.children.tolist() == [[[0, 6], [1, 2], [3, 4], [0, 0], [0, 0]]]
    assert schedule.lane_bounds.tolist() == [[0, 2, 3, 3]]
    assert nodes.tolist() == [[1, 3, 4, 6, 7, 0, 2, 5, -1, -1]]


@pytest.mark.parametrize("seed", range(20))
def test_lanes_partition_the_phrases_and_read_only_their_own_later_rows(seed):
    rng = np.random.default_rng(seed)
    forest = build_forest(
        generate_random_trees(seed, rng.choice([1, 1, 2, 5, 17, 60], 25).tolist())
    )
    batch_of_tree = rng.choice([-1, 0, 2, 3], len(forest))
    capacity = int(np.bincount(batch_of_tree + 1, forest.lengths)[1:].max()) + seed % 3
    schedule, nodes = pack_lanes(forest, batch_of_tree, n_batches=5, capacity=capacity)

    assert len(nodes) == 5
    for batch, (children, bounds, row_nodes) in enumerate(zip(*schedule, nodes, strict=True)):
        tree_nodes = forest.get_node_indices(np.flatnonzero(batch_of_tree == batch))
        assert sorted(row_nodes[row_nodes >= 0]) == tree_nodes.tolist()
        assert (bounds[0], bounds[-1]) == (0, np.count_nonzero(~forest.is_word[tree_nodes]))
        for start, end in pairwise(bounds):
            phrases = row_nodes[capacity + start : capacity + end]
            assert (row_nodes[children[start:end]] == forest.children[phrases]).all()
            assert (np.flatnonzero(np.isin(phrases, forest.roots)) < LANE_STRIDE).all()
            for phrase in range(start, end):
                assert all(
                    row < capacity or phrase < row - capacity < end for row in children[phrase]
                )


def test_a_minibatch_over_the_capacity_is_rejected():
    with pytest.raises(ValueError, match="has 7 words, but capacity is 6"):
        pack_lanes(
            build_forest(generate_random_trees(0, [3, 4])),
            np.zeros(2, int),
            n_batches=1,
            capacity=6,
        )
