"""Evaluate the bundled model for its model card, against VADER, DistilBERT and its teacher.

python -m experiments.model_card [--only=accuracy,behaviour,brackets,opinions,...]
"""

import importlib
import json
from typing import Any

import rich
from absl import flags

from experiments.bundle import hold_out_flag
from experiments.bundle.source_datasets import load_source_datasets
from experiments.common import script
from experiments.datasets.imdb import load_reviews
from experiments.datasets.sources import SAMPLE
from experiments.datasets.sst import load_treebank
from experiments.model_card import systems
from experiments.model_card.accuracy import score_system
from experiments.model_card.bag_of_words import (
    Measurements,
    evaluate_fine_tuning,
    evaluate_negation,
)
from experiments.model_card.behavioural_tests import (
    measure_clause_constituency,
    measure_flip_rates,
)
from experiments.model_card.evaluation_data import EvaluationData
from experiments.model_card.opinions import score_aspects, score_topics
from experiments.treebank import parsing
from rntn_jax import Analyser, load, treebank_scores
from rntn_jax.files.atomic import write_text

flags.adopt_module_key_flags(hold_out_flag)
_MODEL = flags.DEFINE_string("model", None, "The model file. By default, the bundled model.")
_SPLIT = flags.DEFINE_enum(
    "split", "test", ["dev", "test"], "The split to evaluate on. Use dev for model selection."
)
# The baselines are compared on samples, as a transformer takes an hour on the full test sets.
_N_BASELINE_TWEETS, _N_BASELINE_REVIEWS = 3_000, 200


def evaluate_accuracy(analyser: Analyser, data: EvaluationData) -> Measurements:
    """Yield the scores on raw text, and on the treebank's gold trees."""
    yield "raw text", score_system(analyser.predict_proba, data.benchmarks)
    trees = data.evaluation_trees
    yield "SST's own trees", treebank_scores(analyser.model.probabilities(trees), trees)


def evaluate_behaviour(analyser: Analyser, data: EvaluationData) -> Measurements:
    """Yield the results of the identity-term substitution and clause constituency tests."""
    sentences, fragments = data.sentences, data.fragments
    yield "changed by a swap", measure_flip_rates(analyser.predict_proba, sentences)
    for name, first_texts, second_texts in (
        ("whole: sentence, but sentence", sentences, sentences),
        ("whole: fragment, but sentence", fragments, sentences),
        ("whole: sentence, but fragment", sentences, fragments),
    ):
        yield name, measure_clause_constituency(analyser, first_texts, second_texts)


def evaluate_opinions(analyser: Analyser, data: EvaluationData) -> Measurements:
    """Yield the scores for aspect-level sentiment and for topic extraction."""
    yield "aspects", score_aspects(analyser, data.aspects)
    for name, products in data.product_datasets.items():
        yield f"features among ten topics: {name}", score_topics(analyser, products)


def main() -> None:
    """Run the parts that --only selects, rewriting results.json after each."""
    treebank = load_treebank(script.DATA.value, script.ENCODING.value)
    imdb = load_reviews(SAMPLE if treebank.is_synthetic else None)

    def evaluate_parser(analyser: Analyser, _: EvaluationData) -> Measurements:
        yield "SST dev", parsing.score_parser(analyser.parser, treebank.dev)

    def evaluate_baselines(analyser: Analyser, data: EvaluationData) -> Measurements:
        datasets = load_source_datasets(treebank, imdb, hold_out_flag.read_held_out_texts())
        benchmarks = data.benchmarks._replace(
            tweets=data.tweets.sample(_N_BASELINE_TWEETS),
            reviews=data.evaluation_reviews.sample(_N_BASELINE_REVIEWS),
        )
        yield "ours", score_system(analyser.predict_proba, benchmarks)
        yield "VADER", score_system(systems.load_vader(), benchmarks)
        yield (
            "DistilBERT",
            score_system(systems.load_distilbert(datasets.dev_sentences), benchmarks),
        )
        yield "teacher", score_system(systems.load_teacher(datasets), benchmarks)

    evaluators = {  # by the part's name in --only and in results.json
        "accuracy": evaluate_accuracy,
        "behaviour": evaluate_behaviour,
        "brackets": evaluate_parser,
        "opinions": evaluate_opinions,
        "negation": evaluate_negation,
        "fine_tuning": evaluate_fine_tuning,
        "peers": evaluate_baselines,
    }
    selected_parts = script.get_selected_parts(list(evaluators))
    if "peers" in selected_parts:
        importlib.import_module("torch")  # fail before the other parts run if the extra is missing
    output_directory = script.resolve_output_directory("model-card", ["results.json"])
    data = EvaluationData.from_datasets(treebank, imdb, "dev" if _SPLIT.value == "dev" else "test")
    analyser = load(_MODEL.value, any_language=True)  # the language filter must not skip any text
    results: dict[str, Any] = {"split": _SPLIT.value, "synthetic": treebank.is_synthetic}
    rich.print_json(data=results)
    for part in selected_parts:
        results[part] = dict(evaluators[part](analyser, data))
        rich.print_json(data={part: results[part]})
        write_text(output_directory / "results.json", json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    script.run_script(main, has_parts=True, extra="teacher")
