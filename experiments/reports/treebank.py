"""The report of `experiments.sst`, and the figures that it shares with the reproduction."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Int
from rich.table import Table

from experiments.datasets import sst
from experiments.reports import tree_plots
from experiments.reports.blocks import ReportFigure, Section, build_table, render_plot
from experiments.reports.page import write_page
from experiments.reports.provenance import (
    collect_provenance,
    format_checksum,
    format_dataset_checksum,
)
from experiments.reports.tree_plots import LEVELS
from experiments.treebank.runs import NodePredictions, Run
from rntn_jax.trees.forest import Forest


def write_report(path: Path, run: Run, settings: Mapping[str, Any], score_table: Table) -> None:
    """Write the HTML report of a training run.

    Args:
        path: The output file.
        run: The completed run.
        settings: The run's configuration. It must have "word_vectors" if the model has any.
        score_table: The table of dev and test scores.
    """
    is_sentiment = run.treebank.labels.grades is not None
    two_class_note = " Two-class scores exclude neutral labels." * is_sentiment
    score_section = Section(
        "Scores",
        "“root” is the accuracy on root nodes and “all” on all nodes, with that many classes."
        f"{two_class_note} ± is the standard deviation over members.",
        [
            score_table,
            build_confusion_figure("confusion", "The ensemble on the test set.", run.test),
        ],
    )
    run_details = {
        "JAX devices": describe_devices(),
        "Settings": ", ".join(f"{name}={value}" for name, value in settings.items()),
        "Treebank": format_dataset_checksum(sst.SOURCE, run.treebank),
    }
    if (word_vectors := run.training_result.model.vectors) is not None:
        vectors_path = Path(settings["word_vectors"]).expanduser()
        run_details["Word vectors"] = format_checksum(vectors_path, word_vectors)
    title = "Tree networks on " + ("the sentiment treebank" if is_sentiment else "labelled trees")
    sections = [score_section, _build_training_section(run)]
    write_page(path, title, sections, collect_provenance(run_details), run.treebank.is_synthetic)


def _build_training_section(run: Run) -> Section:
    result = run.training_result
    error_figure = render_plot(
        "learning-curves",
        "Error after each epoch: the members' mean, and their range.",
        tree_plots.draw_learning_curves,
        errors={"Members": {"dev": 100 * (1 - result.history.accuracy[:, 0])}},
    )
    loss_figure = render_plot(
        "training-loss",
        "The loss of a training tree in each epoch: the members' mean, and their range.",
        tree_plots.draw_training_loss,
        loss=result.history.loss,
    )
    root_score_name, _ = run.dev.main_score_names
    rows = zip(
        result.history.best_epochs, run.dev.member_scores, run.test.member_scores, strict=True
    )
    member_table = build_table(
        "Each member's accuracy (%) on sentences",
        ["member", "best epoch", "dev", "test"],
        (
            (number, epoch, *(f"{100 * scores[root_score_name]:.1f}" for scores in split_scores))
            for number, (epoch, *split_scores) in enumerate(rows, start=1)
        ),
    )
    text = (
        f"{result.seconds_per_member_epoch:.3f} s per member and epoch, after "
        f"{result.compile_seconds:.1f} s of compilation. Each member keeps its best epoch on dev."
    )
    return Section("Training", text, [error_figure, loss_figure, member_table])


def describe_devices() -> str:
    """Return the number and kind of JAX's devices, such as "2 × cpu"."""
    return f"{jax.device_count()} × {jax.devices()[0].device_kind}"


def get_nodes_by_level(forest: Forest) -> dict[str, Int[np.ndarray, "_"]]:
    """Return the node indices of `forest` for each of `LEVELS`: the roots, and all nodes."""
    return dict(zip(LEVELS, (forest.roots, np.arange(len(forest.labels))), strict=True))


def build_confusion_figure(
    file_stem: str, caption: str, predictions: NodePredictions
) -> ReportFigure:
    """Plot an ensemble's confusion matrices on sentences and on all nodes.

    Args:
        file_stem: The file name without its extension.
        caption: The start of the caption. An explanation of the shading is appended.
        predictions: The members' predictions, whose probabilities are averaged.

    Returns:
        The figure.
    """
    gold_labels = predictions.forest.labels
    predicted_labels = predictions.probabilities.mean(axis=0).argmax(axis=1)
    bin_edges = np.arange(predictions.probabilities.shape[-1] + 1)  # excludes unlabelled nodes
    counts = {
        level: np.histogram2d(gold_labels[nodes], predicted_labels[nodes], bin_edges)[0].astype(int)
        for level, nodes in get_nodes_by_level(predictions.forest).items()
    }
    return render_plot(
        file_stem,
        f"{caption} A cell's shade is its fraction of the row.",
        tree_plots.draw_confusion_matrices,
        counts=counts,
        classes=predictions.labels.names,
    )
