"""The raw text that is timed, and the test sets that are scored beside it."""

import itertools
from typing import NamedTuple

import numpy as np

from experiments.datasets import general_domain
from experiments.datasets.detokenise import detokenise_sentence
from experiments.datasets.imdb import load_reviews
from experiments.datasets.sources import SAMPLE
from experiments.datasets.sst import Treebank
from rntn_jax.labels.label_set import FIVE_CLASSES
from rntn_jax.text import split_sentences

_N_SENTENCES, _N_REVIEWS = 85_000, 5_000


# Texts, and whether each is positive.
BinaryTestSet = tuple[list[str], np.ndarray]


class BenchmarkTexts(NamedTuple):
    sentences: list[str]  # all distinct, as repeats would favour a system with a cache
    reviews: list[str]
    test_sets: dict[str, BinaryTestSet]


def load_benchmark_texts(treebank: Treebank) -> BenchmarkTexts:
    """Return IMDB's texts and the test sets, or synthetic ones if `treebank` is synthetic."""
    reviews = load_reviews(SAMPLE if treebank.is_synthetic else None).test.texts
    reviews = [reviews[i] for i in np.random.default_rng(0).permutation(len(reviews)).tolist()]
    all_sentences = (
        review[spans[0][0] : spans[-1][1]]
        for review in reviews[: 2 * _N_REVIEWS]
        for _, spans in split_sentences(review)
    )
    sentences = list(itertools.islice(dict.fromkeys(all_sentences), _N_SENTENCES))
    sst_texts = list(map(detokenise_sentence, treebank.test.to_sentences()))
    sst_labels = treebank.test.labels[treebank.test.roots]
    test_sets = {"SST": _drop_neutral_texts(sst_texts, sst_labels, FIVE_CLASSES.neutral_index)}
    if not treebank.is_synthetic:
        test_sets["DynaSent round 1"] = _drop_neutral_texts(
            *general_domain.load_dynasent(1, "test"), general_domain.NEUTRAL
        )
    return BenchmarkTexts(sentences, reviews[:_N_REVIEWS], test_sets)


def _drop_neutral_texts(
    texts: list[str], labels: np.ndarray, neutral_label: int | None
) -> BinaryTestSet:
    is_polar = labels != neutral_label
    is_positive = np.greater(labels[is_polar], neutral_label or 0)
    return list(itertools.compress(texts, is_polar)), is_positive
