import pytest

from rntn_jax.views.node_annotations import annotate_nodes
from rntn_jax.views.palette import build_class_styles


@pytest.mark.parametrize(
    ("parent_probabilities", "child_probabilities", "is_flip"),
    [
        ([0, 0.1, 0.1, 0.8, 0], [0, 0.9, 0.1, 0, 0], True),
        ([0.15, 0.25, 0.2, 0.35, 0.05], [0.6, 0.35, 0.05, 0, 0], True),  # at low confidence
        ([0, 0.1, 0.5, 0.4, 0], [0.4, 0.4, 0.2, 0, 0], False),  # neutral is predicted
        ([0, 0.05, 0.85, 0.1, 0], [0, 0.9, 0.1, 0, 0], False),  # becomes neutral
        ([0.9, 0.1, 0, 0, 0], [0, 0.9, 0.1, 0, 0], False),  # the same polarity
        ([0, 0.35, 0.25, 0.4, 0], [0, 0.4, 0.25, 0.35, 0], False),  # a small decrease
        ([0, 0.1, 0.1, 0.8, 0], [0, 0, 1, 0, 0], False),
    ],
)
def test_flip_requires_opposite_polarity_and_probability_decrease(
    build_prediction, parent_probabilities, child_probabilities, is_flip
):
    (sentence,) = build_prediction("(2 (2 not) (2 bad))").sentences
    sentence.node_probabilities[[0, 2]] = parent_probabilities, child_probabilities
    annotations = annotate_nodes(sentence, build_class_styles(sentence.labels))
    expected = [(2,) if is_flip else (), (), ()]
    assert [annotation.flipped_children for annotation in annotations] == expected


def test_probabilities_are_in_ordinal_scale_order(build_prediction):
    (sentence,) = build_prediction("(0 (0 not) (1 bad))", ("pos", "neg")).sentences
    root = annotate_nodes(sentence, build_class_styles(sentence.labels))[0]
    assert root.style.name == "pos"
    assert root.probabilities == [0.1, 0.9]
    assert root.flipped_children == (2,)
