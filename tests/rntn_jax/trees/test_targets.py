import numpy as np
import pytest

from rntn_jax import Corpus, InputError, Targets, parse_forest

FOREST = parse_forest("(2 (0 a) (-1 b))\n(1 c)")


def test_corpora_with_different_kinds_of_target_can_be_concatenated_and_indexed():
    node_corpus = Corpus.of(FOREST)
    text_corpus = Corpus(
        FOREST, np.array([2]), Targets([[0, 1, 1]], [3]), Targets.create_unlabelled(4)
    )
    soft_label_corpus = Corpus.of(
        FOREST[1], Targets(np.array([[0.5, 0.25, 0.25]], np.float16), [0.5])
    )
    subset = Corpus.concatenate([node_corpus, text_corpus, soft_label_corpus])[np.array([3, 2, 0])]
    assert subset.forest.words == ["c", "a", "b", "c", "a", "b"]
    assert subset.effective_node_targets.values.tolist() == [
        [0.5, 0.25, 0.25],
        *[[0, 0, 0]] * 4,
        *[[0, 0, 1], [1, 0, 0], [0, 0, 0]],
    ]
    assert subset.effective_node_targets.weights.tolist() == [0.5] + [1] * 7
    assert subset.text_targets.values.tolist() == [[0, 0, 0], [0, 1, 1], [0, 0, 0]]
    assert subset.text_targets.weights.tolist() == [1, 3, 1]


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (Targets([0, 1]), "4 nodes but 2 targets"),
        (Targets([0.0, 1, 1, 1]), "integer"),
        (Targets([[0.5, 0.4]] * 4), "Target 0 .* sum to 1"),
        (Targets([[0, 1]] * 3 + [[2, -1]]), "Target 3"),
        (Targets([[np.nan, 1]] * 4), "Target 0"),
        (Targets([0] * 4, [1, 1, 1, -1]), "weight of 0 or more"),
        (Targets([0] * 4, [1]), "each of the 4 nodes"),
    ],
)
def test_invalid_targets_are_rejected(targets, message):
    with pytest.raises(InputError, match=message):
        Corpus.of(FOREST, targets)


def test_sentence_counts_must_sum_to_the_tree_count():
    with pytest.raises(InputError, match="3 sentences in total, but there are 2 trees"):
        Corpus(FOREST, np.array([1, 2]))


@pytest.mark.parametrize("indices", [slice(1, None), [-1], -1, np.array([False, True])], ids=str)
def test_a_corpus_supports_numpy_indexing(indices):
    subset = Corpus(FOREST, [1, 1], [3, 4])[indices]
    assert (subset.forest.words, subset.effective_text_targets.values.tolist()) == (["c"], [4])


def test_a_single_tree_text_without_a_target_uses_its_root_label():
    corpus = Corpus.concatenate([FOREST, Corpus(FOREST, [1, 1], [-1, 4]), Corpus(FOREST, [2])])
    assert corpus.effective_text_targets.values.tolist() == [2, 1, 2, 4, -1]
