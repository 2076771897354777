"""A text in an unsupported language has no label. All texts are model-written."""

import csv
import io
import itertools
import json
import subprocess
import sys
from dataclasses import replace

import pytest
from support import ROOT, run_module

import rntn_jax
from rntn_jax import InputError, TreeClassifier, parse_forest
from rntn_jax.cli import main
from rntn_jax.inference import chunking
from rntn_jax.inference.language_filter import LanguageFilter
from rntn_jax.text import split_sentences
from rntn_jax.trees.vocabulary import Vocabulary

GERMAN = "Leider hat der Akku schon nach zwei Tagen aufgegeben."
FRENCH = "Je ne suis pas content du tout."
FOREIGN_TEXTS = [
    GERMAN,
    FRENCH,
    "No me gustó nada.",
    "ESTE PRODUCTO ES UNA BASURA",
    "Dit is een slechte film.",
    "Bu film çok kötüydü.",
    "Ужасно",
    "यह फिल्म बहुत खराब है",
    "用了3天就坏了",
    "이 영화 정말 최악이에요",
    "@user @user sehr schlecht gemacht #movie #night #bad #film",
]
NON_STANDARD_ENGLISH_TEXTS = [
    "sooooo goooood",
    "haaaaaaate iiiiiit",
    "(ಥ﹏ಥ)",
    "asdfghjkl",
    "im finna yeet dis",
    "😍😍😍",
    "10/10",
    "¯\\_(ツ)_/¯",
    "https://example.com/nicht/kaufen/schlechte-qualität",
    "#schadenfreude #gemütlichkeit",
    "XJ-9000 SKU 44821-B",
    "terible servise, awfull prodcut",
    "bruh dis shit bussin fr fr",
    "ｇｒｅａｔ ｍｏｖｉｅ",
    "Krzysztof Kieślowski rules",
    "No auto shutoff.",
    "Loved the tagliatelle al ragù",
    "Great gnocchi, meh tiramisu",
    'He says "это ужасный фильм, ненавижу" and I have to agree with him.',
]

NOUNS = ("Der Film", "Das Essen", "Die Lieferung", "Das Hotel")
OPINIONS = {
    "gut": ("war wirklich wunderbar", "ist sehr schön", "hat mir gut gefallen"),
    "schlecht": ("war leider schrecklich", "ist nicht zu empfehlen", "hat mich enttäuscht"),
}
TRAINING_TEXTS, TRAINING_LABELS = zip(
    *(
        (f"{noun} {opinion}.", label)
        for label, opinions in OPINIONS.items()
        for noun, opinion in itertools.product(NOUNS, opinions)
    ),
    strict=True,
)


@pytest.fixture(scope="module")
def analyser():
    return rntn_jax.load()


@pytest.mark.parametrize("text", FOREIGN_TEXTS)
def test_foreign_text_has_no_label(analyser, text):
    prediction = analyser.predict(text)
    assert (prediction.label, prediction.sentences, prediction.is_foreign) == (None, [], True)
    assert list(prediction.probabilities.values()) == pytest.approx([0.2] * 5)


@pytest.mark.parametrize("text", NON_STANDARD_ENGLISH_TEXTS)
def test_non_standard_english_has_a_label(analyser, text):
    assert analyser.predict(text).label is not None


def test_one_warning_counts_all_chunks_and_other_texts_are_unaffected(
    analyser, monkeypatch, caplog
):
    expected = analyser.predict("A fine film.").probabilities
    assert caplog.messages == []
    monkeypatch.setattr(chunking, "_MAX_CHUNK_CHARACTERS", 100)
    predictions = analyser.predict([GERMAN, "A fine film.", ""] * 7)
    assert [prediction.is_foreign for prediction in predictions] == [True, False, False] * 7
    assert [p.probabilities for p in predictions[1::3]] == [pytest.approx(expected, abs=1e-6)] * 7
    (warning,) = caplog.messages
    assert warning.startswith("7 text(s) are in a language")


def test_parse_stream_trees_and_any_language_skip_the_filter(analyser):
    (corpus,) = analyser.parse([GERMAN])
    assert corpus.n_sentences.tolist() == [1]
    (prediction,) = analyser.stream_trees([parse_forest("(0 (2 ужасный) (2 фильм))")])
    assert prediction.label is not None
    assert rntn_jax.load(any_language=True).predict(GERMAN).label is not None


def test_evaluate_excludes_foreign_texts_with_one_warning(analyser, caplog):
    texts, labels = ["Superb.", "Awful.", GERMAN, FRENCH, ""], ["pos", "neg", "pos", "pos", "pos"]
    assert rntn_jax.evaluate(analyser, texts, labels).confusion.sum() == 2
    (warning,) = caplog.messages
    assert warning.startswith("1 text(s) have no words and 2 text(s) are in a language")
    with pytest.raises(InputError, match=r"nothing to score: 2 text\(s\) are in a language"):
        rntn_jax.evaluate(analyser, [GERMAN, FRENCH], ["pos", "neg"])


@pytest.mark.parametrize("from_scratch", [False, True])
def test_a_model_supports_the_language_of_its_training_data(from_scratch):
    classifier = TreeClassifier(epochs=1, from_scratch=from_scratch).fit(
        TRAINING_TEXTS, TRAINING_LABELS
    )
    english_text = "The battery gave up after two days."
    german, french, english = classifier.analyser_.predict([GERMAN, FRENCH, english_text])
    assert not german.is_foreign  # although few of its words were in the training texts
    assert french.is_foreign
    assert english.is_foreign == from_scratch

    unfiltered = replace(classifier.analyser_, any_language=True).predict(FRENCH)
    expected = [unfiltered.probabilities[name] for name in classifier.classes_]
    assert expected[0] != 0.5
    assert classifier.predict_proba([FRENCH])[0] == pytest.approx(expected)


def test_a_vocabulary_without_a_detected_language_disables_the_filter():
    language_filter = LanguageFilter(Vocabulary(("w1", "w2", "x")), Vocabulary())
    assert not language_filter.is_foreign(split_sentences(GERMAN))


def test_rare_foreign_words_in_a_vocabulary_do_not_add_a_language(analyser):
    english_words = filter(str.isalpha, analyser.model.vectors.vocabulary.words[:5000])
    vocabulary = Vocabulary((*GERMAN.lower().split(), "nicht", *english_words))
    language_filter = LanguageFilter(vocabulary, Vocabulary())
    assert language_filter.is_foreign(split_sentences("Sehr gut, danke dir"))


def test_standard_english_does_not_import_the_language_identifier():
    texts = ["Superb acting.", "I think that it is blorfy.", "Flimsy hinges, mediocre audio"]
    script = f"import sys, rntn_jax; rntn_jax.load().predict({texts}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "rntn_jax.inference.language_filter" in modules
    assert "py3langid" not in modules


def test_predict_command_keeps_foreign_rows_and_logs_one_warning():
    result = run_module("rntn_jax", "predict", "--format=csv", GERMAN, "A fine film.", FRENCH)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [bool(row["label"]) for row in rows] == [False, True, False]
    (warning,) = (line for line in result.stderr.splitlines() if "language" in line)
    assert warning.startswith("2 text(s)")


def test_any_language_flag_disables_the_filter_in_every_command(capsys, tmp_path):
    main(["predict", "--any_language", "--format=jsonl", GERMAN])
    assert json.loads(capsys.readouterr().out)["label"] is not None
    main(["explain", "--any_language", GERMAN])
    assert "no prediction" not in capsys.readouterr().out
    (tmp_path / "in.csv").write_text(f"text,label\n{GERMAN},neg\n{FRENCH},pos\n", "utf-8")
    main(["evaluate", "--any_language", str(tmp_path / "in.csv")])


def test_every_view_states_why_a_text_has_no_label(analyser, capsys):
    main(["explain", GERMAN])
    predictions = [analyser.predict(GERMAN)]
    pages = rntn_jax.views.render_html(predictions), rntn_jax.views.render_svg(predictions)
    for output in capsys.readouterr().out, *pages:
        assert "Not in a language that the model reads" in output
    assert "No words, so no prediction." in rntn_jax.views.render_html([analyser.predict("")])
