"""Rebuild the bundled model: distil a fine-tuned encoder into a parser and a tree network.

python -m experiments.bundle --out=rntn_jax --overwrite

The result of each slow step is cached, so the same command resumes an interrupted run.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from absl import flags

from experiments.bundle import hold_out_flag, student
from experiments.bundle.calibration import calibrate_model
from experiments.bundle.document_fine_tuning import build_dev_corpus, fine_tune_on_documents
from experiments.bundle.source_datasets import load_source_datasets
from experiments.common import script
from experiments.common.cache import get_or_create_cached_file
from experiments.datasets.imdb import load_reviews
from experiments.datasets.sources import SAMPLE
from experiments.datasets.sst import load_treebank
from experiments.treebank import parsing
from rntn_jax import Analyser, Forest, load, save_model, treebank_scores
from rntn_jax.api.analyser import BUNDLED_MODEL
from rntn_jax.parser import Parser
from rntn_jax.parser.network import Dimensions

flags.adopt_module_key_flags(hold_out_flag)
_PARSER_SETTINGS = replace(
    parsing.SETTINGS,
    dims=Dimensions(state=64),
    epochs=1,
    rows_per_batch=32,
    learning_rate=0.012,
    weight_decay=0.03,
    dropout=0.05,
    word_dropout=0.04,
    n_tuned_words=6000,
)


def main() -> None:
    """Build the model, save it in the output directory, and print its dev scores."""
    # These modules need the `teacher` extra. `run_script` reports a failed import inside `main`.
    from experiments.bundle.distillation_data import DistillationData
    from experiments.bundle.sentiment_lexicon import build_initial_vectors
    from experiments.bundle.teacher.labelling import Teacher

    output_directory = script.resolve_output_directory("bundle", [BUNDLED_MODEL.name])
    model_path = output_directory / BUNDLED_MODEL.name
    seed, treebank = script.SEED.value, load_treebank(script.DATA.value, script.ENCODING.value)
    with _time_step("Loading the source datasets"):
        imdb = load_reviews(SAMPLE if treebank.is_synthetic else None)
        datasets = load_source_datasets(treebank, imdb, hold_out_flag.read_held_out_texts())
    with _time_step("Training the teacher and pseudo-labelling sentences"):
        distillation_data = DistillationData.from_datasets(datasets, Teacher(datasets, seed), seed)
    with _time_step("Training the parser"):
        parser = _load_or_train_parser(
            distillation_data.build_parser_trees(), datasets.is_synthetic, seed
        )
    with _time_step("Training the tree network"):
        corpus = distillation_data.build_network_corpus(parser, seed)
        masked_words = distillation_data.masked_words
        vectors = build_initial_vectors(
            datasets, distillation_data.pseudo_labelled_trees.forest.words, masked_words
        )
        config, dev_corpus = student.CONFIG.replace(seed=seed), build_dev_corpus(datasets, parser)
        model = student.train_student(corpus, dev_corpus, vectors, config)
        model = student.compress_word_vectors(model, masked_words)
        model = calibrate_model(Analyser(model, parser), datasets)
    with _time_step("Fine-tuning the tree network on document-level labels"):
        model = fine_tune_on_documents(model, parser, datasets, seed)
        model = calibrate_model(Analyser(model, parser), datasets)
        save_model(model_path, student.cast_to_float16(model), parser)

    analyser, gold_trees = load(model_path), datasets.dev_trees
    scores = treebank_scores(analyser.model.probabilities(gold_trees), gold_trees)
    scores |= parsing.score_parser(analyser.parser, gold_trees)
    print(f"{len(distillation_data.pseudo_labelled_trees.forest):,} sentences labelled.")
    for name, score in scores.items():
        print(f"{'synthetic dev' if datasets.is_synthetic else 'SST dev'} {name}: {score:.1%}")
    print(f"Wrote {model_path} ({model_path.stat().st_size / 1e6:.1f} MB)")


def _load_or_train_parser(trees: Forest, is_synthetic: bool, seed: int) -> Parser:
    """Load the parser for `trees` and `seed` from the cache, training it on a cache miss."""

    def write_parser(path: Path) -> None:
        parser = parsing.train_parser(trees, is_synthetic, _PARSER_SETTINGS, seed)
        arrays, config = parser.to_arrays()
        np.savez(path, config=json.dumps(config), allow_pickle=False, **arrays)

    cache_key = [trees, asdict(_PARSER_SETTINGS), seed]
    with np.load(get_or_create_cached_file("parser.npz", cache_key, write_parser)) as archive:
        arrays = dict(archive)
    config = json.loads(arrays.pop("config").item())
    return Parser.from_arrays(arrays, config)


@contextmanager
def _time_step(description: str) -> Iterator[None]:
    """Print `description` before the block, and the elapsed time after it."""
    print(description, flush=True)
    start_time = time.perf_counter()
    yield
    print(f"  took {(time.perf_counter() - start_time) / 60:.1f} minutes", flush=True)


if __name__ == "__main__":
    script.run_script(main, extra="teacher")
