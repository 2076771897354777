import csv
import io

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rntn_jax.errors import InputError
from rntn_jax.files.tables import read_rows

FRAGMENTS = st.sampled_from([*"ab1 é😀\x85\n\t,;|\"\\'", "\r\n", ", ", '\\"', '","'])
AFFIXES = st.lists(FRAGMENTS, max_size=6).map("".join)
TEXTS = st.lists(st.tuples(AFFIXES, AFFIXES).map("x".join), min_size=1, max_size=6)
COLUMNS = st.permutations(["id", "text", "label"]) | st.just(["text"])
DELIMITERS = st.sampled_from(",;\t|")
QUOTING = st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
LINE_TERMINATORS = st.sampled_from(["\n", "\r\n"])


def read_content(content, name="a.csv", **options):
    return list(read_rows(io.BytesIO(content.encode()), name=name, **options))


def build_records(texts, columns):
    records = [{"id": f"{i:03}", "text": text, "label": i % 2} for i, text in enumerate(texts)]
    return [{column: record[column] for column in columns} for record in records]


def assert_round_trip(content, records):
    for name in "a.csv", "a.tsv", None:
        rows = read_content(content, name)
        assert [row.text for row in rows] == [record["text"] for record in records]
        if "id" in records[0]:
            assert [(row.id, int(row.label)) for row in rows] == [
                (record["id"], record["label"]) for record in records
            ]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS, COLUMNS, DELIMITERS, QUOTING, LINE_TERMINATORS)
@example(["x\\\t"], ["text"], ",", csv.QUOTE_MINIMAL, "\n")
def test_csv_module_output_round_trips(texts, columns, delimiter, quoting, terminator):
    records, table = build_records(texts, columns), io.StringIO()
    writer = csv.DictWriter(
        table, columns, delimiter=delimiter, quoting=quoting, lineterminator=terminator
    )
    writer.writeheader()
    writer.writerows(records)
    assert_round_trip(table.getvalue(), records)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(TEXTS, COLUMNS, DELIMITERS, QUOTING, st.booleans())
def test_pandas_csv_output_round_trips(texts, columns, delimiter, quoting, write_index):
    records = build_records(texts, columns)
    table = pd.DataFrame(records).to_csv(sep=delimiter, quoting=quoting, index=write_index)
    assert_round_trip(table, records)


@pytest.mark.parametrize(
    ("first_field", "last_field", "expected_texts"),
    [
        ('"Fine"', r'"A \"7\" C:\d"', ["Fine", r'A "7" C:\d']),
        ('"Fine"', '"Up" is fine', ['"Fine"', '"Up" is fine']),
    ],
)
def test_last_row_can_determine_the_dialect(first_field, last_field, expected_texts):
    content = f"id\ttext\n1\t{first_field}\n" + "2\tPlain\n" * 5_000 + f"3\t{last_field}\n"
    rows = read_content(content, "a.tsv")
    assert [rows[0].text, rows[-1].text] == expected_texts


def test_space_after_delimiter_is_skipped():
    assert read_content('id, text\n1, "Fine"\n')[0].text == "Fine"
    assert read_content('id,text\n1, "Fine, really"\n')[0].text == "Fine, really"


def test_sep_line_sets_the_delimiter():
    assert [(row.text, row.line) for row in read_content("sep=;\r\ntext\r\nWell, no\r\n")] == [
        ("Well, no", 3)
    ]
    with pytest.raises(InputError, match=r"line 3: .*';' must be in quotes"):
        read_content("sep=;\ntext\nWell; no\n")


def test_ambiguous_quotes_are_parsed_as_quoting_with_a_warning(caplog):
    content = 'id\ttext\n1\t"Open\n2\tA 7"\n'
    assert [row.text for row in read_content(content, format="unquoted_tsv")] == ['"Open', 'A 7"']
    assert not caplog.text
    assert [row.text for row in read_content(content)] == ["Open\n2\tA 7"]
    assert "unquoted_tsv" in caplog.text


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("names", [["How was\nit?", "text"], ["text", "How was\nit?"]])
def test_header_cell_may_span_lines(delimiter, names):
    table = io.StringIO()
    writer = csv.DictWriter(table, names, delimiter=delimiter)
    writer.writeheader()
    writer.writerow({"text": "Fine", "How was\nit?": "good"})
    [row] = read_content(table.getvalue(), keep_others=True)
    assert (row.text, row.line, row.other_cells) == ("Fine", 3, {"How was\nit?": "good"})
