import csv
import io
import json
import re

import pytest
from support import run_module, start_module

import rntn_jax
from experiments.datasets.synthetic_trees import generate_synthetic_trees
from rntn_jax import format_trees, parse_forest


def parse_jsonl(output):
    return [json.loads(line) for line in output.splitlines()]


def test_every_input_source_gives_the_same_predictions(run_rntn):
    texts = ['Superb; a "must".', "Dull. Avoid it."]
    expected = [prediction.probabilities for prediction in rntn_jax.load().predict(texts)]
    table_records = parse_jsonl(run_rntn("predict", "--input=in.csv", "--format=jsonl"))
    line_records = parse_jsonl(run_rntn("predict", "--format=jsonl", stdin="\n\n".join(texts)))
    argument_records = parse_jsonl(run_rntn("predict", "--format=jsonl", *texts))
    for records in table_records[:2], line_records, argument_records:
        assert [record["probabilities"] for record in records] == [
            pytest.approx(p) for p in expected
        ]
    assert [record["id"] for record in table_records + line_records] == [
        "007",
        "008",
        "009",
        "1",
        "3",
    ]
    assert table_records[2]["label"] is None


def test_sentences_and_phrases_have_offsets(run_rntn):
    text = "Not bad. Too long!"
    (record,) = parse_jsonl(run_rntn("predict", "--format=jsonl", "--phrases", text))
    assert [text[s["start"] : s["end"]] for s in record["sentences"]] == ["Not bad.", "Too long!"]
    assert [len(sentence["phrases"]) for sentence in record["sentences"]] == [5, 5]
    rows = list(
        csv.DictReader(io.StringIO(run_rntn("predict", "--format=csv", "--sentences", text)))
    )
    assert [(row["unit"], row["start"]) for row in rows] == [
        ("text", "0"),
        ("sentence", "0"),
        ("sentence", "9"),
    ]


def test_formulas_and_control_characters_are_escaped(run_rntn, tmp_path):
    texts = ["=1+1 good", " @SUM(A1)", "red \x1b[31m\rtext"]
    run_rntn("predict", "--out=out.csv", *texts)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        cells = [row["text"] for row in csv.DictReader(file)]
    assert cells == ["'=1+1 good", "' @SUM(A1)", "red \ufffd[31m\ntext"]
    for command in "predict", "explain", "parse":
        assert "\x1b" not in run_rntn(command, texts[2])


def test_tree_output_round_trips(run_rntn):
    text = "A (very) good half/half film. See it"
    labelled_trees, unlabelled_trees = (
        run_rntn("predict", "--format=trees", text),
        run_rntn("parse", text),
    )
    assert parse_forest(labelled_trees).labels.min() >= 0
    assert run_rntn("parse", "--trees", stdin=unlabelled_trees) == unlabelled_trees
    assert (
        run_rntn("predict", "--trees", "--format=trees", stdin=unlabelled_trees) == labelled_trees
    )
    assert "100.00%" in run_rntn("evaluate", "--trees", stdin=labelled_trees)


def test_explain_writes_escaped_html(run_rntn, tmp_path):
    run_rntn("explain", "--out=page.html", "I <3 it")
    assert "&lt;3" in (tmp_path / "page.html").read_text("utf-8")


def test_model_trained_on_a_table_works_with_predict_and_evaluate(run_rntn, tmp_path):
    report = run_rntn("train", "in.csv", "--out=m.safetensors", "--epochs=2")
    assert "Classes: neg, POS" in report
    assert "too few to hold any out" in report
    assert re.search(r"Macro-F1: 100.0% \(\d\d to 100\) after training, 100.0% .* before", report)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "m.safetensors"]
    (record,) = parse_jsonl(
        run_rntn("predict", "--model=m.safetensors", "--format=jsonl", "Wonderful!")
    )
    assert record["label"] == "POS"
    run_rntn("evaluate", "in.csv", "--model=m.safetensors", "--out=scores.json")
    assert json.loads((tmp_path / "scores.json").read_text())["texts"]["confusion"] == [
        [1, 0],
        [0, 1],
    ]


def test_evaluate_reports_the_inferred_label_scale(run_rntn, tmp_path):
    star_table = (
        "text,stars\nAwful. A disaster!,1\nRather dull.,1\nA pleasant film.,5\nIt is a film.,3\n"
    )
    report = run_rntn("evaluate", "--out=scores.json", stdin=star_table)
    assert "5 classes, from worst to best: 1, 2, 3, 4, 5" in report
    assert "on the 3 that are not neutral: 100.00%" in report
    scores = json.loads((tmp_path / "scores.json").read_text())["texts"]
    assert scores["accuracy"] < scores["two_sided"]["accuracy"] == 1
    single_label_table = "text,label\nAwful.,1\n"
    assert "texts: 0.00%" in run_rntn("evaluate", "--scale=0,1", stdin=single_label_table)
    assert "texts: 100.00%" in run_rntn("evaluate", "--scale=1,0", stdin=single_label_table)
    assert "texts: 100.00%" in run_rntn(
        "evaluate", "--scale=1,2,3,4,5,6,7,8,9,10", stdin=single_label_table
    )
    trees = "(2 (1 a) (2 delight))\n(0 (1 a) (0 bore))"
    assert "2 sentences: 100.00%" in run_rntn("evaluate", "--trees", stdin=trees)


def test_training_on_trees_from_scratch(run_rntn):
    trees = "\n".join(format_trees(generate_synthetic_trees(300, 0)))
    options = ["--from_scratch", "--ensemble=1", "--dim=16", "--classes=a,b,c,d,e"]
    report = run_rntn("train", "--trees", "--out=m", *options, stdin=trees)
    assert float(report.split("Accuracy: ")[1].split("%")[0]) > 75
    assert "held-out" in report
    assert rntn_jax.load("m").predict("the film is superb.").label == "e"


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["predict", "--input=missing.csv"], "", "does not exist"),
        (["predict", "in.csv"], "", "--input in.csv"),
        (["predict", "text", "--input=in.csv"], "", "not both"),
        (["predict", "text", "--out=in.csv"], "", "already exists"),
        (["predict", "text", "--out=out.docx"], "", "--format"),
        (["predict", "text", "--model=in.csv"], "", "not an rntn-jax model"),
        (["predict", "--input_format=csv", "--out=o.csv"], "text,x\na,b\nc\n", "line 3"),
        (["predict", "--trees"], "(2 a)\n(3 (2 b)", "line 2"),
        (["explain", "text", "--out=out.png"], "", ".html or .svg"),
        (["evaluate", "--input_format=csv"], "text,label\nfine,ham\n", "do not match"),
        (["evaluate"], "text,label\na,pos\n\nb,neg\nc,ps\n", "input, line 5: .*'ps'"),
        (["evaluate"], "text,label\nfine,1\n", "with --scale: 0,1 or"),
        (["train", "--trees", "--out=m"], "(1 a)\n\n(5 b)", "line 3: .*label 5"),
        (
            ["train", "in.csv", "--out=m", "--dim=8"],
            "",
            "--dim can be set only with --from_scratch",
        ),
        (["evaluate", "--trees"], "(S (NP a) (VP b))", "No tree has a label"),
        (["train", "--trees", "--out=m"], "(S (NP a) (VP b))", "No tree has a label"),
        (["train", "in.csv", "--out=in.csv/m"], "", "Cannot write"),
        (["train", "in.csv", "--out=m", "--epochs=0"], "", "at least 1"),
    ],
)
def test_error_reports_its_cause_and_writes_no_output(
    run_rntn, tmp_path, capsys, arguments, stdin, message
):
    with pytest.raises(SystemExit, match=message):
        run_rntn(*arguments, stdin=stdin)
    assert not capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_ascii_locale_preserves_non_ascii_text():
    ascii_environment = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "naïve" in run_module("rntn_jax", "parse", "A naïve film", env=ascii_environment).stdout


def test_closed_pipe_exits_without_an_error_message(tmp_path):
    (tmp_path / "trees").write_text("(2 word)\n" * 20_000)
    with start_module("rntn_jax", "parse", "--trees", "--input", tmp_path / "trees") as process:
        assert process.stdout.readline() == "(2 word)\n"
        process.stdout.close()
        assert "Error" not in process.stderr.read()
