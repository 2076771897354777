"""The mapping from classifier outputs to a phrase's classes and to a text's logits.

These functions accept NumPy and JAX arrays, so prediction and training use the same code.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

_MIN_SENTENCE_WEIGHT = 1e-6  # so that a text with only neutral sentences has a prediction
MIN_PROBABILITY = 1e-30  # keeps logarithms finite


class Readout(NamedTuple):
    """How outputs map to classes, and how sentences are pooled into a text.

    By default each output is a class, and all sentences of a text have equal weight. A five-class
    model that is fine-tuned on two classes keeps its five outputs, so its initial predictions are
    unchanged: `Readout(neutral=2, class_of_output=(0, 0, -1, 1, 1))`.

    Attributes:
        neutral: The index of the output whose probability reduces a sentence's weight, or None.
        class_of_output: The class index of each output, or -1 for an output in no class. None is
            the identity mapping.
        evidence_power: A text's logits are multiplied by its sentence count to this power.
    """

    neutral: int | None = None
    class_of_output: tuple[int, ...] | None = None
    evidence_power: float = 0.0

    def merge_outputs(
        self, probabilities: Float[Any, "*items outputs"]
    ) -> Float[Any, "*items classes"]:
        """Sum the output `probabilities` by `class_of_output`, and renormalise them."""
        if self.class_of_output is None:
            return probabilities
        classes = range(1 + max(self.class_of_output))
        membership = np.equal.outer(self.class_of_output, classes).astype(probabilities.dtype)
        class_totals = (probabilities @ membership).clip(MIN_PROBABILITY)
        return class_totals / class_totals.sum(axis=-1, keepdims=True)


def pool_sentences(
    log_probabilities: Float[Any, "*texts sentences outputs"],
    sentence_mask: Bool[Any, "*texts sentences"],
    n_distinct_sentences: Int[Any, "*texts"],
    readout: Readout,
) -> Float[Any, "*texts outputs"]:
    """Return each text's logits: a weighted mean of its sentences' log-probabilities.

    If there is a neutral output, a sentence has the weight P(not neutral)⁴, so that factual
    sentences do not dilute opinions. A mean is never more confident than its terms, although
    several sentences are stronger evidence than one, so the mean is scaled by the sentence count.

    Args:
        log_probabilities: The classifier's outputs at the root of each sentence.
        sentence_mask: False for padding.
        n_distinct_sentences: The sentence count of each text, which may exclude duplicates.
        readout: The neutral output, and the exponent of the sentence count.
    """
    xp = log_probabilities.__array_namespace__()
    weights = sentence_mask.astype(log_probabilities.dtype)
    if readout.neutral is not None:
        polar_probabilities = 1 - xp.exp(log_probabilities[..., readout.neutral])
        weights *= polar_probabilities**4 + _MIN_SENTENCE_WEIGHT
    weighted_sum = (weights[..., None] * log_probabilities).sum(axis=-2)
    total_weight = weights.sum(axis=-1, keepdims=True)
    mean = weighted_sum / total_weight.clip(_MIN_SENTENCE_WEIGHT)  # padding has zero weight
    return mean * n_distinct_sentences[..., None].astype(mean.dtype) ** readout.evidence_power
