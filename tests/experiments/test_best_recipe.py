"""Tests of the pretrained word vectors, construction detection and the hyperparameter search."""

import json

import numpy as np
from scipy.sparse import csr_array
from support import run_module

from experiments.datasets.imdb import load_reviews
from experiments.datasets.sst import load_treebank
from experiments.treebank.negation import find_constructions
from experiments.treebank.pretrained import build_word_vectors, cooccurrence
from rntn_jax import parse_forest

TREEBANK = load_treebank("sample")


def test_factorise_counts_matches_a_dense_svd_of_the_ppmi():
    counts = np.random.default_rng(0).poisson(2, (12, 9)).astype(float)
    context_weights = counts.sum(axis=0) ** 0.75
    expected_counts = np.outer(counts.sum(axis=1), context_weights / context_weights.sum())
    ppmi = np.log(np.maximum(counts / expected_counts, 1))
    left_vectors, singular_values, _ = np.linalg.svd(ppmi)
    expected_vectors = left_vectors[:, :4] * singular_values[:4] ** 0.5
    expected_vectors /= np.linalg.norm(expected_vectors, axis=1, keepdims=True)
    vectors = cooccurrence.factorise_counts(csr_array(counts), 4)
    np.testing.assert_allclose(
        vectors @ vectors.T, expected_vectors @ expected_vectors.T, atol=1e-6
    )


def test_the_vectors_exclude_dev_and_test_words():
    held_out_trees = parse_forest("(2 zyzzyva)")
    vectors = build_word_vectors(TREEBANK._replace(dev=held_out_trees, test=held_out_trees))
    assert vectors.vocabulary.encode(TREEBANK.train.words).all()
    assert not vectors.vocabulary.encode(held_out_trees.words).any()


def test_find_constructions_matches_negation_and_contrast():
    forest = parse_forest("(2 (2 (2 Not) (2 bad)) (2 (2 ,) (2 (2 but) (2 long))))")
    constructions = {name: nodes.tolist() for name, nodes in find_constructions(forest).items()}
    assert constructions == {"negator": [0, 1], "X but Y": [0]}


def test_search_varies_only_the_settings_without_a_flag(tmp_path):
    arguments = ["--data=sample", "--dim=4", "--epochs=1", "--dropout=0", "--trials=1"]
    assert run_module("experiments.search", *arguments, f"--out={tmp_path}").returncode == 0
    best_trial = json.loads(next(tmp_path.glob("paper-*.json")).read_text())
    assert "learning_rate" in best_trial["settings"]
    assert "dropout" not in best_trial["settings"]
    assert 0 < best_trial["dev"] <= 1


def test_the_vectors_exclude_test_reviews(monkeypatch):
    dataset = load_reviews("sample")
    modified_dataset = dataset._replace(test=dataset.test._replace(texts=["zyzzyva film"] * 9))
    monkeypatch.setattr(
        "experiments.treebank.pretrained.load_reviews", lambda data: modified_dataset
    )
    assert "zyzzyva" not in build_word_vectors(TREEBANK).vocabulary.words
