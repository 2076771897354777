import json

import pytest
from absl import flags
from absl.testing import flagsaver

from experiments.reproduce import __main__ as reproduce
from experiments.reproduce import review_studies, tree_measurements
from rntn_jax.errors import InputError


def run_studies(output_directory, *parts, data="sample", **flag_values):
    flags.FLAGS.mark_as_parsed()
    with flagsaver.flagsaver(
        out=str(output_directory), only=list(parts) or None, data=data, **flag_values
    ):
        reproduce.main()
    return (output_directory / "report.html").read_text(encoding="utf-8")


def raise_interrupt(*args, **kwargs):
    raise KeyboardInterrupt


def test_interrupted_run_resumes_without_retraining(tmp_path, monkeypatch):
    monkeypatch.setitem(tree_measurements._SAMPLE_MEMBERS_AND_EPOCHS, 5, (3, 2))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(review_studies.STUDIES, "penalty", raise_interrupt)
        run_studies(tmp_path, "ensemble", "penalty")
    assert not (tmp_path / "report.html").exists()

    monkeypatch.setattr(tree_measurements, "train_on_treebank", raise_interrupt)
    page = run_studies(tmp_path, "ensemble", "penalty")
    assert "synthetic" in page and page.count("<img") == 3
    plot_data = json.loads((tmp_path / "figures/figure-5-ensembles.json").read_text())
    assert len(plot_data["normalised"]["sentences"]) == 2**3 - 1
    claims = (tmp_path / "claims.md").read_text(encoding="utf-8")
    assert "Ensembling" in claims and "Pure L2" in claims and "wider context" not in claims
    with pytest.raises(InputError, match="already exists"):
        run_studies(tmp_path, "ensemble")


@pytest.mark.gensim
def test_every_imdb_figure_is_saved_with_its_plot_data(tmp_path, monkeypatch):
    monkeypatch.setattr(review_studies, "FEATURES", ["word2vec_mean", "word2vec_centroids"])
    page = run_studies(tmp_path, "imdb")
    image_paths = sorted((tmp_path / "figures").glob("*.png"))
    assert len(image_paths) == page.count("<img") == 5
    assert all(json.loads(path.with_suffix(".json").read_text()) for path in image_paths)
    assert page.count("The top words by") == 3


def test_rejects_one_data_path_for_two_datasets_and_unknown_studies(tmp_path):
    with pytest.raises(InputError, match="--only=sst"):
        run_studies(tmp_path, data=str(tmp_path))
    with pytest.raises(InputError, match=r"--only takes sst, imdb, .*; not rank\."):
        run_studies(tmp_path, "rank")
