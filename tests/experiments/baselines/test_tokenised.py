import numpy as np
import pytest

from experiments.baselines import cleaning
from experiments.baselines.tokenised import TokenisedReviews, load_tokenised_reviews, to_tokenised


def decode_tokens(corpus):
    id_arrays = np.split(corpus.token_ids, corpus.offsets[1:-1])
    return [[corpus.vocabulary[token_id] for token_id in ids] for ids in id_arrays]


@pytest.mark.parametrize(
    ("review", "expected"),
    [
        ("Great<br /><br />Film<BR>!", "great film !"),
        ("<i>Fish</i> &amp; chips", "fish & chips"),
        ("I <3 it, a<b or c", "i <3 it, a<b or c"),
        ("It’s “nai\u0308ve”\x85 really", 'it\'s "naïve" really'),
        ("https://example.org/?a=1&b=2", "https://example.org/?a=1&b=2"),
    ],
)
def test_clean_review_strips_html_and_normalises_text(review, expected):
    assert cleaning.clean_review(review) == expected


def test_stop_words_exclude_negators():
    assert "the" in cleaning.STOP_WORDS
    assert not {"not", "no", "never", "cannot", "isn't"} & cleaning.STOP_WORDS


def test_an_abbreviation_does_not_end_a_sentence():
    sentences = cleaning.build_sentence_splitter()("mr. gray is dull. skip it! now")
    assert sentences == ["mr. gray is dull.", "skip it!", "now"]


def test_concatenation_preserves_tokens():
    corpus = to_tokenised(["Don't go.", ""]) + to_tokenised([]) + to_tokenised(["go now, go"])
    assert decode_tokens(corpus) == [["don't", "go", "."], [], ["go", "now", ",", "go"]]
    counts = corpus.count_tokens(["go", "stay", "now"])
    assert counts.toarray().tolist() == [[1, 0, 0], [0, 0, 0], [2, 0, 1]]


def test_a_single_string_raises_type_error():
    with pytest.raises(TypeError, match="not one string"):
        to_tokenised("A review.")


def test_the_cache_is_keyed_by_the_reviews(monkeypatch):
    load_tokenised_reviews(["Café <b>noir</b>"])
    assert decode_tokens(load_tokenised_reviews(["Café <b>blanc</b>"])) == [["café", "blanc"]]
    monkeypatch.delattr(TokenisedReviews, "from_reviews")
    assert decode_tokens(load_tokenised_reviews(["Café <b>noir</b>"])) == [["café", "noir"]]
