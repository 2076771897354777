import logging
from dataclasses import replace
from unittest.mock import Mock

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from experiments.datasets.synthetic_trees import generate_synthetic_trees
from rntn_jax import (
    Config,
    Corpus,
    InputError,
    Targets,
    TrainingSettings,
    new_model,
    parse_forest,
    save_model,
    train,
    treebank_scores,
)
from rntn_jax.errors import DivergedError
from rntn_jax.files.model_file import load_model
from rntn_jax.model.prediction import compute_text_probabilities
from rntn_jax.runtime.backends import CPU, GPU
from rntn_jax.training.history import History
from rntn_jax.trees.vocabulary import UNKNOWN

TRAIN, DEV = generate_synthetic_trees(200, 0), generate_synthetic_trees(50, 1)
CONFIG = Config(
    rank=2,
    dim=8,
    ensemble=5,
    epochs=6,
    batch_size=10,
    learning_rate=0.02,
    word_learning_rate=0.1,
    dropout=0.1,
    averaging=0.3,
)
CLASS_0_TREE, CLASS_4_TREE = parse_forest("(0 film)"), parse_forest("(4 film)")
FROZEN_CONFIG = Config(rank=0, dim=4, epochs=1, batch_size=10, learning_rate=0, word_dropout=0)


def run_training(config=CONFIG, **options):
    return train(new_model(config, TRAIN), config, TRAIN, DEV, **options)


def assert_same_members(params, expected, atol):
    def assert_leaf_close(array, expected_array):
        np.testing.assert_allclose(array, expected_array[: len(array)], rtol=0, atol=atol)

    jax.tree.map(assert_leaf_close, params, expected)


@pytest.fixture(scope="module")
def reference_result():
    """Train five members on four devices."""
    return run_training()


def test_members_learn_differ_and_keep_their_best_epoch(reference_result):
    members = reference_result.model.member_probabilities(DEV)
    scores = [treebank_scores(member, DEV) for member in members]
    best_accuracies = reference_result.history.accuracy[:, 0].sum(axis=-1).max(axis=0)
    np.testing.assert_allclose(
        [score["root5"] + score["all5"] for score in scores], best_accuracies
    )
    assert min(score["root5"] for score in scores) > 0.6
    assert np.abs(members[0] - members[1]).max() > 0.01
    np.testing.assert_allclose(
        reference_result.model.probabilities(DEV), members.mean(axis=0), atol=1e-6
    )


def test_training_updates_the_unknown_word_vector(reference_result):
    delta = reference_result.model.params.words - new_model(CONFIG, TRAIN).params.words
    assert np.abs(delta[:, UNKNOWN]).max(axis=1).min() > 0.05


@pytest.mark.parametrize(
    ("n_members", "options"),
    [(1, {}), (1, {"data_parallel": 4}), (3, {"data_parallel": 2}), (5, {"backend": GPU})],
    ids=["one device", "data-parallel", "both axes", "accelerator settings"],
)
def test_sharding_changes_only_rounding(reference_result, n_members, options):
    with jax.default_device("cpu" if "data_parallel" in options else None):  # for its four devices
        result = run_training(CONFIG.replace(ensemble=n_members), **options)
    assert_same_members(result.model.params, reference_result.model.params, atol=2e-3)


@pytest.mark.usefixtures("cpu_default_device")
@pytest.mark.parametrize(("fold", "warning_count"), [("pallas", 1), ("xla", 0)])
def test_interpreted_kernels_log_one_warning(caplog, monkeypatch, fold, warning_count):
    monkeypatch.setattr("rntn_jax.training.loop.Validator", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):  # raised before the slow training starts
        run_training(FROZEN_CONFIG, backend=CPU._replace(fold=fold))
    assert sum("interpreter" in message for message in caplog.messages) == warning_count


@pytest.mark.usefixtures("cpu_default_device")
def test_interpreted_kernels_reject_data_parallelism():
    with pytest.raises(InputError, match="interpreter"):
        run_training(FROZEN_CONFIG, backend=CPU._replace(fold="pallas"), data_parallel=2)


def test_nothing_is_compiled_after_the_first_epoch(caplog):
    compile_counts = []

    def record_compile_count(history):
        compile_counts.append(sum("Compiling" in message for message in caplog.messages))

    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        run_training(CONFIG.replace(ensemble=1), on_epoch=record_compile_count)
    assert compile_counts[0] > 0
    assert compile_counts == [compile_counts[0]] * CONFIG.epochs


def test_results_are_independent_of_the_default_device_and_prng(reference_result):
    with jax.default_device("cpu"), jax.default_prng_impl("rbg"):
        model = run_training(CONFIG.replace(ensemble=1)).model
        probabilities = model.probabilities(DEV)
    assert_same_members(model.params, reference_result.model.params, atol=2e-3)
    np.testing.assert_allclose(
        probabilities, reference_result.model.member_probabilities(DEV)[0], atol=2e-3
    )


def test_one_hot_vectors_give_the_same_model_as_classes(reference_result):
    config = CONFIG.replace(ensemble=1)
    one_hot = (Corpus.of(trees, Targets(np.eye(5)[trees.labels])) for trees in (TRAIN, DEV))
    result = train(new_model(config, TRAIN), config, *one_hot)
    assert_same_members(result.model.params, reference_result.model.params, atol=2e-3)
    np.testing.assert_allclose(result.history.loss, reference_result.history.loss[:, :1], rtol=1e-3)
    np.testing.assert_allclose(result.history.accuracy, reference_result.history.accuracy[:, :, :1])


def test_the_epoch_loss_is_summed_over_nodes_and_averaged_over_trees():
    config = FROZEN_CONFIG.replace(batch_size=20)
    model = new_model(config, TRAIN)
    gold_probabilities = model.probabilities(TRAIN)[np.arange(len(TRAIN.labels)), TRAIN.labels]
    loss = train(model, config, TRAIN, DEV).history.loss
    assert loss.item() == pytest.approx(-np.log(gold_probabilities).sum() / len(TRAIN), rel=1e-4)


def test_identically_initialised_members_diverge_because_their_batch_orders_differ():
    config = FROZEN_CONFIG.replace(ensemble=2, learning_rate=0.05)
    model = new_model(config, TRAIN)
    duplicated_model = replace(
        model, params=jax.tree.map(lambda array: array[[0, 0]], model.params)
    )
    first, second = train(duplicated_model, config, TRAIN, DEV).model.params.class_weight
    assert np.abs(first - second).max() > 0.01


@pytest.mark.parametrize("averaging", [0, 0.25, 0.9])
def test_the_final_weights_are_a_moving_average_over_epochs(averaging, monkeypatch):
    """Each epoch is one step, which adds 1 to every weight, and the last epoch is the best."""
    monkeypatch.setattr(History, "best_epochs", property(lambda self: np.array([self.n_epochs])))
    add_one = optax.stateless(lambda grads, _: jax.tree.map(jnp.ones_like, grads))
    config = FROZEN_CONFIG.replace(epochs=3, batch_size=len(DEV), averaging=averaging)
    model = train(new_model(config, DEV), config, DEV, DEV, optimizer=add_one).model
    expected = {0: 3, 0.25: 0.25 * (0.25 * 1 + 0.75 * 2) + 0.75 * 3, 0.9: 2}[averaging]
    np.testing.assert_allclose(model.params.class_bias, expected, rtol=1e-6)


def test_a_model_file_records_the_effective_training_settings(tmp_path):
    def train_and_load_config(settings, **options):
        save_model(tmp_path / "m", train(initial_model, settings, DEV, DEV, **options).model)
        return load_model(tmp_path / "m")[0].config

    initial_model = new_model(FROZEN_CONFIG, DEV, seed=7)
    named_config = train_and_load_config(TrainingSettings(epochs=2, l2=0.5), optimizer="adam")
    expected = {"dim": 4, "epochs": 2, "l2": 0.5, "optimizer": "adam", "loss": "cross_entropy"}
    assert named_config.items() >= expected.items() | {("starting_seed", 7), ("seed", 0)}
    assert (initial_model.params.words != new_model(FROZEN_CONFIG, DEV).params.words).all()
    custom_config = train_and_load_config(
        FROZEN_CONFIG, optimizer=optax.sgd(0.1), loss=optax.softmax_cross_entropy
    )
    assert (
        custom_config.items()
        >= {"optimizer": "custom", "learning_rate": None, "loss": "custom"}.items()
    )


def test_a_custom_loss_is_minimised():
    config = FROZEN_CONFIG.replace(learning_rate=0.1)
    result = run_training(config, loss=lambda log_probabilities, target: -log_probabilities[4])
    assert result.model.probabilities(DEV)[:, 4].mean() > 0.9


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (FROZEN_CONFIG.replace(dim=5), {}, "`dim` is 5 in the settings, but 4 in the model"),
        (FROZEN_CONFIG.replace(lowercase=True), {}, "`lowercase`"),
        ({"epochs": 1}, {}, "Expected a Config"),
        (FROZEN_CONFIG, {"optimizer": optax.adam}, "`optimizer`"),
        (FROZEN_CONFIG, {"optimizer": "lion"}, "`optimizer`"),
        (FROZEN_CONFIG, {"optimizer": optax.lbfgs()}, "`optimizer`"),
        (FROZEN_CONFIG, {"loss": "hinge"}, "`loss`"),
        (FROZEN_CONFIG, {"loss": jnp.multiply}, "to a scalar"),
        (FROZEN_CONFIG, {"data_parallel": 0}, "`data_parallel`"),
    ],
)
def test_conflicting_or_invalid_arguments_raise(config, options, message):
    with pytest.raises(InputError, match=message):
        train(new_model(FROZEN_CONFIG, DEV), config, DEV, DEV, **options)


def test_invalid_labels_raise():
    model = new_model(CONFIG, TRAIN, classes=["a", "b"])
    with pytest.raises(InputError, match="Label 4 is out of range for 2 classes"):
        train(model, CONFIG, TRAIN, DEV)
    with pytest.raises(InputError, match="at least one label"):
        train(model, CONFIG, TRAIN[:0], DEV)
    zero_weight_corpus = Corpus.of(CLASS_0_TREE, Targets(CLASS_0_TREE.labels, [0]))
    with pytest.raises(InputError, match="at least one label of positive weight"):
        train(model, CONFIG, CLASS_0_TREE, zero_weight_corpus)
    with pytest.raises(InputError, match="3 classes, but the model has 2"):
        train(model, CONFIG, Corpus.of(DEV, Targets(np.ones((len(DEV.sizes), 3)))), DEV)


def test_a_non_finite_loss_or_weight_raises():
    with pytest.raises(DivergedError, match=r"epoch 1\. Reduce `learning_rate` \(now 1e\+38\)"):
        run_training(Config(dim=2, learning_rate=1e38))
    with pytest.raises(DivergedError, match=r"weights.*`optimizer`"):  # the loss is still finite
        run_training(FROZEN_CONFIG.replace(batch_size=len(TRAIN)), optimizer=optax.sgd(np.nan))


def test_also_score_does_not_affect_the_selected_epoch():
    """Each epoch raises P(class 4), which is wrong for dev and correct for `also_score`."""
    initial_model = new_model(FROZEN_CONFIG, DEV)
    initial_model.params.class_weight[:], initial_model.params.class_bias[:] = 0, [1.5, 0, 0, 0, 0]

    def increment_class_4_bias(grads, _):
        return jax.tree.map(jnp.zeros_like, grads)._replace(class_bias=jnp.eye(5)[4])

    config, options = (
        FROZEN_CONFIG.replace(epochs=3, batch_size=len(DEV)),
        {"also_score": (CLASS_4_TREE,)},
    )
    result = train(
        initial_model,
        config,
        DEV,
        CLASS_0_TREE,
        optimizer=optax.stateless(increment_class_4_bias),
        **options,
    )
    assert result.history.accuracy[:, :, 0, 0].tolist() == [[1, 0], [0, 1], [0, 1]]
    assert result.model.params.class_bias.tolist() == [[1.5, 0, 0, 0, 1]]


def test_dev_text_accuracy_matches_the_predictions_of_the_model(reference_result):
    texts = Corpus(DEV, np.full(10, 5))
    text_classes = [
        compute_text_probabilities(member[DEV.roots], texts, reference_result.model.readout).argmax(
            axis=1
        )
        for member in reference_result.model.member_probabilities(DEV)
    ]
    dev = Corpus(DEV, texts.n_sentences, Targets(text_classes[0]))
    history = train(reference_result.model, TrainingSettings(1, learning_rate=0), DEV, dev).history
    expected = (np.array(text_classes) == text_classes[0]).mean(axis=1)
    np.testing.assert_allclose(history.accuracy[0, 0, :, 0], expected)
