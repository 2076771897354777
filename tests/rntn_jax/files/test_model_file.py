import json
import pickle
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy

from rntn_jax import InputError, LabelSet, parse_forest, save_model
from rntn_jax.core.readout import Readout
from rntn_jax.files.model_file import _compute_checksum, load_model
from rntn_jax.trees.vocabulary import Vocabulary

# A gated two-member ensemble with pretrained vectors and a parser, and its saved predictions.
VERSION_1_PATH = Path(__file__).with_name("format_1.safetensors")
EXPECTED = json.loads(VERSION_1_PATH.with_suffix(".json").read_text())


def test_version_1_file_loads_and_reproduces_its_predictions():
    model, parser = load_model(VERSION_1_PATH)
    probabilities = model.probabilities(parse_forest(EXPECTED["tree"]))
    np.testing.assert_allclose(probabilities, EXPECTED["probabilities"], atol=1e-5)
    assert parser.parse([EXPECTED["sentence"]]).sizes.tolist() == EXPECTED["sizes"]
    assert (model.config["composition"], model.classes[0]) == ("gated", "very negative")


@pytest.mark.parametrize(("middle_class", "neutral_index"), [("Neutral", 2), ("neu", None)])
def test_version_1_file_keeps_its_readout(tmp_path, middle_class, neutral_index):
    arrays = safetensors.numpy.load_file(VERSION_1_PATH)
    with safetensors.safe_open(VERSION_1_PATH, "numpy") as file:
        header = json.loads(file.metadata()["rntn-jax"])
    del header["sha256"]
    header["classes"][2], header["config"]["lowercase"] = middle_class, 1
    header["sha256"] = _compute_checksum(header, arrays)
    safetensors.numpy.save_file(arrays, tmp_path / "old", {"rntn-jax": json.dumps(header)})
    model, _ = load_model(tmp_path / "old")
    save_model(tmp_path / "new", model)
    assert model.readout == load_model(tmp_path / "new")[0].readout == Readout(neutral_index)
    assert model.config == header["config"]


def test_save_is_deterministic_and_round_trips(tmp_path):
    model, parser = load_model(VERSION_1_PATH)
    for name in "a", "b":
        save_model(tmp_path / name, model, parser)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    reloaded_model, _ = load_model(tmp_path / "a")
    jax.tree.map(np.testing.assert_array_equal, reloaded_model.params, model.params)
    assert (reloaded_model.vocabulary, reloaded_model.config) == (model.vocabulary, model.config)


def test_truncation_and_bit_flips_are_detected(tmp_path):
    content, path, rng = VERSION_1_PATH.read_bytes(), tmp_path / "m", np.random.default_rng(0)
    for offset in rng.integers(len(content), size=100):
        flipped_content = content[:offset] + bytes([content[offset] ^ 0x41]) + content[offset + 1 :]
        for corrupt_content in content[:offset], flipped_content:
            path.write_bytes(corrupt_content)
            with pytest.raises(InputError, match=str(path.name)):
                load_model(path)


def test_invalid_content_with_a_valid_checksum_is_rejected(tmp_path):
    model, _ = load_model(VERSION_1_PATH)
    invalid_vocabulary = Vocabulary(words := list(model.vocabulary.words))
    words[0] = {}  # after construction, which the runtime type checker would sometimes reject
    for overrides in [
        {"labels": LabelSet(("a", "b"))},
        {"readout": Readout(5)},
        {"readout": Readout(2, evidence_power=-1.0)},
        {"readout": Readout(2, (0, 0, 1, 2, 3))},
        {"vocabulary": invalid_vocabulary},
        {"params": jax.tree.map(lambda array: array * np.nan, model.params)},
        {"params": jax.tree.map(lambda array: array[:0], model.params)},
        {"architecture": model.architecture.replace(rank=3)},
        {"trained_with": {"lowercase": "yes"}},
    ]:
        save_model(tmp_path / "m", replace(model, **overrides))
        with pytest.raises(InputError, match="Cannot load"):
            load_model(tmp_path / "m")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"weights": [1.0]}), "not an rntn-jax model"),
        (safetensors.numpy.save({"weight": np.ones(2)}), "not an rntn-jax model"),
        (safetensors.numpy.save({}, {"rntn-jax": '{"format_version": 3}'}), "version 3.*Upgrade"),
    ],
    ids=["pickle", "foreign", "newer"],
)
def test_unsupported_files_are_rejected_with_the_cause(tmp_path, content, message):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "m")


def test_is_ranked_round_trips(tmp_path):
    model = replace(load_model(VERSION_1_PATH)[0], labels=LabelSet(tuple("edcba"), is_ranked=True))
    save_model(tmp_path / "m", model)
    assert load_model(tmp_path / "m")[0].labels == model.labels
