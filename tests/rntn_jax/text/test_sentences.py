import random
import unicodedata
from itertools import pairwise

import numpy as np
import pytest

from rntn_jax.text import MAX_SENTENCE_WORDS, display, split_sentences
from rntn_jax.trees.brackets import format_trees, parse_forest
from rntn_jax.trees.forest import Forest


def format_sentences(text):
    return " | ".join(" ".join(sentence.words) for sentence in split_sentences(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I can't, won't and cannot", "I ca n't , wo n't and can not"),
        ("I don’t; you dont", "I do n't ; you do n't"),
        ("It's Ann's, the kids' toy", "It 's Ann 's , the kids ' toy"),
        ("“Fine,” she said, ‘ok’", "`` Fine , '' she said , ` ok '"),
        ('a "storm" (really) [sic]', "a `` storm '' -LRB- really -RRB- -LRB- sic -RRB-"),
        ("comedy/horror, f**k", r"comedy\/horror , f\*\*k"),
        ("$5.99 for 1,000 well-made", "$ 5.99 for 1,000 well-made"),
        ("so—so… good!!!!", "so -- so ... good !"),
        ("cafe\u0301 nai\u0308ve", "café naïve"),
        ("great👍🏽, 🤦‍♀️ and ❤️ 🇫🇷", "great 👍 , 🤦 and ❤"),
        ("bad 😀😍 💗 :) 😀 day", "bad 😀 day"),
        ("Bad. 😀😀\n\n😍", "Bad . 😀 😍"),
        ("😀\n\nBad. Worse.", "😀 Bad . | Worse ."),
        ("★★☆☆☆ or ⭐️⭐️⭐️⭐️, ⭐ and ⭐⭐⭐⭐⭐⭐⭐", r"2\/5 or 4\/5 , ⭐ and 5\/5"),
        ("★★☆ or ★★☆☆☆☆☆☆☆☆", r"3\/5 or 1\/5"),
        ("late 📦✈️😡😂, <3 hours <3", "late 😡 , < 3 hours <3"),
        ("@awful_guy hi, 3 @ $2", "@awful_guy hi , 3 @ $ 2"),
        ("I <3 it", "I <3 it"),
        ("a < b and c > d, x<y but y>z", "a < b and c > d , x < y but y > z"),
        ("<yawn> so dull</yawn>", "< yawn > so dull"),
        ("un<b>real</b> <a href='x'>fun</a><!-- no --><script>x</script>", "unreal fun"),
        ("Tom &amp; Jerry&nbsp;isn&#39;t &lt;b&gt;", "Tom & Jerry is n't < b >"),
        ("won\xadderful\x00film\x85", "wonderful film ..."),
        ("It ended. Was it good? Yes!", "It ended . | Was it good ? | Yes !"),
        ("Mr. Smith of the U.S. is No. 1", "Mr. Smith of the U.S. is No. 1"),
        ('He said "Go." We went', "He said `` Go . '' | We went"),
        ("Airplane! is funny", "Airplane ! is funny"),
        ("loved it! would go again", "loved it ! | would go again"),
        ("great<br /><br />film", "great | film"),
        ("one\r\nline\r\n\r\nanother", "one line | another"),
        ("", ""),
        (" \n<br> \u200b", ""),
    ],
)
def test_tokenisation_and_sentence_segmentation(text, expected):
    assert format_sentences(text) == expected


def test_spans_exclude_markup_and_include_entities():
    text = "<p>Caf&eacute; <i>isn’t</i> (bad)</p>"
    (sentence,) = split_sentences(text)
    substrings = [text[start:end] for start, end in sentence.spans]
    assert substrings == ["Caf&eacute;", "is", "n’t", "(", "bad", ")"]


def test_collapsed_emoji_token_spans_the_full_sequence():
    (sentence,) = split_sentences("Fine 👍🏽👍 💗 day")
    assert sentence.spans == [(0, 4), (5, 10), (11, 14)]


@pytest.mark.parametrize(
    ("text", "expected_lengths"),
    [
        ("word " * 150, [64, 64, 22]),
        ("word " * 64 + ".", [61, 4]),
        ("word " * 63 + ". 😀", [64, 1]),
        ("word " * 39 + "; " + "word " * 9 + ", " + "word " * 30, [40, 40]),
        ("word " * 9 + "; " + "word " * 39 + ", " + "word " * 30, [50, 30]),
    ],
)
def test_long_sentence_is_split_at_the_highest_priority_punctuation(text, expected_lengths):
    assert [len(sentence.words) for sentence in split_sentences(text)] == expected_lengths


def test_spans_match_the_offsets_of_generated_words():
    rng = random.Random(0)
    words = ["film", "Good", "cafe\u0301", "映画", "caf&eacute;", "un<b>rea</b>l", "a\xadb"]
    separators = [" ", "\n\n", "<br />", " <i>", "</i> ", "&nbsp;", "\x00", " \ufeff", "<!-- x -->"]
    for _ in range(300):
        text, expected_spans = "", []
        for word in rng.choices(words, k=rng.randrange(90)):
            text += "".join(rng.choices(separators, k=rng.randint(1, 3)))
            expected_spans.append((len(text), len(text) + len(word)))
            text += word
        spans = [span for sentence in split_sentences(text) for span in sentence.spans]
        assert spans == expected_spans


def test_random_text_has_ordered_spans_and_round_trips_through_brackets():
    rng = random.Random(0)
    fragments = [
        *"()[]<>&;:'\"`.,!?-/\\*_=’“”…—aAnt3",
        *" \t\n\r\x00\x1b\x1f\x85\xa0\xad\u0301\u200d\u2028\ud800😀",
        *["<i>", "</b>", "<br>", "&amp;", "&#40;", "&#32;", "&#0;", "n't", "-LRB-", "-NONE-"],
        *["www.", "Mr.", "good", "cannot", ":-)", " ", " "],
    ]
    for _ in range(2000):
        text = "".join(rng.choices(fragments, k=rng.randrange(40)))
        sentences = split_sentences(text)
        offsets = [offset for sentence in sentences for span in sentence.spans for offset in span]
        assert all(left <= right for left, right in pairwise([0, *offsets, len(text)])), repr(text)
        for words, spans in sentences:
            assert 1 <= len(words) == len(spans) <= MAX_SENTENCE_WORDS
            for word, (start, end) in zip(words, spans, strict=True):
                assert start < end
                if (substring := text[start:end]).isalnum() and substring != "nt":
                    assert display(word) == unicodedata.normalize("NFC", substring)
            node_sizes = [size for length in range(len(words), 1, -1) for size in (length, 1)] + [1]
            (line,) = format_trees(Forest.from_sizes(words, np.array(node_sizes)))
            assert parse_forest(line.encode().decode().splitlines()).words == words
