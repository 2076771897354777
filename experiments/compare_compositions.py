"""Train every composition under one recipe, and tabulate size, speed and test accuracy.

python -m experiments.compare_compositions --recipe=best --dim=32 --ensemble=6
"""

import json

import jax
import rich
from absl import flags
from rich import box
from rich.table import Table

from experiments.common import script
from experiments.treebank import recipe_flags
from experiments.treebank.runs import format_mean_and_std, train_on_treebank
from rntn_jax.files.atomic import write_text

flags.adopt_module_key_flags(recipe_flags)

_RESULTS_FILE_NAME = "results.json"
_CUSTOM_ROW_NAME = "Your own"  # also a key of the results file
_BUILTIN_COMPOSITIONS = {  # row name: composition and rank
    "RNN": ("rntn", 0),
    "RNTN, rank 5": ("rntn", 5),
    "RNTN, full": ("rntn", "full"),
    "CP, rank 16": ("cp", 16),
    "Gated, rank 16": ("gated", 16),
    "Tree-LSTM": ("lstm", 0),
    "Tensor LSTM": ("tensor_lstm", 16),
}


def main() -> None:
    base_config = recipe_flags.build_config()
    output_directory = script.resolve_output_directory("compositions", [_RESULTS_FILE_NAME])
    treebank = recipe_flags.load_selected_treebank()
    custom_composition = recipe_flags.load_custom_composition()
    word_vectors = recipe_flags.load_word_vectors(treebank)

    configs = {
        name: base_config.replace(composition=composition_name, rank=rank)
        for name, (composition_name, rank) in _BUILTIN_COMPOSITIONS.items()
    }
    if custom_composition is not None:
        configs[_CUSTOM_ROW_NAME] = base_config
    n_classes = len(treebank.labels)
    score_names = [f"root{n_classes}", f"all{n_classes}"]
    if treebank.labels.neutral_index is not None and treebank.labels.grades:
        score_names.append("root2")
    title = f"{'Synthetic test' if treebank.is_synthetic else 'Test'} accuracy over the members"
    table = Table("", "parameters", "s/epoch", *score_names, title=title, box=box.MARKDOWN)

    results = {}
    for name, config in configs.items():
        composition = custom_composition if name == _CUSTOM_ROW_NAME else None
        run = train_on_treebank(treebank, config, word_vectors, name, composition)
        stacked_params = run.training_result.model.params.composition
        n_parameters = sum(array[0].size for array in jax.tree.leaves(stacked_params))
        epoch_seconds = run.training_result.seconds_per_member_epoch
        member_scores = run.test.member_scores
        results[name] = {
            "parameters": n_parameters,
            "seconds_per_member_epoch": epoch_seconds,
            "test": member_scores,
        }
        score_cells = (
            format_mean_and_std([scores[score_name] for scores in member_scores])
            for score_name in score_names
        )
        table.add_row(name, f"{n_parameters:,}", f"{epoch_seconds:.2f}", *score_cells)
    write_text(output_directory / _RESULTS_FILE_NAME, json.dumps(results, indent=2) + "\n")
    rich.print(table)


if __name__ == "__main__":
    script.run_script(main)
