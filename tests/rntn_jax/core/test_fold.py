"""Compares the fold with naive recursion over each composition's equation, in float64."""

import pickle
from functools import partial

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from jax.nn import sigmoid
from support import build_forest, generate_random_trees

from rntn_jax import Composition, InputError, fold
from rntn_jax.core import compositions
from rntn_jax.core.fold import BatchLimits, FoldOptions
from rntn_jax.core.loss import cross_entropy, sum_losses
from rntn_jax.core.network import Network, classify_states, encode_trees, init_params, select_fold
from rntn_jax.model.batching import WordIds, build_batches
from rntn_jax.runtime.backends import CPU, GPU, TPU, get_level_options
from rntn_jax.trees.schedule import pack
from rntn_jax.trees.targets import Targets

DIM, RANK = 3, 2
TREES = generate_random_trees(0, [7, 1, 2, 5])


@pytest.fixture(autouse=True)
def enable_float64():
    with jax.enable_x64(True):
        yield


def get_factors(params):
    """Return U, with the axes [output, input, rank]."""
    return params["weight"][:, DIM:].reshape(2 * DIM, -1, DIM).transpose(2, 0, 1)


def apply_tensor_cell(tensor, weight, bias, left, right):
    inputs = jnp.concatenate([left, right])
    return jnp.tanh(jnp.einsum("i,tij,j->t", inputs, tensor, inputs) + inputs @ weight + bias)


def apply_low_rank_cell(params, left, right):
    tensor = jnp.einsum("tir,tjr->tij", get_factors(params), get_factors(params))
    return apply_tensor_cell(tensor, params["weight"][:, :DIM], params["bias"], left, right)


def apply_full_cell(params, left, right):
    tensor = compositions.FULL_TENSOR_SCALE * params["tensor"].transpose(2, 0, 1)
    return apply_tensor_cell(tensor, params["weight"], params["bias"], left, right)


def apply_cp_cell(params, left, right):
    weight, factor_a, factor_b = jnp.split(params["weight"], [DIM, DIM + RANK], axis=1)
    tensor = jnp.einsum("rt,ir,jr->tij", params["mixer"], factor_a, factor_b)
    return apply_tensor_cell(tensor, weight, params["bias"], left, right)


def apply_gated_cell(params, left, right):
    weight, bias = params["weight"], params["bias"]
    gates = sigmoid(jnp.concatenate([left, right]) @ weight[:, : 3 * DIM] + bias[: 3 * DIM])
    cp_params = params | {"weight": weight[:, 3 * DIM :], "bias": bias[3 * DIM :]}
    update = apply_cp_cell(cp_params, left, right)
    return (gates.reshape(3, DIM) * jnp.stack([left, right, update])).sum(0)


def apply_lstm_cell(params, left, right):
    gates = jnp.concatenate([left[:DIM], right[:DIM]]) @ params["weight"] + params["bias"]
    left_gate, right_gate, input_gate, output_gate = sigmoid(gates[: 4 * DIM].reshape(4, DIM))
    update = jnp.tanh(gates[4 * DIM :])
    memory = left_gate * left[DIM:] + right_gate * right[DIM:] + input_gate * update
    return jnp.concatenate([output_gate * jnp.tanh(memory), memory])


def apply_tensor_lstm_cell(params, left, right):
    inputs = jnp.concatenate([left[:DIM], right[:DIM]])
    weight, factor_a, factor_b = jnp.split(params["weight"], [5 * DIM, 5 * DIM + RANK], axis=1)
    tensor_term = jnp.einsum("rt,ir,jr,i,j->t", params["mixer"], factor_a, factor_b, inputs, inputs)
    bias = params["bias"] + jnp.pad(tensor_term, (4 * DIM, 0))
    return apply_lstm_cell({"weight": weight, "bias": bias}, left, right)


def apply_lstm_leaf(vector):
    return jnp.concatenate([jnp.tanh(vector), vector])


CASES = {
    "rnn": (compositions.build_low_rank(0), apply_low_rank_cell, jnp.tanh),
    "low_rank": (compositions.build_low_rank(RANK), apply_low_rank_cell, jnp.tanh),
    "full": (compositions.build_full_tensor(), apply_full_cell, jnp.tanh),
    "cp": (compositions.build_cp_tensor(RANK), apply_cp_cell, jnp.tanh),
    "gated": (compositions.build_gated(RANK), apply_gated_cell, jnp.tanh),
    "lstm": (compositions.build_tree_lstm(), apply_lstm_cell, apply_lstm_leaf),
    "tensor_lstm": (compositions.build_tensor_lstm(RANK), apply_tensor_lstm_cell, apply_lstm_leaf),
}


def draw_random_params(composition, dim=DIM):
    init = partial(init_params, composition=composition, dim=dim, n_words=12, n_outputs=5)
    rng = np.random.default_rng(1)
    shapes = jax.eval_shape(init, jax.random.key(0))
    return jax.tree.map(lambda array: jnp.array(rng.normal(0, 0.5, array.shape)), shapes)


def compute_recursive_loss(cell, leaf, trees, params):
    """Return the summed cross-entropy, and every node's log-probabilities in preorder."""

    def visit_node(tree):
        label, *children = tree
        if len(children) == 1:
            state, descendants = leaf(params.words[int(children[0][1:])]), []
        else:
            (left, left_nodes), (right, right_nodes) = map(visit_node, children)
            state, descendants = cell(params.composition, left, right), left_nodes + right_nodes
        outputs = jax.nn.log_softmax(params.class_weight @ state[:DIM] + params.class_bias)
        return state, [(label, outputs), *descendants]

    nodes = [node for tree in trees for node in visit_node(tree)[1]]
    loss = -sum(outputs[label] for label, outputs in nodes if label >= 0)
    return loss, jnp.stack([outputs for _, outputs in nodes])


def compute_fold_loss(network, trees, layout, params):
    forest = build_forest(trees)
    ids = np.array([int(word[1:]) for word in forest.words])
    limits = BatchLimits(capacity=len(ids), width=32, max_levels=len(ids))._replace(**layout)
    selected_fold = select_fold(network.composition, params.words.shape[1], network.fold_options)
    batches = build_batches(
        selected_fold, forest, WordIds(ids, ids), np.zeros(len(forest), int), limits
    )
    batch = jax.tree.map(lambda array: array[0], batches)
    outputs = classify_states(params, encode_trees(network, params, None, batch))
    targets = Targets(forest.labels).take(batch.nodes)
    loss = sum_losses(cross_entropy, outputs, targets)
    return loss, outputs.T[np.argsort(batch.nodes)[-len(forest.sizes) :]]


def compute_value_and_grad(loss_fn, params):
    return jax.value_and_grad(loss_fn, has_aux=True)(params)


def build_schedule(trees):
    return jax.tree.map(lambda array: array[0], pack(build_forest(trees)).schedule)


def assert_close(actual, expected):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-12), actual, expected)


@pytest.mark.parametrize("backend", [CPU._replace(level_width=2), GPU], ids=["cpu", "accelerator"])
@pytest.mark.parametrize("name", CASES)
def test_outputs_and_gradients_equal_naive_recursion(name, backend):
    composition, cell, leaf = CASES[name]
    params = draw_random_params(composition)
    layout = {"width": backend.level_width, "max_levels": 9}
    network = Network(composition, get_level_options(backend.static_loop))
    fold_loss_fn = partial(compute_fold_loss, network, TREES, layout)
    assert_close(
        jax.jit(partial(compute_value_and_grad, fold_loss_fn))(params),
        compute_value_and_grad(partial(compute_recursive_loss, cell, leaf, TREES), params),
    )


def test_states_padded_to_the_simd_width_give_the_same_values_and_gradients():
    composition = compositions.build_low_rank(RANK)
    params = draw_random_params(composition, dim=15)
    padded_fn, unpadded_fn = (
        jax.jit(
            partial(
                compute_value_and_grad,
                partial(compute_fold_loss, network, TREES, {"width": 2}),
            )
        )
        for network in (Network(composition, FoldOptions(vector_width=16)), Network(composition))
    )
    assert "<32x48xf64>" in padded_fn.lower(params).as_text()
    assert "<32x48xf64>" not in unpadded_fn.lower(params).as_text()
    assert_close(padded_fn(params), unpadded_fn(params))


def test_results_are_independent_of_padding_level_width_and_other_trees():
    network, trees = (
        Network(compositions.build_gated(RANK)),
        generate_random_trees(1, [30, 12, 1, 25]),
    )
    params = draw_random_params(network.composition)

    def compute_results(trees, **layout):
        return jax.jit(
            partial(compute_value_and_grad, partial(compute_fold_loss, network, trees, layout))
        )(params)

    expected = compute_results(trees, width=1)
    assert_close(compute_results(trees, width=7, capacity=100, max_levels=50), expected)
    (_, single_tree_outputs), _ = compute_results(trees[:1], width=64)
    assert_close(single_tree_outputs, expected[0][1][: len(single_tree_outputs)])


def test_low_rank_is_the_full_tensor_of_its_factors_and_satisfies_equation_3():
    low_rank, full_rank = compositions.build_low_rank(RANK), compositions.build_full_tensor()
    params, scale = draw_random_params(low_rank), compositions.FULL_TENSOR_SCALE
    factors = get_factors(params.composition)
    tensor = np.einsum("tir,tjr->ijt", factors, factors)
    tensor_params = {"weight": params.composition["weight"][:, :DIM], "tensor": tensor / scale}
    full_params = params._replace(composition=params.composition | jax.device_put(tensor_params))

    def compute_results(composition, params):
        loss_fn = partial(compute_fold_loss, Network(composition), TREES, {})
        return jax.jit(partial(compute_value_and_grad, loss_fn))(params)

    low_outputs, d_low = compute_results(low_rank, params)
    full_outputs, d_full = compute_results(full_rank, full_params)
    assert_close(low_outputs, full_outputs)
    d_tensor = d_full.composition["tensor"].transpose(2, 0, 1) / scale
    assert_close(get_factors(d_low.composition), (d_tensor + d_tensor.mT) @ factors)


def test_a_forest_of_single_word_trees_has_no_levels():
    composition = compositions.build_low_rank(RANK)
    schedule = build_schedule(generate_random_trees(0, [1, 1]))
    words = jnp.arange(2.0 * DIM).reshape(2, DIM)
    states = fold(composition, draw_random_params(composition).composition, words, schedule)
    assert_close(states[:2], np.tanh(words))


@pytest.mark.parametrize(
    ("backend", "configured", "expected"),
    [(GPU, None, "HIGHEST"), (TPU, None, "HIGH"), (GPU, "high", "HIGH")],
)
def test_the_public_fold_sets_the_matmul_precision_of_both_passes(
    monkeypatch, backend, configured, expected
):
    monkeypatch.setattr("rntn_jax.runtime.fold.get_default_backend", lambda: backend)
    composition = compositions.build_cp_tensor(RANK)
    schedule = build_schedule(TREES)
    grad_fn = jax.grad(
        lambda params: fold(composition, params, jnp.ones((15, DIM)), schedule).sum()
    )
    with jax.default_matmul_precision(configured):
        stablehlo = jax.jit(grad_fn).lower(draw_random_params(composition).composition).as_text()
    matmul_lines = [line for line in stablehlo.splitlines() if "dot_general" in line]
    assert matmul_lines
    assert all(f"precision = [{expected}, {expected}]" in line for line in matmul_lines)


def test_a_composition_of_plain_functions_can_be_pickled():
    assert pickle.loads(pickle.dumps(Composition(min, max))) == Composition(min, max)


def compute_actual_and_expected_grads(
    initial_weights, build_composition_and_params, cell, transform
):
    """Return the gradients of the summed root states, from the fold and from recursion."""
    forest = build_forest(TREES)
    schedule, nodes = jax.tree.map(lambda batches: batches[0], pack(forest, width=2))
    vectors = jax.random.normal(jax.random.key(0), (len(forest.words), DIM))

    def sum_fold_roots(weights):
        states = fold(*build_composition_and_params(weights), vectors, schedule)
        return states[np.isin(nodes, forest.roots)].sum()

    def sum_recursive_roots(weights):
        words = iter(jnp.tanh(vectors))

        def compute_state(tree):
            return next(words) if len(tree) == 2 else cell(weights, *map(compute_state, tree[1:]))

        return sum(compute_state(tree).sum() for tree in TREES)

    actual = equinox.filter_grad(transform(sum_fold_roots))(initial_weights)
    expected = equinox.filter_grad(sum_recursive_roots)(initial_weights)
    return ravel_pytree(actual)[0], ravel_pytree(expected)[0]


@pytest.mark.parametrize("transform", [lambda fn: fn, equinox.filter_jit], ids=["eager", "jit"])
def test_the_fold_differentiates_the_closure_variables_of_a_cell(transform):
    def apply_cell(weights, left, right):
        matrix, permutation, key = weights
        return jnp.tanh(left[permutation] @ matrix * right) * jax.random.uniform(key, (DIM,))

    def build_closure(weights):
        return Composition(
            None, lambda _, inputs, left, right: apply_cell(weights, left, right)
        ), None

    initial_weights = (
        jax.random.normal(jax.random.key(1), (DIM, DIM)),
        jnp.array([2, 0, 1]),
        jax.random.key(2),
    )
    actual, expected = compute_actual_and_expected_grads(
        initial_weights, build_closure, apply_cell, transform
    )
    assert np.abs(expected).min() > 1e-4
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_a_module_can_be_the_params_and_receives_the_concatenated_children():
    mlp = equinox.nn.MLP(2 * DIM, DIM, 4, 1, jnp.tanh, key=jax.random.key(1))
    composition = Composition(None, lambda module, inputs, left, right: module(inputs))
    actual, expected = compute_actual_and_expected_grads(
        mlp,
        lambda module: (composition, module),
        lambda module, left, right: module(jnp.concatenate([left, right])),
        equinox.filter_jit,
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_a_cell_with_the_wrong_output_shape_raises():
    schedule = build_schedule(TREES)
    composition = Composition(None, lambda _, inputs, left, right: inputs)
    with pytest.raises(InputError, match=r"shape \(6,\)"):
        fold(composition, None, jnp.ones((15, DIM)), schedule)
