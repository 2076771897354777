import json
import pickle

import jax
import numpy as np
import pytest

from rntn_jax.errors import InputError
from rntn_jax.parser import Parser, inference, network
from rntn_jax.parser import parser as parser_module
from rntn_jax.parser.lexicon import Lexicon
from rntn_jax.parser.sequence_packing import compute_context_lengths, pack_sentences
from rntn_jax.runtime.backends import CPU
from rntn_jax.text import MAX_SENTENCE_WORDS
from rntn_jax.trees.brackets import format_trees

WORDS = ["the", "film", "is", "not", "good", ",", "."]


def build_random_parser(layers):
    rng = np.random.default_rng(0)
    dims = network.Dimensions(word=8, spelling=4, state=16, layers=layers, pointer=8)
    shapes = network.get_weight_shapes(dims, 2) | {"word_vectors": (1 + len(WORDS), dims.word)}
    arrays = {name: rng.normal(0, 0.5, shape).astype(np.float16) for name, shape in shapes.items()}
    config = {"dims": dims._asdict(), "words": WORDS, "suffixes": ["ilm", "ood"]}
    return Parser.from_arrays(arrays, config)


@pytest.fixture(scope="module")
def parser():
    return build_random_parser(2)


@pytest.fixture(scope="module")
def sentences():
    rng = np.random.default_rng(1)
    lengths = rng.permutation(MAX_SENTENCE_WORDS) + 1
    return [rng.choice([*WORDS, "Zxqv", "3-D"], length).tolist() for length in lengths]


def test_a_tree_is_independent_of_the_other_sentences_in_the_batch(parser, sentences, monkeypatch):
    expected = [next(format_trees(parser.parse([sentence]))) for sentence in sentences]
    assert list(format_trees(parser.parse(sentences))) == expected
    monkeypatch.setattr(parser_module, "_SENTENCES_PER_CHART", 7)
    assert list(format_trees(parser.parse(sentences[::-1]))) == expected[::-1]


def test_sentences_of_all_lengths_need_one_compilation(parser, sentences):
    parser.parse(sentences[:1])
    n_compilations = inference.score_spans._cache_size()
    forest = parser.parse(sentences)
    assert inference.score_spans._cache_size() == n_compilations
    assert forest.to_sentences() == sentences


def score_quantised(parser, features, context_lengths):
    return inference.score_spans(parser._device_weights.get_local(), features, context_lengths)


def score_unquantised(parser, features, context_lengths):
    def score_row(vectors, features, context_lengths):
        weights, no_dropout = jax.device_put((parser.weights, np.ones((4, 1), np.float32)))
        logits = network.compute_child_size_logits(
            weights, vectors, features, context_lengths, no_dropout
        )
        return network.compute_span_probabilities(logits, context_lengths)

    return jax.vmap(score_row, out_axes=1)(
        parser.word_vectors[features[..., 0]], features, context_lengths
    )


def score_last_sentence(parser, sentences, score_fn=score_quantised):
    """Return the last sentence's span probabilities, with zeros for spans beyond its end."""
    lengths = np.array([len(sentence) for sentence in sentences])
    layout = pack_sentences(lengths, CPU.parser_rows)
    words = [word for sentence in sentences for word in sentence]
    features = layout.scatter_values(parser.lexicon.encode_words(words))[0]
    context_lengths = layout.scatter_values(compute_context_lengths(lengths))[0]
    scores = np.asarray(score_fn(parser, features, context_lengths)).reshape(MAX_SENTENCE_WORDS, -1)
    n_words = lengths[-1]
    return np.triu(scores[:n_words, layout.slots[-n_words:]][:, ::-1])


@pytest.mark.parametrize("preceding_lengths", [[1], [13, 5], [64, 64, 64, 37]])
def test_scores_are_bitwise_identical_at_any_offset(parser, preceding_lengths):
    preceding_sentences, sentence = [["good"] * length for length in preceding_lengths], WORDS * 3
    np.testing.assert_array_equal(
        score_last_sentence(parser, [*preceding_sentences, sentence]),
        score_last_sentence(parser, [sentence]),
    )


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_the_quantised_network_approximates_the_training_network(layers):
    parser, sentence = build_random_parser(layers), [*WORDS, "Zxqv", "3-D", "Food"]
    actual = score_last_sentence(parser, [sentence], score_quantised)
    expected = score_last_sentence(parser, [sentence], score_unquantised)
    assert 0 < np.abs(actual - expected).max() < 0.1


def test_probabilities_sum_to_the_number_of_children(parser):
    assert score_last_sentence(parser, [WORDS]).sum() == pytest.approx(2 * len(WORDS) - 2)


def test_a_word_is_encoded_as_its_id_suffix_and_shape(parser):
    features = parser.lexicon.encode_words(["Film", "food", "3-D", "."])
    assert features.tolist() == [[2, 1, 1], [0, 2, 0], [0, 0, 14], [7, 0, 0]]


def test_a_pickle_excludes_the_quantised_weights(sentences):
    parser = build_random_parser(2)
    n_bytes = len(pickle.dumps(parser))
    sizes = parser.parse(sentences).sizes
    assert len(pickle.dumps(parser)) < n_bytes + 1000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(parser)).parse(sentences).sizes, sizes)


def test_empty_input_returns_an_empty_forest(parser):
    assert len(parser.parse([])) == 0


@pytest.mark.parametrize("length", [0, MAX_SENTENCE_WORDS + 1])
def test_parse_rejects_an_invalid_sentence_length(parser, length):
    with pytest.raises(InputError, match=f"{length} words"):
        parser.parse([["good"], ["good"] * length])


def test_arrays_round_trip(parser, sentences):
    arrays, config = parser.to_arrays()
    restored = Parser.from_arrays(arrays, json.loads(json.dumps(config)))
    np.testing.assert_array_equal(restored.parse(sentences).sizes, parser.parse(sentences).sizes)


@pytest.mark.parametrize(
    ("corrupt_fn", "message"),
    [
        (lambda arrays, _: arrays.pop("gap.bias"), "missing"),
        (lambda arrays, _: arrays.update(extra=np.zeros(1)), "unexpected"),
        (lambda arrays, _: arrays["gap.bias"].fill(np.nan), "finite"),
        (lambda arrays, _: arrays.update(shapes=arrays["shapes"].astype(int)), "float16"),
        (lambda _, config: config["words"].pop(), "shape"),
        (lambda _, config: config["words"].append(3), "configuration"),
        (lambda _, config: config["dims"].update(layers=10**12), "shape"),
        (lambda _, config: config["dims"].update(state="16"), "configuration"),
        (lambda _, config: config.clear(), "configuration"),
    ],
)
def test_from_arrays_rejects_corrupt_input(parser, corrupt_fn, message):
    arrays, config = parser.to_arrays()
    corrupt_fn(arrays, config)
    with pytest.raises(InputError, match=message):
        Parser.from_arrays(arrays, config)


def test_case_changes_only_the_shape_of_a_word():
    features = Lexicon(["film"], ["ilm"]).encode_words(["film", "Film", "FILM", "realm"])
    assert features[:, :2].tolist() == [[1, 1], [1, 1], [1, 1], [0, 0]]
    assert len(set(features[:3, 2])) == 3
