"""Train an ensemble of tree networks on the Stanford Sentiment Treebank, and score it.

python -m experiments.sst --rank=5 --ensemble=10
"""

import json
import sys
from dataclasses import asdict
from typing import Any

import jax
import numpy as np
import rich
from absl import flags
from rich.table import Column, Table

from experiments.common import cluster, script
from experiments.reports.treebank import write_report
from experiments.treebank import recipe_flags
from experiments.treebank.runs import Run, format_mean_and_std, train_on_treebank
from rntn_jax.files.atomic import write_atomically
from rntn_jax.files.model_file import save_model
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.runtime.backends import get_default_backend
from rntn_jax.runtime.configuration import configure_jax
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.vocabulary import UNKNOWN

flags.adopt_module_key_flags(recipe_flags)
flags.adopt_module_key_flags(cluster)

_FOLD: flags.FlagHolder[Any] = flags.DEFINE_enum(
    "fold",
    None,
    ["xla", "pallas"],
    "The generic fold, or the low-rank cell's GPU kernels, which a CPU interprets very slowly. "
    "By default the platform decides.",
)

_OUTPUT_FILENAMES = "model.safetensors", "results.json", "report.html"
_MODEL_FILENAME, _RESULTS_FILENAME, _REPORT_FILENAME = _OUTPUT_FILENAMES
_PUBLISHED_SYSTEMS = "RNTN (Socher et al.)", "TensorFlow Fold's ensemble"
# Test accuracy on sentences, by the sizes of dev and test and the number of classes.
_PUBLISHED_ACCURACIES: dict[tuple[int, ...], tuple[str, ...]] = {
    (1101, 2210, 5): ("45.7", "53.6"),
    (872, 1821, 2): ("85.4", "90.2"),
}


def main() -> None:
    config = recipe_flags.build_config()
    checkpoint_directory = script.resolve_output_directory("sst", _OUTPUT_FILENAMES)
    composition = recipe_flags.load_custom_composition()
    treebank = recipe_flags.load_selected_treebank()
    vectors = recipe_flags.load_word_vectors(treebank)
    if vectors is not None:
        print(_format_coverage(vectors, treebank.train), file=sys.stderr)
    configure_jax()
    run = train_on_treebank(
        treebank,
        config,
        vectors,
        composition=composition,
        checkpoint_folder=checkpoint_directory,
        data_parallel=cluster.DATA_PARALLEL.value,
        backend=get_default_backend()._replace(fold=_FOLD.value),
    )
    if jax.process_index() > 0:
        return

    flag_values = {
        "recipe": recipe_flags.RECIPE.value,
        "word_vectors": recipe_flags.get_vector_source(),
    }
    if composition is not None:
        flag_values["composition"] = flags.FLAGS.composition
    results = {"config": asdict(config) | flag_values} | _build_results(run)
    # Resolve again, because another run may have written its outputs during training.
    output_directory = script.resolve_output_directory("sst", _OUTPUT_FILENAMES)
    # The writes are nested, so that a failure to save the model leaves neither file.
    with write_atomically(output_directory / _RESULTS_FILENAME) as temporary_path:
        temporary_path.write_text(json.dumps(results, indent=2).replace(": NaN", ": null") + "\n")
        save_model(output_directory / _MODEL_FILENAME, run.training_result.model)
    run.training_result.discard_checkpoint()
    table = _build_score_table(run)
    rich.print(table)
    write_report(output_directory / _REPORT_FILENAME, run, results["config"], table)
    seconds = run.training_result.seconds_per_member_epoch
    print(f"{seconds:.3f} s per member and epoch. Wrote {output_directory}")


def _format_coverage(vectors: WordVectors, trees: Forest) -> str:
    token_coverage, type_coverage = (
        np.mean(vectors.vocabulary.encode(words) != UNKNOWN)
        for words in (trees.words, list(set(trees.words)))
    )
    return (
        f"{len(vectors.vocabulary.words):,} word vectors of size {vectors.dim} give a coverage of "
        f"{token_coverage:.1%} of the training tokens "
        f"and {type_coverage:.1%} of the distinct words."
    )


def _build_results(run: Run) -> dict[str, Any]:
    best_epochs = run.training_result.history.best_epochs.tolist()
    members = zip(run.dev.member_scores, run.test.member_scores, best_epochs, strict=True)
    return {
        "synthetic": run.treebank.is_synthetic,
        "dev": run.dev.ensemble_scores,
        "test": run.test.ensemble_scores,
        "members": [
            {"dev": dev, "test": test, "best_epoch": epoch} for dev, test, epoch in members
        ],
        "classes": run.treebank.labels.names,
        "history": _build_epoch_records(run),
        "seconds_per_member_epoch": run.training_result.seconds_per_member_epoch,
        "compile_seconds": run.training_result.compile_seconds,
    }


def _build_epoch_records(run: Run) -> list[dict[str, Any]]:
    """Return each epoch's loss and dev scores: the mean over members, then each member's."""
    history = run.training_result.history

    def build_record(loss: float, scores: np.ndarray) -> dict[str, Any]:
        dev_scores = zip(run.dev.main_score_names, scores.tolist(), strict=True)
        return {"loss": float(loss), "dev": dict(dev_scores)}

    epochs = zip(history.seconds.tolist(), history.loss, history.accuracy[:, 0], strict=True)
    return [
        {"epoch": epoch, "seconds": seconds}
        | build_record(losses.mean(), scores.mean(axis=0))
        | {"members": list(map(build_record, losses, scores))}
        for epoch, (seconds, losses, scores) in enumerate(epochs, start=1)
    ]


def _build_score_table(run: Run) -> Table:
    n_classes = len(run.treebank.labels)
    dataset_sizes = len(run.treebank.dev), len(run.treebank.test), n_classes
    published_scores = _PUBLISHED_ACCURACIES.get(dataset_sizes, ())
    dataset_name = "the treebank" if published_scores else f"trees of {n_classes} classes"
    if run.treebank.is_synthetic:
        dataset_name = "the synthetic sample, not real data"
    names = list(run.dev.ensemble_scores)
    columns = (Column(name, justify="right") for name in names)
    table = Table("", "", *columns, title=f"Accuracy (%) on {dataset_name}")
    for split, predictions in ("dev", run.dev), ("test", run.test):
        members, ensemble = predictions.member_scores, predictions.ensemble_scores
        member_cells = (format_mean_and_std([member[name] for member in members]) for name in names)
        table.add_row(split, "members", *member_cells)
        ensemble_cells = (format_mean_and_std([score]) for score in ensemble.values())
        table.add_row("", f"ensemble of {len(members)}", *ensemble_cells, end_section=True)
    for system, score in zip(_PUBLISHED_SYSTEMS, published_scores, strict=False):
        table.add_row("published", system, score)
    return table


if __name__ == "__main__":
    script.run_script(lambda: cluster.run_distributed(main))
