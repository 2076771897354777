"""Review features that summarise the bundled model's sentence-level predictions."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from experiments.common.cache import get_or_create_cached_file
from rntn_jax import Prediction, load
from rntn_jax.api.analyser import BUNDLED_MODEL

_N_FEATURES = 9


def compute_sentence_features(reviews: list[str]) -> Float[np.ndarray, "reviews features"]:
    """Run the bundled model on `reviews` and return one row of features each, using the cache."""

    def write_features(path: Path) -> None:
        progress = tqdm(reviews, "Scoring sentences", unit=" reviews", leave=False, disable=None)
        rows = list(map(_extract_features, load(any_language=True).stream(progress)))
        np.save(path, np.reshape(rows, (len(reviews), _N_FEATURES)))

    cache_key = [reviews, BUNDLED_MODEL, Path(__file__)]
    return np.load(get_or_create_cached_file("sentences.npy", cache_key, write_features))


def _extract_features(prediction: Prediction) -> list[float]:
    """Return the review's log-odds of being positive, then statistics of its sentence scores.

    A sentence's score is its expected class, scaled to [-1, 1]. The extremes and the scores of the
    first and last sentences carry information that the review-level prediction discards.
    """
    if not prediction.sentences:
        return [0.0] * _N_FEATURES
    class_values = np.linspace(-1, 1, len(prediction.classes))
    root_probabilities = [sentence.node_probabilities[0] for sentence in prediction.sentences]
    scores = np.array(root_probabilities) @ class_values
    log_probabilities = np.log(np.add(list(prediction.probabilities.values()), 1e-6))
    log_odds = np.logaddexp(*log_probabilities[3:]) - np.logaddexp(*log_probabilities[:2])
    statistics = scores.mean(), (scores**3).mean(), scores.min(), scores.max()
    boundary_scores = scores[0], scores[:3].mean(), scores[-3:].mean(), scores[-1]
    return [log_odds, *statistics, *boundary_scores]
