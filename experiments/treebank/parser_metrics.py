"""Agreement between two forests over the same sentences."""

import numpy as np

from rntn_jax.trees.forest import Forest


def compute_bracket_f1(gold: Forest, predicted: Forest) -> float:
    """Compute the unlabelled bracket F1, excluding single words and roots.

    Binary trees over the same words have equally many phrases, so precision, recall and F1 agree.

    Args:
        gold: The reference trees.
        predicted: Trees over the same sentences, in the same order.

    Returns:
        The fraction of `gold`'s phrases that `predicted` has, or 1 if `gold` has none.
    """
    gold_spans = _get_phrase_spans(gold)
    return len(gold_spans & _get_phrase_spans(predicted)) / len(gold_spans) if gold_spans else 1.0


def _get_phrase_spans(forest: Forest) -> set[tuple[int, int]]:
    phrases = np.setdiff1d(np.flatnonzero(~forest.is_word), forest.roots)
    return set(zip(forest.starts[phrases].tolist(), forest.sizes[phrases].tolist(), strict=True))
