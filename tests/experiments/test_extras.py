"""The scripts, when no optional dependencies are installed."""

import os

import pytest
from support import ROOT, run_module

IMPORT_BLOCKER_SOURCE = """
import sys

OPTIONAL_MODULES = "afinn emoji gensim huggingface_hub nltk optuna tokenizers torch transformers"

class ImportBlocker:
    def find_spec(name, *_):
        if name in OPTIONAL_MODULES.split():
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, ImportBlocker)
"""


@pytest.fixture
def run_without_extras(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(IMPORT_BLOCKER_SOURCE)
    python_path = os.pathsep.join(map(str, (ROOT, tmp_path)))
    return lambda script, *flags: run_module(
        f"experiments.{script}",
        "--data=sample",
        *flags,
        env={"PYTHONPATH": python_path},
        cwd=tmp_path,
    )


def test_default_baselines_need_no_extra_and_omit_published_scores_on_the_sample(
    run_without_extras, tmp_path
):
    process = run_without_extras("kaggle_bow")
    report = (tmp_path / "runs/kaggle_bow-1/report.html").read_text("utf-8")
    assert process.returncode == 0
    assert "AUC is the probability" in report
    assert "Pouransari" not in process.stdout + report


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("kaggle_bow --features=doc2vec", "experiments"),
        ("kaggle_bow --features=afinn_score", "experiments"),
        ("word_vectors", "experiments"),
        ("search", "experiments"),
        ("reproduce --only=imdb", "experiments"),
        ("bundle", "teacher"),
        ("model_card", "teacher"),
    ],
)
def test_missing_dependency_error_names_the_extra(run_without_extras, command, extra):
    assert f"pip install '.[{extra}]'" in run_without_extras(*command.split()).stderr
