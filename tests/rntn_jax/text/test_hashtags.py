import pytest

from rntn_jax.text import split_sentences
from rntn_jax.text.hashtags import split_hashtags

RANK_BY_WORD = {"a": 1, "so": 2, "not": 3, "day": 4, "ever": 5, "worst": 6, "able": 7}
RANK_BY_WORD |= {"notable": 900, "eve": 800, "r": 900, "al": 950, "wo": 990}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#worstdayever", "worst day ever"),
        ("#WorstZzzEver2020", "Worst Zzz Ever 2020"),
        ("#NOTSO_worst", "NOT SO worst"),
        ("#dontever #CantEver", "do n't ever Ca n't Ever"),
        ("#notable", "# notable"),
        ("#notal #worstzzz", "# notal # worstzzz"),
        ("# worstday and worstday", "# worstday and worstday"),
        ("#worst<b>day</b> #worstdayé", "# worstday # worstdayé"),
    ],
)
def test_hashtag_is_split_only_into_known_words(text, expected):
    (sentence,) = split_sentences(text)
    assert " ".join(split_hashtags(sentence, RANK_BY_WORD.get).words) == expected


def test_word_spans_index_the_original_text():
    text = "<p>So #worstDayever!"
    words, spans = split_hashtags(split_sentences(text)[0], RANK_BY_WORD.get)
    assert [text[start:end] for start, end in spans] == words


def test_sentence_is_unchanged_if_splitting_exceeds_the_length_limit():
    (sentence,) = split_sentences("#worstdayever " * 30)
    assert split_hashtags(sentence, RANK_BY_WORD.get) == sentence
