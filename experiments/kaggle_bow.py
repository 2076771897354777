"""Compare features and classifiers on the IMDB reviews, and write a Kaggle submission.

python -m experiments.kaggle_bow --features=bow,nb_ngrams --classifiers=logistic
"""

import csv
import io
import json
from pathlib import Path
from typing import Any

import rich
from absl import flags
from tqdm import tqdm

from experiments.baselines import tuning
from experiments.baselines.comparison import ComparisonResult, compare, select_names
from experiments.baselines.features import FEATURES
from experiments.common import script
from experiments.datasets.imdb import Dataset, load_reviews, load_table
from experiments.reports.imdb import build_results_table, is_imdb, write_report
from experiments.reports.provenance import format_checksum
from rntn_jax.files.atomic import write_atomically, write_text
from rntn_jax.views import escape_spreadsheet_cell

_FEATURES = flags.DEFINE_list("features", "bow", f"'all', or a subset of: {', '.join(FEATURES)}.")
_CLASSIFIERS = flags.DEFINE_list(
    "classifiers", "all", f"'all', or a subset of: {', '.join(tuning.CLASSIFIERS)}."
)
_L1_RATIO = flags.DEFINE_float(
    "l1_ratio", 0.0, "The linear models' elastic-net ratio: 0 is pure L2, 1 pure L1.", 0.0, 1.0
)
_TEST_DATA = flags.DEFINE_string("test_data", None, "A table file to use as the test set.")

_SUBMISSION_FILE, _RESULTS_FILE, _REPORT_FILE = "submission.csv", "results.json", "report.html"
_OUTPUT_FILES = _SUBMISSION_FILE, _RESULTS_FILE, _REPORT_FILE
_MESSAGE_BY_SPLIT = {
    "test": "Scores on the test set.",
    "validation": "Validation scores: there are no test labels.",
    "training": "Training scores: there are no test labels, and too few reviews to hold any out.",
}


def main() -> None:
    """Run the comparison that the flags select, and write `_OUTPUT_FILES`."""
    features = select_names("features", _FEATURES.value, list(FEATURES))
    classifiers = select_names("classifiers", _CLASSIFIERS.value, tuning.CLASSIFIERS)
    script.resolve_output_directory("kaggle_bow", _OUTPUT_FILES)  # validate it before training
    dataset = load_reviews(script.DATA.value, script.ENCODING.value)
    provenance = {"Elastic-net ratio": str(_L1_RATIO.value)}
    if _TEST_DATA.value:
        test_path = Path(_TEST_DATA.value).expanduser()
        dataset = dataset._replace(test=load_table(test_path, script.ENCODING.value))
        provenance["Test reviews"] = format_checksum(test_path, dataset.test)

    config: dict[str, Any] = {"l1_ratio": _L1_RATIO.value, "seed": script.SEED.value}
    comparisons = compare(dataset, features, classifiers, **config)
    n_rows = len(features) * len(classifiers)
    results = list(tqdm(comparisons, "Comparing", n_rows, unit=" rows", leave=False, disable=None))
    best_result = max(results, key=lambda result: result.validation.auc or 0)
    reported_split = _get_reported_split(dataset, best_result)
    summary = {
        "config": config,
        "synthetic": dataset.is_synthetic,
        "scored_on": reported_split,
        "submitted": {"features": best_result.features, "classifier": best_result.classifier},
        "rows": [_serialise_result(result) for result in results],
    }

    # Resolve the directory again, because a concurrent run may have written to it.
    output_directory = script.resolve_output_directory("kaggle_bow", _OUTPUT_FILES)
    # The writes are nested, so that a failure to write the submission discards the results file.
    with write_atomically(output_directory / _RESULTS_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(summary, indent=2) + "\n")
        submission = _format_submission(dataset.test.ids, best_result)
        write_text(output_directory / _SUBMISSION_FILE, submission)
    split_message = _MESSAGE_BY_SPLIT[reported_split]
    submission_message = (
        f"Best on validation, and submitted: {best_result.features}, {best_result.classifier}."
    )
    report_summary = f"{split_message} {submission_message}"
    write_report(output_directory / _REPORT_FILE, dataset, results, report_summary, provenance)
    title = "The synthetic sample, not real data" if dataset.is_synthetic else None
    rich.print(build_results_table(results, title, with_published=is_imdb(dataset)))
    print(split_message)
    if not dataset.test.ids:
        print("The submission is empty. Pass the reviews to score with --test_data.")
    print(f"{submission_message} Wrote {output_directory}")


def _get_reported_split(dataset: Dataset, result: ComparisonResult) -> str:
    if dataset.test.labels is not None:
        return "test"
    return "validation" if len(result.validation.scores) < len(dataset.train.ids) else "training"


def _serialise_result(result: ComparisonResult) -> dict[str, Any]:
    return {
        "features": result.features,
        "classifier": result.classifier,
        "accuracy": result.reported.accuracy,
        "auc": result.reported.auc,
        "seconds": result.seconds,
        "validation": {"accuracy": result.validation.accuracy, "auc": result.validation.auc},
        "settings": result.settings,
    }


def _format_submission(review_ids: list[str], result: ComparisonResult) -> str:
    """Format the test scores as CSV. Kaggle's metric is AUC, which needs scores, not labels."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["id", "sentiment"])
    writer.writerows(
        zip(map(escape_spreadsheet_cell, review_ids), result.test.scores.tolist(), strict=True)
    )
    return buffer.getvalue()


if __name__ == "__main__":
    script.run_script(main)
