"""Selection of the phrase that expresses the opinion about each node of a tree."""

import numpy as np
from jaxtyping import Bool, Float, Int

from rntn_jax.labels.polarity import NEGATIVE, NEUTRAL, POSITIVE
from rntn_jax.trees.forest import Forest

_OPINION_THRESHOLD = 0.55  # on the probability of not being neutral
_MAX_MODIFIER_WORDS = 2


def find_opinion_phrases(
    forest: Forest, polarity_probabilities: Float[np.ndarray, "nodes 3"]
) -> Int[np.ndarray, " nodes"]:
    """Find the smallest phrase that contains each node and expresses an opinion.

    The phrase must add more than one neutral word to its child: "the quality" does not qualify,
    however positive its prediction. If short modifiers reverse its polarity, as in "not a good
    screen", the phrase is extended to include them.

    Args:
        forest: The trees.
        polarity_probabilities: Each node's probability of being negative, neutral and positive.

    Returns:
        For each node, the node index of its opinion phrase, or of its root if there is none.
    """
    negative, neutral, positive = polarity_probabilities.T[[NEGATIVE, NEUTRAL, POSITIVE]]
    parents, is_opinion = forest.parents, 1 - neutral > _OPINION_THRESHOLD
    left_children, right_children = forest.children[~forest.is_word].T
    is_informative = (forest.sizes > 1) | (neutral < 0.5)
    has_informative_sibling = np.zeros(len(parents), bool)
    has_informative_sibling[left_children] = is_informative[right_children]
    has_informative_sibling[right_children] = is_informative[left_children]
    children = _find_nearest_ancestors(parents, has_informative_sibling & is_opinion[parents])
    phrases = np.where(parents[children] < 0, children, parents[children])
    has_long_sibling = forest.sizes[parents] - forest.sizes > _MAX_MODIFIER_WORDS
    extensions = _find_nearest_ancestors(parents, has_long_sibling)[phrases]
    is_positive = positive > negative
    is_reversed = is_opinion[extensions] & (is_positive[extensions] != is_positive[phrases])
    return np.where(is_reversed, extensions, phrases)


def _find_nearest_ancestors(
    parents: Int[np.ndarray, " nodes"], is_match: Bool[np.ndarray, " nodes"]
) -> Int[np.ndarray, " nodes"]:
    """Return each node's nearest ancestor-or-self for which `is_match` holds, or else its root."""
    is_match = is_match | (parents < 0)
    ancestors = np.where(is_match, np.arange(len(parents)), parents)
    while not is_match[ancestors].all():
        ancestors = ancestors[ancestors]  # pointer jumping
    return ancestors
