import logging
import pickle

import jax
import numpy as np
import pytest
from scipy.special import softmax
from support import build_chain_tree

import rntn_jax
from rntn_jax import InputError, parse_forest
from rntn_jax.api.analyser import BUNDLED_MODEL
from rntn_jax.inference import chunking

REVIEW = "The plot is a mess.<br />Still, the cast is wonderful!"


@pytest.fixture(scope="module")
def analyser():
    return rntn_jax.load()


def test_the_bundled_model_is_under_15_mb_and_handles_negation(analyser):
    assert BUNDLED_MODEL.stat().st_size < 15e6
    texts = ["The battery is great.", "The battery isn't great.", "It is slow, but it is a joy."]
    labels = [prediction.label.split()[-1] for prediction in analyser.predict(texts)]
    assert labels == ["positive", "negative", "positive"]


def test_ansi_colour_codes_are_ignored(analyser):
    uncoloured, coloured = analyser.predict(["Great film.", "\x1b[1;32mGreat\x1b[0m film."])
    assert coloured.probabilities == pytest.approx(uncoloured.probabilities)


def test_emoji_and_emoticons_have_polarity_and_brackets_are_neutral(analyser):
    labels = [prediction.label.split()[-1] for prediction in analyser.predict(["😍", ":(", "("])]
    assert labels == ["positive", "negative", "neutral"]


def test_negation_inside_a_compound_is_detected(analyser):
    assert "negative" in analyser.predict("A not-very-good film.").label


def test_phrase_spans_index_the_original_text(analyser):
    first_sentence, second_sentence = analyser.predict(REVIEW).sentences
    assert first_sentence.phrases[0].text == "The plot is a mess."
    assert len(second_sentence.phrases) == 2 * 7 - 1
    for phrase in second_sentence.phrases:
        assert REVIEW[phrase.start : phrase.end] == phrase.text
        assert sum(phrase.probabilities.values()) == pytest.approx(1, abs=1e-5)


def test_probabilities_are_independent_of_batching(analyser, monkeypatch):
    texts = [REVIEW, "", "zxqv blorft", "so good " * 100, "Fine."] * 8
    expected = np.vstack([analyser.predict_proba([text]) for text in texts[:5]] * 8)
    monkeypatch.setattr(chunking, "_MAX_CHUNK_CHARACTERS", 4000)
    np.testing.assert_allclose(analyser.predict_proba(texts), expected, atol=1e-6)


@pytest.mark.usefixtures("cpu_default_device")
def test_probabilities_are_bitwise_independent_of_text_order(analyser):
    rng = np.random.default_rng(0)
    words = analyser.parser.lexicon.words[:2000]
    texts = np.array([" ".join(rng.choice(words, rng.integers(1, 40))) for _ in range(300)])
    order = rng.permutation(len(texts))
    shuffled_probabilities = analyser.predict_proba(texts[order].tolist())
    np.testing.assert_array_equal(
        shuffled_probabilities, analyser.predict_proba(texts.tolist())[order]
    )


def test_prediction_is_stable_under_repetition_and_neutral_sentences(analyser):
    neutral_sentences = " It was made in Canada. It runs for ninety minutes." * 10
    texts = [REVIEW, f"{REVIEW} " * 50, "It is awful." + neutral_sentences]
    original, repeated, padded = analyser.predict(texts)
    assert repeated.probabilities == pytest.approx(original.probabilities, abs=1e-5)
    assert "negative" in padded.label


def test_a_text_without_words_has_no_label(analyser):
    prediction = analyser.predict(" <br /> ")
    assert (prediction.label, prediction.sentences) == (None, [])
    assert analyser.predict([]) == []


def test_stream_trees_matches_prediction_from_text(analyser):
    (sentence,) = analyser.predict("Not a bad film (really).").sentences
    deep_tree = parse_forest(build_chain_tree(1500))
    prediction, deep_prediction = analyser.stream_trees([sentence.tree, deep_tree])
    assert prediction.probabilities == pytest.approx(sentence.probabilities, abs=1e-6)
    assert prediction.text == "Not a bad film ( really ) ."
    assert np.isfinite(deep_prediction.sentences[0].node_probabilities).all()


def test_new_lengths_cause_no_compilation(analyser, caplog):
    analyser.predict("Warm.")
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        for n_words in 2, 9, 40, 64, 700:
            analyser.predict("word " * n_words)
    assert not [message for message in caplog.messages if "Compiling" in message]


def test_stream_has_bounded_read_ahead(analyser, monkeypatch):
    monkeypatch.setattr(chunking, "_MAX_CHUNK_CHARACTERS", 1)
    texts = iter(["Good."] * 100)
    next(analyser.stream(texts))
    assert len(list(texts)) > 80


def test_pickle_round_trip_preserves_predictions(analyser):
    expected = analyser.predict(REVIEW).probabilities
    assert pickle.loads(pickle.dumps(analyser)).predict(REVIEW).probabilities == expected


@pytest.mark.parametrize(
    "texts", [["fine", 3], [b"fine"], np.array([["a", "b"]]), {"text": ["a"]}, None]
)
def test_non_string_input_raises(analyser, texts):
    with pytest.raises(InputError, match=r"not a string"):
        analyser.predict(texts)


@pytest.mark.real_data
def test_accuracy_on_raw_dev_sentences(analyser):
    from experiments.datasets.detokenise import detokenise_sentence
    from experiments.datasets.sst import load_treebank

    dev = load_treebank().dev
    texts = [detokenise_sentence(words) for words in dev.to_sentences()]
    assert rntn_jax.evaluate(analyser, texts, dev.labels[dev.roots]).accuracy > 0.49


def test_node_probabilities_are_the_ensemble_mean(analyser):
    (sentence,) = analyser.predict("A fine film.").sentences
    member_probabilities = analyser.model.member_probabilities(sentence.tree)
    np.testing.assert_allclose(
        sentence.node_probabilities, member_probabilities.mean(axis=0), atol=1e-6
    )


def test_states_are_classifier_inputs_and_embeddings_are_mean_root_states(analyser):
    model, (corpus,) = analyser.model, analyser.parse(["Not bad. The cast is dull!"])
    states = model.states(corpus.forest)
    logits = states @ model.params.class_weight.mT + model.params.class_bias[:, None]
    expected = model.member_probabilities(corpus.forest)
    np.testing.assert_allclose(softmax(logits, axis=2), expected, atol=1e-5)

    embeddings = analyser.embed(["Not bad. The cast is dull!", None, "The cast is dull!"])
    root_states = states[:, corpus.forest.roots]
    np.testing.assert_allclose(embeddings[0], root_states.mean(axis=1).ravel(), atol=1e-6)
    np.testing.assert_allclose(embeddings[2], root_states[:, 1].ravel(), atol=1e-6)
    assert not embeddings[1].any()
    assert analyser.embed([]).shape == analyser.embed([""])[:0].shape == (0, embeddings.shape[1])


def test_stream_without_sentences_has_the_same_text_predictions(analyser):
    texts = [REVIEW, "", "Superb.", "Das ist wirklich ein schlechter Film."]
    predictions = list(analyser.stream(texts, sentences=False))
    assert [p.to_dict() for p in predictions] == [p.to_dict() for p in analyser.predict(texts)]
    assert [(p.sentences, p.is_foreign) for p in predictions] == [([], False)] * 3 + [([], True)]
