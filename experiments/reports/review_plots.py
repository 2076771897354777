"""Plots of the IMDB baselines.

Each function draws on an empty `figure`. Its other parameters are the keys of the saved JSON.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

WordCoordinates = Mapping[str, Sequence[float]]  # word: (x, y)


def draw_penalty_sweep(
    figure: Figure,
    l1_ratios: Sequence[float],
    by_ratio: Mapping[str, ArrayLike],
    strengths: Sequence[float],
    by_strength: Mapping[str, ArrayLike],
) -> None:
    """Plot accuracy against the elastic-net ratio and against the strength of a pure L2 penalty.

    Args:
        figure: An empty figure.
        l1_ratios: The x values of the left panel.
        by_ratio: For each legend label, the accuracy in per cent at each of `l1_ratios`.
        strengths: The x values of the right panel.
        by_strength: For each legend label, the accuracy in per cent at each of `strengths`.
    """
    ratio_axes, strength_axes = figure.subplots(1, 2)
    _plot_series(ratio_axes, l1_ratios, by_ratio)
    ratio_axes.set(title="Elastic net", xlabel="Ratio α (0 is L2, 1 is L1)")
    ratio_axes.set_ylabel("Validation accuracy (%)")
    _plot_series(strength_axes, np.log10(strengths), by_strength)
    strength_axes.set(title="Pure L2", xlabel="log₁₀ λ", ylabel="Accuracy (%)")


def draw_skip_gram_sweep(
    figure: Figure, windows: Sequence[int], dims: Sequence[int], accuracy: ArrayLike
) -> None:
    """Plot accuracy against skip-gram's window size and against its dimension.

    Args:
        figure: An empty figure.
        windows: The context window sizes.
        dims: The word vector dimensions.
        accuracy: Validation accuracy in per cent, of shape [windows, dims].
    """
    accuracy = np.asarray(accuracy)
    window_axes, dim_axes = figure.subplots(1, 2, sharey=True)
    dim_labels = (f"dimension {dim}" for dim in dims)
    _plot_series(window_axes, windows, dict(zip(dim_labels, accuracy.T, strict=True)))
    window_axes.set(title="Context", xlabel="Words on each side", xticks=windows)
    window_axes.set_ylabel("Validation accuracy (%)")
    window_labels = (f"context {window}" for window in windows)
    _plot_series(dim_axes, dims, dict(zip(window_labels, accuracy, strict=True)))
    dim_axes.set(title="Dimension", xlabel="Size of a word vector", xticks=dims)


def _plot_series(axes: Axes, x: ArrayLike, y_by_label: Mapping[str, ArrayLike]) -> None:
    for label, y in y_by_label.items():
        axes.plot(x, y, marker="o", label=label)
    axes.legend()


def draw_roc_curves(
    figure: Figure, false_positive_rate: ArrayLike, curves: Sequence[dict[str, Any]]
) -> None:
    """Plot ROC curves, in descending order of AUC.

    Args:
        figure: An empty figure.
        false_positive_rate: The x values of all the curves.
        curves: Dictionaries with the keys "method", "auc" and "true_positive_rate".
    """
    figure.set_figheight(4.8)
    axes = figure.subplots()
    for curve in sorted(curves, key=lambda curve: -curve["auc"]):
        label = f"{curve['auc']:.3f}  {curve['method']}"
        axes.plot(false_positive_rate, curve["true_positive_rate"], label=label, linewidth=1.4)
    axes.plot([0, 1], [0, 1], ":", color="grey", linewidth=1)
    axes.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(-0.01, 1))
    axes.set_ylim(0, 1.01)
    figure.legend(title="AUC and method", loc="outside right center", alignment="left")


def draw_histograms(
    figure: Figure, xlabel: str, edges: ArrayLike, counts: Sequence[ArrayLike]
) -> None:
    """Plot overlaid histograms of the negative and the positive reviews.

    Args:
        figure: An empty figure.
        xlabel: The label of the x axis.
        edges: The bin edges.
        counts: The bin counts of the negative reviews, then those of the positive reviews.
    """
    axes = figure.subplots()
    for bin_counts, name, colour in zip(
        counts, ("negative", "positive"), ("C1", "C0"), strict=True
    ):
        axes.stairs(bin_counts, edges, fill=True, color=colour, alpha=0.55, label=f"{name} reviews")
    axes.set(xlabel=xlabel, ylabel="Reviews")
    axes.legend()


def draw_word_projection(
    figure: Figure, groups: Sequence[WordCoordinates], analogy: WordCoordinates, offset: ArrayLike
) -> None:
    """Plot two-dimensional projections of groups of words, and of an analogy a : b :: c : ?.

    Args:
        figure: An empty figure.
        groups: The words of the left panel. Each group has one colour.
        analogy: The words of the right panel: a, b and c, and then the answers.
        offset: The vector b − a.
    """
    figure.set_figheight(4.8)
    group_axes, analogy_axes = figure.subplots(1, 2, width_ratios=[3, 2])
    _plot_words(group_axes, groups, label_width_fraction=0.2)
    _plot_words(analogy_axes, [analogy], label_width_fraction=0.35)
    a, b, c, *_ = analogy
    for start in analogy[a], analogy[c]:
        end = np.add(start, offset)
        analogy_axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "C1"})
    analogy_axes.plot(*end, "C1x", label=f"{b} − {a} + {c}")
    figure.legend(loc="outside lower right")
    for axes, title in (group_axes, "Kinds of word"), (analogy_axes, f"{a} : {b} :: {c} : ?"):
        axes.set(title=title, xlabel="Principal component 1", ylabel="Principal component 2")
        axes.margins(0.25, 0.15)


def _plot_words(axes: Axes, groups: Sequence[WordCoordinates], label_width_fraction: float) -> None:
    """Label the points from the top down, moving each label below those that it would overlap."""
    points = [
        (y, x, word, f"C{index}")
        for index, group in enumerate(groups)
        for word, (x, y) in group.items()
    ]
    data_range = np.ptp([point[:2] for point in points], axis=0)
    label_height, label_width = data_range * (0.06, label_width_fraction)
    label_positions: list[tuple[float, float]] = []
    for y, x, word, colour in sorted(points, reverse=True):
        label_y = y - label_height / 2
        for other_x, other_y in label_positions:
            if abs(other_x - x) < label_width:
                label_y = min(label_y, other_y - label_height)
        label_positions.append((x, label_y))
        leader_line = [x, x + label_width / 6], [y, label_y]
        axes.plot(*leader_line, "o-", color=colour, markevery=[0], linewidth=0.6)
        axes.text(x + label_width / 5, label_y, word, size=10, va="center")
