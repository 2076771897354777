import errno
import gzip
import io
import json
import os
import sys
from pathlib import Path
from unittest.mock import create_autospec

import pandas as pd
import pytest
from tqdm import tqdm

from rntn_jax.cli import commands, inputs, main
from rntn_jax.cli.arguments import build_argument_parser
from rntn_jax.errors import InputError
from rntn_jax.files import schema, tables
from rntn_jax.files.header_detection import InputSpec
from rntn_jax.runtime.error_handling import exit_on_error

TABLE = 'id,text,label\na,"Superb, truly.",pos\nb,Dull. Avoid it.,neg\n'


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(TABLE)
    Path("notes").mkdir()
    Path("notes/one.txt").write_text("Not\ngood.\n")


def parse_args(*arguments):
    return build_argument_parser().parse_args(arguments)


def read_input_rows(*arguments):
    return list(inputs.prescan_input(parse_args(*arguments)).rows)


def test_table_gives_the_same_predictions_from_every_source(monkeypatch, capsys):
    Path("in.txt").write_text(TABLE)
    Path("in.csv.gz").write_bytes(gzip.compress(TABLE.encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TABLE.encode())))
    main(["predict", "--format=jsonl", "--input", "in.csv", "in.txt", "-", "--input=in.csv.gz"])
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [record["id"] for record in records] == ["a", "b"] * 4
    assert [record["label"] for record in records] == [r["label"] for r in records[:2]] * 4


def install_spy(monkeypatch, owner, name):
    spy = create_autospec(getattr(owner, name), side_effect=getattr(owner, name))
    monkeypatch.setattr(owner, name, spy)
    return spy


@pytest.mark.parametrize(
    ("file_name", "write_frame", "detector_name"),
    [
        ("a.csv", pd.DataFrame.to_csv, "detect_delimited_schema"),
        ("a.xlsx", pd.DataFrame.to_excel, "detect_workbook_schema"),
        ("a.json", pd.DataFrame.to_json, "detect_keyed_schema"),
        ("a.parquet", pd.DataFrame.to_parquet, "detect_keyed_schema"),
    ],
)
def test_schema_is_detected_once_per_file(monkeypatch, file_name, write_frame, detector_name):
    write_frame(pd.read_csv("in.csv"), file_name)
    detect_schema = install_spy(monkeypatch, schema, detector_name)
    assert [row.id for row in read_input_rows("predict", f"--input={file_name}")] == ["a", "b"]
    assert detect_schema.call_count == 1


def test_format_and_header_row_are_detected_once_per_file(monkeypatch):
    Path("in.txt").write_text(TABLE)
    Path("tagged.txt").write_text("__label__pos Fine\n")
    detect_format = install_spy(monkeypatch, tables, "detect_format")
    select_header_row = install_spy(monkeypatch, InputSpec, "select_header_row")
    detect_plain_text_schema = install_spy(monkeypatch, schema, "detect_plain_text_schema")
    assert len(read_input_rows("predict", "--input", "in.txt", "tagged.txt")) == 3
    assert detect_format.call_count == 2
    assert select_header_row.call_count == detect_plain_text_schema.call_count == 1


def test_quoting_warning_is_logged_once(caplog):
    Path("a.tsv").write_text('id\ttext\n1\t"Open\n2\tA 7"\n')
    assert len(read_input_rows("predict", "--input=a.tsv")) == 1
    assert caplog.text.count("unquoted_tsv") == 1


def test_file_truncated_after_the_prescan_is_reported_with_its_line():
    rows = inputs.prescan_input(parse_args("predict", "--input=in.csv")).rows
    Path("in.csv").write_text(TABLE[: TABLE.index("truly")])
    with pytest.raises(InputError, match="line 2: a quote is not closed"):
        list(rows)


def test_rows_of_multiple_files_record_their_source():
    Path("more.tsv").write_text("stars\treview\n5\tFine\n")
    rows = read_input_rows("evaluate", "in.csv", "more.tsv")
    assert [(row.id, row.source, row.line) for row in rows] == [
        ("a", "in.csv", 2),
        ("b", "in.csv", 3),
        ("more.tsv:2", "more.tsv", 2),
    ]


def test_trees_of_multiple_files_record_their_source():
    Path("a.txt").write_text("\n(2 a)\n")
    Path("b.gz").write_bytes(gzip.compress(b"(3 b)\n"))
    args = parse_args("evaluate", "--trees", "a.txt", "b.gz")
    rows = [row for row, _ in inputs.read_trees(args)]
    assert [(row.source, row.line) for row in rows] == [("a.txt", 2), ("b.gz", 1)]
    assert [row.id for row in rows] == ["a.txt:2", "b.gz:1"]


@pytest.mark.parametrize(
    ("options", "expected_texts"),
    [
        ("--input=notes", ["Not\ngood."]),
        ("--input=notes/one.txt --input_format=document", ["Not\ngood."]),
        ("--input=in.csv --no_header --text_column=3", ["label", "pos", "neg"]),
        (
            "--input=in.csv --text_column=id --text_column=label",
            ["a\n\npos", "b\n\nneg"],
        ),
    ],
)
def test_input_flags_are_passed_to_the_reader(options, expected_texts):
    assert [row.text for row in read_input_rows("predict", *options.split())] == expected_texts


def test_reader_errors_name_the_command_line_flags():
    Path("trees.txt").write_text("(3 (2 a) (3 treat))\n")
    with pytest.raises(SystemExit, match=r"--trees.* --input_format to lines"):
        main(["predict", "--input=trees.txt"])


@pytest.mark.parametrize(
    "name", ["ni.csv", "My Reviews.XLSX", "in.cs", "notes/one", "notes", "./a b c d.json.gz"]
)
def test_file_name_argument_is_rejected(name):
    with pytest.raises(SystemExit, match="--input"):
        main(["predict", name])


@pytest.mark.parametrize("text", ["Amazon.com", "good/bad", ".", "in", "It could not open my.csv"])
def test_text_with_a_dot_or_a_slash_is_accepted(text):
    assert [row.text for row in read_input_rows("predict", text)] == [text]


@pytest.mark.parametrize(
    "command",
    [
        "predict --input=in.csv --out=./in.csv",
        "predict --input notes in.csv --out=link.csv",
        "predict --input=link.csv --out=hard_link.csv",
        "predict --input=notes --out=notes/one.txt",
        "predict --out=in.csv",
        "predict text --model=in.csv --out=link.csv",
        "train in.csv --out=in.csv",
    ],
)
def test_out_never_replaces_an_input(command, monkeypatch):
    Path("link.csv").symlink_to("in.csv")
    Path("hard_link.csv").hardlink_to("in.csv")
    with Path("in.csv").open() as redirected_stdin:
        monkeypatch.setattr(sys, "stdin", redirected_stdin)
        with pytest.raises(SystemExit, match="would replace an input"):
            main([*command.split(), "--overwrite"])
    assert Path("in.csv").read_text() == TABLE


def test_training_may_replace_its_base_model():
    Path("model").touch()
    inputs.check_output_is_not_input(parse_args("train", "in.csv", "--model=model", "--out=model"))


def test_progress_bar_is_disabled_when_stderr_is_not_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("tqdm.tqdm", lambda items, **options: tqdm(items, **options | {"delay": 0}))
    assert len(list(commands._track_progress(range(50), 50))) == 50
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("platform", "filename", "is_closed_pipe"),
    [("win32", None, True), ("win32", "a?.csv", False), ("linux", None, False)],
)
def test_windows_reports_a_closed_pipe_as_einval(monkeypatch, platform, filename, is_closed_pipe):
    with Path(os.devnull).open("w") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        patch.setattr(sys, "platform", platform)
        with pytest.raises(SystemExit) as exit_info, exit_on_error({}):
            raise OSError(errno.EINVAL, "Invalid argument", filename)
    assert (exit_info.value.code == 141) == is_closed_pipe


def test_output_inside_an_input_directory_is_rejected():
    with pytest.raises(SystemExit, match="become one later"):
        main(["predict", "--input=notes", "--out=notes/results.csv"])
