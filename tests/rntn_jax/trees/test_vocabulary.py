from rntn_jax.trees.vocabulary import UNKNOWN, Vocabulary


def test_lookup_backs_off_to_lower_case_and_to_the_head_of_a_compound():
    vocabulary = Vocabulary(("Made", "made"))
    words = ["Made", "MADE", "Well-Made", "made-up", "un-made"]
    assert vocabulary.encode(words).tolist() == [1, 2, 2, UNKNOWN, UNKNOWN]


def test_extending_keeps_rows_and_adds_only_frequent_words():
    extended = Vocabulary(("old",)).extend(
        ["A", "a", "b", "old", "old"], lowercase=True, min_count=2
    )
    assert extended.words == ("old", "a")
