"""Figures 1 and 2 of Pouransari and Ghili, every method of both studies, and the claims on them."""

import numpy as np
from tqdm import tqdm

from experiments.baselines.features import FEATURES
from experiments.reports import review_plots
from experiments.reports.blocks import Section, render_plot
from experiments.reports.imdb import build_results_table, build_roc_figures, is_imdb
from experiments.reproduce.claims import (
    Claim,
    IndexSampler,
    StudyResult,
    bootstrap_statistic,
    estimate_paired_difference,
)
from experiments.reproduce.review_measurements import ReviewMeasurements

_L1_RATIOS = (0.0, 0.25, 0.5, 0.75, 1.0)
_STRENGTHS = [1e-6, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1, 1.0]
_GRID_SLICE = slice(2, 6)  # the `_STRENGTHS` near the optimum, which are evaluated at every ratio
_WINDOWS, _DIMS = (2, 5, 10, 20), (25, 100, 200)
_EXCLUDED_FEATURE_SETS = ("nb_ngrams", "stack")  # in neither study
_CLAIM_CLASSIFIERS = {  # the classifiers that test the claim on clustering, and their descriptions
    "random_forest": "the paper's random forest",
    "logistic": "logistic regression",
}


def run_penalty_study(measurements: ReviewMeasurements) -> StudyResult:
    """Plot Figure 1, and test whether a pure L2 penalty is better than an elastic net."""
    l2_is_correct = measurements.measure_penalties(0.0, _STRENGTHS)
    grid_strengths = _STRENGTHS[_GRID_SLICE]
    grid_rows = [l2_is_correct["validation"][_GRID_SLICE]]
    for l1_ratio in _L1_RATIOS[1:]:
        grid_rows.append(measurements.measure_penalties(l1_ratio, grid_strengths)["validation"])
    is_correct = np.stack(grid_rows)  # [ratios, strengths, reviews]
    n_reviews = is_correct.shape[-1]
    strength_labels = (f"λ = {strength:g}" for strength in grid_strengths)
    figure = render_plot(
        "figure-1-penalty",
        f"Figure 1. Logistic regression on the bag of words, with {n_reviews:,} training "
        "reviews held out for validation.",
        review_plots.draw_penalty_sweep,
        l1_ratios=_L1_RATIOS,
        by_ratio=dict(zip(strength_labels, 100 * is_correct.mean(axis=-1).T, strict=True)),
        strengths=_STRENGTHS,
        by_strength={
            split: 100 * l2_is_correct[split].mean(axis=-1) for split in ("validation", "training")
        },
    )

    def compute_l2_margin(sample_indices: IndexSampler) -> float:
        accuracy = 100 * is_correct[..., sample_indices(n_reviews)].mean(axis=-1)
        return accuracy[0].max() - accuracy[1:].max(axis=1).mean()

    metric = "Validation points, each at its best λ: pure L2 − the mean of the ratios above 0"
    claim = Claim("Pure L2 is best", metric, bootstrap_statistic(compute_l2_margin))
    text = "The penalty is λ((1 − α)‖P‖₂² + α‖P‖₁), added to the mean loss."
    return StudyResult(Section("The elastic net", text, [figure]), [claim])


def run_skip_gram_study(measurements: ReviewMeasurements) -> StudyResult:
    """Plot Figure 2, and test whether a wider context window improves accuracy."""
    is_correct = measurements.measure_skip_gram_grid(_WINDOWS, _DIMS)
    figure = render_plot(
        "figure-2-skip-gram",
        "Figure 2. Logistic regression on each review's mean word vector.",
        review_plots.draw_skip_gram_sweep,
        windows=_WINDOWS,
        dims=_DIMS,
        accuracy=100 * is_correct.mean(axis=-1),
    )
    accuracy_by_window = 100 * is_correct.mean(axis=1)  # [windows, reviews]
    claim = Claim(
        "A wider context helps",
        f"Validation points, over all dimensions: context {_WINDOWS[-1]} − context {_WINDOWS[0]}",
        estimate_paired_difference(accuracy_by_window[-1] - accuracy_by_window[0]),
    )
    text = (
        f"Each setting's vectors are trained on {len(measurements.skip_gram_corpus):,} evenly "
        "spaced training and unlabelled reviews. The paper uses all of them, and a random forest. "
        "A wider context also makes more updates, which has a larger effect on a small corpus."
    )
    return StudyResult(Section("Skip-gram's settings", text, [figure]), [claim])


def run_methods_study(measurements: ReviewMeasurements) -> StudyResult:
    """Compare all methods, and test whether clustering word vectors improves on averaging them."""
    feature_sets = [name for name in FEATURES if name not in _EXCLUDED_FEATURE_SETS]
    results_by_feature_set = {
        name: measurements.compare_classifiers(name)
        for name in tqdm(feature_sets, "Methods", disable=None)
    }
    split = "validation" if measurements.dataset.test.labels is None else "test"
    result_pairs = zip(
        results_by_feature_set["word2vec_mean"],
        results_by_feature_set["word2vec_centroids"],
        strict=True,
    )
    claims = [
        Claim(
            "Clustering is no gain on averaging",
            f"{split.capitalize()} points, {_CLAIM_CLASSIFIERS[averaging.classifier]}: "
            "averaging − clustering",
            estimate_paired_difference(
                100.0 * averaging.reported.is_correct - 100.0 * clustering.reported.is_correct
            ),
            threshold=-1.0,  # a gain of less than one point is negligible
        )
        for averaging, clustering in result_pairs
        if averaging.classifier in _CLAIM_CLASSIFIERS
    ]
    results = [result for name in feature_sets for result in results_by_feature_set[name]]
    text = f"Scores on the {split} set. Every setting was selected on the validation set."
    table = build_results_table(results, with_published=is_imdb(measurements.dataset))
    return StudyResult(Section("The methods", text, [*build_roc_figures(results), table]), claims)


STUDIES = {
    "penalty": run_penalty_study,
    "skip_gram": run_skip_gram_study,
    "methods": run_methods_study,
}
