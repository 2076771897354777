"""The GPU kernels against plain recursion in float64. Without a GPU they are interpreted."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import build_chain_tree, build_forest, generate_random_trees

from rntn_jax import parse_forest
from rntn_jax.core.compositions import build_low_rank, build_tree_lstm
from rntn_jax.core.fold import FoldOptions
from rntn_jax.core.network import fold_trees, select_fold
from rntn_jax.runtime.backends import GPU, select_fold_options
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.lane_schedule import pack_lanes

COMPILED = FoldOptions(kernel_mode="compiled")
FORESTS = {
    "mixed": build_forest(generate_random_trees(0, [1, 4, 2, 1, 3])),
    "single words": build_forest(generate_random_trees(0, [1, 1])),
    # The chain spans two strides, so an empty lane lies between it and the next tree.
    "chain": Forest.concatenate(
        [parse_forest([build_chain_tree(34)]), build_forest(generate_random_trees(1, [3]))]
    ),
}
# The paper's model, and the largest rank for each padded dimension.
GPU_SIZES = [(5, 30), (0, 1), (27, 32), (6, 33), (2, 96), (0, 160)]


def build_inputs(forest, batch_of_tree, rank, dim):
    """Return random parameters, word vectors and cotangents, and a schedule, per minibatch."""
    capacity = int(np.bincount(batch_of_tree, forest.lengths).max()) + 2
    schedule, nodes = pack_lanes(forest, batch_of_tree, n_batches=1, capacity=capacity)
    rng = np.random.default_rng(0)

    def draw_normal(scale, *shape):
        return rng.normal(0, scale, (len(nodes), *shape)).astype(np.float32)

    weight_scale = (2 * dim * (1 + rank)) ** -0.5
    params = {"weight": draw_normal(weight_scale, 2 * dim, (1 + rank) * dim)}
    params["bias"] = draw_normal(0.3, dim)
    is_real = (nodes >= 0)[..., None]
    word_vectors = draw_normal(1, capacity, dim) * is_real[:, :capacity]
    cotangents = draw_normal(1, 2 * capacity, dim) * is_real
    return (params, word_vectors, cotangents, schedule), nodes


def run_kernels(rank, options, params, word_vectors, cotangents, schedule):
    """Return the states with and without differentiation, and the gradients."""
    with jax.default_matmul_precision("highest"):
        compute_states = partial(
            fold_trees, build_low_rank(rank), schedule=schedule, options=options
        )
        states, pull_back = jax.vjp(compute_states, params, word_vectors)
        return compute_states(params, word_vectors), states, pull_back(cotangents)


def run_reference(forest, row_nodes, params, word_vectors, cotangents):
    """Return the states and gradients of p = tanh(c'UU'c + Wc + b), one node at a time."""
    node_rows = {node: row for row, node in enumerate(row_nodes.tolist()) if node >= 0}
    dim = word_vectors.shape[1]

    def compute_states(params, word_vectors):
        linear_weight, factors = jnp.split(params["weight"], [dim], axis=1)
        factors = factors.reshape(2 * dim, factors.shape[1] // dim, dim)
        states = [jnp.zeros(dim)] * len(row_nodes)
        for node, row in sorted(node_rows.items(), reverse=True):
            if forest.is_word[node]:
                states[row] = jnp.tanh(word_vectors[row])
                continue
            c = jnp.concatenate([states[node_rows[child]] for child in forest.children[node]])
            quadratic_term = jnp.einsum("i,irt,jrt,j->t", c, factors, factors, c)
            states[row] = jnp.tanh(quadratic_term + c @ linear_weight + params["bias"])
        return jnp.stack(states)

    with jax.enable_x64(True), jax.default_device("cpu"):
        *inputs, cotangents = jax.tree.map(jnp.float64, (params, word_vectors, cotangents))
        states, pull_back = jax.vjp(compute_states, *inputs)
        return jax.device_get((states, states, pull_back(cotangents)))


def assert_matches_reference(actual, forest, inputs, nodes):
    for batch, row_nodes in enumerate(nodes):
        batch_inputs, batch_actual = jax.tree.map(lambda a, i=batch: a[i], (inputs[:3], actual))
        expected = run_reference(forest, row_nodes, *batch_inputs)
        jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), batch_actual, expected)


@pytest.fixture
def options():
    return select_fold_options(GPU._replace(fold="pallas"))


@pytest.mark.parametrize(
    ("forest_name", "rank", "dim"),
    [("mixed", 5, 30), ("mixed", 0, 3), ("mixed", 1, 33), ("single words", 1, 32), ("chain", 1, 7)],
)
def test_states_and_gradients_equal_plain_recursion(options, forest_name, rank, dim):
    forest = FORESTS[forest_name]
    inputs, nodes = build_inputs(forest, np.zeros(len(forest), int), rank, dim)
    actual = jax.jit(partial(run_kernels, rank, options))(*jax.tree.map(lambda a: a[0], inputs))
    assert_matches_reference(jax.tree.map(lambda a: a[None], actual), forest, inputs, nodes)


def test_each_member_of_a_vmap_runs_its_own_weights_and_minibatch(options):
    forest = FORESTS["mixed"]
    inputs, nodes = build_inputs(forest, np.array([0, 0, 0, 1, 1]), rank=2, dim=5)
    assert inputs[-1].lane_bounds.tolist() == [[0, 4], [0, 2]]  # the members' lanes must differ
    actual = jax.jit(jax.vmap(partial(run_kernels, 2, options)))(*inputs)
    assert_matches_reference(actual, forest, inputs, nodes)


def test_members_of_a_vmap_can_share_a_minibatch(options):
    forest = FORESTS["mixed"]
    (*arrays, schedule), nodes = build_inputs(forest, np.zeros(len(forest), int), rank=1, dim=5)
    members = jax.tree.map(lambda array: np.concatenate([array, -array]), arrays)
    shared_schedule = jax.tree.map(lambda array: array[0], schedule)
    actual = jax.jit(jax.vmap(partial(run_kernels, 1, options, schedule=shared_schedule)))(*members)
    assert_matches_reference(actual, forest, members, np.tile(nodes, (2, 1)))


@pytest.mark.parametrize(("rank", "dim"), GPU_SIZES)
def test_repeated_runs_on_a_gpu_are_identical(options, rank, dim):
    """A missing barrier would make the results depend on the timing of warps."""
    if options.kernel_mode != "compiled":
        pytest.skip("needs a GPU")
    forest = Forest.concatenate(
        [build_forest(generate_random_trees(2, range(1, 20))), FORESTS["chain"]]
    )
    inputs, nodes = build_inputs(forest, np.arange(len(forest)) % 2, rank, dim)
    # Enough copies to oversubscribe every multiprocessor.
    copies = jax.tree.map(lambda array: jnp.concatenate([array] * 200), inputs)
    run_copies = jax.jit(jax.vmap(partial(run_kernels, rank, options)))
    first = run_copies(*copies)
    assert_matches_reference(jax.device_get(first), forest, inputs, nodes)
    assert all((array[2:] == array[:-2]).all() for array in (*first[:2], first[2][1]))
    for _ in range(300):
        assert jax.tree.all(jax.tree.map(jnp.array_equal, run_copies(*copies), first))


@pytest.mark.parametrize(("rank", "dim"), [(5, 30), (0, 70)])
def test_the_kernels_lower_for_cuda(rank, dim):
    inputs, _ = build_inputs(FORESTS["mixed"], np.arange(5) % 2, rank, dim)
    traced = jax.jit(jax.vmap(partial(run_kernels, rank, COMPILED))).trace(*inputs)
    assert traced.lower(lowering_platforms=("cuda",)).as_text().count("@mosaic_gpu") == 3


@pytest.mark.parametrize(("rank", "dim"), GPU_SIZES)
def test_weights_that_fit_a_thread_block_get_the_kernels(rank, dim):
    assert select_fold(build_low_rank(rank), dim, COMPILED).uses_kernels


@pytest.mark.parametrize(
    ("composition", "dim"),
    [
        (build_low_rank(28), 32),
        (build_low_rank(0), 161),
        (build_tree_lstm(), 30),
        (
            build_low_rank(0)._replace(apply=lambda params, product, left, right: jnp.sin(product)),
            30,
        ),
        (build_low_rank(0)._replace(leaf=jnp.sin), 30),
    ],
)
def test_other_cells_and_larger_weights_get_the_generic_fold(composition, dim):
    assert not select_fold(composition, dim, COMPILED).uses_kernels
