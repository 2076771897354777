import pytest

from experiments.datasets.sst import load_treebank
from rntn_jax import InputError, format_trees

TREES = "(4 (2 a) (3 treat))\n(2 (1 dull) (4 fun))\n(0 (-1 a) (1 bore))\n"


def write_treebank(directory, train_trees, evaluation_trees=TREES):
    splits = {"train": train_trees, "dev": evaluation_trees, "test": evaluation_trees}
    for split, trees in splits.items():
        (directory / f"{split}.txt").write_text(trees)
    return str(directory)


def test_two_classes_drop_neutral_sentences_and_the_labels_of_neutral_phrases(tmp_path):
    treebank = load_treebank(write_treebank(tmp_path, TREES), classes=["negative", "positive"])
    assert treebank.labels.names == ("negative", "positive")
    for split in treebank[:3]:
        assert list(format_trees(split)) == ["(1 (-1 a) (1 treat))", "(0 (-1 a) (0 bore))"]


def test_keep_neutral_gives_neutral_training_nodes_uniform_targets(tmp_path):
    treebank = load_treebank(
        write_treebank(tmp_path, TREES), classes=["negative", "positive"], keep_neutral=True
    )
    assert list(map(len, treebank[:3])) == [3, 2, 2]
    positive_probabilities = treebank.train_targets.values[:, 1].tolist()
    assert positive_probabilities == [1, 0.5, 1, 0.5, 0, 1, 0, 0, 0]
    assert treebank.train_targets.has_target.tolist() == [True] * 7 + [False, True]


def test_classes_must_name_every_label_or_a_coarser_scale(tmp_path):
    treebank = load_treebank(write_treebank(tmp_path, TREES), classes=list("abcde"))
    assert treebank.labels.names[4] == "e"
    with pytest.raises(InputError, match="Name every class"):
        load_treebank(write_treebank(tmp_path, TREES), classes=["cat", "dog"])


def test_an_outlier_label_reports_its_line_and_a_frequent_one_adds_a_class(tmp_path):
    with pytest.raises(InputError, match=r"train.txt.*4.*'7'"):
        load_treebank(write_treebank(tmp_path, TREES + "(7 a)"))
    with pytest.raises(InputError, match=r"dev.txt.*4.*'7'"):
        load_treebank(write_treebank(tmp_path, TREES, TREES + "(7 a)"))
    assert len(load_treebank(write_treebank(tmp_path, TREES + "(7 a)\n" * 3)).labels) == 8


@pytest.mark.real_data
def test_the_two_class_task_has_its_published_size():
    assert list(map(len, load_treebank(classes=["negative", "positive"])[:3])) == [6920, 872, 1821]
