from functools import partial

import jax
import numpy as np
import optax
import pytest
from support import build_forest, generate_random_trees

from rntn_jax import Config, Corpus, new_model
from rntn_jax.core.loss import cross_entropy
from rntn_jax.core.network import Dropout, Network, encode_trees
from rntn_jax.core.step import compute_minibatch_loss, init_state, train_step, train_steps
from rntn_jax.model.batching import iter_prediction_batches
from rntn_jax.model.prediction import predict_batch
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.runtime.backends import CPU, GPU, TPU, map_members
from rntn_jax.training.minibatches import MinibatchPlan
from rntn_jax.training.optimizers import INITIAL_ACCUMULATOR
from rntn_jax.training.training_spec import TrainingSpec

FOREST = build_forest(generate_random_trees(0, [3] * 12))
CONFIG = Config(rank=2, dim=4, batch_size=2, l2=0.0, learning_rate=0.1)
NARROW_BACKEND = CPU._replace(level_width=4)
KEY_DATA = np.zeros(2, np.uint32)


@pytest.fixture(autouse=True)
def use_highest_precision():
    with jax.default_matmul_precision("highest"):
        yield


def take_first_slice(tree):
    return jax.tree.map(lambda array: array[0], tree)


def build_first_stack(model, config, backend=NARROW_BACKEND):
    ((stack,),) = MinibatchPlan(model, Corpus.of(FOREST), config, backend).iter_epoch_chunks(0)
    return jax.tree.map(lambda array: array[:, 0], stack)


def build_prediction_batch(model, backend):
    fold, word_ids = model.select_fold(backend), model.encode_words(FOREST)
    return next(iter_prediction_batches(fold, FOREST, word_ids, backend))


def train_sparse_and_dense(config, dense_optimizer, n_steps=None, optimizer=None):
    """Return the initial parameters, and those after the sparse and after the dense updates."""
    model = new_model(config, FOREST)
    network, params = Network(model.composition), take_first_slice(model.params)
    learner = TrainingSpec.from_config(model, config, optimizer, cross_entropy).build_learner()
    stack = jax.tree.map(lambda array: array[:n_steps], build_first_stack(model, config))
    state = init_state(learner, params, KEY_DATA)
    state, _ = jax.lax.scan(partial(train_step, network, learner, None), state, stack)

    def run_dense_step(carry, minibatch):
        params, dense_state = carry
        word_ids = minibatch.distinct_words[minibatch.trees.word_ids]
        minibatch = minibatch._replace(trees=minibatch.trees._replace(word_ids=word_ids))
        loss_fn = partial(
            compute_minibatch_loss, network, cross_entropy, table=None, minibatch=minibatch
        )
        grads = jax.grad(lambda params: loss_fn(params) / 2)(params)
        updates, dense_state = dense_optimizer.update(grads, dense_state, params)
        return (optax.apply_updates(params, updates), dense_state), None

    (expected, _), _ = jax.lax.scan(run_dense_step, (params, dense_optimizer.init(params)), stack)
    return params, state.params, expected


def assert_close(actual, expected):
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-5), actual, expected)


def test_the_row_sparse_update_equals_dense_adagrad():
    initial, actual, expected = train_sparse_and_dense(
        CONFIG, optax.adagrad(0.1, INITIAL_ACCUMULATOR)
    )
    assert np.abs(expected.words - initial.words).max() > 0.1
    assert_close(actual, expected)


def test_a_custom_optimiser_receives_all_gradients_in_one_update():
    clipped_sgd = optax.chain(
        optax.clip_by_global_norm(0.1), optax.sgd(optax.linear_schedule(1, 0, 6))
    )
    _, actual, expected = train_sparse_and_dense(CONFIG, clipped_sgd, optimizer=clipped_sgd)
    assert_close(actual, expected)


def test_adam_uses_both_learning_rates():
    config = CONFIG.replace(optimizer="adam", word_learning_rate=0.3)
    initial, actual, expected = train_sparse_and_dense(config, optax.adam(0.1), n_steps=1)
    assert_close(
        actual, expected._replace(words=initial.words + 3 * (expected.words - initial.words))
    )


def test_l2_decays_the_weights_and_only_the_words_that_occur():
    sgd = optax.sgd(0.1)
    initial, actual, undecayed = train_sparse_and_dense(
        CONFIG.replace(l2=2.0), sgd, n_steps=1, optimizer=sgd
    )
    expected = jax.tree.map(lambda after, before: after - 0.2 * before, undecayed, initial)
    assert_close(actual._replace(words=None), expected._replace(words=None))
    is_in_batch = (undecayed.words != initial.words).any(axis=1)
    assert 0 < is_in_batch.sum() < len(is_in_batch)
    assert_close(
        actual.words[1:], np.where(is_in_batch[:, None], expected.words, initial.words)[1:]
    )


@pytest.mark.parametrize("is_pretrained", [False, True])
def test_dropout_zeroes_a_fraction_of_each_vector_and_preserves_the_mean(is_pretrained):
    words = sorted(set(FOREST.words))
    vectors = WordVectors.quantise(words, np.ones((len(words), 64))) if is_pretrained else None
    model = new_model(Config(rank=0, dim=64), FOREST, vectors=vectors)
    params = take_first_slice(model.params)._replace(
        projection=np.eye(64) if is_pretrained else None
    )
    params = jax.device_put(params)
    batch = build_prediction_batch(model, CPU)
    encode_batch = partial(
        encode_trees, Network(model.composition), params, model.vector_table, batch
    )
    original = np.arctanh(encode_batch()[: len(FOREST.words)])
    dropped = np.arctanh(encode_batch(Dropout(jax.random.key(0), 0.25))[: len(FOREST.words)])
    assert np.mean(dropped == 0) == pytest.approx(0.25, abs=0.03)
    assert len(np.unique(dropped == 0, axis=0)) == len(dropped)
    assert_close(dropped[dropped != 0], original[dropped != 0] / 0.75)


def test_each_step_draws_new_dropout():
    config = CONFIG.replace(dropout=0.5, learning_rate=0)
    model = new_model(config, FOREST)
    learner = TrainingSpec.from_config(model, config, None, cross_entropy).build_learner()
    run_step = jax.jit(partial(train_step, Network(model.composition), learner, None))
    minibatch = take_first_slice(build_first_stack(model, config))
    state, loss = run_step(init_state(learner, take_first_slice(model.params), KEY_DATA), minibatch)
    assert run_step(state, minibatch)[1] != loss


@pytest.mark.parametrize(("platform", "backend"), [("cuda", GPU), ("tpu", TPU)])
def test_training_and_prediction_lower_for_accelerators(platform, backend):
    config = Config(composition="gated", dim=8, ensemble=2, dropout=0.2, batch_size=4)
    vectors = WordVectors.quantise(["w1", "w2"], np.eye(2, 6))
    model = new_model(config, FOREST, vectors=vectors)
    network = model.build_network(backend)
    learner = TrainingSpec.from_config(model, config, None, cross_entropy).build_learner()

    def train_members(params, table, stack):
        def train_member(member):
            state = init_state(learner, member, KEY_DATA)
            return train_steps(network, learner, state, table, stack)[1]

        return map_members(backend, train_member, params)

    batch = build_prediction_batch(model, backend)
    for fn, inputs in [
        (train_members, build_first_stack(model, config, backend)),
        (partial(predict_batch, network, backend), batch),
    ]:
        leaves, structure = jax.tree.flatten((model.params, model.vector_table, inputs))
        flat_fn = jax.jit(
            lambda *leaves, fn=fn, structure=structure: fn(*structure.unflatten(leaves))
        )
        exported = jax.export.export(flat_fn, platforms=[platform])(*leaves)
        assert exported.platforms == (platform,)
        assert "stablehlo.dot_general" in exported.mlir_module()
