import pickle

import rntn_jax
from rntn_jax.trees import word_cache
from rntn_jax.trees.word_cache import WordCache


def test_each_word_is_computed_once_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(word_cache, "_MAX_ENTRIES", 3)
    computed_words = []
    cache = WordCache(lambda word: computed_words.append(word) or len(word))
    assert cache.encode(["a", "bb", "a", "z" * 99]).tolist() == [1, 2, 1, 99]
    assert computed_words == ["a", "bb", "z" * 99]
    assert list(cache) == ["a", "bb"]
    assert cache.encode(list("cdefgh")).tolist() == [1] * 6
    assert len(cache) <= 3


def test_a_pickled_analyser_contains_no_input_word():
    analyser = rntn_jax.load()
    label = analyser.predict("Thanks to Zyxwvu, it was great.").label
    pickled = pickle.dumps(analyser)
    assert b"yxwvu" not in pickled
    assert pickle.loads(pickled).predict("Thanks to Zyxwvu, it was great.").label == label
