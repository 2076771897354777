from dataclasses import replace

import numpy as np
import pytest

from experiments.bundle.calibration import calibrate_model
from experiments.bundle.source_datasets import load_source_datasets
from experiments.bundle.student import compress_word_vectors
from experiments.datasets.imdb import load_reviews
from experiments.datasets.sst import load_treebank
from experiments.treebank.pretrained import build_word_vectors
from rntn_jax import RECIPES, load, new_model, parse_forest

TREEBANK = load_treebank("sample")


def test_compression_preserves_predictions_and_maps_masked_words_to_unknown():
    config = RECIPES["best"].replace(dim=4, ensemble=2)
    model = new_model(config, TREEBANK.train, vectors=build_word_vectors(TREEBANK))
    model.params.words[:] = np.random.default_rng(0).normal(size=model.params.words.shape)
    trees = parse_forest("(2 (2 superb) (2 (2 zyzzyva) (2 film)))")
    compressed_model = compress_word_vectors(model, {"Plot"}, vector_dim=8)
    assert compressed_model.params.words.shape == (2, 1, 4)
    assert compressed_model.probabilities(trees) == pytest.approx(
        model.probabilities(trees), abs=0.01
    )
    masked_probabilities, unknown_probabilities, unmasked_probabilities = (
        compressed_model.probabilities(parse_forest("(2 Plot)\n(2 zyzzyva)\n(2 plot)"))
    )
    assert masked_probabilities == pytest.approx(unknown_probabilities)
    assert masked_probabilities != pytest.approx(unmasked_probabilities)


def test_calibration_corrects_overconfidence():
    analyser, datasets = load(), load_source_datasets(TREEBANK, load_reviews("sample"))
    calibrated_model = calibrate_model(analyser, datasets)
    params = calibrated_model.params
    overconfident_params = params._replace(
        class_weight=2 * params.class_weight, class_bias=2 * params.class_bias
    )
    recalibrated_model = calibrate_model(
        replace(analyser, model=replace(calibrated_model, params=overconfident_params)), datasets
    )
    np.testing.assert_allclose(
        recalibrated_model.params.class_weight, params.class_weight, rtol=0.03
    )
    assert recalibrated_model.readout.evidence_power == pytest.approx(
        calibrated_model.readout.evidence_power, abs=0.03
    )
