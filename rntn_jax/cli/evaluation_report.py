"""The metric reports of `rntn evaluate` and `rntn train`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from rntn_jax.labels.confidence_intervals import ConfidenceInterval, compute_confidence_intervals
from rntn_jax.labels.label_set import LabelSet
from rntn_jax.labels.metrics import Evaluation
from rntn_jax.views import sanitise_text

if TYPE_CHECKING:  # importing the training libraries would slow the startup of `rntn evaluate`
    from rntn_jax.api.fitting import FitResult


def render_evaluation(unit: str, evaluation: Evaluation) -> Group:
    """Render an evaluation for the terminal.

    Args:
        unit: The plural noun for what was evaluated, such as "texts".
        evaluation: The metrics.

    Returns:
        The accuracies, the per-class metrics and the confusion matrix.
    """
    names = [Text(sanitise_text(name)) for name in evaluation.classes]
    headers = ("precision", "recall", "F1", "support")
    metrics_table = Table("class", *(Column(header, justify="right") for header in headers))
    confusion_table = Table("true ↓  predicted →", *(Column(n, justify="right") for n in names))
    rows = zip(names, evaluation.per_class.values(), evaluation.confusion, strict=True)
    for name, class_metrics, counts in rows:
        *scores, support = class_metrics.values()
        metrics_table.add_row(name, *(f"{score:.3f}" for score in scores), str(support))
        confusion_table.add_row(name, *map(str, counts))
    n_examples = evaluation.confusion.sum()
    lines = [Text(f"Accuracy on {n_examples:,} {unit}: {evaluation.accuracy:.2%}", "bold")]
    if (binary_metrics := evaluation.two_sided) and binary_metrics.confusion.any():
        subset = f"the {binary_metrics.confusion.sum():,} that are not neutral"
        lines.append(Text(f"Negative against positive, on {subset}: {binary_metrics.accuracy:.2%}"))
    lines.append(Text(sanitise_text(_describe_labels(evaluation.label_set))))
    return Group(*lines, metrics_table, confusion_table)


def serialise_evaluation(evaluation: Evaluation) -> dict[str, object]:
    """Return `evaluation` as the JSON object that `rntn evaluate --out` writes."""
    return {
        "accuracy": evaluation.accuracy,
        "classes": evaluation.per_class,
        "confusion": evaluation.confusion.tolist(),
        "macro_f1": evaluation.macro_f1,
        "scale": [evaluation.label_set.names[i] for i in evaluation.label_set.order],
        "two_sided": evaluation.two_sided and serialise_evaluation(evaluation.two_sided),
    }


def format_training_report(fit_result: "FitResult") -> Iterator[str]:
    """Yield lines that compare the metrics of `fit_result` before and after training."""
    yield f"Classes: {sanitise_text(', '.join(fit_result.analyser.classes))}"
    if fit_result.n_held_out:
        yield f"Scores on {fit_result.n_held_out:,} held-out texts, with 95% intervals:"
    else:
        yield "The texts were too few to hold any out, so these training-set scores are optimistic:"
    intervals = [compute_confidence_intervals(e) for e in (fit_result.before, fit_result.after)]
    for key, name in ("accuracy", "Accuracy"), ("macro_f1", "Macro-F1"):
        before, after = (_format_interval(interval_by_key[key]) for interval_by_key in intervals)
        yield f"{name}: {after} after training, {before} before"
    if not fit_result.interpolation_weight:
        yield "Training made the scores worse, so the initial weights were kept. Label more texts."


def _describe_labels(label_set: LabelSet) -> str:
    if label_set.positions is None:
        return f"Labels were read as the model's {len(label_set)} classes."
    names = ", ".join(label_set.names[i] for i in label_set.order)
    return f"Labels were read as {len(label_set)} classes, from worst to best: {names}."


def _format_interval(interval: ConfidenceInterval) -> str:
    return f"{interval.value:.1%} ({100 * interval.low:.0f} to {100 * interval.high:.0f})"
