import csv
import json
import math

import pytest
from absl import flags
from absl.testing import flagsaver

from experiments import kaggle_bow
from rntn_jax.errors import InputError

TRAIN_TSV = (
    'id\tsentiment\treview\n"1_9"\t1\t"Warm<br />fun"\n"2_1"\t0\t"Dull"\n"3_8"\t1\t"Good fun"\n'
)
TEST_TSV = 'id\treview\n"07_10"\t"Such fun"\n"8_1"\t"Such fun"\n"=9"\t"???"\n'


def run_kaggle_bow(output_directory, **flag_values):
    flags.FLAGS.mark_as_parsed()
    with flagsaver.flagsaver(out=str(output_directory), **flag_values):
        kaggle_bow.main()
    with (output_directory / "submission.csv").open() as file:
        return json.loads((output_directory / "results.json").read_text()), list(csv.reader(file))


def test_the_default_run_submits_the_best_model_on_validation(tmp_path, capsys):
    results, submission = run_kaggle_bow(tmp_path, data="sample")
    assert "synthetic" in capsys.readouterr().out
    assert [row["classifier"] for row in results["rows"]] == ["random_forest", "logistic", "svm"]
    best_row = max(results["rows"], key=lambda row: row["validation"]["auc"])
    assert results["submitted"]["classifier"] == best_row["classifier"]
    is_correct = [(float(score) > 0.5) == i % 2 for i, (_, score) in enumerate(submission[1:])]
    assert sum(is_correct) / 400 == best_row["accuracy"] > 0.8
    with pytest.raises(InputError, match="already exists"):
        run_kaggle_bow(tmp_path, data="sample")


@pytest.mark.parametrize(("n_copies", "scored_on"), [(1, "training"), (5, "validation")])
def test_labels_are_not_inferred_from_kaggle_ids(tmp_path, capsys, n_copies, scored_on):
    (tmp_path / "labeledTrainData.tsv").write_text(TRAIN_TSV * n_copies)
    (tmp_path / "testData.tsv").write_text(TEST_TSV)
    results, submission = run_kaggle_bow(tmp_path / "out", data=str(tmp_path), classifiers=["svm"])
    assert results["scored_on"] == scored_on
    assert "no test labels" in capsys.readouterr().out
    ids, scores = zip(*submission, strict=True)
    assert ids == ("id", "07_10", "8_1", "'=9")
    assert scores[1] == scores[2]
    assert math.isfinite(float(scores[3]))


def test_an_unknown_feature_set_raises_and_lists_the_choices(tmp_path):
    with pytest.raises(InputError, match=r"--features=bag: choose from all, bow, tfidf"):
        run_kaggle_bow(tmp_path, features=["bow", "bag"])
