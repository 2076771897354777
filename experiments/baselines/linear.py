"""Logistic regression and the linear SVM, with the elastic-net penalty."""

from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from experiments.baselines.bag_of_words import Labels

type FeatureMatrix = sparse.csr_array | Float[np.ndarray, "reviews columns"]
Scores = Float[np.ndarray, " reviews"]
_Parameters = Float[np.ndarray, " columns+1"]  # the weights, then the intercept
_SplitParameters = Float[np.ndarray, " 2*(columns+1)"]  # the positive parts, then the negative


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier for the labels 0 and 1.

    It minimises the mean loss plus λ((1 − α)‖P‖₂² + α‖P‖₁), equation 4 of Pouransari and Ghili,
    where P is the weights and the intercept.

    Args:
        loss: "logistic" for logistic regression, or "svm" for the squared hinge loss. With any
            other value, `fit` raises `ValueError`.
        strength: The regularisation strength λ.
        l1_ratio: The elastic-net ratio α: 0 is pure L2, and 1 is pure L1.

    Attributes:
        classes_: The labels 0 and 1.
        coef_: The weight of each feature.
        intercept_: The intercept.
    """

    def __init__(
        self, loss: str = "logistic", strength: float = 1e-4, l1_ratio: float = 0.0
    ) -> None:
        self.loss = loss
        self.strength = strength
        self.l1_ratio = l1_ratio

    def fit(self, features: FeatureMatrix, labels: Labels) -> Self:
        if self.loss not in ("logistic", "svm"):
            raise ValueError(f"`loss` must be 'logistic' or 'svm', not {self.loss!r}.")
        self.classes_ = np.array([0, 1])
        solver = self._solve_elastic_net if self.l1_ratio else self._solve_l2
        parameters = solver(features, np.asarray(labels))
        self.coef_, self.intercept_ = parameters[:-1], parameters[-1]
        return self

    def decision_function(self, features: FeatureMatrix) -> Scores:
        """Return the margin of each row of `features`. A margin above 0 predicts the label 1."""
        return features @ self.coef_ + self.intercept_

    def predict(self, features: FeatureMatrix) -> Labels:
        """Return the predicted label of each row of `features`."""
        return (self.decision_function(features) > 0).astype(int)

    def predict_proba(self, features: FeatureMatrix) -> Float[np.ndarray, "reviews 2"]:
        """Return the class probabilities of each row of `features`, as the sigmoid of its margin.

        For an SVM they rank the reviews, but are not calibrated.
        """
        return expit(np.outer(self.decision_function(features), [-1, 1]))

    def _solve_l2(self, features: FeatureMatrix, labels: Labels) -> _Parameters:
        alpha = 2 * self.strength * len(labels)
        if self.loss == "svm":
            # The dual solver has a global random state, so it is nondeterministic across threads.
            model = LinearSVC(C=1 / alpha, dual=False, tol=1e-3).fit(features, labels)
            return np.append(model.coef_, model.intercept_)
        # The intercept is the weight of a constant column, so that it is penalised too.
        hstack = sparse.hstack if sparse.issparse(features) else np.hstack
        design_matrix = hstack([features, np.ones((len(labels), 1))])
        model = LogisticRegression(alpha=alpha, solver="newton-cg", tol=1e-5, fit_intercept=False)
        return model.fit(design_matrix, labels).coef_[0]

    def _solve_elastic_net(self, features: FeatureMatrix, labels: Labels) -> _Parameters:
        """Minimise the objective by L-BFGS-B over P = P⁺ − P⁻, where P⁺ ≥ 0 and P⁻ ≥ 0.

        The split makes the L1 term linear. scikit-learn supports the elastic net for SVMs only
        through SGD, whose noise is as large as the effect of `l1_ratio`.
        """
        signs, features = 2.0 * labels - 1, features.astype(float)
        l1_weight, l2_weight = self.strength * self.l1_ratio, self.strength * (1 - self.l1_ratio)

        def compute_objective_and_gradient(
            split_parameters: _SplitParameters,
        ) -> tuple[float, _SplitParameters]:
            parameters = np.subtract(*split_parameters.reshape(2, -1))
            margins = signs * (features @ parameters[:-1] + parameters[-1])
            if self.loss == "svm":
                hinge_losses = np.maximum(1 - margins, 0)
                losses, derivatives = hinge_losses**2, -2 * hinge_losses
            else:
                losses, derivatives = np.logaddexp(0, -margins), -expit(-margins)
            derivatives *= signs / len(signs)
            gradient = np.append(derivatives @ features, derivatives.sum())
            gradient += 2 * l2_weight * parameters
            l2_penalty = l2_weight * parameters @ parameters
            objective = losses.mean() + l2_penalty + l1_weight * split_parameters.sum()
            return objective, np.concatenate([l1_weight + gradient, l1_weight - gradient])

        solution = optimize.minimize(
            compute_objective_and_gradient,
            x0=np.zeros(2 * (features.shape[1] + 1)),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0),
            tol=1e-7,
        )
        return np.subtract(*solution.x.reshape(2, -1))
