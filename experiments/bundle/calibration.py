"""Calibration of a model's probabilities on dev texts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from experiments.bundle.labelled_trees import sum_by_polarity
from experiments.bundle.source_datasets import SourceDatasets
from experiments.datasets.general_domain import NEGATIVE, POSITIVE
from rntn_jax import Analyser, Corpus, Model
from rntn_jax.model.prediction import compute_text_probabilities


def calibrate_model(analyser: Analyser, datasets: SourceDatasets) -> Model:
    """Fit a logit scale to the dev sentences, and then `evidence_power` to the dev reviews.

    The first step is temperature scaling (Guo et al., 2017).

    Args:
        analyser: The model to calibrate, and the parser for the dev texts.
        datasets: The source of `dev_sentences` and `dev_reviews`.

    Returns:
        The model, with its classifier's weights and bias scaled and its `evidence_power` set.
    """
    model = analyser.model

    def build_predictor(texts: list[str]) -> Callable[[float, float], Float[np.ndarray, "texts 3"]]:
        corpus = Corpus.concatenate(analyser.parse(texts))
        logits = np.log(model.compute_outputs(corpus.forest, corpus.forest.roots))

        def predict_polarities(scale: float, power: float) -> Float[np.ndarray, "texts 3"]:
            root_outputs = softmax(scale * logits, axis=2).mean(axis=0)
            readout = model.readout._replace(evidence_power=power)
            return sum_by_polarity(compute_text_probabilities(root_outputs, corpus, readout))

        return predict_polarities

    sentences, reviews = datasets.dev_sentences, datasets.dev_reviews
    predict_sentences = build_predictor(sentences.texts)
    predict_reviews = build_predictor(reviews.texts)
    logit_scale = _maximise_likelihood(
        lambda scale: predict_sentences(scale, 0), sentences.labels, (0.25, 2)
    )
    evidence_power = _maximise_likelihood(
        lambda power: predict_reviews(logit_scale, power)[:, [NEGATIVE, POSITIVE]],
        reviews.labels,
        (0, 1),
    )
    params = model.params
    params = params._replace(
        class_weight=logit_scale * params.class_weight, class_bias=logit_scale * params.class_bias
    )
    return replace(
        model, params=params, readout=model.readout._replace(evidence_power=evidence_power)
    )


def _maximise_likelihood(
    predict_fn: Callable[[float], Float[np.ndarray, "texts classes"]],
    labels: Int[np.ndarray, " texts"],
    bounds: tuple[float, float],
) -> float:
    """Return the parameter within `bounds` that maximises the likelihood of `labels`.

    `predict_fn` maps the parameter to unnormalised probabilities. The result has two decimals.
    """

    def compute_loss(parameter: float) -> float:
        scores = predict_fn(float(parameter)).astype(float)
        return -np.log(scores[np.arange(len(labels)), labels] / scores.sum(axis=1)).mean()

    return round(float(minimize_scalar(compute_loss, bounds=bounds, options={"xatol": 0.005}).x), 2)
