"""Plots of tree networks.

Each function draws on an empty `figure`. Its other parameters are the keys of the saved JSON.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

LEVELS = ("sentences", "all nodes")  # in the order of History.accuracy's last axis
_MAX_ANNOTATED_CLASSES = 6  # with more, the cells of a confusion matrix are too small for text
_MAX_TICKS = 12


def draw_learning_curves(figure: Figure, errors: Mapping[str, Mapping[str, ArrayLike]]) -> None:
    """Plot the error rate against the epoch, with one row of panels for each model.

    Args:
        figure: An empty figure.
        errors: `errors[model_name][split]` is in per cent, of shape [epochs, members, levels].
    """
    if len(errors) > 1:
        figure.set_figheight(3 * len(errors))
    axes_grid = figure.subplots(len(errors), 2, sharex=True, sharey="col", squeeze=False)
    for axes_row, (model_name, errors_by_split) in zip(axes_grid, errors.items(), strict=True):
        for level_index, axes in enumerate(axes_row):
            for split, split_errors in errors_by_split.items():
                _plot_mean_and_range(axes, np.asarray(split_errors)[..., level_index], split)
            axes.set(title=f"{model_name}: {LEVELS[level_index]}", ylabel="Error (%)")
            axes.tick_params(labelbottom=True)
        axes_row[1].legend()


def draw_training_loss(figure: Figure, loss: ArrayLike) -> None:
    """Plot `loss`, of shape [epochs, members], against the epoch on `figure`."""
    axes = figure.subplots()
    _plot_mean_and_range(axes, np.asarray(loss), "training")
    axes.set(title="Training loss", ylabel="Loss, summed over nodes")


def _plot_mean_and_range(
    axes: Axes, values: Float[np.ndarray, "epochs members"], label: str
) -> None:
    epochs = 1 + np.arange(len(values))
    marker = "o" if len(epochs) < 15 else ""
    (line,) = axes.plot(epochs, values.mean(axis=1), marker=marker, label=label)
    minima, maxima = values.min(axis=1), values.max(axis=1)
    axes.fill_between(epochs, minima, maxima, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set_xlabel("Epoch")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def draw_confusion_matrices(
    figure: Figure, counts: Mapping[str, ArrayLike], classes: Sequence[str]
) -> None:
    """Plot a confusion matrix for each level, shaded by each cell's fraction of its row.

    Args:
        figure: An empty figure.
        counts: `counts[level]` has the shape [true classes, predicted classes].
        classes: The class names.
    """
    figure.set_figheight(4.2)
    tick_step = 1 + (len(classes) - 1) // _MAX_TICKS
    ticks = range(0, len(classes), tick_step)
    tick_labels = [classes[index].replace(" ", "\n") for index in ticks]
    for axes, (level, matrix) in zip(figure.subplots(1, 2), counts.items(), strict=True):
        matrix = np.asarray(matrix)
        fractions = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        if len(classes) <= _MAX_ANNOTATED_CLASSES:
            for (row, column), fraction in np.ndenumerate(fractions):
                text_colour = "white" if fraction > 0.62 else "black"
                text = f"{fraction:.0%}\n{matrix[row, column]:,}"
                axes.text(column, row, text, ha="center", va="center", color=text_colour, size=10)
        axes.set(title=level.capitalize(), xlabel="Predicted class", ylabel="True class")
        axes.set_xticks(ticks, tick_labels, size=9)
        axes.set_yticks(ticks, tick_labels, size=9)
        axes.grid(False)


def draw_rank_comparison(
    figure: Figure, ranks: Sequence[str], seconds: Sequence[float], accuracy: Sequence[ArrayLike]
) -> None:
    """Plot the epoch time and the members' accuracy against the rank.

    Args:
        figure: An empty figure.
        ranks: The tick label of each rank.
        seconds: For each rank, the time of one member's epoch.
        accuracy: For each rank, the dev accuracy in per cent, of shape [members, levels].
    """
    time_axes, *accuracy_axes = figure.subplots(1, 3)
    time_axes.bar_label(time_axes.bar(ranks, seconds), fmt="%.2f", size=9, padding=2)
    time_axes.set(title="Time", xlabel="Rank", ylabel="Seconds per epoch, one member")
    time_axes.margins(y=0.1)
    for level_index, axes in enumerate(accuracy_axes):
        for x, rank_accuracy in enumerate(accuracy):
            member_accuracy = np.asarray(rank_accuracy)[:, level_index]
            x_offsets = np.linspace(-0.2, 0.2, len(member_accuracy))
            axes.plot(x + x_offsets, member_accuracy, "C0o", alpha=0.35)
            axes.errorbar(x, member_accuracy.mean(), member_accuracy.std(ddof=1), fmt="C1D")
        axes.set(title=LEVELS[level_index].capitalize(), xlabel="Rank", ylabel="Dev accuracy (%)")
        axes.set_xticks(range(len(ranks)), ranks)


def draw_ensemble_subsets(
    figure: Figure, members: Sequence[Sequence[int]], normalised: Mapping[str, ArrayLike]
) -> None:
    """Plot the accuracy of subsets of an ensemble against their size.

    Args:
        figure: An empty figure.
        members: The member indices of each subset.
        normalised: `normalised[level]` is each subset's accuracy divided by the members' mean.
    """
    sizes = np.array([len(subset) for subset in members])
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(sizes)) * (sizes < sizes.max())
    unique_sizes = np.unique(sizes)
    for axes, (level, accuracy) in zip(figure.subplots(1, 2), normalised.items(), strict=True):
        accuracy = np.asarray(accuracy)
        mean_accuracy = [accuracy[sizes == size].mean() for size in unique_sizes]
        axes.plot(sizes + jitter, accuracy, ".", alpha=0.4, markeredgewidth=0, label="a subset")
        axes.plot(unique_sizes, mean_accuracy, "o-", label="mean")
        axes.set(title=level.capitalize(), xlabel="Members in the ensemble", xticks=unique_sizes)
        axes.set_ylabel("Dev accuracy ÷ members' mean")
    axes.legend(loc="lower right")
