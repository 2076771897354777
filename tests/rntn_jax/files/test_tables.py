import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest
from support import build_zip_archive

from rntn_jax.errors import InputError
from rntn_jax.files import workbooks
from rntn_jax.files.rows import Row
from rntn_jax.files.tables import read_rows

EXPECTED_ROWS = [("007", 'Taut, "proper" fun', "1"), ("008", "None", "0")]
CLEAN_CSV = 'id,review,sentiment\n007,"Taut, ""proper"" fun",1\n008,None,0\n'


def read_content(content, name="reviews.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    return [row._replace(source="") for row in read_rows(io.BytesIO(content), name=name, **options)]


def build_workbook(*sheets, edit_sheet=lambda sheet: None):
    workbook = openpyxl.Workbook()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
        edit_sheet(sheet)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def patch_workbook_xml(workbook, pattern, replacement):
    """Substitute `pattern` in the XML parts of `workbook`, to imitate another writer."""
    archive = zipfile.ZipFile(io.BytesIO(workbook))
    parts = {name: archive.read(name) for name in archive.namelist()}
    patched_parts = {name: re.sub(pattern, replacement, part) for name, part in parts.items()}
    assert patched_parts != parts
    return build_zip_archive(patched_parts)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV,
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r").rstrip(),
        CLEAN_CSV.replace("\n", "\n\n,,\n"),
        CLEAN_CSV.replace("\n", ",,\n"),
        CLEAN_CSV.replace('""proper""', r"\"proper\""),
        'Spring "export\nSource:,box office,2024\n\n' + CLEAN_CSV,
        "Reviews\n" + CLEAN_CSV,
        "Reviews,2\n" + CLEAN_CSV,
        CLEAN_CSV.replace("008", "id,review,sentiment\n008"),
        'sep=;\nid;review;sentiment\n007;"Taut, ""proper"" fun";1,0\n008;None;0,0\n',
        ' Label , ID,Review Text,seen\n1.0, 007, "Taut, ""proper"" fun",x\n0.0 ,008,None,\n',
        'PhraseId\tSentenceId\tPhrase\tSentiment\n007\t1\tTaut, "proper" fun\t1\n008\t1\tNone\t0\n',
    ],
)
def test_csv_variants_give_the_same_rows(content):
    assert [row[:3] for row in read_content(content, labelled=True)] == EXPECTED_ROWS


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (r'"On a 7\""', 'On a 7"'),
        (r'"\"Up\" and\or down"', r'"Up" and\or down'),
        ('"C:\\"', "C:\\"),
        ('"Up" is fine', '"Up" is fine'),
        (r"comedy\/horror", r"comedy\/horror"),
        ("Wait\x85 for\u2028it", "Wait\x85 for\u2028it"),
    ],
)
def test_tab_separated_quoting(field, text):
    rows = read_content(f"id\treview\n1\t{field}\n2\tNext\n", "reviews.TSV")
    assert rows == [Row("1", text, None, 2), Row("2", "Next", None, 3)]


def test_line_numbers_include_title_and_blank_lines():
    rows = read_content('Title\n\ntext,label\n"Well, yes\nand, no",Pos\n\nlast,POS \n')
    assert rows == [Row("4", "Well, yes\nand, no", "Pos", 4), Row("7", "last", "POS", 7)]


@pytest.mark.parametrize(
    ("cell", "label"),
    [("+1", "1"), ("−1.0", "-1"), ("1.00e+00", "1"), ("0.5", "0.5"), ("NA", "NA"), ("NaN", None)],
)
def test_labels_are_normalised(cell, label):
    assert read_content(f"text,label\nok,{cell}\n")[0].label == label


def test_row_with_only_an_id_is_kept():
    assert read_content("id,text\na,\n,\n") == [Row("a", "", None, 2)]


def test_unnamed_stream_is_read_as_one_text_per_line():
    rows = read_content('fine\n\n"so, so\n', name=None)
    assert rows == [Row("1", "fine", None, 1), Row("3", '"so, so', None, 3)]


def test_txt_file_with_required_labels_is_read_as_a_table(tmp_path):
    path = tmp_path / "données.txt"
    path.write_text("text\tlabel\nCafé\t1\n", encoding="utf-16")
    (row,) = read_rows(path, encoding="utf-16", labelled=True)
    assert row == Row("2", "Café", "1", 2, str(path))


def test_explicit_column_names_override_the_defaults():
    options = {"text_column": "note", "label_column": "Stars", "id_column": "key"}
    assert read_content("id,key,text,Note,stars\n1,k,t,n,5\n", **options) == [Row("k", "n", "5", 2)]


def test_csv_rows_are_streamed():
    stream = io.BytesIO(b"text\n" + b"fine\n" * 100_000)
    rows = read_rows(stream, format="csv")
    assert next(rows).text == "fine"
    assert stream.tell() < 50_000


def test_json_lines():
    content = '{"id": 7, "Text": "a", "label": 1.0, "tags": []}\n\n{"text": null, "id": "08"}\n'
    assert read_content(content, "reviews.jsonl") == [Row("7", "a", "1", 1), Row("08", "", None, 3)]


def test_workbook_with_a_title_notes_and_formatted_ids():
    def set_three_digit_format(sheet):
        sheet["A4"].number_format = "000"

    table = [
        ["Export"],
        [],
        ["ID", "Review", "Label"],
        [7, EXPECTED_ROWS[0][1], 1.0],
        ["008", "None", 0],
    ]
    rows = read_content(
        build_workbook([["Comments"]], table, edit_sheet=set_three_digit_format), "reviews.xlsx"
    )
    assert rows == [Row(*EXPECTED_ROWS[0], 4), Row(*EXPECTED_ROWS[1], 5)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text,label\n1,ok,1\n2,0\n", "line 3: the row has 2 field.* has 3"),
        ("a.csv", "text,label\nwell, no,0\n", "line 2: .* must be in quotes"),
        ("a.csv", "text,label\nok,\n", "line 2: the row has no label"),
        ("a.csv", "text,label\nok,#N/A\n", "line 2: the row has no label"),
        ("a.csv", "id,text,label\n1,,1\nTotal,,1\n", "line 3: .*a label but no text"),
        ("a.csv", "id,text\n1,ok\n", "line 1: no label column.*`label_column`"),
        ("a.csv", "text,review,label\na,b,1\n", "line 1: 'text' and 'review'.*`text_column`"),
        ("a.csv", "1,Lovely\n0,Grim\n", "line 1: no text column.*review.*`text_column`"),
        ("a.csv", "1,Lovely\n0,text\n1,Fine\n", "line 1: no text column"),
        ("a.csv", 'text,label\n"open,1\nnext,0\n', "line 2: a quote is not closed"),
        ("a.csv", 'text,label\n"open,1\n"next",0\n', "line 2: a quote is not closed"),
        ("a.tsv", 'label\ttext\n1\t"a"\n0\t"b"\n1\t"cut off', "line 4: a quote is not closed"),
        ("a.tsv", 'label\ttext\n1\t"a" b\n0\tc\nd\n', "line 4: the row has 1 field"),
        ("a.csv", "label,text,,\n1,Slow, but good,\n", "line 2: .* a column with no name"),
        ("a.csv", "text,label,\nSlow, but good,1\n", "line 2: .* a column with no name"),
        (
            "a.xlsx",
            build_workbook([["label", "text"], [1, "Slow", "but"]]),
            "line 2: .* with no name",
        ),
        ("a.csv", "text,label\nok,1\nlabel,text\n0,no\n", "line 3: a second header"),
        ("a.csv", "text,label\nok,1\nStars,Review\n0,no\n", "line 3: a second header"),
        ("a.csv", "review,label,note\n5,1,Fine\n", "line 2: .*has no words.*`text_column`"),
        ("a.json", '[{"review": 4.5, "label": 1}]', "line 1: .*has no words"),
        ("a.json", '[\n{"text": "a"},\n\n{"text" "b"}]', "line 4: expected one JSON"),
        ("a.json", '[["a", 1]]', "line 1: expected a string, or an object"),
        ("a.jsonl", '{"note": "a"}\n{"note": "b"}', "line 1: no text column among 'note'"),
        (
            "a.jsonl",
            '{"text": "a", "label": 1}\n' * 1000 + '{"review": "b", "label": 1}',
            "line 1001: the text has a different key",
        ),
        (
            "a.xlsx",
            build_workbook([["text", "label"], ["=B2", 1]]),
            "line 2: a formula has no saved",
        ),
        (
            "a.xlsx",
            build_workbook([["text", "label"], ["ok", "=1"]]),
            "line 2: a formula has no saved",
        ),
        ("a.parquet", CLEAN_CSV, "not a valid Parquet file"),
        ("a.csv.gz", gzip.compress(CLEAN_CSV.encode())[:-9], "not a valid .gz file"),
        ("a.csv.bz2", CLEAN_CSV, "not a valid .bz2 file"),
        ("a.zip", build_zip_archive({"a.csv": CLEAN_CSV, "b.csv": CLEAN_CSV}), "contains 2 files"),
        ("a.tar.gz", gzip.compress(b""), "Save the table as"),
        ("a.csv", b"text,label\ncaf\xe9,1\n", "line 2: .*`encoding`"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": \n', "line 2: expected one JSON"),
        ("a.jsonl", "[" * 100_000, "line 1: expected one JSON"),
        ("a.jsonl", '{"text": ["a"], "label": 1}', "line 1: 'text' must be a string"),
        ("a.jsonl", r'{"text": "\ud83d", "label": 1}', "line 1: 'text' contains an unpaired"),
        ("a.xlsx", CLEAN_CSV, "not a valid .xlsx workbook"),
        ("a.xlsx", build_workbook([["text"]], [["review"]]), "several sheets"),
        ("a.xls", "", "Save the table as"),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, str) else "bytes",
)
def test_malformed_files_are_rejected(name, content, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        read_content(content, name, labelled=True)


def test_size_limits(monkeypatch):
    assert len(read_content("text\n" + "long " * 200_000)[0].text) == 1_000_000
    monkeypatch.setattr("rntn_jax.files.rows.MAX_TEXT_CHARACTERS", 10)
    with pytest.raises(InputError, match="line 2: the text is longer than the limit"):
        read_content('text\n"eleven\nlong"\n')
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(InputError, match="decompresses to more than"):
        read_content(build_workbook([["text"]]), "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(CLEAN_CSV.encode())),
        ("a.CSV.BZ2", bz2.compress(CLEAN_CSV.encode())),
        ("a.xz", lzma.compress(CLEAN_CSV.encode())),
        ("a.zip", build_zip_archive({"in/a.csv": CLEAN_CSV, "__MACOSX/in/._a.csv": "\0"})),
    ],
    ids=["gz", "bz2", "xz", "zip"],
)
def test_compressed_files(name, content):
    assert read_content(content, name) == read_content(CLEAN_CSV)


@pytest.mark.parametrize(
    ("name", "serialise_frame"),
    [
        ("a.parquet", lambda frame: frame.to_parquet()),
        ("a.json", lambda frame: frame.to_json()),
        ("a.json", lambda frame: frame.to_json(orient="records")),
        ("a.jsonl", lambda frame: frame.to_json(orient="records", indent=2)),
        ("a.json", lambda frame: frame.to_json(orient="records", lines=True)),
        ("a.json", lambda frame: frame.to_json(orient="table")),
        ("a.json", lambda frame: str(frame.to_dict("list")).replace('"', '\\"').replace("'", '"')),
        ("a.json", lambda frame: f'{{"n": 2, "reviews": {frame.to_json(orient="records")}}}'),
    ],
)
def test_pandas_json_and_parquet_output_round_trips(name, serialise_frame):
    frame = pd.DataFrame(EXPECTED_ROWS, columns=["id", "text", "label"]).astype({"label": float})
    assert [
        row[:3] for row in read_content(serialise_frame(frame), name, labelled=True)
    ] == EXPECTED_ROWS


def test_missing_pyarrow_error_has_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        read_content("", "a.parquet")


def test_string_array_is_numbered_and_may_exceed_the_line_limit():
    text = "long " * 1_100_000
    rows = read_content(f'["{text}", "{text}"]', "a.json")
    assert [(row.id, len(row.text)) for row in rows] == [("1", len(text)), ("2", len(text))]


def test_record_without_a_text_keeps_its_row():
    content = '{"stars":3}\n{"reviewText":"Warm","stars":5}\n{"stars":1,"reviewText":NaN}\n'
    assert [row[:3] for row in read_content(content, "a.json", labelled=True)] == [
        ("1", "", "3"),
        ("2", "Warm", "5"),
        ("3", "", "1"),
    ]


@pytest.mark.parametrize(
    "header",
    ["review_id,stars,x,text,y", "IDs,Ratings,x,Reviews,y", "id,label,rating,text,comments"],
)
def test_default_column_names_match_by_priority(header):
    assert read_content(f"{header}\nk,5,4,Good,3\n") == [Row("k", "Good", "5", 2)]


def test_multiple_text_columns_are_joined_as_paragraphs():
    rows = read_content("body,title\nIt broke,Junk\n,Fine\n", text_column=["title", "body"])
    assert [row.text for row in rows] == ["Junk\n\nIt broke", "Fine"]


def test_numeric_text_column_is_accepted_if_explicit():
    assert read_content("review\n10/10\n", text_column="review")[0].text == "10/10"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'a,"Slow, dull",0\nb,text,1\n'),
        ("a.csv", "a;Slow, dull;0\nb;text;1\n"),
        ("a.txt", "a\tSlow, dull\t0\nb\ttext\t1\n"),
        ("a.xlsx", build_workbook([["a", "Slow, dull", 0], ["b", "text", 1]])),
    ],
    ids=["comma", "semicolon", "tab", "workbook"],
)
def test_headerless_table_requires_no_header_and_column_positions(name, content):
    for options in {}, {"text_column": "2"}, {"text_column": "1"}:
        with pytest.raises(InputError, match="`no_header`"):
            read_content(content, name, **options)
    with pytest.raises(InputError, match="`text_column` as a position from 1 to 3"):
        read_content(content, name, no_header=True)
    rows = read_content(
        content, name, no_header=True, id_column="1", text_column="2", label_column="3"
    )
    assert rows == [Row("a", "Slow, dull", "0", 1), Row("b", "text", "1", 2)]


def test_single_headerless_column_keeps_its_commas():
    texts = ["Slow, dull", "Fine", "Grim"]
    assert [row.text for row in read_content("\n".join(texts), no_header=True)] == texts


@pytest.mark.parametrize("content", ["Reviews\nFine;1\nGrim;0\nOk;1", "text\nFine,1\nGrim,0\nOk,1"])
def test_single_name_header_above_multiple_columns_is_rejected(content):
    with pytest.raises(InputError, match="line 2: the row has 2 field"):
        read_content(content)


def test_label_in_the_first_row_is_not_matched_as_a_column_name():
    with pytest.raises(InputError, match="`no_header`"):
        read_content("Fine\t1\nGrim\t0\n", "a.tsv", text_column="1")


def test_workbook_styles_escapes_and_formulas():
    workbook = build_workbook([["text", "n"], ["Yay _xD83D__xDE00_", "=1"], ["=A2", 2], ['=""', 3]])
    workbook = patch_workbook_xml(workbook, rb"<fill>.*?</fill>", b"<fill/>")
    workbook = patch_workbook_xml(
        workbook, rb'"A3"><f>A2</f><v ?(/>|></v>)', b'"A3" t="str"><f>A2</f><v>Saved</v>'
    )
    workbook = patch_workbook_xml(workbook, rb'"A4">', b'"A4" t="str">')
    assert [row.text for row in read_content(workbook, "a.xlsx")] == ["Yay 😀", "Saved", ""]


def test_directory_has_one_text_per_file_and_one_class_per_subdirectory(tmp_path):
    files = {"neg/b.txt": "Not\r\ngood.\r\n", "pos/a": "Fine", ".hidden": "\0", "Thumbs.db": "\0"}
    for name, text in (files | {"t.csv": "text,label\nOk,pos\n"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, newline="")
    assert [row[:3] for row in read_rows(tmp_path, labelled=True)] == [
        (str(tmp_path / "neg/b.txt"), "Not\ngood.", "neg"),
        (str(tmp_path / "pos/a"), "Fine", "pos"),
        (f"{tmp_path / 't.csv'}:2", "Ok", "pos"),
    ]
    with pytest.raises(InputError, match="a subdirectory per class"):
        list(read_rows(tmp_path / "pos", labelled=True))
