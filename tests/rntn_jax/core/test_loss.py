"""Compares the loss and its gradients with naive recursion in float64, for every target type."""

import sys
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxtyping import TypeCheckError
from support import build_forest, generate_random_trees

from rntn_jax import Config, Corpus, Targets, new_model, train
from rntn_jax.core.loss import cross_entropy, sum_losses
from rntn_jax.core.readout import Readout, pool_sentences
from rntn_jax.core.step import compute_minibatch_loss
from rntn_jax.labels.label_set import TWO_CLASSES
from rntn_jax.runtime.backends import CPU
from rntn_jax.training.minibatches import MinibatchPlan

TREES = generate_random_trees(0, [3, 1, 2, 4, 2, 3])
FOREST, N_SENTENCES = build_forest(TREES), np.array([3, 1, 2])
CONFIG = Config(rank=0, dim=3, batch_size=3, word_dropout=0)
TARGET_VECTORS = np.array(
    [
        [0, 0, 0, 1, 1],
        [0.1, 0.2, 0.3, 0.4, 0],
        [0, 1, 0, 0, 0],
        [0, 0, 0, 0, 0],
        [1, 0, 1, 0, 1],
    ]
)


def build_mixed_targets(n_items):
    return Targets(
        np.resize(TARGET_VECTORS, (n_items, 5)), np.linspace(0.25, 2.25, n_items, dtype=np.float32)
    )


def compute_reference_loss(model, corpus, params):
    def visit_node(tree):
        _, *children = tree
        if len(children) == 1:
            state, descendants = jnp.tanh(params.words[model.vocabulary.encode(children)[0]]), []
        else:
            (left, left_nodes), (right, right_nodes) = map(visit_node, children)
            weight, bias = params.composition["weight"], params.composition["bias"]
            state, descendants = (
                jnp.tanh(jnp.append(left, right) @ weight + bias),
                left_nodes + right_nodes,
            )
        return state, [
            jax.nn.softmax(params.class_weight @ state + params.class_bias),
            *descendants,
        ]

    def predict_text(sentences):
        has_neutral = model.readout.neutral is not None
        weights = [(1 - sentence[2]) ** 4 + 1e-6 if has_neutral else 1 for sentence in sentences]
        pairs = zip(weights, sentences, strict=True)
        logits = sum(weight * jnp.log(sentence) for weight, sentence in pairs)
        return jax.nn.softmax(logits / sum(weights) * len(weights) ** model.readout.evidence_power)

    def compute_item_loss(probabilities, target, weight):
        if target.sum() > 1.5:
            return -weight * jnp.log(probabilities @ target)
        return -weight * (target @ jnp.log(probabilities))

    tree_probabilities = [visit_node(tree)[1] for tree in TREES]
    node_probabilities = [node for tree in tree_probabilities for node in tree]
    texts = [tree_probabilities[:3], tree_probabilities[3:4], tree_probabilities[4:]]
    text_probabilities = [predict_text([tree[0] for tree in text]) for text in texts]
    node_loss = sum(map(compute_item_loss, node_probabilities, *corpus.node_targets))
    return node_loss + sum(map(compute_item_loss, text_probabilities, *corpus.text_targets))


@pytest.mark.parametrize("readout", [Readout(2, evidence_power=0.4), Readout()])
def test_sets_vectors_and_weights_on_nodes_and_texts_equal_the_reference(readout):
    model = replace(new_model(CONFIG, FOREST), readout=readout)
    corpus = Corpus(
        FOREST, N_SENTENCES, build_mixed_targets(3), build_mixed_targets(len(FOREST.sizes))
    )
    plan = MinibatchPlan(model, corpus, CONFIG, CPU._replace(level_width=2))
    ((stack,),) = plan.iter_epoch_chunks(0)
    minibatch = jax.tree.map(lambda array: array[0, 0], stack)
    word_ids = minibatch.distinct_words[minibatch.trees.word_ids]
    minibatch = minibatch._replace(trees=minibatch.trees._replace(word_ids=word_ids))
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda array: rng.normal(0, 0.7, array.shape[1:]), model.params)

    def compute_loss(params):
        return compute_minibatch_loss(
            model.build_network(CPU), cross_entropy, params, None, minibatch
        )

    with jax.enable_x64(True):
        actual = jax.jit(jax.value_and_grad(compute_loss))(params)
        expected = jax.value_and_grad(partial(compute_reference_loss, model, corpus))(params)
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-12), actual, expected)


def test_merged_outputs_are_trained_on_the_probabilities_that_they_predict():
    model = new_model(CONFIG, FOREST)
    model = replace(model, labels=TWO_CLASSES, readout=Readout(2, (0, 0, -1, 1, 1), 0.5))
    labels = np.arange(len(FOREST.sizes)) % 2
    corpus = Corpus(FOREST, N_SENTENCES, Targets(labels[:3]), Targets(labels))
    probabilities = np.vstack([model.verdicts(corpus), model.probabilities(FOREST)])
    expected = -np.log(
        probabilities[np.arange(len(probabilities)), np.append(labels[:3], labels)]
    ).sum()
    history = train(model, CONFIG.replace(epochs=1), corpus, corpus).history
    assert history.loss.item() == pytest.approx(expected / 3, rel=1e-5)


def test_a_custom_loss_depends_only_on_the_total_probability_of_a_class_set():
    def compute_brier_score(log_probabilities, target):
        return ((jnp.exp(log_probabilities) - target) ** 2).sum()

    def compute_set_loss(*probabilities):
        targets = Targets(np.array([[True, True, False]]))
        return sum_losses(
            compute_brier_score, jnp.log(jnp.array(probabilities))[:, None], targets
        ).item()

    assert compute_set_loss(0.1, 0.8, 0.1) == pytest.approx(0.1**2 + 0.1**2)
    assert compute_set_loss(0.5, 0.4, 0.1) == pytest.approx(0.1**2 + 0.1**2)


@pytest.mark.parametrize("values", [[0, -1], [[1, 0], [0, 0]]])
def test_an_item_with_no_target_has_zero_gradient_under_a_custom_loss(values):
    def compute_marginal_loss(log_probabilities, target):
        return -jnp.log(target @ jnp.exp(log_probabilities))

    gradient = jax.grad(sum_losses, 1)(
        compute_marginal_loss, jnp.full((2, 2), -0.7), Targets(np.array(values))
    )
    np.testing.assert_allclose(gradient, [[-1, 0], [0, 0]], atol=1e-6)


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="jaxtyping's import hook fails there")
def test_shape_annotations_are_checked_at_runtime():
    with pytest.raises(TypeCheckError):
        pool_sentences(np.zeros((4, 3)), np.ones(3, bool), np.array(3), Readout())
