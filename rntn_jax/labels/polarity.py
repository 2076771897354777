"""Reduction of a sentiment model's class probabilities to a polarity and a scalar score."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from rntn_jax.labels.label_set import THREE_CLASSES, LabelSet, Probabilities

POLARITIES = THREE_CLASSES.names
NEGATIVE, NEUTRAL, POSITIVE = range(3)


class PolarityScores(NamedTuple):
    """The polarity distribution and the sentiment score of each item.

    Attributes:
        probabilities: The probability of each of `POLARITIES`.
        scores: The expected class position, scaled to the range from -1 to 1.
    """

    probabilities: Float[np.ndarray, "items 3"]
    scores: Float[np.ndarray, " items"]

    @classmethod
    def from_probabilities(cls, probabilities: Probabilities, label_set: LabelSet) -> Self:
        """Reduce class `probabilities` over `label_set`, which must be an ordinal scale."""
        assert label_set.positions is not None and label_set.polarities is not None
        merge_matrix = np.equal.outer(label_set.polarities, (-1, 0, 1)).astype(probabilities.dtype)
        values = label_set.positions / (np.abs(label_set.positions).max() or 1)
        # Unlike a matrix product, a row-wise sum has rounding that is independent of other rows.
        return cls(probabilities @ merge_matrix, (probabilities * values).sum(axis=1).clip(-1, 1))


def compute_polarities_and_scores(
    probabilities: Probabilities, label_set: LabelSet
) -> list[tuple[str | None, float | None]]:
    """Compute each item's most probable polarity and its score.

    Args:
        probabilities: The class probabilities.
        label_set: The classes of the columns of `probabilities`.

    Returns:
        For each item, one of `POLARITIES` and a score from -1 to 1. Both are None if `label_set`
        is categorical.
    """
    if label_set.polarities is None:
        return [(None, None)] * len(probabilities)
    polarity_probabilities, scores = PolarityScores.from_probabilities(probabilities, label_set)
    names = [POLARITIES[index] for index in polarity_probabilities.argmax(axis=1).tolist()]
    return list(zip(names, scores.tolist(), strict=True))
