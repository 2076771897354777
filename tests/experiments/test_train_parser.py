import numpy as np
from absl import flags
from absl.testing import flagsaver

from experiments import train_parser as script
from experiments.datasets.sst import load_treebank
from experiments.treebank.parser_training import ParserSettings, compute_gold_child_sizes
from experiments.treebank.parsing import score_parser, train_parser
from rntn_jax import load
from rntn_jax.parser.network import Dimensions
from rntn_jax.trees.brackets import parse_forest


def test_targets_are_child_sizes_of_the_node_that_splits_before_each_word():
    forest = parse_forest("(S (X a (X b c)) d)\n(S e f)")
    assert compute_gold_child_sizes(forest).tolist() == [
        [0, 0],
        [1, 2],
        [1, 1],
        [3, 1],
        [0, 0],
        [1, 1],
    ]


def test_parser_learns_the_synthetic_grammar():
    treebank = load_treebank("sample")
    dims = Dimensions(word=8, spelling=4, state=16, layers=1, pointer=8)
    parser = train_parser(
        treebank.train, True, ParserSettings(dims, epochs=10, rows_per_batch=8, learning_rate=0.03)
    )
    assert score_parser(parser, treebank.dev)["bracket_f1"] > 0.97


def test_script_saves_the_trained_parser(tmp_path, monkeypatch):
    settings = ParserSettings(Dimensions(8, 4, 16, 1, 8), epochs=1, rows_per_batch=8)
    parser = train_parser(load_treebank("sample").train, True, settings)
    monkeypatch.setattr(script, "train_parser", lambda *_, **__: parser)
    flags.FLAGS.mark_as_parsed()
    with flagsaver.flagsaver(out=str(tmp_path), data="sample"):
        script.main()
    loaded_parser = load(tmp_path / "model.safetensors").parser
    np.testing.assert_array_equal(loaded_parser.weights["gap.kernel"], parser.weights["gap.kernel"])
