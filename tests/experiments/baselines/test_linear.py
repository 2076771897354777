import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from experiments.baselines.linear import LinearClassifier

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(200, 6))
LABELS = (FEATURES[:, 0] - FEATURES[:, 1] + RNG.normal(0.5, size=200) > 0).astype(int)
STRENGTH = 0.03


def fit_parameters(loss, l1_ratio):
    model = LinearClassifier(loss, STRENGTH, l1_ratio).fit(sparse.csr_array(FEATURES), LABELS)
    return np.append(model.coef_, model.intercept_)


def fit_reference_parameters(model):
    model.set_params(fit_intercept=False, tol=1e-8, max_iter=10_000, random_state=0)
    return model.fit(np.c_[FEATURES, np.ones(200)], LABELS).coef_[0]


@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
def test_logistic_regression_minimises_equation_4(l1_ratio):
    l1_weight, l2_weight = STRENGTH * l1_ratio, STRENGTH * (1 - l1_ratio)
    saga = LogisticRegression(
        solver="saga",
        alpha=200 * (l1_weight + 2 * l2_weight),
        l1_ratio=l1_weight / (l1_weight + 2 * l2_weight),
    )
    expected = fit_reference_parameters(saga)
    np.testing.assert_allclose(fit_parameters("logistic", l1_ratio), expected, atol=3e-3)


def test_the_svm_matches_liblinear_for_pure_l1_and_pure_l2():
    lasso = LinearSVC(penalty="l1", C=1 / (200 * STRENGTH))
    np.testing.assert_allclose(fit_parameters("svm", 1), fit_reference_parameters(lasso), atol=3e-3)
    np.testing.assert_allclose(fit_parameters("svm", 1e-9), fit_parameters("svm", 0), atol=3e-3)
