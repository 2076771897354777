import json

import pytest
from absl import flags
from absl.testing import flagsaver

from experiments import kaggle_bow, sst


def run_and_read_outputs(script, output_directory, **flag_values):
    flags.FLAGS.mark_as_parsed()
    with flagsaver.flagsaver(out=str(output_directory), data="sample", seed=7, **flag_values):
        script.main()
    page = (output_directory / "report.html").read_text(encoding="utf-8")
    for expected in "synthetic", "<dt>Seed</dt><dd>7<", "Command", "numpy", "Hardware", "SHA-256":
        assert expected in page
    return page, json.loads((output_directory / "results.json").read_text())


def test_treebank_report_has_scores_and_three_plots(tmp_path):
    page, results = run_and_read_outputs(sst, tmp_path, rank="0", dim="4", epochs="1")
    assert f">{100 * results['test']['all5']:.1f}<" in page
    assert page.count("<img") == 3
    assert results["config"]["seed"] == 7


@pytest.mark.parametrize("has_both_classes", [True, False])
def test_baseline_report_has_roc_curves_unless_they_are_undefined(tmp_path, has_both_classes):
    csv_path = tmp_path / "test.csv"
    csv_path.write_text("review,sentiment\nGood,1\nGreat,1\n" + "Bad,0\n" * has_both_classes)
    page, results = run_and_read_outputs(
        kaggle_bow, tmp_path, classifiers=["svm"], test_data=str(csv_path)
    )
    assert f">{100 * results['rows'][0]['accuracy']:.2f}<" in page
    assert page.count("<img") == has_both_classes
    assert "test.csv, SHA-256" in page
