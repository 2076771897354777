"""Cross-validation folds, and hyperparameter selection on held-out reviews."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils.extmath import row_norms

from experiments.baselines.bag_of_words import Labels
from experiments.baselines.linear import FeatureMatrix, LinearClassifier, Scores
from experiments.baselines.threads import map_in_threads

CLASSIFIERS = ("random_forest", "logistic", "svm")
type Classifier = RandomForestClassifier | LinearClassifier

_N_FOLDS = 5
_N_TUNING_TREES, _N_FINAL_TREES = 100, 200
_COST_GRIDS = {  # liblinear's C, for rows of unit norm
    "logistic": (64, 16, 4, 1, 0.25),
    "svm": (6.4, 1.6, 0.4, 0.1, 0.025),
}
_TUNED_HYPERPARAMETERS = ("strength", "max_features", "min_samples_leaf")


class Split(NamedTuple):
    """One cross-validation fold.

    Attributes:
        train_indices: The indices of the reviews to fit on.
        held_out_indices: The indices of the reviews to evaluate on.
    """

    train_indices: Int[np.ndarray, " train"]
    held_out_indices: Int[np.ndarray, " held_out"]


def make_folds(labels: Labels, films: list[str] | None = None, seed: int = 0) -> list[Split]:
    """Split the reviews into five stratified folds.

    The folds are grouped by film, as the published training and test sets are. They are ungrouped
    if there are fewer than five films, or if grouping leaves a fold with only one class.

    Args:
        labels: The label of each review.
        films: The film of each review, or None if the films are unknown.
        seed: The random seed of the shuffle.

    Returns:
        The folds. The first holds out the validation set. If a class has fewer than five reviews,
        there is one fold, which both trains and evaluates on all the reviews.
    """
    if np.bincount(labels, minlength=2).min() < _N_FOLDS:
        return [Split(np.arange(len(labels)), np.arange(len(labels)))]
    if films and len(set(films)) >= _N_FOLDS:
        group_splitter = StratifiedGroupKFold(_N_FOLDS, shuffle=True, random_state=seed)
        folds = [Split(*indices) for indices in group_splitter.split(labels, labels, films)]
        if all(len(set(labels[fold.held_out_indices])) == 2 for fold in folds):
            return folds
    splitter = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=seed)
    return [Split(*indices) for indices in splitter.split(labels, labels)]


def tune_classifier(
    name: str,
    features: FeatureMatrix,
    labels: Labels,
    split: Split,
    l1_ratio: float = 0.0,
    seed: int = 0,
) -> tuple[Classifier, Scores]:
    """Select a classifier's hyperparameters by grid search on the held-out AUC.

    Args:
        name: An item of `CLASSIFIERS`.
        features: One row per review.
        labels: The label of each review.
        split: The rows to fit on and to evaluate on.
        l1_ratio: The elastic-net ratio of a linear model.
        seed: The random seed of a random forest.

    Returns:
        The best classifier, fitted on the training rows, and its scores on the held-out rows.
    """
    train_features, train_labels = features[split.train_indices], labels[split.train_indices]
    held_out_features = features[split.held_out_indices]
    held_out_labels = labels[split.held_out_indices]

    def run_trial(candidate: Classifier) -> tuple[Classifier, Scores]:
        candidate.fit(train_features, train_labels)
        return candidate, predict_scores(candidate, held_out_features)

    if name == "random_forest":
        trials = [run_trial(forest) for forest in _build_forests(seed)]  # each uses every core
    else:
        # λ scales with the mean squared row norm, so one grid suits counts, tf-idf and vectors.
        mean_squared_norm = float(row_norms(train_features, squared=True).mean()) or 1.0
        scale = mean_squared_norm / (2 * len(train_labels))
        candidates = [LinearClassifier(name, scale / cost, l1_ratio) for cost in _COST_GRIDS[name]]
        trials = map_in_threads(run_trial, candidates, f"Tuning {name}")
    return max(trials, key=lambda trial: roc_auc_score(held_out_labels, trial[1]))


def _build_forests(seed: int) -> list[RandomForestClassifier]:
    return [
        RandomForestClassifier(
            _N_TUNING_TREES,
            max_features="log2",
            min_samples_leaf=min_samples_leaf,
            n_jobs=-1,
            random_state=seed,
        )
        for min_samples_leaf in (2, 5)
    ]


def refit_classifier(classifier: Classifier, features: FeatureMatrix, labels: Labels) -> Classifier:
    """Fit a clone of `classifier` on `features` and `labels`. A forest gets `_N_FINAL_TREES`."""
    final_classifier = clone(classifier)
    if isinstance(final_classifier, RandomForestClassifier):
        final_classifier.set_params(n_estimators=_N_FINAL_TREES)
    return final_classifier.fit(features, labels)


def get_tuned_hyperparameters(classifier: Classifier) -> dict[str, object]:
    """Return the hyperparameters of `classifier` that `tune_classifier` sets."""
    parameters = classifier.get_params()
    return {name: value for name, value in parameters.items() if name in _TUNED_HYPERPARAMETERS}


def predict_scores(classifier: Classifier, features: FeatureMatrix) -> Scores:
    """Return the probability under `classifier` that each row of `features` is positive."""
    return classifier.predict_proba(features)[:, 1]
