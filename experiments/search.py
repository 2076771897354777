"""Search for better hyperparameters around a recipe, with Optuna. The test trees are never scored.

python -m experiments.search --recipe=tuned --ensemble=2 --trials=40 --out=runs/search

The first trial is the recipe itself. The same command with a larger --trials resumes the search.
"""

import json
from dataclasses import asdict

import jax
import numpy as np
from absl import flags

from experiments.common import script
from experiments.treebank import recipe_flags
from experiments.treebank.runs import train_on_treebank
from rntn_jax.errors import DivergedError
from rntn_jax.files.atomic import write_text
from rntn_jax.fingerprint import compute_fingerprint
from rntn_jax.training.function_fingerprints import fingerprint_composition

flags.adopt_module_key_flags(recipe_flags)
_N_TRIALS = flags.DEFINE_integer("trials", 30, "The total number of trials.", lower_bound=1)

_SEARCH_SPACE = {  # lower bound, upper bound, and whether the scale is logarithmic
    "learning_rate": (0.003, 0.1, True),
    "word_learning_rate": (0.003, 0.2, True),
    "l2": (1e-7, 1e-2, True),
    "dropout": (0.0, 0.6, False),
    "word_dropout": (0.0, 3.0, False),
    "averaging": (0.0, 0.9, False),
}


def main() -> None:
    import optuna

    base_config = recipe_flags.build_config()
    distributions: dict[str, optuna.distributions.BaseDistribution] = {
        name: optuna.distributions.FloatDistribution(low, high, log=is_logarithmic)
        for name, (low, high, is_logarithmic) in _SEARCH_SPACE.items()
        if not flags.FLAGS[name].present
    }
    output_directory = script.resolve_output_directory("search", [])
    output_directory.mkdir(parents=True, exist_ok=True)
    treebank = recipe_flags.load_selected_treebank()
    custom_composition = recipe_flags.load_custom_composition()
    word_vectors = recipe_flags.load_word_vectors(treebank)

    study_inputs = [base_config, list(distributions), treebank.train, treebank.dev, word_vectors]
    if custom_composition is not None:
        params = custom_composition.init(jax.random.key(0), base_config.dim)
        study_inputs.append(fingerprint_composition(custom_composition, params, base_config.dim))
    study_name = f"{recipe_flags.RECIPE.value}-{compute_fingerprint(study_inputs)[:12]}"
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        storage=f"sqlite:///{output_directory / 'trials.db'}",
        study_name=study_name,
        direction="maximize",
        load_if_exists=True,
    )
    base_settings = asdict(base_config)
    base_settings["word_learning_rate"] = base_config.effective_word_learning_rate
    study.enqueue_trial({name: base_settings[name] for name in distributions}, skip_if_exists=True)
    completed_trials = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    study.sampler = optuna.samplers.TPESampler(seed=base_config.seed + len(study.trials))

    for _ in range(len(completed_trials), _N_TRIALS.value):
        trial = study.ask(distributions)
        config, title = base_config.replace(**trial.params), f"Trial {trial.number}"
        try:
            run = train_on_treebank(treebank, config, word_vectors, title, custom_composition)
        except DivergedError:
            study.tell(trial, 0.0)
        else:
            accuracies = [
                scores[name]
                for scores in run.dev.member_scores
                for name in run.dev.main_score_names
            ]
            study.tell(trial, float(np.mean(accuracies)))

    best_result = {
        "dev": study.best_value,
        "synthetic": treebank.is_synthetic,
        "settings": study.best_params,
    }
    write_text(output_directory / f"{study_name}.json", json.dumps(best_result, indent=2) + "\n")
    split = "the synthetic dev trees" if treebank.is_synthetic else "dev"
    print(
        f"The best mean accuracy of sentences and nodes on {split} is {study.best_value:.2%}, with:"
    )
    print(*(f"--{name}={value:.3g}" for name, value in study.best_params.items()))


if __name__ == "__main__":
    script.run_script(main)
