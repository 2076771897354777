"""Metrics for aspect-level sentiment and topic extraction."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from experiments.datasets.general_domain import NEUTRAL, POSITIVE, Aspect, ProductReviews
from rntn_jax import Analyser

_N_TOPICS = 10


def score_aspects(analyser: Analyser, aspects: Sequence[Aspect]) -> dict[str, float]:
    """Measure the accuracy of the predicted score's sign on positive and negative aspects.

    Args:
        analyser: The model to evaluate.
        aspects: The labelled aspects. Neutral aspects are ignored.

    Returns:
        The aspect counts, and the accuracies of `Prediction.about` and of the text-level
        prediction: on all aspects, and on any in sentences that contain both polarities.
    """
    aspects = [aspect for aspect in aspects if aspect.polarity != NEUTRAL]
    polarity_counts = Counter(
        text for text, _ in {(aspect.text, aspect.polarity) for aspect in aspects}
    )
    is_mixed = np.array([polarity_counts[aspect.text] == 2 for aspect in aspects])
    is_positive = np.array([aspect.polarity == POSITIVE for aspect in aspects])
    text_predictions = analyser.predict(aspect.text for aspect in aspects)
    aspect_predictions = [
        prediction.about(aspect.start, aspect.end)
        for prediction, aspect in zip(text_predictions, aspects, strict=True)
    ]
    metrics = {"aspects": len(aspects), "aspects in mixed sentences": float(is_mixed.sum())}
    for name, predictions in ("about", aspect_predictions), ("whole text", text_predictions):
        is_correct = (np.array([prediction.score for prediction in predictions]) > 0) == is_positive
        metrics[name] = round(is_correct.mean(), 4)
        if is_mixed.any():
            metrics[f"{name}, in mixed sentences"] = round(is_correct[is_mixed].mean(), 4)
    return metrics


def score_topics(analyser: Analyser, products: Sequence[ProductReviews]) -> float:
    """Return the mean number of a product's top ten topics that match its labelled features.

    Args:
        analyser: The model that summarises each product's reviews.
        products: The review sentences and features of each product. A final "s" is ignored.
    """
    match_counts = []
    for sentences, features in products:
        singular_features = {feature.removesuffix("s") for feature in features}
        topics = analyser.summarise(sentences).topics[:_N_TOPICS]
        match_counts.append(
            sum(topic.topic.removesuffix("s") in singular_features for topic in topics)
        )
    return round(float(np.mean(match_counts)), 2)
