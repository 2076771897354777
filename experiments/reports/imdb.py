"""The report of `experiments.kaggle_bow`, and the blocks that it shares with the reproduction."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from rich.table import Column, Table
from sklearn.metrics import roc_curve

from experiments.baselines.comparison import ComparisonResult
from experiments.baselines.published import get_published_result
from experiments.datasets.imdb import SOURCE, Dataset
from experiments.reports import review_plots
from experiments.reports.blocks import ReportFigure, Section, build_table, render_plot
from experiments.reports.page import write_page
from experiments.reports.provenance import collect_provenance, format_dataset_checksum

_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201) ** 2  # denser where the curves are steep
_COLUMNS_DESCRIPTION = (
    "“acc. %” is the percentage of reviews that are classified correctly. AUC is the probability "
    "that a positive review scores above a negative one. The seconds are for tuning and fitting; "
    "a feature set's first row also includes feature extraction."
)
_PUBLISHED_DESCRIPTION = " “published” is the accuracy, or the AUC, that the named authors report."


def write_report(
    path: Path,
    dataset: Dataset,
    results: Sequence[ComparisonResult],
    summary: str,
    extra_provenance: Mapping[str, str],
) -> None:
    """Write the HTML report of a comparison of baselines.

    Args:
        path: The output file.
        dataset: The reviews that were used.
        results: One result for each pair of a feature set and a classifier.
        summary: The opening sentences of the section of scores.
        extra_provenance: Further entries for the provenance section, such as checksums.
    """
    tuning_table = build_table(
        "Selected hyperparameters",
        ["features", "classifier", "settings", "validation AUC"],
        (
            (
                result.features,
                result.classifier,
                ", ".join(_format_setting(name, value) for name, value in result.settings.items()),
                f"{result.validation.auc:.4f}",
            )
            for result in results
        ),
        n_text_columns=3,
    )
    results_table = build_results_table(results, with_published=is_imdb(dataset))
    description = _COLUMNS_DESCRIPTION + _PUBLISHED_DESCRIPTION * is_imdb(dataset)
    sections = [
        Section("Scores", f"{summary} {description}", [results_table, *build_roc_figures(results)]),
        Section(
            "Tuning",
            "Each classifier keeps the settings with the best AUC on held-out training reviews. "
            "“strength” is the penalty's λ, and the others are parameters of scikit-learn's "
            "random forest.",
            [tuning_table],
        ),
    ]
    checksum = format_dataset_checksum(SOURCE, dataset)
    provenance = collect_provenance({**extra_provenance, "Reviews": checksum})
    write_page(path, "Baselines on film reviews", sections, provenance, dataset.is_synthetic)


def _format_setting(name: str, value: object) -> str:
    return f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"


def is_imdb(dataset: Dataset) -> bool:
    """Return whether `dataset` has the sizes and test labels of the published IMDB split."""
    split_sizes = len(dataset.train.ids), len(dataset.test.ids)
    return split_sizes == (25_000, 25_000) and dataset.test.labels is not None


def build_results_table(
    results: Sequence[ComparisonResult], title: str | None = None, *, with_published: bool
) -> Table:
    """Build the table of accuracy, AUC and time.

    Args:
        results: The result of each row.
        title: The table's caption, if any.
        with_published: Whether to add a column of published scores.

    Returns:
        The table. An undefined score is an empty cell.
    """
    text_columns = (Column(name, no_wrap=True) for name in ("features", "classifier"))
    numeric_columns = (Column(name, justify="right") for name in ("acc. %", "AUC", "seconds"))
    table = Table(*text_columns, *numeric_columns, title=title, box=None, pad_edge=False)
    if with_published:
        table.add_column("published")
    for result in results:
        accuracy, auc = result.reported.accuracy, result.reported.auc
        cells = [
            result.features,
            result.classifier,
            "" if accuracy is None else f"{100 * accuracy:.2f}",
            "" if auc is None else f"{auc:.4f}",
            f"{result.seconds:.0f}",
        ]
        if with_published:
            cells.append(str(get_published_result(result.features, result.classifier) or ""))
        table.add_row(*cells)
    return table


def build_roc_figures(results: Sequence[ComparisonResult]) -> list[ReportFigure]:
    """Plot ROC curves.

    Args:
        results: The results to plot. If they cover several feature sets, only the classifier with
            the best validation AUC is plotted for each.

    Returns:
        One figure, or none if the scored reviews all have the same class.
    """
    caption = "ROC curves."
    if len({result.features for result in results}) > 1:
        results_by_auc = sorted(results, key=lambda result: result.validation.auc or 0)
        results = list({result.features: result for result in results_by_auc}.values())
        caption = "The ROC curve of each feature set, with its best classifier on validation."
    curves = [
        {
            "method": f"{result.features}, {result.classifier}",
            "auc": auc,
            "true_positive_rate": np.interp(
                _FALSE_POSITIVE_RATES,
                *roc_curve(result.reported.labels, result.reported.scores)[:2],
            ),
        }
        for result in results
        if (auc := result.reported.auc) is not None
    ]
    if not curves:
        return []
    figure = render_plot(
        "roc-curves",
        caption,
        review_plots.draw_roc_curves,
        false_positive_rate=_FALSE_POSITIVE_RATES,
        curves=curves,
    )
    return [figure]
