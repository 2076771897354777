from dataclasses import replace

import numpy as np
import pytest

from rntn_jax import Config, new_model, parse_forest
from rntn_jax.labels.label_set import TWO_CLASSES
from rntn_jax.labels.metrics import Evaluation
from rntn_jax.tuning import weight_interpolation

INITIAL_CONFUSION = [[80, 20], [1, 9]]


@pytest.mark.parametrize(
    ("confusions", "expected_weight"),
    [
        ([[[90, 10], [1, 9]]], 1),
        ([[[100, 0], [6, 4]], INITIAL_CONFUSION], 0.5),  # higher macro-F1, lower macro-recall
        ([[[72, 28], [0, 10]]] * 3, 0),  # higher macro-recall, lower macro-F1
    ],
)
def test_weight_is_reduced_if_either_metric_decreases(monkeypatch, confusions, expected_weight):
    evaluations = (
        Evaluation(TWO_CLASSES.names, np.array(confusion), TWO_CLASSES)
        for confusion in [INITIAL_CONFUSION, *confusions]
    )
    monkeypatch.setattr(
        weight_interpolation, "_evaluate_model", lambda model, corpus: next(evaluations)
    )
    initial_model = new_model(Config(rank=0, dim=2), parse_forest("(0 a)"))
    params = initial_model.params._replace(class_bias=initial_model.params.class_bias + 1)
    trained_model = replace(initial_model, params=params)
    result = weight_interpolation.interpolate_with_backtracking(initial_model, trained_model, None)
    assert result.interpolation_weight == result.model.params.class_bias[0, 0] == expected_weight
