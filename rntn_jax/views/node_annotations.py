"""The per-node data that every view shows: the predicted class, its confidence, and flips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rntn_jax.results.predictions import Prediction, SentencePrediction
from rntn_jax.views.palette import ClassStyle, fade_colour

# Both thresholds apply to the total probability of a `ClassStyle.polarity_group`.
_MIN_CONFIDENCE = 0.6
_MIN_FLIP_DECREASE = 0.25


class NodeAnnotation(NamedTuple):
    """The prediction for a node or a text, prepared for display.

    Attributes:
        style: The style of the predicted class.
        probability: The probability of the predicted class.
        probabilities: The probability of each class, in display order.
        is_confident: Whether the predicted class's polarity group has a probability of 0.6 or more.
        flipped_children: The indices of the child nodes whose polarity this node reverses.
    """

    style: ClassStyle
    probability: float
    probabilities: list[float]
    is_confident: bool = True
    flipped_children: tuple[int, ...] = ()

    @property
    def fill(self) -> str:
        """The background colour, which is faded unless `is_confident`."""
        return self.style.fill if self.is_confident else fade_colour(self.style.fill)


def annotate_text(prediction: Prediction, styles: Sequence[ClassStyle]) -> NodeAnnotation | None:
    """Annotate a document-level prediction.

    Args:
        prediction: The prediction for a text.
        styles: The style of each class, in display order.

    Returns:
        The annotation, or None if `prediction` has no label.
    """
    if (label := prediction.label) is None:
        return None
    style_by_label = {prediction.classes[style.class_index]: style for style in styles}
    probabilities = [prediction.probabilities[name] for name in style_by_label]
    return NodeAnnotation(style_by_label[label], prediction.probabilities[label], probabilities)


def annotate_nodes(
    sentence: SentencePrediction, styles: Sequence[ClassStyle]
) -> list[NodeAnnotation]:
    """Annotate every node of a sentence.

    A node flips a child if their predicted classes are in different polarity groups, and the
    probability of the child's group is at least 0.25 lower at the node. The neutral class neither
    flips nor is flipped.

    Args:
        sentence: The prediction for a sentence.
        styles: The style of each class, in display order.

    Returns:
        An annotation for each node, in preorder.
    """
    display_order = np.array([style.class_index for style in styles])
    probabilities = sentence.node_probabilities[:, display_order]
    predicted = np.argsort(display_order)[sentence.node_probabilities.argmax(axis=1)]
    groups = np.array([style.polarity_group for style in styles])
    # [nodes, classes]: the total probability of each class's polarity group.
    group_totals = probabilities @ (groups[:, None] == groups[None])
    nodes, children = np.arange(len(predicted)), sentence.tree.children
    is_confident = group_totals[nodes, predicted] >= _MIN_CONFIDENCE

    child_classes = predicted[children]
    parent_groups, child_groups = groups[predicted, None], groups[child_classes]
    decrease = group_totals[children, child_classes] - group_totals[nodes[:, None], child_classes]
    is_opposed = (child_groups != parent_groups) & (child_groups * parent_groups != 0)
    flipped = np.where(is_opposed & (decrease >= _MIN_FLIP_DECREASE), children, -1).tolist()
    flipped_children = [tuple(child for child in pair if child >= 0) for pair in flipped]
    columns = predicted.tolist(), probabilities.tolist(), is_confident.tolist(), flipped_children
    return [
        NodeAnnotation(styles[index], row[index], row, confident, flips)
        for index, row, confident, flips in zip(*columns, strict=True)
    ]
