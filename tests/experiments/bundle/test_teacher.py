import copy

import numpy as np
import pytest
from support import run_module

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")
pytest.importorskip("emoji")

from experiments.bundle import sentiment_lexicon  # noqa: E402
from experiments.bundle.labelled_trees import LabelledTrees, sum_by_polarity  # noqa: E402
from experiments.bundle.source_datasets import load_source_datasets  # noqa: E402
from experiments.bundle.teacher import labelling, quantisation, span_classifier, subword_batching  # noqa: E402
from experiments.bundle.teacher.parser_head import ParserHead  # noqa: E402
from experiments.datasets.imdb import load_reviews  # noqa: E402
from experiments.datasets.sst import load_treebank  # noqa: E402
from experiments.treebank.parser_metrics import compute_bracket_f1  # noqa: E402
from rntn_jax import load, parse_forest  # noqa: E402

TREEBANK = load_treebank("sample")
DATASETS = load_source_datasets(TREEBANK, load_reviews("sample"))


def test_each_word_is_aligned_with_its_subwords():
    tokenizer, _ = labelling._build_small_encoder(DATASETS)
    sentence = ["The", "plot", "is", "n't", "DREADFUL", "😡", "-LRB-", "xq", "-RRB-"]
    ((input_ids, word_bounds),) = subword_batching.encode_subwords(tokenizer, [sentence])
    words = [
        tokenizer.decode(input_ids[first_index : last_index + 1].tolist()).strip()
        for first_index, last_index in word_bounds
    ]
    assert words == ["The", "plot", "is", "n't", "dreadful", "😡 (enraged face)", "(", "xq", ")"]


def test_word_beyond_subword_limit_is_aligned_with_last_subword():
    tokenizer, _ = labelling._build_small_encoder(DATASETS)
    ((input_ids, word_bounds),) = subword_batching.encode_subwords(
        tokenizer, [["zq" * 500, "film"]]
    )
    assert word_bounds.tolist() == [[1, len(input_ids) - 1], [len(input_ids) - 1] * 2]


def test_quantisation_error_is_small_with_an_outlier_feature():
    torch.manual_seed(0)
    tokenizer, encoder = labelling._build_small_encoder(DATASETS)
    float_classifier = span_classifier.SpanClassifier(encoder).eval().requires_grad_(False)
    encoder.embeddings.LayerNorm.weight[0] = 300
    for name, weight in encoder.encoder.layer[0].attention.self.named_parameters():
        if name.endswith("weight"):
            weight *= 20
            weight[:, 0] /= 300
    batch = subword_batching.SubwordBatch.from_encodings(
        subword_batching.encode_subwords(tokenizer, TREEBANK.dev[:20].to_sentences())
    )
    quantised_classifier = copy.deepcopy(float_classifier)
    quantisation.quantise_encoder(quantised_classifier, batch)
    inputs = encoder.embeddings(batch.input_ids)
    outputs = [
        classifier.encoder.encoder.layer[0].attention.self.value(inputs)
        for classifier in (float_classifier, quantised_classifier)
    ]
    assert 0 < (outputs[0] - outputs[1]).norm() < 0.1 * outputs[0].norm()


def test_teacher_parses_and_labels_in_input_order_and_caches_results(monkeypatch):
    teacher, dev_trees = labelling.Teacher(DATASETS), TREEBANK.dev
    forest, probabilities = teacher.label_sentences(dev_trees.to_sentences())
    assert forest.words == dev_trees.words
    assert compute_bracket_f1(dev_trees, forest) > 0.8
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=0.01)
    is_neutral = np.isin(dev_trees.words, ["the", "is", "."])
    assert (probabilities[forest.is_word][is_neutral].argmax(axis=1) == 2).mean() > 0.9
    monkeypatch.delattr(labelling.Teacher, "_label_chunk")
    assert (
        labelling.Teacher(DATASETS).label_sentences(dev_trees.to_sentences()).probabilities
        == probabilities
    ).all()


def test_cached_weights_have_stable_file_keys(monkeypatch, tmp_path):
    monkeypatch.setenv("RNTN_CACHE", str(tmp_path))
    teacher, (_, encoder) = labelling.Teacher(DATASETS), labelling._build_small_encoder(DATASETS)
    classifier = span_classifier.SpanClassifier(encoder)
    for file_name, network, expected_prefixes in (
        ("classifier.pt", classifier, {"encoder", "in_context", "alone", "sizes", "classes"}),
        ("parser_head.pt", ParserHead(4), {"narrow", "edge", "lstm", "roles"}),
    ):
        teacher._load_or_train_network(file_name, network, train_fn=lambda: None)
        (weights_path,) = tmp_path.glob(f"*-{file_name}")
        assert {key.partition(".")[0] for key in torch.load(weights_path)} == expected_prefixes


def test_gold_word_label_is_used_unless_teacher_contradicts_its_polarity():
    pseudo_labelled_trees = parse_forest(
        "(2 (0 awful) (2 (3 long) (2 (2 long) (2 (4 jo) (0 -LRB-)))))"
    )
    gold_trees = parse_forest("(2 (2 Awful) (3 long))")
    lexicon = sentiment_lexicon.build_word_lexicon(
        *map(LabelledTrees.from_gold_trees, (pseudo_labelled_trees, gold_trees)),
        masked_words={"jo"},
    )
    polarities = {
        word: sum_by_polarity(lexicon[word]).argmax() for word in ("awful", "long", "jo", "-lrb-")
    }
    assert polarities == {"awful": 0, "long": 2, "jo": 1, "-lrb-": 1}


def test_scripts_build_model_and_model_card_from_sample_data(tmp_path):
    bundle_result = run_module("experiments.bundle", "--data=sample", f"--out={tmp_path}")
    assert bundle_result.returncode == 0, bundle_result.stderr
    analyser = load(model_path := tmp_path / "bundled.safetensors")
    positive_prediction, negative_prediction = analyser.predict(
        ["the film is superb.", "the film is awful."]
    )
    assert "positive" in positive_prediction.label
    assert "negative" in negative_prediction.label
    only_flag = "--only=accuracy,behaviour,brackets"
    model_card_result = run_module(
        "experiments.model_card",
        "--data=sample",
        f"--model={model_path}",
        only_flag,
        f"--out={tmp_path}",
    )
    assert model_card_result.returncode == 0, model_card_result.stderr
    assert '"synthetic": true' in (tmp_path / "results.json").read_text()
