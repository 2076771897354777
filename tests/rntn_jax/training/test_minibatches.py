import jax
import numpy as np
import pytest
from support import build_chain_tree, format_brackets, generate_random_trees

from rntn_jax import Config, Corpus, new_model, parse_forest
from rntn_jax.runtime.backends import CPU, GPU
from rntn_jax.training import minibatches
from rntn_jax.training.length_buckets import Strata, assign_texts_to_shards
from rntn_jax.training.minibatches import MinibatchPlan
from rntn_jax.trees.vocabulary import UNKNOWN

CONFIG = Config(dim=2, batch_size=8)
NARROW_BACKEND = CPU._replace(level_width=8)
TREE_LINES = [
    format_brackets(tree)
    for tree in generate_random_trees(0, [1 + index % 20 for index in range(101)])
]


def build_plan(lines, n_shards=1, config=CONFIG, backend=NARROW_BACKEND):
    forest = parse_forest(lines)
    model = new_model(config, forest)
    return forest, MinibatchPlan(model, Corpus.of(forest), config, backend, n_shards)


def build_stacks(plan, epoch):
    return [stack for chunk in plan.iter_epoch_chunks(epoch) for stack in chunk]


@pytest.mark.parametrize(("n_shards", "chunk_bytes"), [(1, 2**24), (3, 2**24), (2, 20_000)])
def test_epochs_differ_in_order_but_not_in_shape_and_contain_every_node_once(
    n_shards, chunk_bytes, monkeypatch
):
    monkeypatch.setattr(minibatches, "MAX_CHUNK_BYTES", chunk_bytes)
    forest, plan = build_plan([*TREE_LINES, build_chain_tree(300)], n_shards)
    first, second = build_stacks(plan, 0), build_stacks(plan, 1)
    assert jax.tree.map(np.shape, first) == jax.tree.map(np.shape, second)
    assert (first[-1].trees.nodes != second[-1].trees.nodes).any()
    for epoch in first, second:
        nodes = np.concatenate([stack.trees.nodes.ravel() for stack in epoch])
        np.testing.assert_array_equal(np.sort(nodes[nodes >= 0]), np.arange(len(forest.sizes)))


def test_chunks_are_bounded_and_reshuffle_long_and_short_texts_in_each_epoch(monkeypatch):
    monkeypatch.setattr(minibatches, "MAX_CHUNK_BYTES", 50_000)
    forest, plan = build_plan(TREE_LINES * 10)
    sizes = [
        sum(array.nbytes for array in jax.tree.leaves(chunk)) for chunk in plan.iter_epoch_chunks(0)
    ]
    assert len(sizes) == plan.chunks_per_epoch > 10
    assert max(sizes) < 1.1 * 50_000
    longest_roots = forest.roots[forest.lengths == 20]
    first, second = (
        np.intersect1d(build_stacks(plan, epoch)[0].trees.nodes, longest_roots) for epoch in (0, 1)
    )
    assert first.tolist() != second.tolist()


def test_one_deep_tree_does_not_enlarge_the_other_minibatches():
    baseline = build_stacks(build_plan(TREE_LINES)[1], 0)[-1].trees.schedule
    deep, *_, shallow = (
        stack.trees.schedule
        for stack in build_stacks(build_plan([*TREE_LINES, build_chain_tree(3000)])[1], 0)
    )
    assert len(deep.n_levels) == 1
    assert deep.capacity > 3000
    assert shallow.capacity <= 1.1 * baseline.capacity
    assert shallow.level_starts.shape[-1] <= 1.1 * baseline.level_starts.shape[-1]


def test_word_dropout_replaces_rare_words_more_often_than_common_ones():
    lines = [f"(2 (2 common) (2 rare{i}))" for i in range(2000)]
    (stack,) = build_stacks(build_plan(lines, config=CONFIG.replace(word_dropout=3))[1], 0)
    word_ids = np.take_along_axis(stack.distinct_words, stack.trees.word_ids, axis=-1)
    rates = (word_ids.reshape(-1, 2) == UNKNOWN).mean(axis=0)
    assert rates == pytest.approx([3 / 2003, 3 / 4], abs=0.03)


def test_the_docstring_examples_are_correct():
    corpus = Corpus.of(parse_forest(map(build_chain_tree, (3, 4, 5, 6, 7, 8, 9, 900))))
    groups = Strata(corpus, batch_size=3).group_batches(level_width=8, n_shards=1)
    assert [(group.batch_indices.tolist(), group.limits.capacity) for group in groups] == [
        ([0], 900 + 7 + 4),
        ([1, 2], 9 + 7 + 4),
    ]
    assert assign_texts_to_shards(np.array([[4, 5, 6]]), 2).tolist() == [[4, 6], [5, -1]]
    unique_ids, inverse = minibatches._find_unique_per_row(np.array([[7, 3, 7]]), 99)
    assert (unique_ids.tolist(), inverse.tolist()) == ([[3, 7, 99]], [[1, 0, 1]])


def test_the_seed_determines_the_shuffle():
    first, repeated, other = (
        build_stacks(build_plan(TREE_LINES, config=CONFIG.replace(seed=seed))[1], 0)[
            0
        ].trees.nodes.tolist()
        for seed in (1, 1, 2)
    )
    assert first == repeated != other


@pytest.mark.parametrize(("batch_size", "width"), [(8, 32), (101, 128)])
def test_accelerator_schedules_are_trimmed_to_the_minibatch_size(batch_size, width):
    _, plan = build_plan(TREE_LINES, config=CONFIG.replace(batch_size=batch_size), backend=GPU)
    for stack in next(plan.iter_epoch_chunks(0)):
        schedule = stack.trees.schedule
        n_levels = schedule.level_starts.shape[-1]
        assert schedule.width == width
        assert schedule.n_levels.max() <= n_levels <= -(-schedule.n_levels.max() // 8) * 8
