import pytest

from rntn_jax import InputError, LabelSet, parse_forest
from rntn_jax.errors import LabelError
from rntn_jax.labels.label_set import FIVE_CLASSES, THREE_CLASSES, TWO_CLASSES
from rntn_jax.labels.scale_inference import infer_label_set, infer_tree_label_set


@pytest.mark.parametrize(
    ("labels", "expected_names"),
    [
        ("0,1", "0,1"),
        ("0,4", "0,4"),
        ("0,2,4", "0,2,4"),
        ("0,2", "0,1,2"),
        ("-1,0", "-1,0,1"),
        ("0,3,4", "0,1,2,3,4"),
        ("1,5", "1,2,3,4,5"),
        ("4,5", "1,2,3,4,5"),
        ("-2,0,1", "-2,-1,0,1,2"),
        ("1 star,2 Stars,4 stars", "1 star,2 stars,3,4 stars,5"),
        ("Positive", "negative,positive"),
        ("neg,pos", "neg,pos"),
        ("True,False", "false,true"),
        ("neu,positive", "negative,neu,positive"),
        ("very negative,positive", ",".join(FIVE_CLASSES.names)),
    ],
)
def test_standard_scales_are_inferred(labels, expected_names):
    assert infer_label_set(labels.split(","), FIVE_CLASSES).names == tuple(
        expected_names.split(",")
    )


@pytest.mark.parametrize("labels", ["1", "0", "1,2", "1,2,4", "3,4", "1,4"])
def test_ambiguous_labels_require_the_scale_argument(labels):
    with pytest.raises(InputError, match="`scale`"):
        infer_label_set(labels.split(","), FIVE_CLASSES)
    assert len(infer_label_set(labels.split(","), FIVE_CLASSES, scale=range(5))) == 5


def test_custom_model_classes_are_matched_by_name_or_scale():
    for names, labels in [(("ham", "Spam"), ["SPAM"]), (("1", "2", "3", "4", "5"), ["1", "2"])]:
        assert infer_label_set(labels, LabelSet(names)).names == names
    assert infer_label_set([1, 0], TWO_CLASSES).names == ("0", "1")


@pytest.mark.parametrize(
    ("labels", "model_set", "expected_index"),
    [
        (["ham", "spam"], FIVE_CLASSES, 0),
        (["pos", "neg", "postive", "pos"], FIVE_CLASSES, 2),
        ([1, 5, 3, 99, 5], FIVE_CLASSES, 3),
        (["ham", "eggs"], LabelSet(("ham", "spam")), 1),
    ],
)
def test_mismatch_error_reports_the_index_of_the_invalid_label(labels, model_set, expected_index):
    with pytest.raises(
        LabelError, match=f"{labels[expected_index]}.* do not match"
    ) as exception_info:
        infer_label_set(labels, model_set)
    assert exception_info.value.index == expected_index


@pytest.mark.parametrize(
    ("trees", "model_set", "expected"),
    [
        ("(1 (-1 a) (0 b))", FIVE_CLASSES, TWO_CLASSES),
        ("(2 (1 a) (2 treat))\n(0 (1 a) (0 bore))", FIVE_CLASSES, THREE_CLASSES),
        ("(2 fine)\n(2 good)\n(0 bad)", FIVE_CLASSES, THREE_CLASSES),
        ("(1 (2 a) (1 (2 real) (0 bore)))", FIVE_CLASSES, FIVE_CLASSES),
        ("(3 (1 a) (3 treat))", FIVE_CLASSES, FIVE_CLASSES),
        ("(1 a)", LabelSet(tuple("abc")), LabelSet(tuple("abc"))),
        ("(4 a)", TWO_CLASSES, FIVE_CLASSES),
        ("(3 a)", TWO_CLASSES, LabelSet(tuple("0123"))),
    ],
)
def test_tree_labels_use_the_model_classes_if_compatible(trees, model_set, expected):
    assert infer_tree_label_set(parse_forest(trees), model_set) == expected


@pytest.mark.parametrize("outlier_label", [2, -1])
def test_outlier_label_that_would_change_the_scale_is_rejected(outlier_label):
    with pytest.raises(LabelError, match="is an outlier") as exception_info:
        infer_label_set([0, 1] * 40 + [outlier_label, 0], FIVE_CLASSES)
    assert exception_info.value.index == 80
    assert len(infer_label_set([0, 1] * 40 + [outlier_label] * 3, FIVE_CLASSES)) == 3
    assert len(infer_label_set([-1, 1] * 40 + [0], FIVE_CLASSES)) == 3
