"""Figures 3 to 6 of Pouransari and Ghili, their claims about tree networks, and a syntax tree."""

import itertools

import numpy as np
from jaxtyping import Float, Int

import rntn_jax
from experiments.reports import tree_plots
from experiments.reports.blocks import ReportFigure, Section, build_table, render_plot
from experiments.reports.tree_plots import LEVELS
from experiments.reports.treebank import build_confusion_figure, get_nodes_by_level
from experiments.reproduce.claims import (
    Claim,
    IndexSampler,
    StudyResult,
    bootstrap_statistic,
    estimate_difference_of_means,
)
from experiments.reproduce.tree_measurements import TreeMeasurements
from experiments.reproduce.tree_statistics import (
    average_members,
    compute_accuracy_by_level,
    compute_member_accuracy,
    estimate_accuracy_difference,
    estimate_ensemble_gain,
)
from experiments.treebank.negation import find_constructions
from experiments.treebank.runs import NodePredictions, format_mean_and_std
from rntn_jax.core.registry import Rank
from rntn_jax.views import render_svg

_MODEL_NAMES: dict[Rank, str] = {"full": "Full tensor", 5: "Rank 5", 0: "Plain RNN"}
_ACCURACY_COLUMNS = [f"{split}, {level}" for split in ("dev", "test") for level in LEVELS]
_NON_INFERIORITY_MARGIN = 1.0  # in points: a smaller loss of accuracy counts as a match
_CONVERGENCE_TOLERANCE = 0.5  # in points below a member's best accuracy
_MIN_ENSEMBLE_GAIN = 1.0  # in per cent: the smallest gain that counts as "about 1.5%"
_EXAMPLE_SENTENCE = "The plot is not very clever, but the actors make it a real joy."


def run_convergence_study(measurements: TreeMeasurements) -> StudyResult:
    """Plot Figure 3, and test whether rank 5 converges in fewer epochs than the full tensor."""
    full_rank, low_rank = measurements.measure_ensemble("full"), measurements.measure_ensemble(5)
    figure = render_plot(
        "figure-3-learning-curves",
        "Figure 3. Five-class error after each epoch: the members' mean, and their range. The "
        f"training error is that of {len(measurements.training_subset):,} of the training trees.",
        tree_plots.draw_learning_curves,
        errors={
            name: {"dev": 100 - result.dev_accuracy, "training": 100 - result.training_accuracy}
            for name, result in ((_MODEL_NAMES["full"], full_rank), (_MODEL_NAMES[5], low_rank))
        },
    )
    # Truncate both runs to the same length, because a longer run tends to have a later best epoch.
    n_epochs = min(len(full_rank.epoch_seconds), len(low_rank.epoch_seconds))
    full_rank_epochs = count_epochs_to_converge(full_rank.dev_accuracy[:n_epochs, :, 1])
    low_rank_epochs = count_epochs_to_converge(low_rank.dev_accuracy[:n_epochs, :, 1])
    claim = Claim(
        "Low rank needs fewer epochs",
        f"Epochs to come within {_CONVERGENCE_TOLERANCE} points of a member's best of {n_epochs} "
        "on all dev nodes: "
        f"full ({full_rank_epochs.mean():.1f}) − rank 5 ({low_rank_epochs.mean():.1f})",
        estimate_difference_of_means(full_rank_epochs, low_rank_epochs),
    )
    text = (
        "In the paper, the full tensor has not converged after 100 epochs, and rank 5 is at its "
        "best after about 40."
    )
    return StudyResult(Section("Convergence", text, [figure]), [claim])


def count_epochs_to_converge(
    accuracy: Float[np.ndarray, "epochs members"],
) -> Int[np.ndarray, "members"]:
    """Count the epochs until each member's `accuracy` is within the tolerance of its maximum.

    On a plateau, the epoch of the maximum itself would be determined by noise.
    """
    return 1 + (accuracy >= accuracy.max(axis=0) - _CONVERGENCE_TOLERANCE).argmax(axis=0)


def run_rank_study(measurements: TreeMeasurements) -> StudyResult:
    """Plot Figure 4, and test whether rank 5 is as accurate as the full tensor, and faster."""
    results = {rank: measurements.measure_ensemble(rank) for rank in measurements.ranks}
    median_seconds = [np.median(result.epoch_seconds) for result in results.values()]
    hardware = " and ".join(dict.fromkeys(result.hardware for result in results.values()))
    figure = render_plot(
        "figure-4-ranks",
        f"Figure 4. The median epoch of one member on one device ({hardware}), and each member's "
        "five-class accuracy, with their mean and standard deviation.",
        tree_plots.draw_rank_comparison,
        ranks=list(map(str, results)),
        seconds=median_seconds,
        accuracy=[100 * compute_accuracy_by_level(result.dev) for result in results.values()],
    )
    table = build_table(
        "The members' five-class accuracy (%) by rank",
        ["rank", "members", "epochs", "s per epoch", *_ACCURACY_COLUMNS],
        (
            (
                rank,
                len(result.dev.member_scores),
                len(result.epoch_seconds),
                f"{seconds:.2f}",
                *_format_accuracy_cells(result.dev, result.test),
            )
            for (rank, result), seconds in zip(results.items(), median_seconds, strict=True)
        ),
    )

    full_rank, low_rank = results["full"], results[5]
    claims = [
        Claim(
            "Low rank matches the full tensor's accuracy",
            f"Test points on {level}: rank 5 − full",
            estimate_accuracy_difference(low_rank.test, full_rank.test, nodes),
            threshold=-_NON_INFERIORITY_MARGIN,
        )
        for level, nodes in get_nodes_by_level(measurements.treebank.test).items()
    ]

    def compute_speedup(sample_indices: IndexSampler) -> float:
        full_rank_seconds, low_rank_seconds = (
            np.median(seconds[sample_indices(len(seconds))])
            for seconds in (full_rank.epoch_seconds, low_rank.epoch_seconds)
        )
        return float(full_rank_seconds / low_rank_seconds)

    metric, speedup = "Time of an epoch: full ÷ rank 5", bootstrap_statistic(compute_speedup)
    claims.append(Claim("Low rank is cheaper per epoch", metric, speedup, threshold=1))
    text = "Rank r replaces each slice of the tensor by UUᵀ, where U has r columns."
    return StudyResult(Section("Rank", text, [figure, table]), claims)


def run_ensemble_study(measurements: TreeMeasurements) -> StudyResult:
    """Plot Figures 5 and 6, and test whether ensembling gains about 1.5%."""
    result = measurements.measure_ensemble(5)
    dev, test, n_members = result.dev, result.test, len(result.dev.probabilities)
    subsets = [
        list(subset)
        for size in range(1, n_members + 1)
        for subset in itertools.combinations(range(n_members), size)
    ]
    accuracy = np.vstack(
        [compute_accuracy_by_level(average_members(dev, subset)) for subset in subsets]
    )
    relative_accuracy = accuracy / accuracy[:n_members].mean(axis=0)
    figures = [
        render_plot(
            "figure-5-ensembles",
            f"Figure 5. All {len(subsets):,} subsets of {n_members} members of rank 5.",
            tree_plots.draw_ensemble_subsets,
            members=subsets,
            normalised=dict(zip(LEVELS, relative_accuracy.T, strict=True)),
        ),
        build_confusion_figure(
            "figure-6-confusion", f"Figure 6. All {n_members} members, on dev.", dev
        ),
    ]
    table = build_table(
        "Five-class accuracy (%)",
        ["", *_ACCURACY_COLUMNS],
        [
            ["members", *_format_accuracy_cells(dev, test)],
            ["ensemble", *_format_accuracy_cells(average_members(dev), average_members(test))],
        ],
    )
    claims = [
        Claim(
            "Ensembling gains about 1.5%",
            f"Test gain on {level}, in % of the members' mean accuracy",
            estimate_ensemble_gain(test, nodes),
            threshold=_MIN_ENSEMBLE_GAIN,
        )
        for level, nodes in get_nodes_by_level(measurements.treebank.test).items()
    ]
    text = (
        "An ensemble averages its members' probabilities. Each member keeps its best epoch on dev, "
        "which biases its dev accuracy upwards, so the claim is tested on the test trees."
    )
    return StudyResult(Section("Ensembles", text, [*figures, table]), claims)


def run_negation_study(measurements: TreeMeasurements) -> StudyResult:
    """Test whether the full tensor is more accurate than the plain RNN on negation and contrast."""
    forest = measurements.treebank.test
    predictions_by_rank = {rank: measurements.measure_ensemble(rank).test for rank in _MODEL_NAMES}
    constructions = find_constructions(forest)
    rows = []
    for construction, nodes in (constructions | {"any": np.flatnonzero(~forest.is_word)}).items():
        accuracy_cells = (
            format_mean_and_std(compute_member_accuracy(predictions, nodes).tolist())
            for predictions in predictions_by_rank.values()
        )
        rows.append((construction, f"{len(nodes):,}", *accuracy_cells))
    table = build_table(
        "The members' five-class accuracy (%) on test phrases",
        ["phrases", "count", *_MODEL_NAMES.values()],
        rows,
    )
    full_rank, plain_rnn = predictions_by_rank["full"], predictions_by_rank[0]
    claims = [
        Claim(
            "The tensor handles negation better than the plain RNN",
            f"Test points on “{construction}” phrases: full − plain RNN",
            estimate_accuracy_difference(full_rank, plain_rnn, nodes),
        )
        for construction, nodes in constructions.items()
    ]
    text = "Phrases that contain a negator such as “not”, and phrases of the form “X but Y”."
    return StudyResult(Section("Negation", text, [table]), claims)


def run_syntax_tree_study(measurements: TreeMeasurements) -> StudyResult:
    """Render the bundled model's tree for one sentence. `measurements` is unused."""
    prediction = rntn_jax.load().predict(_EXAMPLE_SENTENCE)
    phrases = [phrase._asdict() for sentence in prediction.sentences for phrase in sentence.phrases]
    figure = ReportFigure(
        "syntax-tree.svg",
        "A sentence as the bundled model parses and scores it.",
        render_svg([prediction]).encode(),
        {"phrases": phrases},
    )
    text = "Koo's slides end by proposing syntax trees to compose words into documents."
    return StudyResult(Section("A syntax tree", text, [figure]))


def _format_accuracy_cells(dev: NodePredictions, test: NodePredictions) -> list[str]:
    """Format the members' mean accuracy and standard deviation for `_ACCURACY_COLUMNS`."""
    return [
        format_mean_and_std(member_accuracy)
        for predictions in (dev, test)
        for member_accuracy in compute_accuracy_by_level(predictions).T
    ]


STUDIES = {
    "curves": run_convergence_study,
    "ranks": run_rank_study,
    "ensemble": run_ensemble_study,
    "negation": run_negation_study,
    "syntax_tree": run_syntax_tree_study,
}
