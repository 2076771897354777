"""Detection of negation and contrast, the constructions that depend most on word order."""

import numpy as np
from jaxtyping import Int

from rntn_jax.trees.forest import Forest

_NEGATORS = {"not", "n't", "no", "never", "neither", "nor", "none", "nothing", "nobody", "without"}


def find_constructions(forest: Forest) -> dict[str, Int[np.ndarray, "nodes"]]:
    """Find the phrases that contain negation or contrast.

    Args:
        forest: The trees to search. Leaves never match.

    Returns:
        The node indices of each construction: "negator" for phrases that contain a negator, and
        "X but Y" for those that contain "but" with an alphanumeric word before and after it.
    """
    words = [word.lower() for word in forest.words]
    negation_nodes, contrast_nodes = [], []
    for node in np.flatnonzero(~forest.is_word):
        phrase = words[forest.starts[node] : forest.starts[node] + forest.sizes[node]]
        if _NEGATORS.intersection(phrase):
            negation_nodes.append(node)
        if "but" in [word for word in phrase if any(map(str.isalnum, word))][1:-1]:
            contrast_nodes.append(node)
    return {
        "negator": np.array(negation_nodes, np.int64),
        "X but Y": np.array(contrast_nodes, np.int64),
    }
