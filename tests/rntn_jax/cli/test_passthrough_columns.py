"""Passthrough of ids and input columns to the output of `predict`, `summarise` and `explain`."""

import csv
import io
import json
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow.parquet
import pytest
from support import run_module

import rntn_jax

SALES_CSV = """id,text,score,zip,day,note
a,The screen is superb.,5,01234,2024-01-05,=1+1
b,The screen is awful.,1,98765,2024-02-06,<r>x</r>
c,,,,,
"""
PASSTHROUGH_COLUMNS = ["input_score", "zip", "day", "note"]


@pytest.fixture
def sales_input_flag(run_rntn):
    Path("sales.csv").write_text(SALES_CSV)
    return "--input=sales.csv"


def test_csv_appends_the_passthrough_columns(run_rntn, sales_input_flag):
    header, *rows = csv.reader(io.StringIO(run_rntn("predict", sales_input_flag, "--format=csv")))
    assert header[7:] == ["text", "polarity", "score", *PASSTHROUGH_COLUMNS]
    assert [row[8] for row in rows] == ["positive", "negative", ""]
    assert rows[0][10:] == ["5", "01234", "2024-01-05", "'=1+1"]
    assert run_rntn("predict", "--format=csv", stdin=SALES_CSV) == run_rntn(
        "predict", sales_input_flag, "--format=csv"
    )


def test_jsonl_record_has_the_id_the_prediction_and_the_input_values(run_rntn):
    other_values = {"n": 3, "tags": ["a", 1.5], "ok": None}
    line = json.dumps({"id": "007", "text": "Superb."} | other_values)
    expected = rntn_jax.load().predict("Superb.").to_dict(sentences=True)
    actual = json.loads(run_rntn("predict", "--format=jsonl", "--sentences", stdin=line))
    assert actual == {"id": "007"} | expected | {"input": other_values}


def test_workbook_has_typed_cells_and_no_formulas(run_rntn, sales_input_flag):
    run_rntn("predict", sales_input_flag, "--out=out.xlsx")
    header, first_row, second_row, empty_row = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    assert [cell.value for cell in header[10:]] == PASSTHROUGH_COLUMNS
    assert [cell.value for cell in first_row[10:]] == [5, "01234", datetime(2024, 1, 5), "=1+1"]
    assert (first_row[-1].data_type, second_row[-1].value) == ("s", "<r>x</r>")
    assert first_row[9].value > 0 > second_row[9].value and empty_row[9].value is None


def test_parquet_has_typed_columns(run_rntn, sales_input_flag):
    run_rntn("predict", sales_input_flag, "--out=out.parquet")
    table = pyarrow.parquet.read_table("out.parquet").to_pydict()
    assert [table[name][0] for name in PASSTHROUGH_COLUMNS] == [
        5,
        "01234",
        date(2024, 1, 5),
        "=1+1",
    ]
    assert table["polarity"] == ["positive", "negative", None]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
@pytest.mark.parametrize("ids", [[7, 8], ["007", "8"]])
def test_typed_output_preserves_the_id_type(run_rntn, suffix, ids):
    input_frame = pd.DataFrame(
        {"id": ids, "text": ["Superb.", "Awful."], "verified": [True, False]}
    )
    is_workbook = suffix == "xlsx"
    (input_frame.to_excel if is_workbook else input_frame.to_parquet)(f"in.{suffix}", index=False)
    run_rntn("predict", f"--input=in.{suffix}", f"--out=out.{suffix}")
    actual = (
        pd.read_excel("out.xlsx", dtype=object) if is_workbook else pd.read_parquet("out.parquet")
    )
    assert (actual["id"].tolist(), actual["verified"].tolist()) == (ids, [True, False])


def test_ids_declared_as_strings_remain_strings(run_rntn):
    run_rntn("predict", "--out=out.parquet", stdin='{"id": "7", "text": "Superb."}')
    assert pd.read_parquet("out.parquet")["id"].tolist() == ["7"]


def test_text_over_the_cell_limit_leaves_no_workbook(run_rntn):
    with pytest.raises(SystemExit):
        run_rntn("predict", "--out=out.xlsx", stdin="good " * 7000)
    assert not Path("out.xlsx").exists()


def test_predict_table_matches_the_csv_output(run_rntn, sales_input_flag):
    run_rntn("predict", sales_input_flag, "--out=out.csv")
    actual = rntn_jax.load().predict_table(pd.read_csv("sales.csv", index_col="id")["text"])
    expected = pd.read_csv("out.csv", index_col="id")[actual.columns]
    pd.testing.assert_frame_equal(actual, expected, atol=1e-5, check_dtype=False)
    assert list(actual.columns[-2:]) == ["polarity", "score"]


def test_summarise_prints_a_table_and_writes_json_by_month(run_rntn, sales_input_flag):
    output = run_rntn("summarise", "sales.csv", "--by=Day", "--out=out.json")
    assert "screen" in output and "2024-02" in output
    summary = json.loads(Path("out.json").read_text())
    assert summary["polarity"] == {"negative": 1, "neutral": 0, "positive": 1}
    assert [quote["id"] for quote in summary["topics"][0]["quotes"]] == ["a", "b"]
    groups = {group["group"]: group["polarity"]["positive"] for group in summary["groups"]}
    assert groups == {"2024-01": 1, "2024-02": 0, "(no date)": 0}


def test_summarise_by_accepts_a_file_with_no_rows(run_rntn):
    Path("empty.csv").write_text("day,text\n")
    assert "0 text" in run_rntn("summarise", "empty.csv", "--by=day")


def test_summarise_by_unknown_column_lists_the_available_columns(
    run_rntn, sales_input_flag, capsys
):
    with pytest.raises(SystemExit) as exit_info:
        run_rntn("summarise", "sales.csv", "--by=shop")
    assert "'zip', 'day'" in f"{exit_info.value}{capsys.readouterr().err}"


def test_explain_shows_ids_in_every_format(run_rntn):
    assert "008" in run_rntn("explain", "--input=in.csv")
    for name in "out.svg", "out.html":
        run_rntn("explain", "--input=in.csv", f"--out={name}")
        assert ">008<" in Path(name).read_text("utf-8")


def test_version_matches_the_latest_changelog_entry():
    changelog = Path(__file__).parents[3].joinpath("CHANGELOG.md").read_text("utf-8")
    assert changelog.split("## ")[1].strip().startswith(rntn_jax.__version__)
    assert rntn_jax.__version__ in run_module("rntn_jax", "--version").stdout
