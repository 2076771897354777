"""The datasets on which the model card's metrics are measured."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Int

from experiments.bundle.source_datasets import POLARITY_CLASS_MASK, split_training_and_dev_reviews
from experiments.datasets import general_domain
from experiments.datasets.detokenise import detokenise_sentence
from experiments.datasets.general_domain import Aspect, LabelledTexts, ProductReviews
from experiments.datasets.imdb import Dataset
from experiments.datasets.sst import Treebank
from experiments.model_card.accuracy import Benchmarks
from rntn_jax.trees.forest import Forest


class EvaluationData(NamedTuple):
    """The evaluation sets of one split, and the training sets for the comparisons.

    Attributes:
        training_trees: The treebank's training trees.
        fine_tuning_trees: Dev trees to fine-tune on, disjoint from `evaluation_trees`.
        evaluation_trees: The trees to score.
        training_reviews: IMDB reviews to fine-tune on.
        evaluation_reviews: The IMDB reviews to score.
        dynasent_rounds: DynaSent's sentences, by the round's name.
        tweets: TweetEval's tweets.
        fragments: Review titles, which are often not complete sentences.
        aspects: MAMS's aspect terms, with their polarities.
        product_datasets: Product reviews with their labelled features, by the dataset's name.
    """

    training_trees: Forest
    fine_tuning_trees: Forest
    evaluation_trees: Forest
    training_reviews: LabelledTexts
    evaluation_reviews: LabelledTexts
    dynasent_rounds: dict[str, LabelledTexts]
    tweets: LabelledTexts
    fragments: list[str]
    aspects: list[Aspect]
    product_datasets: dict[str, list[ProductReviews]]

    @classmethod
    def from_datasets(
        cls, treebank: Treebank, imdb: Dataset, split: Literal["dev", "test"]
    ) -> "EvaluationData":
        """Load the general-domain datasets, and combine them with `treebank` and `imdb`.

        Args:
            treebank: The sentiment treebank. If it is synthetic, its sentences substitute for the
                general-domain datasets.
            imdb: The IMDB reviews.
            split: The split to evaluate on. With "dev", the dev trees are divided equally between
                fine-tuning and evaluation.
        """
        training_reviews, evaluation_reviews = split_training_and_dev_reviews(imdb)
        fine_tuning_trees, evaluation_trees = treebank.dev[::2], treebank.dev[1::2]
        if split == "test":
            fine_tuning_trees, evaluation_trees = treebank.dev, treebank.test
            evaluation_reviews = LabelledTexts(imdb.test.texts, np.asarray(imdb.test.labels))
        if treebank.is_synthetic:
            texts, labels = extract_phrases(evaluation_trees, evaluation_trees.roots)
            tweets = LabelledTexts(texts, POLARITY_CLASS_MASK.argmax(axis=0)[labels])
            dynasent_rounds, fragments = {"sample": tweets}, texts
            aspects = [Aspect(text, 0, 1, polarity) for text, polarity in zip(*tweets, strict=True)]
            product_datasets = {"sample": [ProductReviews(texts, {"film"})]}
        else:
            dynasent_rounds = {
                f"DynaSent {round_number}": general_domain.load_dynasent(round_number, split)
                for round_number in general_domain.DYNASENT_ROUNDS
            }
            tweets, fragments = (
                general_domain.load_tweeteval(split),
                general_domain.load_product_titles(),
            )
            aspects = general_domain.load_mams_aspects("test" if split == "test" else "val")
            dataset_numbers = (1, 2) if split == "test" else (1,)
            product_datasets = {
                f"Liu's set {number}": general_domain.load_product_reviews(number)
                for number in dataset_numbers
            }
        return cls(
            treebank.train,
            fine_tuning_trees,
            evaluation_trees,
            training_reviews,
            evaluation_reviews,
            dynasent_rounds,
            tweets,
            fragments,
            aspects,
            product_datasets,
        )

    @property
    def benchmarks(self) -> Benchmarks:
        """The evaluation sets that have a label for each text."""
        return Benchmarks(
            self.dynasent_rounds,
            self.tweets,
            extract_phrases(self.evaluation_trees, self.evaluation_trees.roots),
            self.evaluation_reviews,
        )

    @property
    def sentences(self) -> list[str]:
        """The sentences of all DynaSent rounds."""
        return [text for dataset in self.dynasent_rounds.values() for text in dataset.texts]


def extract_phrases(
    forest: Forest, nodes: Sequence[int] | Int[np.ndarray, " phrases"]
) -> LabelledTexts:
    """Return the detokenised text and the label of each of `nodes` in `forest`."""
    spans = zip(forest.starts[nodes].tolist(), forest.sizes[nodes].tolist(), strict=True)
    return LabelledTexts(
        [detokenise_sentence(forest.words[start : start + size]) for start, size in spans],
        forest.labels[nodes],
    )
