import numpy as np
import pytest

from rntn_jax import InputError, LabelSet
from rntn_jax.labels.label_set import FIVE_CLASSES, THREE_CLASSES, TWO_CLASSES


@pytest.mark.parametrize(
    ("labels", "expected_names", "expected_indices"),
    [
        (["SPAM ", "ham", "Spam", "Spam"], ("ham", "Spam"), [1, 0, 1, 1]),
        (["10", "9", "2"], ("2", "9", "10"), [2, 1, 0]),
        (["1", "-1", "−2", "0", "+2"], ("-2", "-1", "0", "1", "2"), [3, 1, 0, 2, 4]),
        (["positive", "very_negative"], ("very_negative", "positive"), [1, 0]),
        (["good", "mixed", "bad"], ("bad", "mixed", "good"), [2, 1, 0]),
        (np.array([1.0, 0.0]), ("0", "1"), [1, 0]),
    ],
)
def test_classes_use_the_most_frequent_surface_form_and_natural_order(
    labels, expected_names, expected_indices
):
    label_set = LabelSet.from_labels(labels)
    assert label_set.names == expected_names
    assert label_set.encode(labels).tolist() == expected_indices


@pytest.mark.parametrize("missing_label", [None, np.nan, " "])
def test_missing_label_is_rejected(missing_label):
    with pytest.raises(InputError, match="Label 1 is missing"):
        LabelSet.from_labels([1, missing_label])


@pytest.mark.parametrize(
    ("names", "expected_polarities", "expected_neutral_index"),
    [
        (("negative", "Neutral", "positive"), [-1, 0, 1], 1),
        (("pos", "neg", "neu"), [1, -1, 0], 2),
        (("-2", "-1", "0", "1", "2"), [-1, -1, 0, 1, 1], 2),
        (("1 star", "3 stars", "★★★★★"), [-1, 0, 1], 1),
        (("0", "1"), [-1, 1], None),
        (("0", "1", "2"), [-1, 0, 1], None),
        (("3 stars", "4 stars", "5 stars"), [0, 1, 1], 0),
        (("anger", "joy", "neutral"), None, 2),
        (("anger", "joy", "neu"), None, 2),
        (("ham", "spam"), None, None),
    ],
)
def test_polarities_and_neutral_index_are_independent_of_surface_form(
    names, expected_polarities, expected_neutral_index
):
    label_set = LabelSet(names)
    polarities = None if label_set.polarities is None else label_set.polarities.tolist()
    assert polarities == expected_polarities
    assert label_set.neutral_index == expected_neutral_index


@pytest.mark.parametrize(
    ("target_set", "expected"),
    [
        (TWO_CLASSES, [3, 24]),
        (LabelSet(("pos", "neu", "neg")), [24, 4, 3]),
        (LabelSet(("5", "1", "2", "3", "4")), [16, 1, 2, 4, 8]),
        (LabelSet(("hate", "meh", "love"), is_ranked=True), [3, 4, 24]),
    ],
)
def test_five_classes_merge_into_other_scales(target_set, expected):
    merge_matrix = FIVE_CLASSES.compute_merge_matrix(target_set)
    assert (np.array([1, 2, 4, 8, 16]) @ merge_matrix).tolist() == expected


def test_ambiguous_merge_returns_none():
    assert TWO_CLASSES.compute_merge_matrix(THREE_CLASSES) is None
    assert THREE_CLASSES.compute_merge_matrix(FIVE_CLASSES) is None
    assert TWO_CLASSES.compute_merge_matrix(LabelSet(("ham", "spam"))) is None


def test_labels_of_another_scale_become_classes_or_sets():
    set_targets = FIVE_CLASSES.targets(np.array([2, 1, -1]), THREE_CLASSES)
    assert set_targets.values.tolist() == [[0, 0, 0, 1, 1], [0, 0, 1, 0, 0], [0, 0, 0, 0, 0]]
    class_targets = TWO_CLASSES.targets(np.array([0, 1, 2, 3, 4, -1]), FIVE_CLASSES)
    assert class_targets.values.tolist() == [0, 0, -1, 1, 1, -1]


@pytest.mark.parametrize("classes", ["abc", [0, 1], ["a", "a"]])
def test_classes_must_be_distinct_names(classes):
    with pytest.raises(InputError, match="name"):
        LabelSet.from_names(classes)


def test_encode_rejects_an_unknown_label():
    assert TWO_CLASSES.encode(["POS", "Negative"]).tolist() == [1, 0]
    with pytest.raises(InputError, match="Label 1: '0' is not one of"):
        TWO_CLASSES.encode(["pos", 0])


@pytest.mark.parametrize("labels", [{0: "a", 1: "b"}, "ab", [[0, 1], [1, 0]], np.eye(2)], ids=str)
def test_labels_must_be_a_one_dimensional_sequence(labels):
    with pytest.raises(InputError, match="Expected"):
        LabelSet.from_labels(labels)
