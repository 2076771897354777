"""Train the parser on the brackets of SST's training trees, and score it on the dev trees.

python -m experiments.train_parser --out=runs/parser

It is saved with the bundled tree network, as a model file for `rntn --model`.
"""

import json
import time
from dataclasses import asdict

from experiments.common import script
from experiments.datasets.sst import load_treebank
from experiments.treebank.parsing import (
    SETTINGS,
    measure_parser_throughput,
    score_parser,
    train_parser,
)
from rntn_jax import load, save_model
from rntn_jax.files.atomic import write_text

_MODEL_FILE_NAME = "model.safetensors"
_RESULTS_FILE_NAME = "results.json"


def main() -> None:
    output_directory = script.resolve_output_directory(
        "parser", [_MODEL_FILE_NAME, _RESULTS_FILE_NAME]
    )
    treebank = load_treebank(script.DATA.value, script.ENCODING.value)
    start_time = time.process_time()
    parser = train_parser(treebank.train, treebank.is_synthetic, seed=script.SEED.value)
    results = {
        "config": asdict(SETTINGS) | {"dims": parser.dims._asdict(), "seed": script.SEED.value},
        "synthetic": treebank.is_synthetic,
        "cpu_seconds": time.process_time() - start_time,
        "dev": (scores := score_parser(parser, treebank.dev)),
        "sentences_per_cpu_second": measure_parser_throughput(parser, treebank.dev),
    }
    save_model(output_directory / _MODEL_FILE_NAME, load().model, parser)
    write_text(output_directory / _RESULTS_FILE_NAME, json.dumps(results, indent=2) + "\n")
    split = "synthetic dev trees" if treebank.is_synthetic else "SST dev"
    print(f"Bracket F1 on {split}: {100 * scores['bracket_f1']:.1f}. Wrote {output_directory}.")


if __name__ == "__main__":
    script.run_script(main)
