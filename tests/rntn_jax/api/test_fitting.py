import weakref
from dataclasses import replace
from itertools import pairwise

import jax
import numpy as np
import pytest

import rntn_jax
from experiments.datasets.synthetic_trees import generate_synthetic_trees
from rntn_jax import Analyser, Config, InputError, new_model, parse_forest
from rntn_jax.api import fitting
from rntn_jax.core.readout import Readout
from rntn_jax.files import model_file
from rntn_jax.training.loop import TrainingResult
from rntn_jax.tuning import training_data
from rntn_jax.tuning.holdout import HoldoutSplit
from rntn_jax.tuning.transfer import adapt_to_vocabulary

RANKED_TEXTS = ["An awful mess.", "It is dull.", "It is a film.", "It is good.", "A masterpiece!"]
TREES = generate_synthetic_trees(40, 0)


@pytest.fixture(scope="module")
def base_analyser():
    """Return a small model with a trainable vector for each word of `TREES`."""
    return Analyser(new_model(Config(rank=0, dim=4), TREES), rntn_jax.load().parser)


@pytest.fixture
def capture_train_arguments(monkeypatch):
    """Return a function that runs `fit_fn` up to `train`, and returns its positional arguments."""

    def raise_with_arguments(*train_arguments, **_):
        raise StopIteration(train_arguments)

    def run_until_train(fit_fn, *arguments, **options):
        monkeypatch.setattr(fitting, "train", raise_with_arguments)
        with pytest.raises(StopIteration) as exception_info:
            fit_fn(*arguments, **options)
        return exception_info.value.value

    return run_until_train


def test_held_out_texts_are_excluded_from_training_and_vocabulary(
    base_analyser, capture_train_arguments
):
    words = [f"word{chr(97 + i // 26)}{chr(97 + i % 26)}" for i in range(60)]
    texts = [" ".join(bigram) for bigram in pairwise([*words, "end"])]
    labels = ["a"] * 40 + ["b"] * 20
    model, _, training, held_out = capture_train_arguments(
        rntn_jax.fit, texts, labels, base_analyser, validation_share=0.25
    )
    assert np.bincount(held_out.effective_text_targets.values).tolist() == [10, 5]
    assert len(training) == 45
    assert not [
        text for text in held_out.forest.to_sentences() if text in training.forest.to_sentences()
    ]
    # Each word is in two texts, and needs both to enter the vocabulary.
    assert set(words) & set(model.vocabulary.words)
    assert not set(held_out.forest.words) & set(model.vocabulary.words)


def test_extending_the_vocabulary_preserves_predictions(base_analyser):
    new_trees = parse_forest("(2 (2 (2 Superb) (2 zork)) (2 (2 well-superb) (2 film)))")
    adapted_model = adapt_to_vocabulary(
        base_analyser.model, base_analyser.model.vocabulary.extend(new_trees.words, lowercase=False)
    )
    assert {"Superb", "zork", "well-superb"} <= set(adapted_model.vocabulary.words)
    for trees in new_trees, TREES:
        np.testing.assert_allclose(
            adapted_model.probabilities(trees), base_analyser.model.probabilities(trees)
        )


@pytest.mark.usefixtures("cpu_default_device")
def test_class_name_synonyms_give_identical_parameters(base_analyser):
    texts = ["It is dull. It is a film.", "A film. A long one.", "It is good. So it is."] * 3
    full_result, abbreviated_result = (
        rntn_jax.fit(texts, labels * 3, base_analyser, epochs=1).training_result
        for labels in (["negative", "neutral", "positive"], ["NEG", "neu", "pos"])
    )
    assert full_result.model.readout == abbreviated_result.model.readout
    jax.tree.map(
        np.testing.assert_array_equal, full_result.model.params, abbreviated_result.model.params
    )


@pytest.mark.parametrize(
    ("trees", "classes", "expected_names", "expected_labels"),
    [
        ("(2 (1 a) (0 b))", None, ("negative", "neutral", "positive"), [2, 1, 0]),
        ("(4 (2 a) (1 b))", ["negative", "positive"], ("negative", "positive"), [1, -1, 0]),
        ("(1 (0 a) (1 b))", ["spam", "ham"], ("spam", "ham"), [1, 0, 1]),
    ],
)
def test_fit_trees_resolves_classes_and_merges_labels(
    base_analyser, capture_train_arguments, trees, classes, expected_names, expected_labels
):
    model, _, training, _ = capture_train_arguments(
        rntn_jax.fit_trees, parse_forest(trees), classes, base_analyser
    )
    assert (model.classes, training.forest.labels.tolist()) == (expected_names, expected_labels)


@pytest.mark.parametrize("classes", [None, ["negative", "positive"], list("abcde")])
def test_out_of_range_label_error_reports_its_tree_index(base_analyser, classes):
    with pytest.raises(InputError, match="the label 5") as exception_info:
        rntn_jax.fit_trees(
            parse_forest("(3 a)\n(1 (2 a) (1 b))\n(4 (5 a) (4 b))"), classes, base_analyser
        )
    assert exception_info.value.index == 2


def test_duplicate_texts_stay_in_one_split_and_are_held_out_once(
    base_analyser, capture_train_arguments
):
    texts = [f"Item {i} is here" for i in range(40)]
    duplicated_texts = texts + [text.upper() + "!" for text in texts] + texts
    _, _, training, held_out = capture_train_arguments(
        rntn_jax.fit, duplicated_texts, ["a", "b"] * 60, base_analyser
    )
    training_ids = [words[1] for words in training.forest.to_sentences()]
    held_out_ids = [words[1] for words in held_out.forest.to_sentences()]
    assert (len(training_ids), len(held_out_ids)) == (3 * 34, 6)
    assert not set(training_ids) & set(held_out_ids)


def test_rare_and_frequent_classes_have_equal_total_weight(base_analyser, capture_train_arguments):
    texts, labels = [f"Item {i}" for i in range(110)], ["a"] * 100 + ["b"] * 10
    for corpus in capture_train_arguments(rntn_jax.fit, texts, labels, base_analyser)[2:]:
        np.testing.assert_allclose(np.bincount(*corpus.text_targets), len(corpus) / 2, rtol=1e-5)
    trees = parse_forest(f"({int(i < 10)} (-1 item) (-1 {i}))" for i in range(110))
    for corpus in capture_train_arguments(rntn_jax.fit_trees, trees, None, base_analyser)[2:]:
        np.testing.assert_allclose(
            np.bincount(*corpus.effective_text_targets), len(corpus) / 2, rtol=1e-5
        )


@pytest.mark.parametrize("from_scratch", [False, True])
def test_pii_is_excluded_from_the_vocabulary(base_analyser, capture_train_arguments, from_scratch):
    pii_text = (
        "card 4111 1111 1111 1111 or 5500-0000-0000-0004, ref AB12CD34, phone +44 7700 900123, "
        "jdoe.smithers+tagged@corp.example.org https://shop.example/reset?token=sesame "
        "shop.example/reset?key=opensesame&user=jdoe clinic.co.uk @handle 06 93 87 76 68 12/27 "
        "https://portal.example/~secret(hidden)"
    )
    texts = [f"Kept words: 9/10, mp3 and/or 4k. {pii_text} , end {i}" for i in range(4)]
    texts += ["Zanzibar, Zanzibar!", "zanzibar zanzibar"]
    options = {"from_scratch": from_scratch, "min_count": 1}
    model, *_ = capture_train_arguments(
        rntn_jax.fit, texts, ["a", "b"] * 3, base_analyser, **options
    )
    expected_words = r"kept words : 9\/10 , mp3 and\/or 4k . card or ref phone + end"
    assert {*model.vocabulary.words, *TREES.words} == {*expected_words.split(), *TREES.words}


def test_long_text_is_split_into_segments_that_divide_its_weight(
    base_analyser, capture_train_arguments, monkeypatch
):
    monkeypatch.setattr(training_data, "_MAX_WORDS_PER_TEXT", 5)
    _, _, training, _ = capture_train_arguments(
        rntn_jax.fit, ["Short.", "Long. " * 7], ["a", "b"], base_analyser
    )
    assert training.n_sentences.tolist() == [1, 2, 2, 3]
    assert training.text_targets.values.tolist() == [0, 1, 1, 1]
    np.testing.assert_allclose(training.text_targets.weights, [1, 1 / 3, 1 / 3, 1 / 3])


def test_model_too_large_to_save_is_rejected_before_training(
    base_analyser, capture_train_arguments, monkeypatch
):
    monkeypatch.setattr(model_file, "_MAX_HEADER_BYTES", 1000)
    with pytest.raises(InputError, match="words and classes"):
        capture_train_arguments(rntn_jax.fit, ["a", "b"], ["a", "b"], base_analyser)


@pytest.mark.parametrize("labels", [["neg", "pos"], [0, 1], [-1, 0, 1], [1, 2, 3, 4, 5]])
def test_coarser_scale_is_initialised_with_merged_base_probabilities(
    capture_train_arguments, labels, tmp_path
):
    bundled_analyser, texts = rntn_jax.load(), ["Dull. It is a film. It is long.", "A joy!", ""]
    initial_model, *_ = capture_train_arguments(
        rntn_jax.fit, [RANKED_TEXTS[i] for i in np.linspace(0, 4, len(labels), dtype=int)], labels
    )
    Analyser(initial_model, bundled_analyser.parser).save(tmp_path / "m")
    merge_matrix = bundled_analyser.model.labels.compute_merge_matrix(initial_model.labels)
    merged_probabilities = bundled_analyser.predict_proba(texts) @ merge_matrix
    merged_probabilities[-1] = 1
    expected = merged_probabilities / merged_probabilities.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(rntn_jax.load(tmp_path / "m").predict_proba(texts), expected, 1e-4)


def test_anticorrelated_numeric_labels_get_a_new_classifier(capture_train_arguments):
    texts = [f"Item {i} is {word}." for i in range(4) for word in ("wonderful", "terrible")]
    initial_model, *_ = capture_train_arguments(rntn_jax.fit, texts, [0, 1] * 4)
    assert Analyser(initial_model, rntn_jax.load().parser).predict("A great film.").label == "0"


@pytest.mark.parametrize(
    ("bias_shift", "options", "expected_weight"),
    [(0, {"learning_rate": 0.1}, 1), (0, {}, 34 / (34 + 405)), (1e6, {}, 0)],
)
def test_interpolation_weight_for_an_accurate_base_model(
    monkeypatch, bias_shift, options, expected_weight
):
    def shift_class_bias(initial_model, *_, **__):
        """Increase the "very negative" bias. A large `bias_shift` makes every text negative."""
        bias = initial_model.params.class_bias + np.float32([[0.01 + bias_shift, 0, 0, 0, 0]])
        params = initial_model.params._replace(class_bias=bias)
        return TrainingResult(replace(initial_model, params=params), None, 0, None)

    monkeypatch.setattr(fitting, "train", shift_class_bias)
    texts = [f"Item {i} is {word}." for i in range(20) for word in ("terrible", "wonderful")]
    result = rntn_jax.fit(texts, ["neg", "pos"] * 20, **options)
    bias_change = result.analyser.model.params.class_bias - rntn_jax.load().model.params.class_bias
    assert result.interpolation_weight == pytest.approx(expected_weight)
    assert result.interpolation_weight == result.analyser.model.config["share_kept"]
    np.testing.assert_allclose(bias_change[:, 0], 0.01 * expected_weight, atol=1e-6)
    assert result.before.accuracy == result.after.accuracy == 1


def test_numbered_topics_have_no_neutral_class(capture_train_arguments):
    texts = [f"{text} Item {i}." for i in range(60) for text in RANKED_TEXTS[1:4]]
    initial_model, *_ = capture_train_arguments(rntn_jax.fit, texts, np.repeat([0, 1, 2], 60))
    assert initial_model.readout == Readout(neutral=None)


def test_label_typo_is_rejected_or_gets_a_low_class_weight(base_analyser, capture_train_arguments):
    texts = [f"Item {i}" for i in range(61)]
    with pytest.raises(InputError, match="Label 60: the label 'postive' is an outlier"):
        rntn_jax.fit(texts, ["negative", "positive"] * 30 + ["postive"], base_analyser)
    _, _, training, _ = capture_train_arguments(
        rntn_jax.fit, texts, ["ham", "spam"] * 30 + ["spm"], base_analyser
    )
    ham_weight, _, typo_weight = np.bincount(*training.text_targets)
    assert typo_weight == pytest.approx(ham_weight / 5)


def test_row_without_words_adds_no_class(base_analyser, capture_train_arguments):
    initial_model, *_ = capture_train_arguments(
        rntn_jax.fit, ["a", "b", ""], ["x", "y", "Total"], base_analyser
    )
    assert initial_model.classes == ("x", "y")


@pytest.mark.parametrize(
    ("labels", "options", "expected_message"),
    [
        (["a", "b"], {"validation_share": 0}, "`validation_share`"),
        (["a", "b"], {"epochs": 0}, "`epochs`"),
        (["a", "b"], {"composition": object()}, "`from_scratch`"),
        (["a", "a"], {}, "two classes"),
    ],
)
def test_invalid_arguments_are_rejected_before_parsing(
    base_analyser, monkeypatch, labels, options, expected_message
):
    monkeypatch.setattr(Analyser, "parse", lambda *_: pytest.fail("The texts were parsed."))
    with pytest.raises(InputError, match=expected_message):
        rntn_jax.fit(["Good.", "Bad."], labels, base_analyser, **options)


def test_unsplit_corpus_is_freed_before_training(base_analyser, monkeypatch):
    corpus_references, split_corpus = [], HoldoutSplit.from_corpus

    def record_and_split(corpus, *arguments):
        corpus_references.append(weakref.ref(corpus))
        return split_corpus(corpus, *arguments)

    def assert_corpus_is_freed(model, *_, **__):
        assert corpus_references.pop()() is None
        return TrainingResult(model, None, 0, None)

    monkeypatch.setattr(HoldoutSplit, "from_corpus", record_and_split)
    monkeypatch.setattr(fitting, "train", assert_corpus_is_freed)
    rntn_jax.fit(["Good.", "Bad."], ["a", "b"], base_analyser)
    rntn_jax.fit_trees(TREES, base=base_analyser)


@pytest.mark.parametrize(("options", "expected_batch_size"), [({}, 1), ({"batch_size": 7}, 7)])
def test_only_the_default_batch_size_is_reduced(
    base_analyser, capture_train_arguments, options, expected_batch_size
):
    _, config, *_ = capture_train_arguments(
        rntn_jax.fit_trees, TREES, base=base_analyser, **options
    )
    assert config.batch_size == expected_batch_size


def test_composition_object_is_used_for_a_new_model(base_analyser, capture_train_arguments):
    composition = base_analyser.model.composition
    options = {"base": base_analyser, "from_scratch": True, "composition": composition}
    initial_model, config, *_ = capture_train_arguments(rntn_jax.fit_trees, TREES, **options)
    assert initial_model.composition is composition
    assert config.has_custom_composition
