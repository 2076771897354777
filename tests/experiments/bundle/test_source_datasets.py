import numpy as np
import pytest

from experiments.bundle.sentence_sampling import sample_sentences
from experiments.bundle.source_datasets import HeldOutTexts, load_source_datasets
from experiments.datasets import general_domain
from experiments.datasets.detokenise import detokenise_sentence
from experiments.datasets.general_domain import LabelledTexts
from experiments.datasets.imdb import load_reviews
from experiments.datasets.sst import load_treebank

TREEBANK, IMDB = load_treebank("sample"), load_reviews("sample")


def test_held_out_matching_ignores_case_spacing_and_punctuation():
    held_out_texts = HeldOutTexts(["It isn't bad (really). Go!", "😀"])
    assert all(text in held_out_texts for text in ["it is n't bad really", "GO", "😀"])
    assert not any(text in held_out_texts for text in ["It isn't bad", "😡"])
    filtered_dataset = held_out_texts.filter_dataset(
        LabelledTexts(["Fine. Go.", "Fine.", "go"], np.arange(3))
    )
    assert (filtered_dataset.texts, filtered_dataset.labels.tolist()) == (["Fine."], [1])


def test_training_data_excludes_evaluation_sentences_and_duplicates():
    datasets = load_source_datasets(TREEBANK, IMDB, ["I loved it."])
    evaluation_texts = {
        " ".join(words) for split in TREEBANK[1:3] for words in split.to_sentences()
    }
    sampled_texts = [" ".join(words).lower() for words in sample_sentences(datasets)]
    assert len(set(sampled_texts)) == len(sampled_texts) > 100
    assert "i hated it ." in sampled_texts
    assert not (evaluation_texts | {"i loved it ."}) & set(sampled_texts)
    assert not evaluation_texts & {" ".join(words) for words in datasets.gold_trees.to_sentences()}
    assert not {detokenise_sentence(text.split()) for text in evaluation_texts} & set(
        datasets.factual_sentences.texts
    )


def test_training_data_excludes_dev_reviews():
    imdb_with_sentinel = IMDB._replace(
        train=IMDB.train._replace(texts=["Zyzzyva.", *IMDB.train.texts[1:]])
    )
    datasets = load_source_datasets(TREEBANK, imdb_with_sentinel)
    assert "Zyzzyva." in datasets.dev_reviews.texts
    assert "Zyzzyva." not in datasets.film_reviews + datasets.general_domain_texts
    assert "Zyzzyva." not in datasets.labelled_reviews.texts


def test_labelled_reviews_keep_their_polarity_and_contain_no_held_out_sentence():
    texts = [
        f"Review {index} is {('poor', 'fine')[label]}."
        for index, label in enumerate(IMDB.train.labels)
    ]
    texts[-1] += " Hush now."
    datasets = load_source_datasets(
        TREEBANK, IMDB._replace(train=IMDB.train._replace(texts=texts)), ["Hush now"]
    )
    word_polarity_pairs = {
        (text.split()[-1], polarity)
        for text, polarity in zip(*datasets.labelled_reviews, strict=True)
    }
    assert word_polarity_pairs == {
        ("poor.", general_domain.NEGATIVE),
        ("fine.", general_domain.POSITIVE),
    }


@pytest.mark.real_data
def test_published_datasets_have_expected_sizes():
    dynasent_sizes = [
        len(general_domain.load_dynasent(round_number, split).texts)
        for round_number in (1, 2)
        for split in ("train", "dev", "test")
    ]
    assert dynasent_sizes == [3000, 600, 3600, 600, 120, 720]
    assert np.bincount(general_domain.load_tweeteval("test").labels).tolist() == [3972, 5937, 2375]
    assert len(general_domain.load_tweeteval("test").texts) == 12_284
    assert len(general_domain.load_goemotions().texts) == 43_410 + 5_426
    assert (
        len(general_domain.load_mams_sentences("test")),
        len(general_domain.load_banking77()),
    ) == (500, 10_003)
    assert not any("ANSWERNOTFOUND" in review for review in general_domain.load_subjqa())
