"""The bundled model's source datasets, and the filter that excludes evaluation sentences."""

import random
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from experiments.datasets import general_domain
from experiments.datasets.detokenise import detokenise_sentence
from experiments.datasets.general_domain import NEGATIVE, NEUTRAL, POSITIVE, LabelledTexts
from experiments.datasets.imdb import Dataset
from experiments.datasets.sst import Treebank
from rntn_jax.text import split_sentences
from rntn_jax.trees.forest import Forest

# [polarity, class]: whether each of the five classes is negative, neutral or positive.
POLARITY_CLASS_MASK = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, 1]], bool)
_N_LABELLED_REVIEWS = 6_000
_NON_ALPHANUMERIC_PATTERN = re.compile(r"[\W_]+")


class HeldOutTexts:
    """A set of `texts` and their sentences. Membership ignores case, spacing and punctuation."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._keys = set()
        for text in texts:
            self._keys.add(self.normalise_text(text))
            self._keys.update(
                self.normalise_text(detokenise_sentence(sentence.words))
                for sentence in split_sentences(text)
            )

    def __contains__(self, text: str) -> bool:
        return self.normalise_text(text) in self._keys

    @staticmethod
    def normalise_text(text: str) -> str:
        """Return the lowercased letters and digits of `text`, or `text` itself if it has none."""
        return _NON_ALPHANUMERIC_PATTERN.sub("", text.lower()) or text

    def filter_dataset(self, dataset: LabelledTexts) -> LabelledTexts:
        """Return `dataset` without the texts that are held out or contain a held-out sentence."""
        keep_mask = [
            text not in self
            and not any(
                detokenise_sentence(sentence.words) in self for sentence in split_sentences(text)
            )
            for text in dataset.texts
        ]
        return dataset.take(np.flatnonzero(keep_mask))


class SourceDatasets(NamedTuple):
    """The training and dev data for the teacher and the students.

    The dev data is only for model selection and calibration.

    Attributes:
        gold_trees: The treebank's training trees, with a label on every node.
        factual_sentences: DynaSent, in three classes. It has factual statements that imply a
            sentiment, such as a complaint.
        opinion_datasets: Short general-domain texts, in three classes.
        rated_texts: Short reviews, in five classes.
        labelled_reviews: Film reviews with document-level labels, in three classes, none neutral.
        general_domain_texts: Unlabelled texts, which may include held-out sentences.
        film_reviews: Unlabelled reviews, shuffled, which may include held-out sentences.
        held_out_texts: The evaluation texts to exclude from training.
        dev_trees: The treebank's dev trees.
        dev_sentences: DynaSent's dev sentences, in three classes.
        dev_reviews: Film reviews, in two classes.
        is_synthetic: Whether all the data comes from the synthetic sample.
    """

    gold_trees: Forest
    factual_sentences: LabelledTexts
    opinion_datasets: list[LabelledTexts]
    rated_texts: LabelledTexts
    labelled_reviews: LabelledTexts
    general_domain_texts: list[str]
    film_reviews: list[str]
    held_out_texts: HeldOutTexts
    dev_trees: Forest
    dev_sentences: LabelledTexts
    dev_reviews: LabelledTexts
    is_synthetic: bool


def load_source_datasets(
    treebank: Treebank, imdb: Dataset, extra_held_out_texts: Sequence[str] = ()
) -> SourceDatasets:
    """Load the general-domain datasets, and combine them with `treebank` and `imdb`.

    Args:
        treebank: The sentiment treebank. If it is synthetic, no other dataset is loaded: its
            sentences and those of `imdb` substitute for the general-domain data.
        imdb: The IMDB reviews.
        extra_held_out_texts: Texts to exclude from training, besides the dev and test sets.

    Returns:
        The datasets. The labelled training data contains no held-out text.
    """
    training_reviews, dev_reviews = split_training_and_dev_reviews(imdb)
    evaluation_texts = [
        *extra_held_out_texts,
        *_detokenise_trees(treebank.dev),
        *_detokenise_trees(treebank.test),
    ]
    opinion_datasets: list[LabelledTexts]
    if treebank.is_synthetic:
        polarity_by_class = POLARITY_CLASS_MASK.argmax(axis=0)
        factual_sentences, dev_sentences = (
            LabelledTexts(_detokenise_trees(trees), polarity_by_class[trees.labels[trees.roots]])
            for trees in treebank[:2]
        )
        opinion_datasets, rated_texts = [], factual_sentences.sample(20)
        general_domain_texts = training_reviews.texts
        held_out_texts = HeldOutTexts(evaluation_texts)
    else:
        factual_sentences, dev_sentences = (
            _load_dynasent_rounds(split) for split in ("train", "dev")
        )
        evaluation_texts += [
            *dev_sentences.texts,
            *_load_dynasent_rounds("test").texts,
            *imdb.test.texts,
        ]
        evaluation_texts += [
            *general_domain.load_tweeteval("dev").texts,
            *general_domain.load_tweeteval("test").texts,
        ]
        evaluation_texts += [
            *general_domain.load_mams_sentences("val"),
            *general_domain.load_mams_sentences("test"),
            *general_domain.load_product_sentences(),
        ]
        held_out_texts = HeldOutTexts(evaluation_texts)
        opinion_datasets, rated_texts, general_domain_texts = _load_general_domain_data(
            held_out_texts
        )
    keep_mask = [text not in held_out_texts for text in _detokenise_trees(treebank.train)]
    film_reviews = training_reviews.texts + imdb.unlabelled.texts
    random.Random(0).shuffle(film_reviews)
    sampled_reviews = held_out_texts.filter_dataset(
        training_reviews.sample(2 * _N_LABELLED_REVIEWS)
    ).sample(_N_LABELLED_REVIEWS)
    return SourceDatasets(
        treebank.train[np.flatnonzero(keep_mask)],
        held_out_texts.filter_dataset(factual_sentences),
        opinion_datasets,
        rated_texts,
        LabelledTexts(sampled_reviews.texts, np.where(sampled_reviews.labels, POSITIVE, NEGATIVE)),
        general_domain_texts,
        film_reviews,
        held_out_texts,
        treebank.dev,
        dev_sentences,
        dev_reviews,
        treebank.is_synthetic,
    )


def split_training_and_dev_reviews(imdb: Dataset) -> tuple[LabelledTexts, LabelledTexts]:
    """Split the training reviews of `imdb` into (training, dev). The first eighth is dev."""
    reviews = LabelledTexts(imdb.train.texts, np.asarray(imdb.train.labels))
    dev_indices, training_indices = np.split(
        np.arange(len(reviews.texts)), [len(reviews.texts) // 8]
    )
    return reviews.take(training_indices), reviews.take(dev_indices)


def _load_general_domain_data(
    held_out_texts: HeldOutTexts,
) -> tuple[list[LabelledTexts], LabelledTexts, list[str]]:
    """Return the three-class datasets, the five-class dataset and the unlabelled texts."""
    comments, restaurant_reviews = general_domain.load_goemotions(), general_domain.load_cebab()
    pros_and_cons, requests = (
        general_domain.load_pros_and_cons(),
        general_domain.load_clinc_requests(),
    )

    def sample_texts(
        n_texts: int, dataset: LabelledTexts, allowed_lengths: range, label: int | None = None
    ) -> LabelledTexts:
        is_eligible = dataset.labels >= 0 if label is None else dataset.labels == label
        is_eligible &= np.array([len(text.split()) in allowed_lengths for text in dataset.texts])
        candidates = dataset.take(np.flatnonzero(is_eligible)).sample(2 * n_texts)
        return held_out_texts.filter_dataset(candidates).sample(n_texts)

    opinion_datasets = [
        sample_texts(2800, comments, range(2, 31), NEGATIVE),
        sample_texts(2400, comments, range(2, 31), POSITIVE),
        # GoEmotions' "neutral" only means no emotion. With more, complaints are predicted neutral.
        sample_texts(900, comments, range(2, 31), NEUTRAL),
        sample_texts(1800, pros_and_cons, range(4, 15)),  # shorter texts often only name a feature
        sample_texts(400, LabelledTexts(requests, np.full(len(requests), NEUTRAL)), range(2, 31)),
    ]
    opinion_texts = chain(comments.texts, restaurant_reviews.texts, pros_and_cons.texts)
    review_texts = chain(general_domain.load_subjqa(), general_domain.load_mams_sentences("train"))
    neutral_texts = chain(
        general_domain.load_banking77(), requests, general_domain.load_wikipedia_sentences()
    )
    return (
        opinion_datasets,
        sample_texts(2000, restaurant_reviews, range(2, 25)),
        [*opinion_texts, *review_texts, *neutral_texts],
    )


def _load_dynasent_rounds(split: general_domain.Split) -> LabelledTexts:
    first_round, second_round = (
        general_domain.load_dynasent(round_number, split)
        for round_number in general_domain.DYNASENT_ROUNDS
    )
    return LabelledTexts(
        first_round.texts + second_round.texts, np.append(first_round.labels, second_round.labels)
    )


def _detokenise_trees(trees: Forest) -> list[str]:
    return [detokenise_sentence(words) for words in trees.to_sentences()]
