import pytest

from experiments.datasets.detokenise import detokenise_sentence
from experiments.datasets.sst import load_treebank
from rntn_jax.text import split_sentences


@pytest.mark.parametrize(
    "text",
    [
        "It isn't \"art\" (or fun), but I'd pay $5 for the cast's 50% effort!",
        "You cannot call it 'new': it's a comedy/drama -- and *** at best.",
    ],
)
def test_detokenisation_inverts_tokenisation(text):
    (sentence,) = split_sentences(text)
    assert detokenise_sentence(sentence.words) == text


@pytest.mark.real_data
def test_nearly_every_dev_sentence_round_trips():
    sentences = load_treebank().dev.to_sentences()
    n_unchanged = sum(
        [sentence.words for sentence in split_sentences(detokenise_sentence(words))] == [words]
        for words in sentences
    )
    assert n_unchanged >= 0.995 * len(sentences)
