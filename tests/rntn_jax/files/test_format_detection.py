"""Format detection from content, as for standard input or a .txt file."""

import io
import os
from pathlib import Path

import pytest

from rntn_jax.errors import InputError
from rntn_jax.files.tables import read_rows


class UnseekableStream(io.BytesIO):
    def seekable(self):
        return False

    def seek(self, *_):
        raise io.UnsupportedOperation


def read_from_pipe(content, encoding="utf-8", **options):
    return list(read_rows(UnseekableStream(content.encode(encoding)), encoding=encoding, **options))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        'id,text,label\r\n1,"Good, café",pos\r\n2,Bad,neg\r\n',
        "Review\tStars\nGood, café\tpos\nBad\tneg\n",
        'text, label\n"Good, café", pos\nBad, neg\n',
        "Spring export\n\nname;text;label\nA;Good, café;pos\nB;Bad;neg\n",
        '{"text": "Good, café", "label": "pos"}\n{"text": "Bad", "label": "neg"}\n',
        '[\n {\n  "text": "Good, café", "label": "pos"},\n {"text": "Bad", "label": "neg"}\n]',
        "__label__pos Good, café\n__label__neg\tBad\n",
    ],
)
def test_tables_and_records_are_detected_from_content(content, encoding):
    for labelled in False, True:
        rows = read_from_pipe(content, encoding, labelled=labelled)
        assert [row[1:3] for row in rows] == [("Good, café", "pos"), ("Bad", "neg")]


@pytest.mark.parametrize(
    "content",
    ['text\n"Good, ""so"" good"\n', '["Good, \\"so\\" good"]', 'Good, "so" good@positive\n'],
)
def test_single_column_string_array_and_at_sign_tag_are_detected(content):
    assert [row.text for row in read_from_pipe(content)] == ['Good, "so" good']


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("(3 (2 a) (3 treat))\n", "trees"),
        ("(4 Splendid)\n(0 Dire)\n", "trees"),
        ("(ROOT\n  (S\n    (NP (PRP It))\n    (VP (VBZ soars))))\n", "trees"),
        ("( (S (NP it) (VP soars)) )", "trees"),
        ("A dull, dull tale.\t0\n", "no_header"),
        ("A dull tale.\tsad\nA fine one.\tglad\n", "no_header"),
        ('"A dull tale.\t0\nA fine one.\t1\n', "no_header"),
        ('7,"A dull, dull tale."\n8,A fine one.\n', "no_header"),
        ("Opinion;Grade\nDull, really;E\nFine;A\n", "text_column"),
        ("{'text': 'Dull'}\n{'text': 'Fine'}\n", "format"),
        ("0 a dull tale\n1 a fine one\n1 so good\n", "format"),
    ],
)
def test_ambiguous_structure_raises_unless_format_is_lines(content, option):
    with pytest.raises(InputError, match=f"(?=.*`{option}`).*`format` to lines"):
        read_from_pipe(content)
    assert [row.text for row in read_from_pipe(content, format="lines")] == content.splitlines()


@pytest.mark.parametrize(
    "line_template", ["{1} {0}", "{1},{0}", "{0} ||| {1}", "{0}, {1}", "[{1}] {0}"]
)
def test_tagged_format_extracts_labels(line_template):
    pairs = [("dull, so dull", "0"), ("fine", "1"), ("good", "1")]
    content = "\n".join(line_template.format(*pair) for pair in pairs)
    assert [row[1:3] for row in read_from_pipe(content, format="tagged", labelled=True)] == pairs


@pytest.mark.parametrize(
    "content",
    [
        "Well, yes\nSure, fine\nNo, never\nOh, dear\nHmm, odd\nRight, then\n",
        "Review, please\nYes, I will\n",
        "It was fine.\nComment, please\nNo\n",
        '"Up" is fine\n"Never closed\nA 7" record\n',
        "8,000 jobs went",
        "good,bad",
        "One\ttab here",
        "An odd\ttab here\nNone here\nNor here\n",
        "\tIndented.\n\tSo is this.\n\tAnd this.\n",
        "(Sadly) it broke (twice)\n",
        "(It was (mostly) fine)\n",
        "(5 stars) Great\n",
        "[NAME] is great\n{sigh} no\n",
        '["Up"] is fine\n',
        "1 Unpack it\n2 Plug it in\n3 Regret it\n",
        "text",
    ],
)
def test_plain_text_is_read_as_lines(content):
    assert [row.text for row in read_from_pipe(content)] == content.splitlines()


@pytest.mark.parametrize("line", [b"fine\n", b'{"text": "fine"}\n'])
def test_lines_and_json_lines_stream_from_a_pipe(line):
    pipe = UnseekableStream(line * 100_000)
    assert next(read_rows(pipe)).text == "fine"
    assert pipe.tell() < 50_000


@pytest.mark.real_data
def test_real_tweets_are_read_as_lines_at_any_batch_size():
    path = Path(os.environ["RNTN_DATA"], "tweeteval", "val_text.txt")
    if not path.exists():
        pytest.skip("RNTN_DATA does not contain TweetEval")
    tweets = path.read_text("utf-8").rstrip("\n").split("\n")
    for batch_size in 1, 2, 5, len(tweets):
        for start in range(0, 1_000, batch_size):
            batch = tweets[start : start + batch_size]
            assert [row.text for row in read_from_pipe("\n".join(batch))] == batch


def test_single_line_starting_with_a_column_name_is_a_text():
    assert [row.text for row in read_from_pipe("Review,awful product\n")] == [
        "Review,awful product"
    ]
    assert read_from_pipe("id,review\n") == []


def test_numbered_rows_with_spaces_after_commas_are_a_table():
    with pytest.raises(InputError, match="no text column"):
        read_from_pipe("no, opinion\n1, Great phone\n2, Bad case\n3, It will do\n")


def test_line_without_a_tag_is_rejected():
    with pytest.raises(InputError, match="line 7: the line has no label"):
        read_from_pipe("1 Good\n0 Bad\n" * 3 + "10 Great\n", format="tagged")
